//! A party's `id_form`: the one spelling to which all spellings of an id are brought, so that two tables match.

use phonenumber::{Mode, country};
use serde::Deserialize;

use super::cell::{is_missing, trim};

/// The digits of a whole telephone number, with its country's code. The most is that of ITU-T E.164.
const PHONE_DIGITS: std::ops::RangeInclusive<usize> = 8..=15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum IdForm {
    #[default]
    Exact,
    Caseless,
    Email,
    /// A number without a country's code is of this country.
    Phone(country::Id),
    Number,
}

impl TryFrom<String> for IdForm {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let folded = name.trim().to_lowercase();
        let country = folded.strip_prefix("phone:").and_then(|code| code.trim().to_uppercase().parse().ok());
        match (folded.as_str(), country) {
            (_, Some(country)) => Ok(Self::Phone(country)),
            ("exact", _) => Ok(Self::Exact),
            ("caseless", _) => Ok(Self::Caseless),
            ("email", _) => Ok(Self::Email),
            ("number", _) => Ok(Self::Number),
            _ => Err(format!(
                "{name:?} is not a form of id. Give \"exact\", \"caseless\", \"email\", \"number\", or \"phone:\" and a \
                 country's two letters, as in \"phone:GB\" or \"phone:US\""
            )),
        }
    }
}

/// A program that held a whole number as a fraction writes it with `.0`.
fn without_zero_fraction(cell: &str) -> &str {
    cell.strip_suffix(".0").or(cell.strip_suffix(".00")).unwrap_or(cell)
}

fn email(cell: &str) -> Option<String> {
    let bracketed = cell.strip_suffix('>').and_then(|rest| rest.rsplit_once('<'));
    let address = trim(bracketed.map_or(cell, |(_, address)| address)).to_lowercase();
    let address = address.strip_prefix("mailto:").unwrap_or(&address);
    let (person, domain) = address.split_once('@')?;
    let is_plain = !address.contains(|letter: char| letter.is_whitespace() || ",;<>".contains(letter));
    let is_domain = domain.contains('.') && domain.split('.').all(|label| !label.is_empty() && !label.contains('@'));
    (is_plain && is_domain && !person.is_empty()).then(|| address.into())
}

fn phone(cell: &str, country: country::Id) -> Option<String> {
    // Letters would be read as the keys that bear them, and an extension is not the person's number.
    let digits = Some(without_zero_fraction(cell)).filter(|digits| !digits.contains(char::is_alphabetic))?;
    let number = phonenumber::parse(Some(country), digits).ok().filter(|number| number.extension().is_none())?;
    Some(number.format().mode(Mode::E164).to_string()).filter(|number| PHONE_DIGITS.contains(&(number.len() - 1)))
}

fn number(cell: &str) -> Option<&str> {
    let digits = without_zero_fraction(cell);
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| &digits[digits.bytes().take(digits.len() - 1).take_while(|&byte| byte == b'0').count()..])
}

impl IdForm {
    /// An id in its one spelling. None if it does not fit the form, or stands for a missing value.
    pub(super) fn apply(self, id: &str) -> Option<String> {
        match self {
            _ if is_missing(id) => None,
            Self::Exact => Some(id.into()),
            Self::Caseless => Some(id.to_uppercase().to_lowercase()),
            Self::Email => email(id),
            Self::Phone(country) => phone(id, country),
            // An id of several columns has a number in each.
            Self::Number => Some(id.split('|').map(number).collect::<Option<Vec<_>>>()?.join("|")),
        }
    }

    /// Whether its ids say by themselves what they are, so that none can be taken for an id of another kind.
    pub fn is_unmistakable(self) -> bool {
        matches!(self, Self::Email | Self::Phone(_))
    }

    /// Completes "is not ...".
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Exact | Self::Caseless => "an id",
            Self::Email => "an email address",
            Self::Phone(_) => "a telephone number",
            Self::Number => "a whole number",
        }
    }
}

//! The values of those of a party's keys that may be written in several ways.

use serde::Deserialize;
use table::{Charset, IdForm};

pub(super) const OTHER_ID_LIMIT: usize = 7;

/// A party's `id`.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a column's name in quotes, or a list of them")]
pub(super) enum IdColumns {
    One(String),
    Several(Vec<String>),
}

impl IdColumns {
    pub(super) fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

/// One of a party's `missing`.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected text in quotes, or a number")]
pub(super) enum Marker {
    Text(String),
    Whole(i64),
    Fraction(f64),
}

impl Marker {
    pub(super) fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Whole(number) => number.to_string(),
            Self::Fraction(number) => number.to_string(),
        }
    }
}

/// A party's `encoding`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct NamedCharset(pub(super) Charset);

impl TryFrom<String> for NamedCharset {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let known = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        // Python spells `latin1` as `latin-1`, and `utf-8` as `utf_8`.
        let charset = known(&name).or_else(|| known(&name.replace('_', "-"))).or_else(|| known(&name.replace('-', "")));
        let examples = "such as \"utf-8\", \"windows-1252\", \"gbk\" or \"shift_jis\"";
        charset
            .map(Self)
            .ok_or_else(|| format!("{name:?} is not a known character set. Give its name on the web, {examples}"))
    }
}

/// The coordinator's `positive`, which people write as they see it in their table.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a class in quotes, a number, true or false")]
pub(super) enum ClassName {
    Truth(bool),
    Other(Marker),
}

impl ClassName {
    pub(super) fn text(&self) -> String {
        match self {
            Self::Truth(truth) => truth.to_string(),
            Self::Other(marker) => marker.text(),
        }
    }
}

/// A party's `until`: a date, with quotes or without.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct LastDay(pub(super) jiff::civil::Date);

impl TryFrom<toml::Value> for LastDay {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let text = value.as_datetime().map(ToString::to_string).or(value.as_str().map(String::from));
        let date = text.and_then(|text| jiff::civil::Date::strptime("%F", text.trim()).ok());
        date.map(Self).ok_or("expected a date without a time, with the year first, such as 2027-06-30")
    }
}

/// A party's `other_ids`, in the order that they are written.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "toml::Table")]
pub(super) struct OtherIds(pub(super) Vec<(String, IdForm)>);

impl TryFrom<toml::Table> for OtherIds {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        if table.len() > OTHER_ID_LIMIT {
            return Err(format!("it lists {} columns, and the limit is {OTHER_ID_LIMIT}", table.len()));
        }
        let read = |(column, form): (String, toml::Value)| {
            let form =
                form.as_str().ok_or("expected a form in quotes for each column, as in { mobile = \"phone:GB\" }")?;
            Ok((column, form.to_owned().try_into()?))
        };
        table.into_iter().map(read).collect::<Result<_, String>>().map(Self)
    }
}

/// One of a column's `edges`: a number, or a date as its days since 1970.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Edge(pub(super) f64);

impl TryFrom<toml::Value> for Edge {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let days = |text: &str| {
            Some(text.parse::<jiff::civil::Date>().ok()?.since(jiff::civil::date(1970, 1, 1)).ok()?.get_days().into())
        };
        let edge = match value {
            toml::Value::Integer(number) => Some(number as f64),
            toml::Value::Float(number) => Some(number).filter(|number| number.abs() < 1e30),
            toml::Value::Datetime(date) => days(&date.to_string()),
            toml::Value::String(text) => days(&text),
            _ => None,
        };
        edge.map(Self).ok_or("expected a finite number, or a date such as 2024-01-31")
    }
}

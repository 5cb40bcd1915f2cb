//! How a column's cells become values.

use serde::{Deserialize, Serialize};

use super::cell::is_missing;
use super::date::{self, DateOrder};
use super::number::{self, Decimal, INFINITE};
use super::rules::Rules;
use super::source::Cell;
use super::{digits, duration};

/// A convention is `None` where no cell depends on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Reading {
    Number {
        decimal: Option<Decimal>,
        unit: String,
        /// The column writes zero in digits, so a dash among its amounts of money means something else.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        spells_zero: bool,
    },
    Date {
        order: Option<DateOrder>,
    },
    Duration,
    Text,
}

impl Reading {
    /// Numbers whose decimal mark and unit are still to be found.
    pub(super) const NUMBER: Self = Self::Number { decimal: None, unit: String::new(), spells_zero: false };

    /// The value of a number, a date or a duration. A missing one is NaN.
    #[inline]
    pub(super) fn value(&self, cell: &str) -> Option<f64> {
        let value = match self {
            Self::Number { decimal, unit, .. } => number::parse(cell, decimal.unwrap_or(Decimal::Point))
                .and_then(|(value, found)| (found.is_empty() || found == unit).then_some(value)),
            Self::Date { order } => date::parse(cell, order.unwrap_or(DateOrder::DayFirst)),
            Self::Duration => duration::parse(cell),
            Self::Text => None,
        };
        value.or_else(|| is_missing(cell).then_some(f64::NAN))
    }

    /// The same for a cell of any format, with the further spellings of spreadsheets, accountants and other scripts.
    #[inline]
    pub(super) fn cell_value(&self, cell: Cell, rules: Rules) -> Option<f64> {
        if let (Self::Number { .. }, Some(number)) = (self, cell.number) {
            return Some(number);
        }
        let text = cell.text();
        let in_ascii = || digits::in_ascii(&text).filter(|_| !rules.takes_cells_as_stored());
        self.text_value(&text, rules).or_else(|| self.text_value(&in_ascii()?, rules))
    }

    #[inline]
    fn text_value(&self, text: &str, rules: Rules) -> Option<f64> {
        let infinity = || number::infinity(text).filter(|_| !rules.merges_doubtful_cells());
        let Self::Number { decimal, unit, .. } = self else { return self.value(text).or_else(infinity) };
        match self.value(text) {
            value if rules.plain_numbers_only() => value,
            Some(_) if number::is_dash(text) && self.takes_dash_for_zero() => Some(0.0),
            Some(value) => Some(value),
            None if number::is_infinite(text) => infinity().or(Some(f64::NAN)),
            None if number::is_accounting_zero(text) => Some(0.0),
            None => number::after_named_currency(text, decimal.unwrap_or(Decimal::Point))
                .and_then(|(value, currency)| (currency == unit).then_some(value)),
        }
    }

    /// A value as a job's `missing` takes it.
    pub(super) fn spell(&self, value: f64) -> String {
        match self {
            _ if value.abs() == INFINITE => if value < 0.0 { "-infinity" } else { "infinity" }.into(),
            Self::Date { .. } => date::exact_text(value),
            Self::Duration => duration::text_of_days(value),
            Self::Number { .. } | Self::Text => value.to_string(),
        }
    }

    pub(super) fn takes_dash_for_zero(&self) -> bool {
        matches!(self, Self::Number { unit, spells_zero: false, .. } if number::is_currency(unit))
    }

    /// Whether its values count days, so that their digits mean nothing.
    pub(super) fn is_in_days(&self) -> bool {
        matches!(self, Self::Date { .. } | Self::Duration)
    }
}

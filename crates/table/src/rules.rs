//! Where a stored model reads cells otherwise than a new one does.

use serde::{Deserialize, Serialize};

/// A model must go on reading cells as they were read when it was trained. A new model has none of these set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Rules {
    /// A dash is missing even among amounts of money, and `inf`, `$ -` and `CHF 5` are not numbers.
    pub(super) plain_numbers_only: bool,
    /// A column that had no unit in training may gain any, and not only a currency.
    pub(super) drops_any_unit: bool,
    /// `Y` is an unseen category to a model that knows `yes` and `no`.
    pub(super) literal_yes_and_no: bool,
    /// An id such as `1.23457E+15` gets a warning, and does not stop the run.
    pub(super) accepts_rewritten_ids: bool,
    /// Training takes numbers as they are: it looks for no codes, markers, outliers or rounding errors.
    pub(super) trusts_numbers: bool,
}

impl Rules {
    pub(super) fn are_usual(&self) -> bool {
        *self == Self::default()
    }
}

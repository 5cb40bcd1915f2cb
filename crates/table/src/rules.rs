//! The editions of the rules by which cells are read and prepared.

use serde::{Deserialize, Serialize};

/// A model goes on reading cells by the rules that it was trained with, and so does a run that is resumed. Each method
/// names one point in which an earlier edition differs from the latest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rules {
    /// Those of release 0.1.0, and of its jobs in release 0.2.0.
    First,
    /// Those of release 0.2.0.
    Second,
    #[default]
    Third,
}

impl Rules {
    /// For a shard that does not name its rules.
    pub(super) fn unstated() -> Self {
        Self::Second
    }

    /// A dash is missing even among amounts of money, and `inf`, `$ -` and `CHF 5` are not numbers.
    pub(super) fn plain_numbers_only(self) -> bool {
        self == Self::First
    }

    /// A column that had no unit in training may gain any, and not only a currency.
    pub(super) fn drops_any_unit(self) -> bool {
        self == Self::First
    }

    /// `Y` is an unseen category to a model that knows `yes` and `no`.
    pub(super) fn literal_yes_and_no(self) -> bool {
        self == Self::First
    }

    /// An id such as `1.23457E+15` gets a warning, and does not stop the run.
    pub(super) fn accepts_rewritten_ids(self) -> bool {
        self == Self::First
    }

    /// Training takes numbers as they are: it looks for no codes, outliers or rounding errors.
    pub(super) fn trusts_numbers(self) -> bool {
        self == Self::First
    }

    /// Special codes, infinities, far groups and the word `none` are all taken for missing values.
    pub(super) fn merges_doubtful_cells(self) -> bool {
        self < Self::Third
    }

    /// A column has at most 100 categories, and `bins` limits them too. Numbers are cut in double precision, and
    /// clipped at eight deviations.
    pub(super) fn quantizes_coarsely(self) -> bool {
        self < Self::Third
    }

    /// A duration is the count that its file stores, a decimal keeps its zeros, and a merged cell fills only its first
    /// place. Only ASCII digits make numbers.
    pub(super) fn takes_cells_as_stored(self) -> bool {
        self < Self::Third
    }
}

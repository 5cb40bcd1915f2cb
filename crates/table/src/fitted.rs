//! What a model keeps of one column: how its cells are read, and which inputs they become.

use serde::{Deserialize, Serialize};

use super::Decimal;
use super::cell::{DOUBTFUL_WORDS, quoted, trim, truth};
use super::markers::Markers;
use super::number::INFINITE;
use super::reading::Reading;
use super::robust::{Group, Robust};
use super::rules::Rules;
use super::source::Cell;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Inputs {
    /// `(value - mean) / deviation`, and 0 if it is missing or the deviation is 0. `indicator` adds "is missing".
    Scaled {
        mean: f64,
        deviation: f64,
        indicator: bool,
        /// What is done to a value first.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        robust: Option<Robust>,
        /// The mean and the deviation of the training cells before that, for people to read.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cells: Option<[f64; 2]>,
    },
    /// `other` adds an input for rare and unseen categories. Without it they set none.
    OneHot {
        categories: Vec<String>,
        other: bool,
    },
    Unused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Fitted {
    pub(super) name: String,
    pub(super) reading: Reading,
    pub(super) inputs: Inputs,
    pub(super) warning: Option<String>,
}

impl Fitted {
    /// How many inputs it makes.
    pub(super) fn width(&self) -> usize {
        match &self.inputs {
            Inputs::Scaled { indicator, .. } => {
                1 + usize::from(*indicator)
                    + self.groups().iter().map(|group| 1 + usize::from(group.number.is_some())).sum::<usize>()
            }
            Inputs::OneHot { categories, other } => categories.len() + usize::from(*other),
            Inputs::Unused => 0,
        }
    }

    pub(super) fn categories(&self) -> &[String] {
        if let Inputs::OneHot { categories, .. } = &self.inputs { categories } else { &[] }
    }

    /// A word that may stand for a missing value does so, unless the model has it as a category.
    pub(super) fn meaning<'a>(&self, category: &'a str, rules: Rules) -> &'a str {
        let is_doubtful = DOUBTFUL_WORDS.contains(&category) && !rules.merges_doubtful_cells();
        if is_doubtful && !self.categories().iter().any(|known| known == category) { "" } else { category }
    }

    /// A category's place among the model's. If those are a yes and a no, they are known in any spelling.
    pub(super) fn place(&self, category: &str, rules: Rules) -> Option<usize> {
        let known = self.categories();
        let category = self.meaning(category, rules);
        let respelled = || {
            let wanted = truth(category).filter(|_| !rules.literal_yes_and_no())?;
            let truths = Vec::from_iter(known.iter().filter(|name| !name.is_empty()).map(|name| truth(name)));
            let is_pair = matches!(truths[..], [Some(first), Some(second)] if first != second);
            known.iter().position(|name| truth(name) == Some(wanted)).filter(|_| is_pair)
        };
        known.binary_search_by(|name| name.as_str().cmp(category)).ok().or_else(respelled)
    }

    pub(super) fn robust(&self) -> Option<&Robust> {
        if let Inputs::Scaled { robust, .. } = &self.inputs { robust.as_ref() } else { None }
    }

    pub(super) fn groups(&self) -> &[Group] {
        self.robust().map_or(&[], |robust| &robust.groups)
    }

    /// Whether training found special codes, which `numeric` would have ruled out.
    pub(super) fn has_guessed_codes(&self) -> bool {
        self.robust()
            .is_some_and(|robust| !robust.markers.is_empty() || robust.codes().any(|code| code.abs() != INFINITE))
    }

    /// The values that training took for missing ones, though the job did not list them.
    pub(super) fn found_markers(&self) -> &[f64] {
        self.robust().map_or(&[], |robust| &robust.markers)
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self.reading, Reading::Number { .. })
    }

    /// Whether it held numbers, and none but 0 and 1.
    pub(super) fn is_binary(&self) -> bool {
        self.is_number() && self.robust().is_some_and(|robust| robust.is_binary)
    }

    /// Whether a cell with this text is missing. `markers` are those of training.
    pub(super) fn is_missing(&self, text: &str, markers: &Markers, rules: Rules) -> bool {
        let cell = markers.blank(Cell { written: trim(text), number: None });
        if self.reading == Reading::Text {
            let mut category = String::new();
            markers.fold_category(cell.written, &mut category);
            return self.meaning(&category, rules).is_empty();
        }
        let missing = [&markers.values(&self.reading), self.found_markers()].concat();
        self.reading.cell_value(cell, rules).is_some_and(|value| value.is_nan() || missing.contains(&value))
    }

    pub(super) fn describe(&self) -> String {
        let how = match (&self.inputs, &self.reading) {
            (Inputs::Unused, _) => "not used".into(),
            (Inputs::OneHot { categories, other }, _) => {
                let name = |category: &String| if category.is_empty() { "missing".into() } else { quoted(category) };
                let shown: Vec<_> = categories.iter().take(5).map(name).collect();
                let more = if categories.len() > shown.len() { ", …" } else { "" };
                let rare = if *other { ", and one for rare values" } else { "" };
                format!("{} categories ({}{more}){rare}", categories.len(), shown.join(", "))
            }
            (Inputs::Scaled { mean, deviation, indicator, robust, cells }, reading) => {
                let kind = match reading {
                    Reading::Date { order: Some(order) } => &format!("{order} dates, as days since 1970"),
                    Reading::Date { order: None } => "dates, as days since 1970",
                    Reading::Duration => "durations, as days",
                    Reading::Number { decimal: Some(Decimal::Comma), .. } => "numbers with a decimal comma",
                    _ => "numbers",
                };
                let unit = match reading {
                    Reading::Number { unit, .. } if !unit.is_empty() => format!(" in {}", quoted(unit)),
                    _ => String::new(),
                };
                let missing = if *indicator { "; missing ones are marked" } else { "" };
                let [mean, deviation] = cells.unwrap_or([*mean, *deviation]).map(brief);
                let tamed = if cells.is_none() && robust.is_some() { " once any outliers are tamed" } else { "" };
                format!("{kind}{unit}, mean {mean}, deviation {deviation}{tamed}{missing}")
            }
        };
        format!("{}: {how}", self.name.escape_debug())
    }
}

fn brief(value: f64) -> String {
    if value == 0.0 || (1e-2..1e9).contains(&value.abs()) { format!("{value:.3}") } else { format!("{value:.2e}") }
}

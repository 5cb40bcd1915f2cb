//! How each column becomes inputs of the model: fitted on the training rows, and stored with the shard.

use base::error::{Error, Result};
use encoding_rs::{Encoding, WINDOWS_1252};
use serde::{Deserialize, Serialize};

use super::cell::{find_name, fold_name, quoted};
use super::fitted::{Fitted, Inputs};
use super::markers::Markers;
use super::reading::Reading;
use super::rules::Rules;
use super::{Charset, Layout};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preprocessor {
    pub(super) columns: Vec<Fitted>,
    /// How many columns were left out for having no name.
    pub(super) unnamed: usize,
    /// The job's `missing`, which holds for new rows too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) missing: Vec<String>,
    /// The training table's character set, unless that was Unicode. A small new table is too little to guess from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) charset: Option<String>,
    #[serde(default = "Rules::unstated")]
    pub(super) rules: Rules,
    #[serde(skip)]
    pub(super) remarks: Vec<String>,
}

impl Preprocessor {
    /// For a shard of the earliest kind, which does not say by which rules its cells were read.
    pub fn with_first_rules(self) -> Self {
        Self { rules: Rules::First, charset: Some(WINDOWS_1252.name().into()), ..self }
    }

    /// What a table is read with in training.
    pub(super) fn untrained(rules: Rules) -> Self {
        let untrained = Self { rules, ..Self::default() };
        if rules == Rules::First { untrained.with_first_rules() } else { untrained }
    }

    /// How many inputs a row has.
    pub fn width(&self) -> usize {
        self.columns.iter().map(Fitted::width).sum()
    }

    /// Those of all the table's features, in the order of their numbers.
    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// A line for each column. It quotes the data, so it is for this party's eyes only.
    pub fn describe(&self) -> Vec<String> {
        self.columns.iter().map(Fitted::describe).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |column: &Fitted| Some(format!("column {} {}.", quoted(&column.name), column.warning.as_ref()?));
        let unnamed = (self.unnamed > 0).then(|| "a column without a name is not used. Name it to use it.".into());
        self.columns.iter().filter_map(warning).chain(unnamed).chain(self.remarks.clone()).collect()
    }

    /// The name of each column that is used, and whether it holds numbers.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, bool)> {
        self.used().map(|column| (&column.name[..], column.is_number()))
    }

    pub(super) fn used(&self) -> impl Iterator<Item = &Fitted> {
        self.columns.iter().filter(|column| column.inputs != Inputs::Unused)
    }

    pub(super) fn charset(&self) -> Option<Charset> {
        Encoding::for_label_no_replacement(self.charset.as_ref()?.as_bytes())
    }

    /// Refuses a scoring job whose `missing`, `categorical` or `numeric` would give a cell another meaning.
    pub(super) fn check_keys(&self, layout: &Layout) -> Result<()> {
        let refuse = |key: &str, entry: &str, column: &Fitted, fact: &str| {
            let entry = quoted(entry);
            let name = quoted(&column.name);
            Err(Error::input(format!(
                "`{key}` lists {entry}, but the model {fact} column {name}. A model reads cells as it did in \
                 training: remove {entry} from `{key}`, or train again."
            )))
        };
        let markers = Markers::new(&self.missing, self.rules);
        for marker in &layout.missing {
            if let Some(column) = self.used().find(|column| !column.is_missing(marker, &markers, self.rules)) {
                return refuse("missing", marker, column, "does not count that as missing in");
            }
        }
        let folded = Vec::from_iter(self.columns.iter().map(|column| fold_name(&column.name)));
        for (key, names) in [("categorical", &layout.categorical), ("numeric", &layout.numeric)] {
            for name in names {
                let place = find_name(self.columns.iter().map(|column| &column.name).zip(&folded), name);
                let Some(column) = place.map(|place| &self.columns[place]) else { continue };
                let fact = match (key, &column.reading) {
                    _ if column.inputs == Inputs::Unused => continue,
                    (_, Reading::Date { .. }) => "has dates in",
                    (_, Reading::Duration) => "has durations in",
                    ("categorical", Reading::Number { .. }) => "has numbers in",
                    ("numeric", Reading::Text) => "has categories in",
                    _ if column.has_guessed_codes() => "takes some values for special codes in",
                    _ => continue,
                };
                return refuse(key, name, column, fact);
            }
        }
        Ok(())
    }
}

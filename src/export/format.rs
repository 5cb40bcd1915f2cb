//! What every export has.

use crate::objective::Target;
use table::PlainColumn;

use crate::job::WholeModel;

/// Every export has this key, whose value is the format's version.
pub(super) const VERSION_KEY: &str = "cotangent_export";
pub(super) const VERSION: u32 = 1;

impl WholeModel {
    /// Every party's columns, each with its name as `PARTY.COLUMN`.
    pub(super) fn columns(&self) -> impl Iterator<Item = (String, &PlainColumn)> {
        self.parties
            .iter()
            .flat_map(|(party, shard)| shard.columns.iter().map(move |it| (format!("{party}.{}", it.name), it)))
    }

    pub(super) fn margin_classes(&self) -> Vec<Option<&str>> {
        margin_classes(&self.target, self.positive)
    }
}

/// By margin: the class whose logit it is. An amount has none.
pub(super) fn margin_classes(target: &Target, positive: Option<usize>) -> Vec<Option<&str>> {
    match target.classes() {
        [] => vec![None],
        classes @ [_, _] => vec![Some(&classes[positive.unwrap_or(1)])],
        classes => classes.iter().map(|class| Some(&class[..])).collect(),
    }
}

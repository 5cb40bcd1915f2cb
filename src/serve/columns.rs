//! Which of a request's columns the model can use. The others are never decoded.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use table::{fold_name, listed};

use crate::job::serving::ServedModel;

pub(super) struct UsedColumns<'a> {
    names: BTreeSet<&'a str>,
    folded: OnceCell<BTreeSet<String>>,
}

impl<'a> UsedColumns<'a> {
    pub(super) fn of(model: &'a ServedModel) -> Self {
        Self {
            names: model
                .columns()
                .into_iter()
                .map(|(name, _)| name)
                .chain(model.other_ids())
                .chain(model.exposure())
                .collect(),
            folded: OnceCell::new(),
        }
    }

    /// As in a table, a name may differ from the model's in case, spaces and underscores.
    pub(super) fn contains(&self, name: &str) -> bool {
        let folded = || self.folded.get_or_init(|| self.names.iter().map(|name| fold_name(name)).collect());
        self.names.contains(name) || folded().contains(&fold_name(name))
    }
}

/// A name from a request, cut short for a message.
pub(super) fn quoted(name: &str) -> String {
    listed([name].into_iter())
}

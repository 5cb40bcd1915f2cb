//! What a checked job says of each party, with a type for each role.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::Result;
use serde::Deserialize;
use table::{Layout, Preprocessor, Table};

use super::terms::Terms;
use crate::family::PartySettings;
use crate::objective::LabelTask;

/// The coordinator's `evaluate`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum JudgedRows {
    /// Those that neither trained nor validated the model.
    #[default]
    New,
    All,
}

/// The coordinator's `rows`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum TrainedRows {
    All,
    /// Those that every party holds.
    Matched,
}

#[derive(Clone, Debug)]
pub(super) struct Coordinator {
    pub(super) table: TableFile,
    pub(super) label: String,
    pub(super) task: Option<LabelTask>,
    pub(super) positive: Option<String>,
    /// These four name columns.
    pub(super) split: Option<String>,
    pub(super) weight: Option<String>,
    pub(super) exposure: Option<String>,
    pub(super) time: Option<String>,
    pub(super) evaluate: JudgedRows,
    pub(super) rows: Option<TrainedRows>,
    pub(super) settings: PartySettings,
    pub(super) terms: Terms,
}

impl Coordinator {
    /// The columns that training reads, but not as features.
    pub(super) fn special_columns(&self) -> Vec<String> {
        let optional = [&self.split, &self.weight, &self.exposure, &self.time].into_iter().flatten();
        [&self.label].into_iter().chain(optional).cloned().collect()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Worker {
    /// Only a `worker-model` may go without.
    pub(super) table: Option<TableFile>,
    pub(super) settings: PartySettings,
    pub(super) terms: Terms,
}

/// Where a party's table is, and how the job says to read it.
#[derive(Clone, Debug)]
pub(super) struct TableFile {
    pub(super) path: PathBuf,
    pub(super) layout: Layout,
}

impl TableFile {
    /// The `verbatim` columns are not features.
    pub(super) fn read(&self, verbatim: Vec<String>, context: &RunContext) -> Result<Table> {
        context.activity.begin("reading its table");
        Table::read(&self.path, &Layout { verbatim, ..self.layout.clone() }, None, context)
    }

    /// Reads it by the rules of a `stored` model. It may lack the `optional` columns, which are not features either.
    pub(super) fn read_for(
        &self,
        stored: &Preprocessor,
        [verbatim, optional]: [Vec<String>; 2],
        context: &RunContext,
    ) -> Result<Table> {
        context.activity.begin("reading its table");
        Table::read(&self.path, &Layout { verbatim, optional, ..self.layout.clone() }, Some(stored), context)
    }

    /// The same, for rows that will be asked for in any order.
    pub(super) fn served(&self) -> Self {
        Self { path: self.path.clone(), layout: Layout { is_served: true, ..self.layout.clone() } }
    }

    /// The new table may be of another format, which has no use for some settings.
    pub(super) fn replace(&mut self, path: &Path) {
        self.path = path.into();
        self.layout.sheet.take_if(|_| !table::is_workbook(path));
        self.layout.charset.take_if(|_| !table::is_text(path));
        self.layout.escape.take_if(|_| !table::is_text(path));
    }
}

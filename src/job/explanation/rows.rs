//! `predict --explain`: `contributions.csv`, and each row's strongest reasons.

use std::io::Write;
use std::path::Path;

use base::error::{Error, Result};
use base::files::{Access, Draft};
use table::Ids;

use super::contributions::{Contributions, ScoredRows, strongest};
use crate::job::Job;
use crate::job::predictions::{CONTRIBUTIONS, first_cell, inner_cell};
use crate::protocol::channels::Channels;

/// Why trees under `both` may have no reasons.
pub(in crate::job) const UNEXPLAINABLE: &str = "the partner has not set `explain`, and the model's folder has no alone.safetensors. One of the two is needed to explain trees.";

pub(in crate::job) struct Reasons {
    /// By player.
    pub(in crate::job) names: Vec<String>,
    /// By aligned row: its [`strongest`] contributions.
    pub(in crate::job) rows: Vec<Vec<(usize, f64)>>,
}

pub(in crate::job) struct RowsToExplain<'a> {
    /// The aligned rows.
    pub(in crate::job) rows: ScoredRows<'a>,
    /// Those that every party could read, and each aligned row's place among the `ids`.
    pub(in crate::job) scored: &'a [u32],
    pub(in crate::job) aligned: &'a [u32],
    pub(in crate::job) ids: &'a Ids,
}

impl RowsToExplain<'_> {
    /// Writes the contributions in `out`.
    pub(in crate::job) async fn explain(&self, job: &Job, channels: &mut Channels<'_>, out: &Path) -> Result<Reasons> {
        if !self.rows.joint.scorer.knows_means(self.rows.joint.profile) {
            channels.context.warn(
                "the shards lack the categories' shares in training, so contributions are measured \
                 from a row in no category, and not from an average one. A model from a new job of version 2 has them",
            );
        }
        let contributions =
            Contributions::start(job, &self.rows, channels).await?.ok_or_else(|| Error::input(UNEXPLAINABLE))?;
        if let Some(partner) = contributions.absent.map(|partner| job.name(partner)) {
            tracing::info!(
                "coordinator: {partner} has not set `explain`, so its effect is one number beside the own model's reasons"
            );
        }
        let (mut file, mut rows) = (
            Draft::begin(&out.join(CONTRIBUTIONS), Access::Private, &channels.context.stop)?,
            vec![Vec::new(); self.aligned.len()],
        );
        file.append(|file| self.write_heading(file, &contributions.names))?;
        let write = |row: u32, margin: usize, values: &[f64]| {
            rows[row as usize] = strongest(&values[1..]);
            file.append(|file| self.write_row(file, row, margin, values))
        };
        contributions.visit(channels, self.scored, write).await?;
        file.finish().map(|()| Reasons { names: contributions.names, rows })
    }

    fn write_heading(&self, file: &mut dyn Write, names: &[String]) -> std::io::Result<()> {
        let class = if self.rows.target.outputs() > 2 { ",class" } else { "" };
        writeln!(file, "id{class},base{}", String::from_iter(names.iter().map(|name| format!(",{}", inner_cell(name)))))
    }

    fn write_row(&self, file: &mut dyn Write, row: u32, margin: usize, values: &[f64]) -> std::io::Result<()> {
        file.write_all(first_cell(self.ids.get(self.aligned[row as usize] as usize)).as_bytes())?;
        if self.rows.target.outputs() > 2 {
            write!(file, ",{}", inner_cell(&self.rows.target.classes()[margin]))?;
        }
        values.iter().try_for_each(|value| write!(file, ",{value:?}"))?;
        file.write_all(b"\n")
    }
}

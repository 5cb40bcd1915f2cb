//! `predict --explain`: `contributions.csv`, and each row's strongest reasons.

use std::io::Write;

use base::error::{Error, Result};
use base::files::{Access, Draft};
use table::Ids;

use super::Predict;
use crate::job::explanation::{UNEXPLAINABLE, strongest};
use crate::job::predictions::{CONTRIBUTIONS, first_cell, inner_cell};
use crate::job::scoring::ScoredBatch;
use crate::protocol::channels::Channels;

pub(super) struct Reasons {
    /// By player.
    pub(super) names: Vec<String>,
    /// By row: its [`strongest`] contributions.
    pub(super) rows: Vec<Vec<(usize, f64)>>,
}

impl Reasons {
    /// Writes the contributions of every row that was scored.
    pub(super) async fn write(
        task: &Predict<'_>,
        scored: &ScoredBatch<'_>,
        ids: &Ids,
        channels: &mut Channels<'_>,
    ) -> Result<Self> {
        if !scored.applied.scorer.knows_means(scored.applied.profile.as_deref()) {
            channels.context.warn(
                "the shards lack the categories' shares in training, so contributions are measured from a row in no \
                 category, and not from an average one. Train the model again to have them",
            );
        }
        let contributions =
            scored.contributions(task.job, channels).await?.ok_or_else(|| Error::input(UNEXPLAINABLE))?;
        if let Some(partner) = contributions.absent.map(|partner| task.job.name(partner)) {
            tracing::info!(
                "coordinator: {partner} has not set `explain`, so its effect is one number beside the own model's reasons"
            );
        }
        // With two classes, there is only one margin to explain.
        let classes = Some(scored.model.target.classes()).filter(|classes| classes.len() > 2);
        let mut file = Draft::begin(&task.out.join(CONTRIBUTIONS), Access::Private, &channels.context.stop)?;
        let players = String::from_iter(contributions.names.iter().map(|name| format!(",{}", inner_cell(name))));
        file.append(|file| writeln!(file, "id{},base{players}", if classes.is_some() { ",class" } else { "" }))?;
        let mut rows = vec![Vec::new(); ids.len()];
        let write = |row: u32, margin: usize, values: &[f64]| {
            rows[row as usize] = strongest(&values[1..]);
            file.append(|file| {
                write_row(file, ids.get(row as usize), classes.map(|classes| &classes[margin][..]), values)
            })
        };
        contributions.visit(channels, &scored.scored_rows(), write).await?;
        file.finish().map(|()| Self { names: contributions.names, rows })
    }
}

fn write_row(file: &mut dyn Write, id: &str, class: Option<&str>, values: &[f64]) -> std::io::Result<()> {
    file.write_all(first_cell(id).as_bytes())?;
    class.iter().try_for_each(|class| write!(file, ",{}", inner_cell(class)))?;
    values.iter().try_for_each(|value| write!(file, ",{value:?}"))?;
    file.write_all(b"\n")
}

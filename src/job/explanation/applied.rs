//! One node's part of a model, applied to some rows.

use std::sync::Arc;

use base::error::Result;
use base::node::NodeId;
use table::{MAX_COLUMNS, Prepared, Profile};

use crate::family::explanation::{Influence, Players, Subject};
use crate::family::{self, Inputs, Scorer, Setup};
use crate::job::Job;
use crate::job::summary::{ColumnImportance, PartyImportance};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::explanation::{Question, Reply};
use crate::protocol::session::Control;

/// The most rows that importance is measured on.
pub(in crate::job) const SAMPLE_ROWS: usize = 1000;

/// One node's part of a model, with the rows that it may be asked about.
pub(in crate::job) struct AppliedModel {
    pub(in crate::job) scorer: Arc<dyn Scorer>,
    pub(in crate::job) setup: Setup,
    pub(in crate::job) profile: Option<Arc<Profile>>,
    /// None for a party without a table.
    pub(in crate::job) table: Option<Prepared>,
    /// The rows that importance is measured on, if the table has them in a secret order.
    pub(in crate::job) in_id_order: Option<Prepared>,
}

impl AppliedModel {
    /// At the coordinator: the outputs on its table's first so many `rows`.
    pub(in crate::job) async fn score(&self, channels: &mut Channels<'_>, rows: usize) -> Result<Vec<f64>> {
        if rows == 0 { Ok(Vec::new()) } else { self.scorer.score(channels, &self.setup, rows).await }
    }

    /// Of every row.
    pub(super) fn whole_subject(&self) -> Subject<'_> {
        let rows = self.table.as_ref().map_or(0, Prepared::rows);
        Subject { setup: self.setup.clone(), rows, profile: self.profile.as_deref(), is_sample: false }
    }

    /// Of these rows, or else of a sample.
    pub(super) fn subject(&self, rows: Option<&[u32]>) -> Result<Subject<'_>> {
        let choose = |table: &Prepared| match rows {
            Some(rows) => table.select(rows),
            None => table.sample(&Vec::from_iter(0..table.rows() as u32), SAMPLE_ROWS),
        };
        let table = self.in_id_order.as_ref().filter(|_| rows.is_none()).or(self.table.as_ref()).map(choose);
        let count = table.as_ref().map_or(0, Prepared::rows);
        let inputs =
            table.map_or(Some(Inputs::NoTable), |table| self.scorer.inputs(table)).ok_or_else(family::bad_shard)?;
        let setup = Setup { inputs, training: Default::default(), ..self.setup.clone() };
        Ok(Subject { setup, rows: count, profile: self.profile.as_deref(), is_sample: rows.is_none() })
    }

    /// At the coordinator: asks each worker whether it shows its columns.
    pub(in crate::job) async fn players(&self, job: &Job, channels: &mut Channels<'_>) -> Result<Players> {
        channels.broadcast(&Control::Explain(Question::Columns))?;
        let mut columns = vec![Some(self.scorer.columns(&self.setup))];
        for worker in channels.peers() {
            if channels.is_away(worker) {
                columns.push((!job.participants[worker].has_table).then(Vec::new));
                continue;
            }
            columns.push(match channels.receive(worker, "name its columns").await? {
                Reply::Columns(_) if !job.participants[worker].has_table => Some(Vec::new()),
                Reply::Columns(None) => None,
                Reply::Columns(Some(List(names))) if names.len() <= MAX_COLUMNS => {
                    Some(names.iter().map(|name| String::from_utf8_lossy(&name.0).into_owned()).collect())
                }
                _ => return Err(channels.unexpected(worker, "its columns' names, or none")),
            });
        }
        Ok(Players { columns })
    }

    /// At the coordinator: of each party that has a table.
    pub(in crate::job) async fn importance(
        &self,
        job: &Job,
        players: &Players,
        channels: &mut Channels<'_>,
    ) -> Result<Vec<PartyImportance>> {
        channels.broadcast(&Control::Explain(Question::Importance))?;
        let Influence { parties, players: sizes } =
            self.scorer.influence(channels, &self.subject(None)?, players).await?;
        let share =
            |size: f64, all: &[f64]| Some(size / all.iter().sum::<f64>()).filter(|it| it.is_finite()).unwrap_or(0.0);
        let of_party = |node: NodeId| {
            let (own_share, sizes) = (share(parties[node], &parties), &sizes[players.of(node)]);
            let column = |(name, &size): (&String, &f64)| ColumnImportance {
                column: name.clone(),
                share: own_share * share(size, sizes),
            };
            let mut columns =
                players.columns[node].as_ref().map(|names| Vec::from_iter(names.iter().zip(sizes).map(column)));
            columns.iter_mut().for_each(|columns| columns.sort_by(|a, b| b.share.total_cmp(&a.share)));
            PartyImportance { party: job.name(node).into(), share: own_share, columns }
        };
        Ok(players.nodes().filter(|&node| job.participants[node].has_table).map(of_party).collect())
    }
}

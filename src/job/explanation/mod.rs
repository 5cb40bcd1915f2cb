//! Explaining a finished model, after a run's last mark: importance, and each row's contributions.

mod answers;
mod contributions;
mod rows;

use base::error::Result;
use base::node::NodeId;
use table::{MAX_COLUMNS, Prepared, Profile};

pub(super) use self::answers::{answer, take_question};
pub(crate) use self::contributions::strongest;
pub(super) use self::contributions::{Contributions, REASONS, ScoredRows};
pub(super) use self::rows::{Reasons, RowsToExplain, UNEXPLAINABLE};
use super::Job;
use super::summary::{ColumnImportance, PartyImportance};
use crate::family::explanation::{Influence, Players, Subject};
use crate::family::{self, Inputs, Scorer, Setup};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::explanation::{Question, Reply};
use crate::protocol::session::Control;

/// The most rows that importance is measured on.
pub(super) const SAMPLE_ROWS: usize = 1000;

/// One node's part of a model, with the rows that it may be asked about.
pub(super) struct Explainable<'a> {
    pub(super) scorer: &'a dyn Scorer,
    pub(super) setup: &'a Setup,
    pub(super) profile: Option<&'a Profile>,
    pub(super) table: Option<&'a Prepared>,
}

impl Explainable<'_> {
    /// Of these rows, or else of a sample.
    fn subject(&self, rows: Option<&[u32]>) -> Result<Subject<'_>> {
        let choose = |table: &Prepared| match rows {
            Some(rows) => table.select(rows),
            None => table.sample(&Vec::from_iter(0..table.rows() as u32), SAMPLE_ROWS),
        };
        let table = self.table.map(choose);
        let count = table.as_ref().map_or(0, Prepared::rows);
        let inputs =
            table.map_or(Some(Inputs::NoTable), |table| self.scorer.inputs(table)).ok_or_else(family::bad_shard)?;
        let setup = Setup { inputs, training: Default::default(), ..self.setup.clone() };
        Ok(Subject { setup, rows: count, profile: self.profile, is_sample: rows.is_none() })
    }

    /// At the coordinator: asks each worker whether it shows its columns.
    async fn players(&self, job: &Job, channels: &mut Channels<'_>) -> Result<Players> {
        channels.broadcast(&Control::Explain(Question::Columns))?;
        let mut columns = vec![Some(self.scorer.columns(self.setup))];
        for worker in channels.peers() {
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
    pub(super) async fn importance(&self, job: &Job, channels: &mut Channels<'_>) -> Result<Vec<PartyImportance>> {
        let players = self.players(job, channels).await?;
        channels.broadcast(&Control::Explain(Question::Importance))?;
        let Influence { parties, players: sizes } =
            self.scorer.influence(channels, &self.subject(None)?, &players).await?;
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

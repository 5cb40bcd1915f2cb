//! Explaining a stored network, by blanking inputs.
//!
//! A party's contribution is what the margin gains when its inputs are filled in, averaged over filling the parties in
//! first to last and last to first. With two parties that is the Shapley value, and with any number they add up.

use async_trait::async_trait;
use base::error::Result;
use table::Profile;

use super::StoredNetwork;
use super::probes::{Probe, Probes};
use crate::family::Setup;
use crate::family::explanation::{Explainer, Influence, Players, Subject, mean_size};
use crate::objective::{margins_from_outputs, separate_scores};
use crate::protocol::channels::Channels;
use crate::runtime::Responder;

/// About so many margins are computed for the importance of columns, and those of at least so many rows.
const IMPORTANCE_VALUES: usize = 100_000;
const LEAST_ROWS: usize = 16;

/// Each list goes row by row, with a value for each margin.
struct Effects {
    whole: Vec<f64>,
    parties: Vec<Vec<f64>>,
    /// For a column, it is what the margin loses when that alone is blanked.
    players: Vec<Vec<f64>>,
}

impl StoredNetwork {
    /// On the first `rows` of the subject.
    async fn effects(
        &self,
        channels: &mut Channels<'_>,
        subject: &Subject<'_>,
        players: &Players,
        rows: usize,
    ) -> Result<Effects> {
        let (parties, outputs) = (players.columns.len(), subject.setup.shape.outputs);
        let shown = players.nodes().filter(|&node| players.shows(node));
        let columns =
            shown.flat_map(|node| (0..players.of(node).len()).map(move |column| Probe::Without(node, column)));
        let probes = (0..=parties).map(Probe::Before).chain((1..parties).map(Probe::From)).chain(columns);
        let numbers =
            probes.flat_map(|probe| (0..rows).map(move |row| (probe.number(parties) * subject.rows + row) as u32));
        let own = Probes::of(subject, self.architecture.precision, parties, true);
        let margins =
            self.margins(self.outputs(channels, &subject.setup, own, &Vec::from_iter(numbers)).await?, outputs);

        let margins = Vec::from_iter(margins.chunks(rows * separate_scores(outputs)));
        let (before, mut without) = (&margins[..=parties], margins[2 * parties..].iter());
        let from = [&[before[parties]], &margins[parties + 1..2 * parties], &[before[0]]].concat();
        let of_party = |at: usize| {
            let gain = |place: usize| {
                (before[at + 1][place] - before[at][place]).midpoint(from[at][place] - from[at + 1][place])
            };
            Vec::from_iter((0..before[0].len()).map(gain))
        };
        let mut effects = Effects {
            whole: before[parties].to_vec(),
            parties: (0..parties).map(of_party).collect(),
            players: Vec::new(),
        };
        for node in players.nodes() {
            if !players.shows(node) {
                effects.players.push(effects.parties[node].clone());
                continue;
            }
            for blanked in without.by_ref().take(players.of(node).len()) {
                effects
                    .players
                    .push(effects.whole.iter().zip(*blanked).map(|(whole, blanked)| whole - blanked).collect());
            }
        }
        Ok(effects)
    }
}

#[async_trait(?Send)]
impl Explainer for StoredNetwork {
    fn columns(&self, setup: &Setup) -> Vec<String> {
        setup.prepared().map_or(Vec::new(), |table| table.names().map(String::from).collect())
    }

    fn has_column_contributions(&self) -> bool {
        self.architecture.is_linear()
    }

    fn knows_means(&self, profile: Option<&Profile>) -> bool {
        profile.is_some()
    }

    fn margins(&self, values: Vec<f64>, outputs: usize) -> Vec<f64> {
        if outputs == 2 { margins_from_outputs(values, outputs) } else { values }
    }

    async fn influence(
        &self,
        channels: &mut Channels<'_>,
        subject: &Subject<'_>,
        players: &Players,
    ) -> Result<Influence> {
        let each_row = (1 + players.count()) * separate_scores(subject.setup.shape.outputs);
        let rows = (IMPORTANCE_VALUES / each_row).max(LEAST_ROWS).min(subject.rows);
        let Effects { parties, players, .. } = self.effects(channels, subject, players, rows).await?;
        let [parties, players] =
            [parties, players].map(|effects| effects.iter().map(|effect| mean_size(effect)).collect());
        Ok(Influence { parties, players })
    }

    async fn contributions(
        &self,
        channels: &mut Channels<'_>,
        subject: &Subject<'_>,
        players: &Players,
        margins: &[usize],
    ) -> Result<Vec<f64>> {
        let Effects { whole, players, .. } = self.effects(channels, subject, players, subject.rows).await?;
        let scores = separate_scores(subject.setup.shape.outputs);
        let of_row = |(row, &margin): (usize, &usize)| {
            let place = row * scores + margin;
            let parts = players.iter().map(move |effect| effect[place]);
            [whole[place] - parts.clone().sum::<f64>()].into_iter().chain(parts)
        };
        Ok(margins.iter().enumerate().flat_map(of_row).collect())
    }

    fn explaining(&self, subject: &Subject<'_>, shows_columns: bool) -> Result<Box<dyn Responder>> {
        let shows_columns = shows_columns && (subject.is_sample || self.has_column_contributions());
        let parties = self.architecture.participants.len();
        Ok(self.worker(&subject.setup, Probes::of(subject, self.architecture.precision, parties, shows_columns)))
    }
}

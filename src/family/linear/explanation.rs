//! Explaining a stored linear model: a column's contribution is its term, less that term's mean in training.

use std::iter::once;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use table::{Profile, Quantized};

use super::StoredLinear;
use super::scoring::receive_numbers;
use super::weights::{self, Weights};
use crate::align::Route;
use crate::family::Setup;
use crate::family::explanation::{EXPLAINED_VALUES, Explainer, Influence, Players, Subject, mean_size};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::explanation::{Reply, Request};
use crate::runtime::Responder;

/// One party's terms on the rows that are explained.
struct Terms {
    weights: Weights,
    means: Vec<f64>,
    table: Arc<Quantized>,
    /// A worker rounds its terms as it does in scoring, so that they add up to the same.
    round: fn(f64) -> f64,
    shows_columns: bool,
    is_sample: bool,
    route: Route,
}

impl Terms {
    fn new(stored: &StoredLinear, Subject { setup, is_sample, .. }: &Subject<'_>, shows_columns: bool) -> Result<Self> {
        let round = if setup.node.is_coordinator() { std::convert::identity } else { weights::rounded };
        let (weights, means, table) = (stored.weights.clone(), stored.means.clone(), stored.table(setup)?);
        Ok(Self { weights, means, table, round, shows_columns, is_sample: *is_sample, route: setup.route.clone() })
    }

    /// Gives what every row has in common in one score, and each column's contribution to the rows at some `positions`.
    fn by_column(&self, score: usize, positions: Range<usize>) -> (f64, Vec<Vec<f64>>) {
        let Self { weights: Weights { values, offsets }, table, round, .. } = self;
        let (mut base, mut columns, mut last_name) = (round(offsets[score]), Vec::new(), None);
        let (values, mut first) = (&values[score * table.inputs()..], 0);
        for (column, name) in table.columns.iter().zip(table.quantizer.names()) {
            let weights = &values[first..][..column.inputs()];
            let mean: f64 = weights.iter().zip(self.means.iter().skip(first)).map(|(weight, mean)| weight * mean).sum();
            first += column.inputs();
            // The intercept has no name. A number and its mark for missing values share one.
            if name.is_none() {
                base += weights[0];
                continue;
            }
            if std::mem::replace(&mut last_name, name) != name {
                columns.push(vec![0.0; positions.len()]);
            }
            let terms: &mut Vec<f64> = columns.last_mut().expect("one was added");
            weights::add_column(column, weights, positions.clone(), round, terms);
            terms.iter_mut().for_each(|term| *term -= mean);
            base += mean;
        }
        // The party adds nothing to a row that it lacks.
        for (place, terms) in columns.iter_mut().enumerate() {
            table.absent_among(positions.clone()).for_each(|at| terms[at] = if place == 0 { -base } else { 0.0 });
        }
        (base, columns)
    }

    /// Row by row and then by score: the base, and each of the party's players' contribution.
    fn records(&self, positions: Range<usize>) -> Vec<f64> {
        if !self.shows_columns {
            // These are the partial scores that it has sent already.
            return self
                .weights
                .rounded_scores(&self.table, positions)
                .into_iter()
                .flat_map(|score| [0.0, score])
                .collect();
        }
        let by_score =
            Vec::from_iter((0..self.weights.offsets.len()).map(|score| self.by_column(score, positions.clone())));
        let of_row = |row: usize| {
            by_score
                .iter()
                .flat_map(move |(base, columns)| once(*base).chain(columns.iter().map(move |terms| terms[row])))
        };
        (0..positions.len()).flat_map(of_row).collect()
    }

    /// The mean size of the party's contributions, and then of each column's if it shows them.
    fn spreads(&self) -> Vec<f64> {
        let mut spreads = Vec::new();
        for (_, columns) in (0..self.weights.offsets.len()).map(|score| self.by_column(score, 0..self.table.rows)) {
            let whole = Vec::from_iter((0..self.table.rows).map(|row| columns.iter().map(|column| column[row]).sum()));
            let shown = if self.shows_columns { &columns[..] } else { &[] };
            spreads.resize(1 + shown.len(), 0.0);
            spreads
                .iter_mut()
                .zip([&whole].into_iter().chain(shown))
                .for_each(|(spread, terms)| *spread += mean_size(terms));
        }
        spreads
    }
}

async fn ask_spreads(channels: &mut Channels<'_>, worker: NodeId, count: usize) -> Result<Vec<f64>> {
    channels.send(worker, &Request::Spreads)?;
    let is_usable = |&bits: &u64| super::weights::is_within_limit(f64::from_bits(bits));
    match channels.receive(worker, "send its terms").await? {
        Reply::Numbers(Bulk(bits)) if bits.len() == count && bits.iter().all(is_usable) => {
            Ok(bits.into_iter().map(f64::from_bits).collect())
        }
        _ => Err(channels.unexpected(worker, "a finite number for each term")),
    }
}

#[async_trait(?Send)]
impl Explainer for StoredLinear {
    fn columns(&self, _: &Setup) -> Vec<String> {
        self.description.quantizer.table_columns().into_iter().map(String::from).collect()
    }

    fn knows_means(&self, _: Option<&Profile>) -> bool {
        !self.means.is_empty()
    }

    async fn influence(
        &self,
        channels: &mut Channels<'_>,
        subject: &Subject<'_>,
        players: &Players,
    ) -> Result<Influence> {
        let mut influence = Influence { parties: vec![0.0; players.columns.len()], players: Vec::new() };
        for node in players.nodes().filter(|&node| !players.of(node).is_empty()) {
            let shown = if players.shows(node) { players.of(node).len() } else { 0 };
            let spreads = match node {
                NodeId::COORDINATOR => Terms::new(self, subject, true)?.spreads(),
                worker => ask_spreads(channels, worker, 1 + shown).await?,
            };
            influence.parties[node] = spreads[0].abs();
            influence.players.extend(spreads[usize::from(shown > 0)..].iter().map(|spread| spread.abs()));
        }
        Ok(influence)
    }

    async fn contributions(
        &self,
        channels: &mut Channels<'_>,
        subject: &Subject<'_>,
        players: &Players,
        margins: &[usize],
    ) -> Result<Vec<f64>> {
        let (rows, width) = (subject.rows, 1 + players.count());
        let mut all = vec![0.0; rows * width];
        for node in players.nodes().filter(|&node| node.is_coordinator() || !players.of(node).is_empty()) {
            let (own, length) = (players.of(node), 1 + players.of(node).len());
            let record = self.weights.offsets.len() * length;
            let records = match node {
                NodeId::COORDINATOR => Terms::new(self, subject, true)?.records(0..rows),
                worker => {
                    channels.send(worker, &Request::Terms)?;
                    receive_numbers(channels, &subject.setup.route, worker, [rows, record]).await?
                }
            };
            for ((sums, &margin), record) in all.chunks_exact_mut(width).zip(margins).zip(records.chunks_exact(record))
            {
                let terms = &record[margin * length..][..length];
                sums[0] += terms[0];
                sums[1..][own.clone()].copy_from_slice(&terms[1..]);
            }
        }
        Ok(all)
    }

    fn explaining(&self, subject: &Subject<'_>, shows_columns: bool) -> Result<Box<dyn Responder>> {
        Ok(Box::new(Terms::new(self, subject, shows_columns)?))
    }
}

#[async_trait(?Send)]
impl Responder for Terms {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let coordinator = NodeId::COORDINATOR;
        let players = if self.shows_columns { self.table.quantizer.table_columns().len() } else { 1 };
        let scores = self.weights.offsets.len();
        let are_few =
            self.route.is_hidden() || self.table.rows.saturating_sub(1) * players * scores <= EXPLAINED_VALUES;
        let bits = |numbers: Vec<f64>| numbers.into_iter().map(f64::to_bits).collect();
        match channels.receive(coordinator, "send the next request").await? {
            Request::Spreads if self.is_sample => {
                channels.send(coordinator, &Reply::Numbers(Bulk(bits(self.spreads()))))
            }
            Request::Terms if !self.is_sample && are_few => {
                self.route
                    .send_records(channels, 0..self.table.rows, scores * (1 + players), |rows| bits(self.records(rows)))
                    .await
            }
            _ => Err(channels.unexpected(coordinator, "a request that fits the model and the rows")),
        }
    }
}

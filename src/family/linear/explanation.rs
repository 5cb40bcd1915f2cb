//! Explaining a stored linear model: a column's contribution is its term, less that term's mean in training.

use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use table::{Profile, Quantized};

use super::StoredLinear;
use super::weights::{self, Weights};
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
}

impl Terms {
    fn new(stored: &StoredLinear, Subject { setup, is_sample, .. }: &Subject<'_>, shows_columns: bool) -> Result<Self> {
        let round = if setup.node.is_coordinator() { std::convert::identity } else { weights::rounded };
        let (weights, means, table) = (stored.weights.clone(), stored.means.clone(), stored.table(setup)?);
        Ok(Self { weights, means, table, round, shows_columns, is_sample: *is_sample })
    }

    /// Gives what every row has in common in one score, and each column's contribution to each row.
    fn by_column(&self, score: usize) -> (f64, Vec<Vec<f64>>) {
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
                columns.push(vec![0.0; table.rows]);
            }
            let terms: &mut Vec<f64> = columns.last_mut().expect("one was added");
            weights::add_column(column, weights, 0..table.rows, round, terms);
            terms.iter_mut().for_each(|term| *term -= mean);
            base += mean;
        }
        (base, columns)
    }

    /// By score: the base, and then each of the party's players' contribution to each row.
    fn all(&self) -> Vec<f64> {
        let scores = self.weights.offsets.len();
        if self.shows_columns {
            let parts = (0..scores).map(|score| self.by_column(score));
            return parts.flat_map(|(base, columns)| [base].into_iter().chain(columns.concat())).collect();
        }
        // These are the partial scores that it has sent already.
        let partial = self.weights.rounded_scores(&self.table, 0..self.table.rows);
        (0..scores)
            .flat_map(|score| [&0.0].into_iter().chain(partial.iter().skip(score).step_by(scores)))
            .copied()
            .collect()
    }

    /// The mean size of the party's contributions, and then of each column's if it shows them.
    fn spreads(&self) -> Vec<f64> {
        let mut spreads = Vec::new();
        for (_, columns) in (0..self.weights.offsets.len()).map(|score| self.by_column(score)) {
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

async fn ask(channels: &mut Channels<'_>, worker: NodeId, request: &Request, count: usize) -> Result<Vec<f64>> {
    channels.send(worker, request)?;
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
                worker => ask(channels, worker, &Request::Spreads, 1 + shown).await?,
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
            let (own, length) = (players.of(node), 1 + players.of(node).len() * rows);
            let terms = match node {
                NodeId::COORDINATOR => Terms::new(self, subject, true)?.all(),
                worker => ask(channels, worker, &Request::Terms, self.weights.offsets.len() * length).await?,
            };
            for (row, (sums, &margin)) in all.chunks_exact_mut(width).zip(margins).enumerate() {
                let terms = &terms[margin * length..][..length];
                sums[0] += terms[0];
                sums[1..][own.clone()]
                    .iter_mut()
                    .zip(terms.iter().skip(1 + row).step_by(rows))
                    .for_each(|(sum, &term)| *sum = term);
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
        let values = self.table.rows.saturating_sub(1) * players * self.weights.offsets.len();
        let numbers = match channels.receive(coordinator, "send the next request").await? {
            Request::Spreads if self.is_sample => self.spreads(),
            Request::Terms if !self.is_sample && values <= EXPLAINED_VALUES => self.all(),
            _ => return Err(channels.unexpected(coordinator, "a request that fits the model and the rows")),
        };
        channels.send(coordinator, &Reply::Numbers(Bulk(numbers.into_iter().map(f64::to_bits).collect())))
    }
}

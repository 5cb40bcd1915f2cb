//! Explaining a stored linear model: a column's contribution is its term, less that term's mean in training.

use crate::protocol::linear;
use std::iter::once;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use table::{Profile, Quantized};

use super::layout::Layout;
use super::model::StoredLinear;
use super::partner::PartnerWeights;
use super::scoring::{self, receive_numbers};
use super::weights::{self, Weights};
use crate::family::Setup;
use crate::family::explanation::{EXPLAINED_VALUES, Explainer, Influence, Players, Subject, mean_size};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::Bulk;
use crate::protocol::explanation::{Reply, Request};
use crate::runtime::Responder;

/// The terms of a party that holds its own weights, on the rows that are explained.
struct Terms {
    weights: Weights,
    means: Vec<f64>,
    table: Arc<Quantized>,
    /// A worker rounds its terms as it does in scoring, so that they add up to the same.
    round: fn(f64) -> f64,
}

impl Terms {
    fn new(stored: &StoredLinear, setup: &Setup) -> Result<Self> {
        let round = if setup.node.is_coordinator() { std::convert::identity } else { weights::rounded };
        let (weights, means, table) = (stored.weights.clone(), stored.means.clone(), stored.table(setup)?);
        Ok(Self { weights, means, table, round })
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

    /// Row by row and then by score: the base, and each column's contribution.
    fn records(&self, positions: Range<usize>) -> Vec<f64> {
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
    fn spreads(&self, shows_columns: bool) -> Vec<f64> {
        let mut spreads = Vec::new();
        for (_, columns) in (0..self.weights.offsets.len()).map(|score| self.by_column(score, 0..self.table.rows)) {
            let whole = Vec::from_iter((0..self.table.rows).map(|row| columns.iter().map(|column| column[row]).sum()));
            let shown = if shows_columns { &columns[..] } else { &[] };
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

/// The same for a worker whose weights the coordinator holds, if it shows so many `columns`. They follow from its training rows'
/// moments, as if each term were normal and its columns independent.
fn held_spreads(partner: &PartnerWeights, scores: usize, columns: usize) -> Vec<f64> {
    let mean_size = |variances: &[f64]| (variances.iter().sum::<f64>() * std::f64::consts::FRAC_2_PI).sqrt();
    let mut spreads = vec![0.0; 1 + columns];
    for score in 0..scores {
        let variances = Vec::from_iter(
            partner.layout.term_sizes(partner.of_score(score), &partner.means).map(|[variance, _]| variance),
        );
        let sets = once(0..variances.len()).chain(partner.table_columns());
        spreads.iter_mut().zip(sets).for_each(|(spread, set)| *spread += mean_size(&variances[set]));
    }
    spreads
}

/// The records of such a worker's so many `rows`, from its `planes`.
fn held_records(partner: &PartnerWeights, scores: usize, planes: &[u64], rows: usize) -> Vec<f64> {
    let bits_before = |column: usize| scoring::bits(&Layout(partner.layout.0[..column].into()));
    let bits =
        Vec::from_iter(partner.table_columns().into_iter().map(|own| bits_before(own.start)..bits_before(own.end)));
    let width = scores * (1 + bits.len());
    let mut records = vec![0.0; rows * width];
    for score in 0..scores {
        let unit = partner.unit(score);
        let worths = partner.worths(score, unit);
        for (column, own) in bits.iter().enumerate() {
            let terms = scoring::chosen_sums(&planes[own.start * rows.div_ceil(64)..], &worths[own.clone()], rows);
            let places = records[score * (1 + bits.len()) + 1 + column..].iter_mut().step_by(width);
            places.zip(terms).for_each(|(place, term)| *place = f64::from(term) * unit);
        }
    }
    records
}

impl StoredLinear {
    /// The records of a `worker` that shows its columns, as [`Terms::records`] gives them.
    async fn records_of(
        &self,
        channels: &mut Channels<'_>,
        subject: &Subject<'_>,
        worker: NodeId,
        players: &Players,
    ) -> Result<Vec<f64>> {
        let (Subject { setup, rows, .. }, scores, count) = (subject, self.scores(), players.of(worker).len());
        if !self.contributors(channels).any(|contributor| contributor == worker) {
            return Ok(vec![0.0; rows * scores * (1 + count)]);
        }
        channels.send(worker, &Request::Terms)?;
        match self.partner(worker) {
            Some(partner) if partner.table_columns().len() == count => {
                let planes = setup.route.receive_bits(channels, worker, *rows, scoring::bits(&partner.layout)).await?;
                Ok(held_records(partner, scores, &planes, *rows))
            }
            Some(_) => Err(channels.unexpected(worker, "a name for each of its columns")),
            None => receive_numbers(channels, &setup.route, worker, [*rows, scores * (1 + count)]).await,
        }
    }
}

#[async_trait(?Send)]
impl Explainer for StoredLinear {
    fn explains_hidden_partner(&self) -> bool {
        true
    }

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
                NodeId::COORDINATOR => Terms::new(self, &subject.setup)?.spreads(true),
                worker => match self.partner(worker) {
                    Some(partner) => held_spreads(partner, self.scores(), shown),
                    None => ask_spreads(channels, worker, 1 + shown).await?,
                },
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
        // A worker that does not show its columns is one player, with the part that scoring has given already.
        let whole = players.nodes().skip(1).filter(|&worker| !players.shows(worker)).map(NodeId::bit).sum();
        scoring::begin(channels, (self, subject.setup.protect), whole, 0..rows)?;
        for (worker, part) in scoring::receive_parts(channels, (&subject.setup, self), whole, 0..rows).await? {
            for ((sums, &margin), part) in
                all.chunks_exact_mut(width).zip(margins).zip(part.chunks_exact(self.scores()))
            {
                sums[1 + players.of(worker).start] = part[margin];
            }
        }
        for node in
            players.nodes().filter(|&node| node.is_coordinator() || players.shows(node) && !players.of(node).is_empty())
        {
            let (own, length) = (players.of(node), 1 + players.of(node).len());
            let record = self.weights.offsets.len() * length;
            let records = match node {
                NodeId::COORDINATOR => Terms::new(self, &subject.setup)?.records(0..rows),
                worker => self.records_of(channels, subject, worker, players).await?,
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
        self.table(&subject.setup)?;
        let Subject { setup, is_sample, .. } = subject;
        Ok(Box::new(Explaining { model: self.clone(), setup: setup.clone(), shows_columns, is_sample: *is_sample }))
    }
}

struct Explaining {
    model: StoredLinear,
    setup: Setup,
    shows_columns: bool,
    is_sample: bool,
}

#[async_trait(?Send)]
impl Responder for Explaining {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let Self { model, setup, shows_columns, is_sample } = &*self;
        let (table, route) = (setup.quantized(), &setup.route);
        let (rows, players) = (0..table.rows, table.quantizer.table_columns().len());
        if !is_sample && channels.next_is::<linear::Request>(NodeId::COORDINATOR, "send the next request").await? {
            let request = channels.receive(NodeId::COORDINATOR, "send the next request").await?;
            return scoring::answer(channels, setup, model, &request).await;
        }
        let are_few = route.is_hidden() || table.rows.saturating_sub(1) * players * model.scores() <= EXPLAINED_VALUES;
        let bits = |numbers: Vec<f64>| numbers.into_iter().map(f64::to_bits).collect();
        match (channels.receive(NodeId::COORDINATOR, "send the next request").await?, is_sample, model.holds_weights())
        {
            (Request::Spreads, true, true) => {
                let spreads = Terms::new(model, setup)?.spreads(*shows_columns);
                channels.send(NodeId::COORDINATOR, &Reply::Numbers(Bulk(bits(spreads))))
            }

            (Request::Terms, false, true) if *shows_columns && are_few => {
                let terms = Terms::new(model, setup)?;
                route
                    .send_records(channels, rows, model.scores() * (1 + players), |rows| bits(terms.records(rows)))
                    .await
            }
            (Request::Terms, false, false) if *shows_columns && are_few => {
                route
                    .send_bits(channels, rows, scoring::bits(&Layout::of_table(&table)), |rows| {
                        scoring::planes(&table, rows)
                    })
                    .await
            }
            _ => Err(channels.unexpected(NodeId::COORDINATOR, "a request that fits the model and the rows")),
        }
    }
}

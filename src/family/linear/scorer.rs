//! A stored linear model, as a scorer of new rows.

use super::layout::Layout;
use crate::family::plain::HeldWeights;
use crate::protocol::crew::members;
use std::ops::Range;
use table::Workers;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use table::{Prepared, Preprocessor};

use super::model::StoredLinear;
use super::scoring;
use crate::family::plain::{PlainPart, PlainShard, WeightedSum};
use crate::family::protection::{Terms, number_planes, select_sums};
use crate::family::setup::for_scoring;
use crate::family::{FamilyKind, Inputs, Participant, Protect, Scorer, Setup, bad_shard};
use crate::objective::outputs_from_margins;
use crate::objective::tally::{AMOUNT_LIMIT, MARGIN_PLACES, SharedMargins};
use crate::protocol::channels::Channels;
use crate::runtime::Responder;

impl StoredLinear {
    /// The terms of the workers' parts in this `unit`: all at the coordinator, and its own at a worker.
    fn terms_in(&self, channels: &Channels<'_>, setup: &Setup, unit: f64) -> Vec<Terms> {
        let scores = self.scores();
        let of_worker = |worker: NodeId| match self.partner(worker).filter(|partner| !partner.means.is_empty()) {
            Some(partner) => scoring::terms(
                worker,
                &partner.layout,
                (0..scores).flat_map(|score| partner.worths(score, unit)).collect(),
            ),
            None if !self.holds_weights() => scoring::terms(worker, &Layout::of_table(&setup.quantized()), Vec::new()),
            None => Terms::of_numbers(worker, scores),
        };
        members(channels.crew.workers())
            .filter(|&worker| setup.node.is_coordinator() || worker == setup.node)
            .map(of_worker)
            .collect()
    }
}

#[async_trait(?Send)]
impl Scorer for StoredLinear {
    fn family(&self) -> FamilyKind {
        FamilyKind::Linear
    }

    fn kind(&self) -> &str {
        &self.description.kind
    }

    fn participants(&self) -> &[Participant] {
        &self.description.participants
    }

    fn inputs(&self, table: Prepared) -> Option<Inputs> {
        for_scoring(&table, &self.description.quantizer).map(|table| Inputs::quantized(table.without_absent()))
    }

    fn begin_scoring(&self, channels: &mut Channels<'_>, protect: Protect, rows: usize) -> Result<()> {
        scoring::begin(channels, (self, protect), Workers::MAX, 0..rows)
    }

    async fn score(&self, channels: &mut Channels<'_>, setup: &Setup, rows: usize) -> Result<Vec<f64>> {
        self.table(setup)?;
        Ok(outputs_from_margins(scoring::margins(channels, setup, self, 0..rows).await?, setup.shape.outputs))
    }

    async fn shared_margins(&self, channels: &mut Channels<'_>, setup: &Setup) -> Result<SharedMargins> {
        let (table, scores) = (self.table(setup)?, self.scores());
        let unit = 1.0 / f64::from(1 << MARGIN_PLACES);
        let whole = |margin: f64| ((margin / unit).round() as i64).clamp(-AMOUNT_LIMIT / 2, AMOUNT_LIMIT / 2);
        // A worker whose weights the coordinator lacks gives the bits of its part itself.
        let (terms, own) = (self.terms_in(channels, setup, unit), self.holds_weights());
        let planes = |rows: Range<usize>| match own {
            true => {
                number_planes(&Vec::from_iter(self.weights.rounded_scores(&table, rows).into_iter().map(whole)), scores)
            }
            false => scoring::planes(&table, rows),
        };
        let mut by_worker = select_sums(channels, setup, setup.scored(), terms, &planes).await?;
        let mut by_score = by_worker.pop().unwrap_or_default();
        by_worker.iter().for_each(|parts| by_score.iter_mut().zip(parts).for_each(|(sums, part)| *sums += part));
        for (score, margins) in by_score.iter_mut().enumerate().filter(|_| setup.node.is_coordinator()) {
            margins.add_own(
                self.weights.margins(&table, score, setup.scored(), std::convert::identity).into_iter().map(whole),
            );
        }
        Ok(SharedMargins { by_score, unit })
    }

    fn can_do_without(&self, worker: NodeId) -> bool {
        self.partner(worker).is_some()
    }

    fn bits_of_rows(&self) -> Option<&'static str> {
        (!self.holds_weights()).then_some("the bin or the rounded value of each cell")
    }

    fn responder(&self, setup: &Setup) -> Result<Box<dyn Responder>> {
        self.table(setup)?;
        Ok(Box::new(Scoring { model: self.clone(), setup: setup.clone() }))
    }

    fn plain(&self, _: NodeId, preprocessor: &Preprocessor) -> Result<Option<PlainShard>> {
        let (quantizer, inputs) = (&self.description.quantizer, self.weights.values.len() / self.scores());
        let sum = |(score, offset): (usize, &f64)| {
            let mut weights = self.weights.values[score * inputs..][..inputs].to_vec();
            let constant = weights.pop_if(|_| quantizer.has_constant()).unwrap_or(0.0);
            WeightedSum { offset: offset + constant, of_absent_row: 0.0, weights }
        };
        let part = PlainPart::Sums(self.weights.offsets.iter().enumerate().map(sum).collect());
        Ok(Some(PlainShard { columns: quantizer.plain(preprocessor).ok_or_else(bad_shard)?, part }))
    }

    fn plain_for(&self, worker: NodeId) -> Option<HeldWeights> {
        let partner = self.partner(worker)?;
        let sum =
            |score: usize| WeightedSum { offset: 0.0, of_absent_row: 0.0, weights: partner.of_score(score).into() };
        let inputs = Vec::from_iter(partner.layout.columns().map(|(inputs, _)| inputs));
        let columns = partner.table_columns().into_iter().map(|own| inputs[own.start].start..inputs[own.end - 1].end);
        Some(HeldWeights { sums: (0..self.scores()).map(sum).collect(), columns: columns.collect() })
    }
}

struct Scoring {
    model: StoredLinear,
    setup: Setup,
}

#[async_trait(?Send)]
impl Responder for Scoring {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let request = channels.receive(NodeId::COORDINATOR, "send the next request").await?;
        scoring::answer(channels, &self.setup, &self.model, &request).await
    }
}

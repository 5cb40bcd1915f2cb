//! Linear models under `both`: no partial score crosses, and d stays in shares. The two parties run the same steps.

use super::settings::PERIOD;
use crate::family::protection::forecast::{self, Forecast};
use mpc::product::Product;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::{BitShares, Cost, Factors, Malformed, Session, Shares, To, signed_worths, unsigned_worths};
use table::Quantized;

use super::exposure;
use super::grid::{COTANGENT_BITS, Grid, numbers};
use super::protection::{Protection, WorkerProtection};
use super::residuals::{LOSS_BITS, Residuals};
use super::weights::Weights;
use crate::family::protection::{
    COORDINATOR_SIDE, LOOKUP_VALUES, TableMatrix, TrainingSession, batches, start_session, warn_of_few_rows,
};
use crate::family::{Opened, Protect, Setup};
use crate::objective::separate_scores;
use crate::privacy::Attack;
use crate::protocol::channels::Channels;
use crate::protocol::shares::Purpose;

/// A partial logit has so many bits on the grid.
const INDEX_BITS: u32 = 7;

pub(super) struct SharedLinear {
    session: TrainingSession,
    residuals: SharedResiduals,
}

/// What only the coordinator has.
pub(super) struct Labelled {
    pub(super) residuals: Arc<Residuals>,
    /// By position.
    pub(super) is_validation: Vec<bool>,
}

/// One party's side of the steps from partial scores to d and the loss.
struct SharedResiduals {
    /// By side: how many inputs it has.
    inputs: [usize; 2],
    table: Arc<Quantized>,
    grid: Grid,
    labelled: Option<Labelled>,
}

impl SharedResiduals {
    /// This party's rounded partial scores at some positions, row by row.
    fn points(&self, own: &Weights, positions: Range<usize>) -> Vec<i32> {
        let scores = own.scores(&self.table, positions.clone());
        match &self.labelled {
            Some(labelled) => labelled.residuals.own_points(positions, &scores),
            None => {
                self.grid.round(NodeId::worker(0), numbers(&self.table.order, positions, own.offsets.len()), &scores)
            }
        }
    }

    /// For amounts, the worker's points and the coordinator's, less the label, are already shares of the error.
    fn errors(&self, own: &Weights, positions: Range<usize>, width: u32) -> Shares {
        let error = |(number, point)| self.labelled.as_ref().map_or(point, |it| it.residuals.error(number, point));
        Shares::own(positions.clone().zip(self.points(own, positions)).map(error).map(i64::from), width)
    }

    /// For classes, the worker's point picks from the coordinator's table. `entry` takes a value's number and its
    /// total.
    async fn look_up(
        &self,
        session: &mut Session<'_>,
        (own, positions): (&Weights, Range<usize>),
        bits: u32,
        entry: impl Fn(&Labelled, usize, i32) -> u16 + Sync,
    ) -> Result<BitShares> {
        let first = positions.start * own.offsets.len();
        let points = self.points(own, positions);
        let lowest = self.grid.points().start;
        let index = |&point: &i32| if self.labelled.is_some() { 0 } else { (point - lowest) as u64 };
        let table = |at: usize, entries: &mut [u16]| {
            let labelled = self.labelled.as_ref().expect("only the coordinator makes tables");
            let step = labelled.residuals.worker_step();
            let all: [u16; 1 << INDEX_BITS] =
                std::array::from_fn(|index| entry(labelled, first + at, points[at] + (lowest + index as i32) * step));
            entries.copy_from_slice(&all);
        };
        session.lookup(&BitShares::own(points.iter().map(index), INDEX_BITS), bits, &table).await
    }

    /// For amounts: how many times each row counts, which only the coordinator knows.
    fn counts(&self, rows: Range<usize>, count: impl Fn(&Labelled, usize) -> u8) -> Factors {
        let values = self.labelled.as_ref().map_or(Vec::new(), |it| rows.map(|row| count(it, row).into()).collect());
        Factors { owner: COORDINATOR_SIDE, values, width: self.grid.weight_bits }
    }

    /// For amounts, d is each row's error times its count.
    async fn cotangents(&self, session: &mut Session<'_>, own: &Weights) -> Result<Shares> {
        let Grid { is_quadratic, weight_bits, scale, .. } = self.grid;
        let width = scale.width();
        let values = if is_quadratic { weight_bits as usize } else { own.offsets.len() * LOOKUP_VALUES };
        let mut all = Shares::zeros(0, width);
        for rows in batches(0..self.table.training, values) {
            all.append(if !is_quadratic {
                let entry = |it: &Labelled, number, total| it.residuals.cotangent(number, total) as u16;
                let entries = self.look_up(session, (own, rows), COTANGENT_BITS, entry).await?;
                session.b2a(&entries, &signed_worths(COTANGENT_BITS), width).await?
            } else if weight_bits == 1 && !self.table.order.has_slots() {
                self.errors(own, rows, width)
            } else {
                let counts = self.counts(rows.clone(), |it, row| it.residuals.count_in_training(row));
                session.multiply(&counts, &self.errors(own, rows, width), 1).await?
            });
        }
        Ok(all)
    }

    /// Each party learns Xᵀd for its own inputs.
    async fn gradient(&self, session: &mut Session<'_>, own: &Weights) -> Result<Vec<i64>> {
        let cotangents = self.cotangents(session, own).await?;
        let peer_inputs = Vec::from_iter(0..self.inputs[session.side().other() as usize]);
        let matrix = &TableMatrix::all(&self.table);
        let product = Product { matrix, peer_inputs: &peer_inputs, lists: vec![&cotangents], lanes: own.offsets.len() };
        let noisy = session.products(&[product], self.grid.scale).await?;
        let sums = session.without_noise(&noisy[0]).await?;
        let sums = session.reveal(Purpose::OwnGradient, To::Each(sums.each_ref())).await?.signed();
        self.grid.checked(&self.table, sums).map_err(|Malformed(what)| session.blame(&format!("it sent {what}")))
    }

    /// The coordinator learns the loss, and the worker nothing. Every row that is held out takes part, so the worker
    /// does not learn which of them validate.
    async fn loss(&self, session: &mut Session<'_>, own: &Weights) -> Result<Vec<u64>> {
        let scores = own.offsets.len();
        let mut total = Shares::zeros(1, u64::BITS);
        for rows in batches(self.table.order.held_out(), scores * 2 * LOOKUP_VALUES) {
            if self.grid.is_quadratic {
                let counts =
                    self.counts(rows.clone(), |it, row| it.residuals.count(row) * u8::from(it.is_validation[row]));
                total += &session.sum_of_squares(&self.errors(own, rows, u64::BITS), &counts).await?;
                continue;
            }
            let entry = |it: &Labelled, number: usize, total| {
                it.residuals.loss(number, total) as u16 * u16::from(it.is_validation[number / scores])
            };
            let entries = self.look_up(session, (own, rows), LOSS_BITS, entry).await?;
            total += &session.b2a(&entries, &unsigned_worths(LOSS_BITS), u64::BITS).await?.total();
        }
        Ok(session.reveal(Purpose::ValidationLoss, To::First(&total)).await?.unsigned())
    }
}

impl SharedLinear {
    /// `inputs` go by party, and `steps` are those that the job sets.
    pub(super) async fn start(
        channels: &mut Channels<'_>,
        (setup, steps): (&Setup, Option<u32>),
        inputs: [usize; 2],
        grid: Grid,
        labelled: Option<Labelled>,
    ) -> Result<Self> {
        let table = setup.quantized();
        // Each party learns a gradient for each of its own inputs.
        let [to_coordinator, to_worker] = inputs.map(|inputs| (inputs * separate_scores(setup.shape.outputs)) as u64);
        setup.guard.open(Opened { to_coordinator, to_worker })?;
        forecast::announce(channels, steps, forecast(setup, steps, inputs, grid));
        warn_of_few_rows(channels, exposure::shows_partial_scores(inputs[0], setup.rows.shared));
        let transfers = table.rows * separate_scores(setup.shape.outputs) * COTANGENT_BITS as usize;
        let session = start_session(channels, &TableMatrix::all(&table), inputs, transfers, &setup.session).await?;
        Ok(Self { session, residuals: SharedResiduals { inputs, table, grid, labelled } })
    }
}

#[async_trait(?Send)]
impl Protection for SharedLinear {
    async fn gradient(
        &mut self,
        channels: &mut Channels<'_>,
        own: &Weights,
        _: Option<&mut Attack>,
    ) -> Result<Vec<i64>> {
        channels.flush()?;
        self.residuals.gradient(&mut self.session.on(channels), own).await
    }

    async fn validation_loss(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<u64> {
        Ok(self.residuals.loss(&mut self.session.on(channels), own).await?[0])
    }
}

#[async_trait(?Send)]
impl WorkerProtection for SharedLinear {
    async fn gradient(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<Vec<i64>> {
        self.residuals.gradient(&mut self.session.on(channels), own).await
    }

    async fn validate(&mut self, channels: &mut Channels<'_>, own: &Weights) -> Result<()> {
        self.residuals.loss(&mut self.session.on(channels), own).await.map(drop)
    }
}

/// `inputs` go by party.
fn forecast(setup: &Setup, steps: Option<u32>, inputs: [usize; 2], grid: Grid) -> Forecast {
    let table = setup.quantized();
    let scores = separate_scores(setup.shape.outputs);
    let width = grid.scale.width();
    let [cotangent, loss] = if grid.is_quadratic {
        let weighing = if grid.weight_bits > 1 || table.order.has_slots() {
            Cost::multiply(grid.weight_bits, width)
        } else {
            Cost::default()
        };
        [weighing, Cost::square(grid.weight_bits)]
    } else {
        let cotangent = Cost::lookup(INDEX_BITS, COTANGENT_BITS) + Cost::b2a(&signed_worths(COTANGENT_BITS), width);
        [cotangent, Cost::lookup(INDEX_BITS, LOSS_BITS) + Cost::b2a(&unsigned_worths(LOSS_BITS), u64::BITS)]
    };
    let of_rows = |each: Cost, rows: Range<usize>| Cost {
        bytes: each.bytes * (rows.len() * scores) as f64,
        exchanges: each.exchanges * batches(rows, scores * LOOKUP_VALUES).count() as f64,
    };
    let products = inputs.map(|inputs| forecast::product(Protect::Both, grid.scale, table.training, inputs));
    let opening = (Cost::exchange(1, width) + Cost::exchange(0, u64::BITS)).lanes((inputs[0] + inputs[1]) as f64);
    let step = of_rows(cotangent, 0..table.training) + (products[0].beside(products[1]) + opening).lanes(scores as f64);
    let validation = of_rows(loss, table.order.held_out()) + Cost::MESSAGE;
    // A request goes out, and inner products come back. The first rides on the product, if nothing comes before that.
    let asking = Cost::MESSAGE.times(if cotangent.exchanges > 0.0 { 2.0 } else { 1.0 });
    let steps = forecast::steps(steps);
    Forecast {
        start: forecast::start(Protect::Both, inputs[0] + inputs[1])
            + Cost::MESSAGE.times(4.0)
            + setup.tally_shape().cost(),
        steps: (step + asking).times(steps as f64) + validation.times(steps.div_ceil(PERIOD as usize) as f64),
    }
}

#[cfg(test)]
mod tests {
    use table::{QuantizedColumn, RowOrder};

    use super::*;
    use crate::family::Supervision;
    use crate::objective::{Labels, Loss, Target};

    #[test]
    fn gradients_and_losses_on_shares_are_those_of_the_plain_totals() {
        const ROWS: usize = 60;
        let training = Vec::from_iter(0..40);
        let validation = &[41, 44, 45, 58];
        let order = Arc::new(RowOrder::new(&training, ROWS));
        let number = |side: usize, row: usize| (row * (37 + side) % 400) as i16 - 200;
        let own = Weights { values: vec![0.7], offsets: vec![-0.2] };
        for classes in [None, Some(vec!["no".to_owned(), "yes".to_owned()])] {
            let labels = &Labels::new(classes, (0..ROWS).map(|row| (row % 3 % 2) as f64).collect());
            let target = &Target::fit(Loss::usual(labels.task()), labels, &training).unwrap();
            let supervision =
                Supervision { labels, target, class_weights: &[1.0; 2], kept: 1.0, positive: 1, validation };
            let grid = Grid::new(target.loss(), false, training.len(), 2, 0);
            let residuals = Arc::new(Residuals::new(&supervision, &training, order.clone(), grid, 0));
            let parties = [0, 1].map(|side| {
                let columns = vec![QuantizedColumn::Numbers((0..ROWS).map(|row| number(side, row)).collect())];
                let table = Arc::new(Quantized {
                    columns,
                    rows: ROWS,
                    training: training.len(),
                    order: order.clone(),
                    ..Quantized::default()
                });
                let labelled = Labelled { residuals: residuals.clone(), is_validation: order.marks(validation) };
                SharedResiduals { inputs: [1, 1], table, grid, labelled: (side == 0).then_some(labelled) }
            });
            let found = mpc::plain::run(async |session| {
                let party = &parties[session.side() as usize];
                Ok((party.gradient(session, &own).await?, party.loss(session, &own).await?))
            });

            let [ours, theirs] = parties.each_ref().map(|party| party.points(&own, 0..ROWS));
            let total = |row: usize| ours[row] + theirs[row] * residuals.worker_step();
            let term = |side, row| i64::from(number(side, row)) * i64::from(residuals.cotangent(row, total(row)));
            let gradient = |side| vec![(0..training.len()).map(|row| term(side, row)).sum()];
            let loss = validation.iter().map(|&row| residuals.loss(row as usize, total(row as usize))).sum();
            assert_eq!(found, [(gradient(0), vec![loss]), (gradient(1), Vec::new())]);
        }
    }
}

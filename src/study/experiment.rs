//! The coordinator's part in the study: train every configuration, select by validation loss, and test once.

use std::ops::Range;

use autodiff::tensor::{Precision, Tensor};
use base::error::Result;
use base::node::NodeId;
use base::random::Stream;

use super::definition::{Method, ModelKind, Workload};
use super::outcomes::{Checked, Row, Tested, Trained};
use super::{Definition, models};
use crate::family::network::coordinator::{Batch, Coordinator, Optimizer, derivative};
use crate::family::network::shard::Shard;
use crate::objective::{BatchLoss, LossCircuit, metrics};
use crate::protocol::encoding::List;
use crate::protocol::network::{Begin, Order};
use crate::runtime::Session;

/// The slot that keeps a seed's initial model. Lower ones are the optimizers' own.
const INITIAL: u8 = 16;
/// The slot that keeps the first configuration's trained model. The others follow.
const TRAINED: u8 = 17;
/// The most points in a logged training curve.
const CURVE_POINTS: usize = 16;

/// One workload under one seed.
struct Trial<'a> {
    definition: &'a Definition,
    workload: &'a Workload,
    labels: &'a [usize],
    objective: &'a BatchLoss,
    seed: u32,
}

/// `classes` holds each workload's labels.
pub(super) async fn run(session: &mut Session<'_>, definition: &Definition, classes: &[Vec<f64>]) -> Result<()> {
    let methods: usize = definition.workloads.iter().map(|workload| workload.optimizers.len()).sum();
    let mut progress = session.context().activity.progress((methods * definition.seeds.len()) as u64);
    let mut table = Vec::new();
    for (model, (workload, classes)) in definition.workloads.iter().zip(classes).enumerate() {
        let labels: Vec<usize> = classes.iter().map(|&class| class as usize).collect();
        let objective = objective(&labels, workload.dataset.classes());
        let mut tests = Vec::<Tested>::new();
        for &seed in &definition.seeds {
            let trial = Trial { definition, workload, labels: &labels, objective: &objective, seed };
            let shard = &mut trial.begin(session, model as u8)?;
            if seed == definition.seeds[0] && definition.checks > 0 {
                trial.check_derivatives(session, shard).await?;
            }
            for &method in &workload.optimizers {
                let stage = format!("{}, seed {seed}, {}", workload.name, method.name());
                progress.show(&stage);
                let mut configurations = definition.grid.configurations(method);
                let entropy = tests.iter().rfind(|test| test.optimizer == Method::EntropyBoost);
                if let Some(entropy) = entropy.filter(|_| method == Method::UniformBoost) {
                    configurations = vec![configurations[entropy.configuration]];
                }
                let test = trial.select_and_test(session, shard, method, &configurations).await;
                tests.push(test.map_err(|error| error.within(stage))?);
                progress.advance(1);
            }
        }
        table.extend(workload.optimizers.iter().map(|&method| Row::of(&workload.name, method, &tests)));
    }
    session.log.outcome("table", &table)?;
    session.finish_workers().await?;
    session.end()
}

/// s(t) = 1 / √(1 + t / `scale`), which shrinks steps as the queries `t` are spent.
fn decay(queries: usize, scale: f64) -> f64 {
    1.0 / (1.0 + queries as f64 / scale).sqrt()
}

fn objective(labels: &[usize], classes: usize) -> BatchLoss {
    let one_hot = labels.iter().flat_map(|&label| (0..classes).map(move |class| f64::from(class == label)));
    let targets = Box::new(Tensor::collect(Precision::F64, labels.len(), classes, one_hot));
    BatchLoss { circuit: LossCircuit::cross_entropy(classes), targets, row_weights: Vec::new() }
}

impl Trial<'_> {
    fn stream(&self, purpose: &str) -> Stream {
        Stream::new(self.seed.into(), &format!("{} {purpose}", self.workload.name))
    }

    /// The training (0), validation (1) or test (2) rows.
    fn part(&self, part: usize) -> Range<usize> {
        let sizes = self.workload.dataset.sizes();
        let first = sizes[..part].iter().sum();
        first..first + sizes[part]
    }

    fn batch(&self, stream: &mut Stream) -> Vec<u32> {
        let rows = self.part(0).end;
        (0..self.definition.batch).map(|_| stream.below(rows) as u32).collect()
    }

    /// Distinct training rows, taken from each class in turn.
    fn landmarks(&self) -> List<u32> {
        let mut rows: Vec<usize> = self.part(0).collect();
        self.stream("landmarks").shuffle(&mut rows);
        let mut seen = vec![0; self.workload.dataset.classes()];
        let turn = |&row: &usize| {
            seen[self.labels[row]] += 1;
            (seen[self.labels[row]], self.labels[row], row as u32)
        };
        let mut turns: Vec<_> = rows.iter().map(turn).collect();
        turns.sort_unstable();
        turns[..self.workload.width].iter().map(|turn| turn.2).collect()
    }

    /// Starts a fresh model on every node, and returns the coordinator's shard.
    fn begin(&self, session: &mut Session<'_>, model: u8) -> Result<Shard> {
        let landmarks = if self.workload.model == ModelKind::Rbf { self.landmarks() } else { List::default() };
        let begin = Begin { model, seed: self.seed.into(), landmarks };
        let mut shard = models::shard(self.definition, &begin, NodeId::COORDINATOR, None)?;
        let mut coordinator = Coordinator::new(&mut session.channels, &mut shard);
        coordinator.begin(begin)?;
        coordinator.order(Order::Copy { from: 0, to: INITIAL })?;
        session.mark()?;
        Ok(shard)
    }

    async fn check_derivatives(&self, session: &mut Session<'_>, shard: &mut Shard) -> Result<()> {
        let coordinator = &mut Coordinator::new(&mut session.channels, shard);
        let (mut stream, mut checks) = (self.stream("checks"), Vec::new());
        for number in 0..self.definition.checks as u32 {
            checks
                .push(derivative::check(coordinator, self.objective, &self.batch(&mut stream), INITIAL, number).await?);
        }
        session.mark()?;
        session.log.outcome("check", &Checked { workload: self.workload.name.clone(), checks })
    }

    /// Trains each of `configurations`, and tests the one with the lowest final validation loss.
    async fn select_and_test(
        &self,
        session: &mut Session<'_>,
        shard: &mut Shard,
        method: Method,
        configurations: &[(Optimizer, f64)],
    ) -> Result<Tested> {
        let (workload, seed) = (&self.workload.name, self.seed);
        let mut merits = Vec::new();
        for (configuration, &(optimizer, rate)) in configurations.iter().enumerate() {
            let coordinator = &mut Coordinator::new(&mut session.channels, shard);
            let (training, validation) = self.train(coordinator, optimizer, rate).await?;
            coordinator.order(Order::Copy { from: 0, to: TRAINED + configuration as u8 })?;
            session.mark()?;
            merits.extend(validation.last().map(|loss| -loss));
            let trained = Trained {
                workload: workload.clone(),
                seed,
                optimizer: method,
                configuration,
                rate,
                training,
                validation,
            };
            session.log.outcome("train", &trained)?;
        }
        let configuration = metrics::best(&merits);
        let rows: Vec<u32> = self.part(2).map(|row| row as u32).collect();
        let mut coordinator = Coordinator::new(&mut session.channels, shard);
        let test =
            coordinator.evaluate(self.objective, TRAINED + configuration as u8, &rows, self.definition.chunk).await?;
        let labels = self.labels[self.part(2)].iter().copied();
        let accuracy = metrics::accuracy(&test.scores, self.workload.dataset.classes(), labels);
        session.mark()?;
        let tested =
            Tested { workload: workload.clone(), seed, optimizer: method, configuration, accuracy, nll: test.loss };
        session.log.outcome("test", &tested)?;
        Ok(tested)
    }

    /// Spends one configuration's budget from the initial model. Returns its training and validation losses.
    async fn train(
        &self,
        coordinator: &mut Coordinator<'_, '_>,
        optimizer: Optimizer,
        rate: f64,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let Definition { queries, validate_every, chunk, decay: scale, .. } = *self.definition;
        let held_out: Vec<u32> = self.part(1).map(|row| row as u32).collect();
        // Every configuration sees the same batches.
        let (mut batches, draws) = (self.stream("batches"), self.stream("choices"));
        let (mut losses, mut validation) = (Vec::new(), Vec::new());
        coordinator.order(Order::Copy { from: INITIAL, to: 0 })?;
        for (number, spent) in (0..).zip((0..queries).step_by(optimizer.queries())) {
            let rate = if matches!(optimizer, Optimizer::Boosting { .. }) { rate } else { rate * decay(spent, scale) };
            let batch = Batch { step: number, rows: &self.batch(&mut batches), rate, draws: &draws };
            losses.push(optimizer.step(coordinator, self.objective, batch).await?);
            if (spent + optimizer.queries()).is_multiple_of(validate_every) {
                validation.push(coordinator.evaluate(self.objective, 0, &held_out, chunk).await?.loss);
            }
        }
        let stretch = losses.len().div_ceil(CURVE_POINTS);
        Ok((
            losses.chunks(stretch).map(|losses| losses.iter().sum::<f64>() / losses.len() as f64).collect(),
            validation,
        ))
    }
}

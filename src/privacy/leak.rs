//! Measuring how much of the labels the cotangents give away, by attacking the very ones that workers were sent.
//!
//! The attack keeps the recent mean direction of each class's cotangents, and gives each new row the nearest class.

use std::collections::BTreeMap;

use autodiff::tensor::{Precision, Tensor};
use base::node::NodeId;
use serde::{Deserialize, Serialize};

use crate::objective::{Labels, metrics};

/// The attack runs on the start of each of the first few epochs.
const EPOCHS: usize = 3;
/// A shorter epoch counts as this many steps.
const LEAST_EPOCH_STEPS: usize = 8;
/// From one epoch it takes at most this many rows divided by the number of classes.
const ROW_BUDGET: usize = 40_000;
/// A residual shows an amount only until the model has learnt it, so regression is attacked on the first steps.
const REGRESSION_STEPS: usize = 8;
/// How much of a class's direction survives a step.
const MEMORY: f64 = 0.8;

/// The result, for the worker and epoch where the attack did best.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Leak {
    pub(crate) worker: String,
    /// The share of labels recovered, with each class counting the same.
    pub(crate) recovered: f64,
    /// Half the width of its 95% interval.
    pub(crate) margin: f64,
    /// What blind guessing recovers.
    pub(crate) chance: f64,
    /// The most that `label_epsilon` allows; 1 without it.
    pub(crate) bound: f64,
    pub(crate) rows: u64,
}

/// What the attack remembers, by the worker's place among the workers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Findings(BTreeMap<usize, Finding>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Finding {
    /// By class.
    directions: Vec<Vec<f64>>,
    /// By epoch and class: the rows guessed right, and all rows.
    tallies: Vec<Vec<[u32; 2]>>,
}

pub(crate) struct Attack {
    /// Each row's true class, and the class that training used. Amounts are cut in two at their median.
    classes: Vec<[u32; 2]>,
    count: usize,
    is_regression: bool,
    pub(crate) findings: Findings,
}

fn unit(vector: &[f64]) -> Option<Vec<f64>> {
    let length = vector.iter().map(|x| x * x).sum::<f64>().sqrt();
    length.is_normal().then(|| vector.iter().map(|x| x / length).collect())
}

impl Attack {
    pub(crate) fn new(truth: &Labels, used: &Labels) -> Self {
        let mut sorted = truth.values.clone();
        let median = *sorted.select_nth_unstable_by(truth.values.len() / 2, f64::total_cmp).1;
        let is_regression = truth.classes.is_none();
        let class = |value: f64| if is_regression { u32::from(value > median) } else { value as u32 };
        let classes =
            truth.values.iter().zip(&used.values).map(|(&truth, &used)| [class(truth), class(used)]).collect();
        Self {
            classes,
            count: truth.classes.as_ref().map_or(2, Vec::len),
            is_regression,
            findings: Findings::default(),
        }
    }

    /// The epoch that a step counts towards, if it is attacked. `rows` are the training rows.
    pub(crate) fn epoch(&self, step: u32, batch: usize, rows: usize) -> Option<usize> {
        if self.is_regression {
            return ((step as usize) < REGRESSION_STEPS).then_some(0);
        }
        let (place, epoch_rows) = (step as usize * batch, rows.max(LEAST_EPOCH_STEPS * batch));
        let epoch = place / epoch_rows;
        (epoch < EPOCHS && place % epoch_rows < ROW_BUDGET / self.count).then_some(epoch)
    }

    /// Guesses the labels of one batch from the cotangent that a worker was sent, then learns from it.
    pub(crate) fn observe(&mut self, epoch: usize, rows: &[u32], worker: NodeId, cotangent: &Tensor) {
        let place = worker.place().expect("only workers are sent cotangents");
        let Finding { directions, tallies } = self.findings.0.entry(place).or_default();
        directions.resize(self.count, vec![0.0; cotangent.columns()]);
        tallies.resize(EPOCHS, vec![[0, 0]; self.count]);
        let known: Vec<Option<Vec<f64>>> = directions.iter().map(|direction| unit(direction)).collect();
        directions.iter_mut().flatten().for_each(|x| *x *= MEMORY);
        for (&row, cotangent) in rows.iter().zip(cotangent.to_vec().chunks(cotangent.columns())) {
            let ([truth, used], Some(direction)) = (self.classes[row as usize], unit(cotangent)) else { continue };
            let nearness = |class: &Option<Vec<f64>>| class.iter().flatten().zip(&direction).map(|(a, b)| a * b).sum();
            if known.iter().any(Option::is_some) {
                let guess = metrics::best(&known.iter().map(nearness).collect::<Vec<f64>>());
                let [right, all] = &mut tallies[epoch][truth as usize];
                (*right, *all) = (*right + u32::from(guess == truth as usize), *all + 1);
            }
            directions[used as usize].iter_mut().zip(direction).for_each(|(sum, x)| *sum += x);
        }
    }

    /// How many rows [`observe_vectors`](Self::observe_vectors) takes.
    pub(crate) fn rows_wanted(&self) -> usize {
        ROW_BUDGET / self.count
    }

    /// Attacks the first cotangents of a model that takes all rows at once: a vector for each score, with an entry for
    /// each of the first `rows`. Every worker is sent the same ones.
    pub(crate) fn observe_vectors(&mut self, rows: &[u32], worker: NodeId, vectors: &[Vec<f64>]) {
        let count = vectors[0].len();
        // Amounts are cut at their median, which a skew moves away from where the cotangent changes its sign.
        let median =
            self.is_regression.then(|| *vectors[0].clone().select_nth_unstable_by(count / 2, f64::total_cmp).1);
        let seen = |value: f64| median.map_or(value, |median| if value < median { -1.0 } else { 1.0 });
        let batch = (count / 8).clamp(1, 256);
        for (first, rows) in (0..count).step_by(batch).zip(rows[..count].chunks(batch)) {
            let values =
                (first..first + rows.len()).flat_map(|row| vectors.iter().map(move |vector| seen(vector[row])));
            self.observe(0, rows, worker, &Tensor::collect(Precision::F64, rows.len(), vectors.len(), values));
        }
    }

    /// None if no cotangent was sent, or too few to guess from.
    pub(crate) fn conclude(&self, workers: &[String], bound: f64) -> Option<Leak> {
        let leak = |worker: usize, tally: &Vec<[u32; 2]>| {
            let seen: Vec<(f64, f64)> = tally
                .iter()
                .filter(|[_, all]| *all > 0)
                .map(|&[right, all]| (f64::from(right) / f64::from(all), all.into()))
                .collect();
            let classes = seen.len() as f64;
            let recovered = seen.iter().map(|class| class.0).sum::<f64>() / classes;
            // Agresti and Coull's adjustment keeps the interval open when a few guesses are all right.
            let variance = |&(share, rows): &(f64, f64)| {
                let adjusted = (share * rows + 2.0) / (rows + 4.0);
                adjusted * (1.0 - adjusted) / (rows + 4.0)
            };
            let margin = 1.96 * seen.iter().map(variance).sum::<f64>().sqrt() / classes;
            let (chance, rows) = (1.0 / self.count as f64, tally.iter().map(|&[_, all]| u64::from(all)).sum());
            (seen.len() > 1).then(|| Leak { worker: workers[worker].clone(), recovered, margin, chance, bound, rows })
        };
        let all = self
            .findings
            .0
            .iter()
            .flat_map(|(&worker, finding)| finding.tallies.iter().filter_map(move |tally| leak(worker, tally)));
        // By the interval's lower end, so that a short and lucky stretch does not win.
        all.max_by(|a, b| (a.recovered - a.margin).total_cmp(&(b.recovered - b.margin)))
    }
}

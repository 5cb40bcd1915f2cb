//! What trees, linear models, networks, metrics and exports ask of a loss.
//!
//! A model gives *margins*, and the link turns those into predictions. A row has one margin for each score.

use super::ranking::RankedRows;
use autodiff::tensor::Precision;

use super::metrics::{self, Estimate, Headline};
use super::{BatchLoss, LabelTask, Labels, Scores};

/// What every party knows of a loss, since the job names it.
#[derive(Debug)]
pub(crate) struct Loss {
    /// As a job's `loss` gives it.
    pub(crate) name: &'static str,
    pub(crate) task: LabelTask,
    /// Whether the gradient is the error itself, which is then computed exactly. Any other loss is looked up on a grid.
    pub(crate) is_quadratic: bool,
    /// Under a log link: the variance of an amount grows as this power of its mean. A job may set another for `tweedie`.
    pub(crate) power: Option<f64>,
    /// The Hessian of one row in one margin, at its usual largest.
    pub(crate) hessian_bound: f64,
    /// Unless it is quadratic: the bits that a linear model's gradient takes in a row's table, with its sign.
    pub(crate) gradient_bits: u32,
    /// The most that a leaf moves a margin, before the learning rate.
    pub(crate) longest_move: f64,
    /// What exports call the link.
    pub(crate) link: &'static str,
    /// XGBoost's name for the loss, and its `base_score` for a margin of zero.
    pub(crate) in_xgboost: [&'static str; 2],
}

impl Loss {
    pub(crate) fn is_regression(&self) -> bool {
        self.task == LabelTask::Regression
    }

    pub(crate) fn has_log_link(&self) -> bool {
        self.power.is_some()
    }
}

/// A row's loss at one margin, before its weight.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LossPoint {
    pub(crate) loss: f64,
    pub(crate) gradient: f64,
    /// The expected second derivative, which is never negative.
    pub(crate) hessian: f64,
    /// Under a log link, the predicted amount as a share of the mean one.
    pub(crate) amount: f64,
}

/// The labels that steer training.
#[derive(Clone, Copy)]
pub(crate) struct TrainingLabels<'a> {
    pub(crate) labels: &'a Labels,
    pub(crate) training: &'a [u32],
    /// By class; empty for regression. They differ only in a run that an earlier release began.
    pub(crate) class_weights: &'a [f64],
    /// The chance that each label was left as it is.
    pub(crate) kept: f64,
}

/// Where trees and linear models begin.
pub(crate) struct Start {
    /// By score: the margin that every row starts from, and what is added to it after training.
    pub(crate) margins: Vec<f64>,
    pub(crate) shifts: Vec<f64>,
    /// By class: what a row counts for in training.
    pub(crate) class_weights: Vec<f64>,
}

/// A model's predictions on some rows, beside their labels. There is at least one row.
pub(crate) struct Predicted<'a> {
    /// Row by row: each class's probability, or the amount.
    pub(crate) predictions: &'a [f64],
    pub(crate) labels: &'a [f64],
    /// Their mean is 1. Empty if every row counts the same.
    pub(crate) weights: &'a [f64],
    /// By the positive class's probability, if there is such a class.
    pub(crate) ranking: Option<&'a RankedRows>,
}

/// One loss, fitted to the training labels. The provided methods suit regression.
pub(crate) trait Objective {
    /// The training rows show more than one value. A refusal completes "the label ...".
    fn fit(labels: &Labels, training: &[u32], power: Option<f64>) -> Result<Self, String>
    where
        Self: Sized;

    /// Spelled as in the table. Empty for regression.
    fn classes(&self) -> &[String] {
        &[]
    }

    /// The place of the class to predict for a row with these probabilities.
    fn decide(&self, probabilities: &[f64]) -> usize {
        metrics::best(probabilities)
    }

    /// By class. Empty if the likeliest class is predicted.
    fn decision_weights(&self) -> &[f64] {
        &[]
    }

    /// From now on, [`decide`](Self::decide) multiplies each class's probability by its weight.
    fn weigh_decisions(&mut self, _class_weights: &[f64]) {}

    /// The output that stands for a prediction.
    fn link(&self, prediction: f64) -> f64;

    /// Turns a model's outputs, row by row, into probabilities or amounts.
    fn predictions(&self, outputs: Vec<f64>) -> Vec<f64>;

    /// The factor and the shift that take a margin to the unit of explanations and exports.
    fn margin_scale(&self, _positive: Option<usize>) -> (f64, f64) {
        (1.0, 0.0)
    }

    fn start(&self, given: TrainingLabels<'_>) -> Start {
        let mean = given.labels.prior(given.training)[0];
        Start { margins: vec![self.link(mean)], shifts: vec![0.0], class_weights: Vec::new() }
    }

    /// The `label` is the amount, or 1 for a row of the score's own class and 0 for any other. It was left as it is
    /// with chance `kept`.
    fn at(&self, label: f64, margin: f64, kept: f64) -> LossPoint;

    /// For amounts on a grid, where `at` is a straight line in the label: what it gives as the loss of a perfect prediction.
    fn least_loss(&self, _label: f64) -> f64 {
        0.0
    }

    /// What a row's rate counts for, given its `exposure`.
    fn weight_of_exposure(&self, _exposure: f64) -> f64 {
        1.0
    }

    fn power(&self) -> Option<f64> {
        None
    }

    /// That of one row, if the loss is one.
    fn deviance(&self, _label: f64, _amount: f64) -> Option<f64> {
        None
    }

    /// The loss as a circuit, if networks can be trained with it.
    fn for_network(&self, _: TrainingLabels<'_>, _: Precision) -> Option<BatchLoss> {
        None
    }

    fn scores(&self, rows: &Predicted<'_>) -> Scores {
        rows.scores_of_errors()
    }

    fn headline(&self, rows: &Predicted<'_>) -> Option<Headline> {
        let squares = rows.mean(|amount, label| (amount - label) * (amount - label));
        Some(Headline { name: "rmse".into(), estimate: metrics::root(squares), is_error: true })
    }
}

impl Predicted<'_> {
    /// For amounts: the mean of a `figure` of each row's prediction and label.
    pub(super) fn mean(&self, figure: impl Fn(f64, f64) -> f64) -> Estimate {
        Estimate::mean(
            self.predictions.iter().zip(self.labels).map(|(&amount, &label)| figure(amount, label)),
            self.weights,
        )
    }

    pub(super) fn scores_of_errors(&self) -> Scores {
        let squares = self.mean(|amount, label| (amount - label) * (amount - label));
        Scores::of_errors(
            squares.value,
            self.mean(|amount, label| (amount - label).abs()).value,
            self.labels,
            self.weights,
        )
    }
}

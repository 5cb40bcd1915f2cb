//! What a run found: `summary.json`, and the matter of its report.

use std::collections::BTreeMap;

use base::context::RunContext;
use base::stability::is_shift;
use serde::{Deserialize, Serialize};

use crate::family::{FamilyKind, trees};
use crate::objective::{Assessment, Bands, Decile, Gain, Scores, Target, Threshold};
use crate::privacy::Leak;
use crate::protocol::serving::Status;
use crate::protocol::traffic::Traffic;

pub(crate) const FILE_NAME: &str = "summary.json";

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Of training.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) version: u32,
    pub(crate) digest: String,
    /// The model's kind. A stored summary may lack it, and the next two.
    #[serde(default)]
    pub(crate) kind: String,
    #[serde(default)]
    pub(crate) protect: String,
    /// That of an unbroken run, with the matching of ids.
    #[serde(default)]
    pub(crate) traffic: Traffic,
    #[serde(flatten)]
    pub(crate) matching: Matching,
    pub(crate) rows: RowCounts,
    pub(crate) steps: u32,
    /// Whether the scores and the analysis come from a tally, and not from each row's score.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) from_sums: bool,
    pub(crate) test: Scores,
    pub(crate) validation: Scores,
    /// The step whose model was kept.
    pub(crate) best_step: u32,
    /// The rows of the coordinator's table, matched or not.
    pub(crate) table_rows: usize,
    pub(crate) workers: Vec<String>,
    /// The worker that held the shares, if others followed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lead: Option<String>,
    /// The test scores of the same kind of model on the coordinator's columns alone. None if it could not be trained.
    pub(crate) alone: Scores,
    pub(crate) gain: Option<Gain>,
    pub(crate) label_epsilon: Option<f64>,
    /// None if workers were sent no cotangents in the clear.
    pub(crate) leak: Option<Leak>,
    /// The parties whose features can be approximated from what they send.
    pub(crate) exposed: Vec<String>,

    pub(crate) curve: Vec<Point>,
    /// Of the test rows.
    #[serde(flatten)]
    pub(crate) analysis: Analysis,
    /// Of a scorecard with one score.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) points: Vec<ColumnPoints>,
    /// With `time`: that of the training, the validation and the test rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) periods: Option<[Option<String>; 3]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) folds: Option<CrossValidation>,
}

/// How the ids were matched. A stored summary may lack it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Matching {
    /// `hidden` or `shared`.
    pub(crate) ids: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) slots: Option<usize>,
    pub(crate) partners: BTreeMap<String, PartnerRows>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PartnerRows {
    /// As it states them. A partner that pads its table thins every crowd.
    pub(crate) rows: usize,
    /// With `crowd`: those among which it knows the coordinator's ids to be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) in_buckets: Option<usize>,
    pub(crate) matched: usize,
}

/// The models on the judged rows of one status.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StatusScores {
    pub(crate) rows: usize,
    pub(crate) scores: Scores,
    pub(crate) alone: Scores,
    /// The means of the rows' scores and of their outcomes. They are near each other if the model is calibrated there.
    pub(crate) predicted: f64,
    pub(crate) observed: f64,
}

impl StatusScores {
    /// For the rows that are `ok`, and those that are `unmatched`. A status without rows is left out.
    pub(super) fn by_status(joint: [&Assessment; 2], alone: [Scores; 2]) -> BTreeMap<String, Self> {
        let of_status = |(model, alone): (&Assessment, Scores)| {
            let rows = model.rows();
            let total = model.ranking.ties.iter().map(|tie| tie.score * tie.weight).sum::<f64>();
            Self {
                rows,
                scores: model.scores,
                alone,
                predicted: total / (model.ranking.weight + f64::MIN_POSITIVE),
                observed: model.ranking.outcomes / (model.ranking.weight + f64::MIN_POSITIVE),
            }
        };
        let names = [Status::Ok, Status::Unmatched].map(|status| status.name().to_owned());
        names.into_iter().zip(joint.into_iter().zip(alone).map(of_status)).filter(|(_, it)| it.rows > 0).collect()
    }
}

/// Of `screen`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Screening {
    pub(crate) version: u32,
    pub(crate) digest: String,
    /// From the largest gain.
    pub(crate) columns: Vec<ScreenedGain>,
    /// The training rows.
    pub(crate) rows: usize,
    #[serde(flatten)]
    pub(crate) matching: Matching,
}

/// Both figures are shares of the own model's loss.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScreenedGain {
    pub(crate) party: String,
    pub(crate) column: table::Pick,
    pub(crate) gain: f64,
    pub(crate) chance: f64,
}

/// Of `predict`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scored {
    pub(crate) version: u32,
    pub(crate) digest: String,
    /// The digest of the run that trained the model.
    pub(crate) model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) part: Option<table::Part>,
    #[serde(flatten)]
    pub(crate) matching: Matching,
    /// Those that every party holds and reads.
    pub(crate) scored: usize,
    pub(crate) unmatched: usize,
    /// Those that the label holder's own model has scored, since no worker was asked.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) unavailable: usize,
    /// Those that have a prediction, from either model. A stored summary lacks it.
    #[serde(default)]
    pub(crate) predicted: usize,
    #[serde(default)]
    pub(crate) invalid: usize,
    /// Those that a worker's `repeats` refused.
    #[serde(default)]
    pub(crate) over_quota: usize,
    /// The parties whose new rows are unlike those of training.
    #[serde(default)]
    pub(crate) warnings: Vec<String>,
}

/// Of `evaluate`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Evaluated {
    #[serde(flatten)]
    pub(crate) scoring: Scored,
    pub(crate) kind: String,
    /// The kind "linear" does not tell it.
    #[serde(skip)]
    pub(crate) family: FamilyKind,
    pub(crate) protect: String,
    pub(crate) workers: Vec<String>,
    /// The worker that held the shares, if others followed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lead: Option<String>,
    /// Those that were scored, and are judged.
    pub(crate) rows: usize,
    /// Those that were scored, but are left out, since they trained or validated the model.
    #[serde(default)]
    pub(crate) seen: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) from_sums: bool,
    pub(crate) scores: Scores,
    /// The label holder's own model on the same rows. Empty if it was not stored.
    pub(crate) alone: Scores,
    pub(crate) gain: Option<Gain>,
    #[serde(flatten)]
    pub(crate) analysis: Analysis,
}

/// What is said of a model on some labelled rows, beside its scores.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Analysis {
    pub(crate) positive: Option<String>,
    /// Whether weights moved the probabilities away from the classes' true shares.
    pub(crate) reweighted: bool,
    /// The population stability index of the scores, against the validation rows' deciles.
    pub(crate) stability: Option<f64>,
    pub(crate) deciles: Vec<Decile>,
    pub(crate) thresholds: Vec<Threshold>,
    pub(crate) importance: Vec<PartyImportance>,
    pub(crate) by_status: BTreeMap<String, StatusScores>,
}

impl Analysis {
    /// It warns if the scores have shifted.
    pub(super) fn of(
        target: &Target,
        model: &Assessment,
        bands: Option<&Bands>,
        reweighted: bool,
        importance: Vec<PartyImportance>,
        context: &RunContext,
    ) -> Self {
        let stability = bands.and_then(|bands| bands.stability_of_ranking(&model.ranking));
        let rows = [bands.map_or(0, |bands| bands.rows.iter().sum()), model.rows()];
        if let Some(index) = stability.filter(|&index| is_shift(index, rows)) {
            context.warn(format_args!(
                "the scores have shifted since the validation rows: their stability index is {index:.2}"
            ));
        }
        Self {
            positive: model.positive.map(|class| target.classes()[class].clone()),
            reweighted,
            stability,
            deciles: model.deciles.clone(),
            thresholds: model.thresholds(),
            importance,
            by_status: BTreeMap::new(),
        }
    }
}

/// The parties' shares add up to 1, and a party's columns' to its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PartyImportance {
    pub(crate) party: String,
    pub(crate) share: f64,
    /// From the largest. None for a worker without `explain`.
    pub(crate) columns: Option<Vec<ColumnImportance>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ColumnImportance {
    pub(crate) column: String,
    pub(crate) share: f64,
}

/// One column of a scorecard, on the training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ColumnPoints {
    /// As `PARTY.COLUMN`.
    pub(crate) column: String,
    pub(crate) information_value: Option<f64>,
    pub(crate) bins: Vec<BinPoints>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BinPoints {
    /// In words. A worker's is known only by its number.
    pub(crate) bin: String,
    pub(crate) count: u64,
    /// The share of the positive class, or the mean amount for an exposure of 1.
    pub(crate) rate: Option<f64>,
    pub(crate) weight_of_evidence: Option<f64>,
    /// For an amount, they are its relativity under a log link, and otherwise its weight.
    pub(crate) points: f64,
}

/// The scores of the joint model in each fold, and of the label holder's own if it could be trained.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CrossValidation {
    #[serde(flatten)]
    pub(crate) joint: Spread,
    pub(crate) alone: Option<Spread>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub(crate) scores: Vec<Scores>,
    pub(crate) mean: Scores,
    /// The sample standard deviation.
    pub(crate) deviation: Scores,
}

impl Spread {
    pub(super) fn of(scores: Vec<Scores>) -> Self {
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let deviation = |values: &[f64]| {
            let squares = values.iter().map(|value| (value - mean(values)) * (value - mean(values)));
            (squares.sum::<f64>() / (values.len() - 1) as f64).sqrt()
        };
        Self { mean: Scores::combine(&scores, mean), deviation: Scores::combine(&scores, deviation), scores }
    }
}

impl Summary {
    pub(crate) fn family(&self) -> FamilyKind {
        // Networks alone have a training loss.
        if self.curve.iter().any(|point| point.training.is_some()) {
            FamilyKind::Network
        } else if self.kind == trees::KIND {
            FamilyKind::Trees
        } else {
            FamilyKind::Linear
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct RowCounts {
    pub(crate) train: usize,
    pub(crate) validation: usize,
    pub(crate) test: usize,
}

/// The losses after one period of steps. It is logged as the outcome `progress`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Point {
    pub(crate) step: u32,
    /// The mean of the period's training losses. Trees and L-BFGS have none, since protection would hide them.
    pub(crate) training: Option<f64>,
    pub(crate) validation: Option<f64>,
}

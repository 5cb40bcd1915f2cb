//! A study's results, as `summary.json` holds them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Definition, Method};

/// The requests that the paper counts.
pub(crate) const COUNTED_REQUESTS: [&str; 3] = ["forward", "reverse", "boost"];

#[derive(Debug, Serialize)]
pub(crate) struct StudyResults {
    pub(super) version: u32,
    pub(crate) digest: String,
    pub(crate) max_derivative_error: f64,
    pub(crate) results: Vec<Cell>,
    /// The requests that each worker served.
    pub(crate) workers: BTreeMap<String, BTreeMap<&'static str, u64>>,
    /// Application bytes on each worker's link, over the whole run.
    pub(crate) traffic: BTreeMap<String, Traffic>,
    /// Whether the study has as many seeds, configurations, queries and rows in a query as the paper's.
    pub(crate) paper_budget: bool,
    /// The keys that differ from `--print-config`.
    pub(crate) changed_settings: Vec<String>,
    pub(crate) claims: Vec<Claim>,
    #[serde(skip)]
    pub(crate) definition: Definition,
}

#[derive(Debug, Serialize)]
pub(crate) struct Traffic {
    pub(crate) received: u64,
    pub(crate) sent: u64,
}

/// One optimizer on one workload. Each figure is a mean over the seeds, at each seed's selected configuration.
#[derive(Debug, Serialize)]
pub(crate) struct Cell {
    pub(crate) workload: String,
    pub(crate) optimizer: Method,
    pub(crate) accuracy: f64,
    /// Only where the workload is the paper's.
    pub(crate) paper_accuracy: Option<f64>,
    pub(crate) nll: f64,
    /// The sample standard deviation of the log loss over the seeds; zero for one seed.
    pub(crate) nll_deviation: f64,
    /// Application bytes on both links, both ways, to train and validate that configuration.
    pub(crate) bytes: u64,
    pub(crate) seconds: f64,
    /// The rate that each seed selected.
    pub(crate) rates: Vec<f64>,
    /// The mean batch loss over equal stretches of the budget.
    pub(crate) training: Vec<f64>,
    /// The validation loss after each `validate_every` queries.
    pub(crate) validation: Vec<f64>,
}

/// Ordered so that a claim's verdict is the greatest of its parts': one counterexample settles it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Held,
    NotTested,
    NotHeld,
}

#[derive(Debug, Serialize)]
pub(crate) struct Claim {
    pub(super) id: &'static str,
    pub(crate) statement: &'static str,
    pub(crate) verdict: Verdict,
    pub(crate) evidence: Vec<Evidence>,
}

/// The deciding figures for one workload or worker, or why there are none.
#[derive(Debug, Serialize)]
pub(crate) struct Evidence {
    pub(crate) subject: String,
    pub(crate) verdict: Verdict,
    pub(crate) detail: String,
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::NotTested => "not tested",
            Self::NotHeld => "not held",
        }
    }
}

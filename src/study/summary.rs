//! Working a study's results out from its logs alone.

use std::collections::BTreeMap;

use base::error::Result;
use cotangent_verify::record::Record;
use cotangent_verify::{Report, Run};

use super::outcomes::{Checked, Row, Tested, Trained, mean, parse};
use super::results::{COUNTED_REQUESTS, Cell, StudyResults, Traffic};
use super::{Definition, claims};

/// One configuration's training, and what it cost.
struct Attempt {
    trained: Trained,
    bytes: f64,
    seconds: f64,
}

impl StudyResults {
    /// `report` is what checking `run` gave.
    pub(crate) fn of(run: &Run, report: &Report) -> Result<Self> {
        let (mut bytes, mut seconds, mut errors) = (0.0, 0.0, Vec::new());
        let (mut attempts, mut selected, mut table) = (Vec::new(), Vec::new(), Vec::<Row>::new());
        for record in run.coordinator().records() {
            match record {
                Record::Segment(segment) => {
                    bytes = segment.links.values().map(|link| link.down.bytes as f64 + link.up.bytes as f64).sum();
                }
                Record::Time { seconds: taken, .. } => seconds = *taken,
                Record::Outcome(outcome) => match outcome.name.as_str() {
                    "train" => attempts.push(Attempt { trained: parse(&outcome.values)?, bytes, seconds }),
                    "test" => {
                        let test: Tested = parse(&outcome.values)?;
                        selected.extend(attempts.drain(..).nth(test.configuration).map(|attempt| (attempt, test)));
                    }
                    "check" => {
                        let checks = parse::<Checked>(&outcome.values)?.checks;
                        errors.extend(checks.iter().map(|check| (check.pullback - check.difference).abs()));
                    }
                    _ => table = parse(&outcome.values)?,
                },
                _ => {}
            }
        }
        let counts = |requests: &BTreeMap<String, u64>| {
            COUNTED_REQUESTS.map(|name| (name, requests.get(name).copied().unwrap_or(0))).into()
        };
        let traffic = report
            .workers
            .iter()
            .map(|(name, totals)| (name.clone(), Traffic { received: totals.bytes_down, sent: totals.bytes_up }));
        let definition: Definition = parse(&run.coordinator().start().definition)?;
        let mut summary = Self {
            version: 1,
            digest: report.digest.clone(),
            max_derivative_error: errors.into_iter().max_by(f64::total_cmp).unwrap_or_default(),
            results: table.into_iter().map(|row| Cell::new(row, &selected, &definition)).collect(),
            workers: report.workers.iter().map(|(name, totals)| (name.clone(), counts(&totals.requests))).collect(),
            traffic: traffic.collect(),
            paper_budget: claims::has_paper_budget(&definition),
            changed_settings: claims::changed_settings(&definition),
            claims: Vec::new(),
            definition,
        };
        summary.claims = claims::judge(&summary);
        Ok(summary)
    }
}

impl Cell {
    fn new(
        Row { workload, optimizer, accuracy, nll }: Row,
        selected: &[(Attempt, Tested)],
        study: &Definition,
    ) -> Self {
        let own = selected.iter().filter(|(_, test)| test.workload == workload && test.optimizer == optimizer);
        let (attempts, tests): (Vec<&Attempt>, Vec<&Tested>) = own.map(|(attempt, test)| (attempt, test)).unzip();
        let squares: f64 = tests.iter().map(|test| (test.nll - nll) * (test.nll - nll)).sum();
        let curve = |of: fn(&Trained) -> &[f64]| {
            let points = attempts.iter().map(|attempt| of(&attempt.trained).len()).min().unwrap_or(0);
            (0..points).map(|at| mean(attempts.iter().map(|attempt| of(&attempt.trained)[at]))).collect()
        };
        Self {
            paper_accuracy: claims::paper_accuracy(study, &workload, optimizer),
            nll_deviation: (squares / (tests.len().max(2) - 1) as f64).sqrt(),
            bytes: mean(attempts.iter().map(|attempt| attempt.bytes)) as u64,
            seconds: mean(attempts.iter().map(|attempt| attempt.seconds)),
            rates: attempts.iter().map(|attempt| attempt.trained.rate).collect(),
            training: curve(|trained| &trained.training),
            validation: curve(|trained| &trained.validation),
            workload,
            optimizer,
            accuracy,
            nll,
        }
    }
}

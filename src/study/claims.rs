//! The paper's figures and claims, and how a run bears on each.

use super::Method::{EntropyBoost, FrozenSgd, Genetic, Sgd, UniformBoost};
use super::definition::Workload;
use super::results::{Cell, Claim, Evidence, StudyResults, Verdict};
use super::{Definition, Method};

/// The paper's test accuracy in percent, in the order that its study lists each workload's optimizers.
const ACCURACY: [(&str, &[f64]); 4] = [
    ("iris-rbf", &[96.67, 90.00, 96.00, 96.67]),
    ("digits-rbf", &[95.38, 43.75, 93.21, 93.48]),
    ("digits-mlp", &[96.09, 26.41, 88.21, 87.83, 88.91]),
    ("fashion-linear", &[78.24, 33.87, 72.95, 72.78]),
];
const DERIVATIVE_ERROR: f64 = 3.83e-11;
const REQUESTS: [(&str, u64); 3] = [("forward", 87_460), ("reverse", 28_808), ("boost", 30_720)];

impl Evidence {
    fn decided(subject: &str, held: bool, detail: String) -> Self {
        Self { subject: subject.into(), verdict: if held { Verdict::Held } else { Verdict::NotHeld }, detail }
    }

    fn lacking(subject: &str, reason: impl Into<String>) -> Self {
        Self { subject: subject.into(), verdict: Verdict::NotTested, detail: reason.into() }
    }
}

/// Whether the study trains the same model on the same data. A name alone does not make a workload the paper's.
fn has_workload(study: &Definition, papers: &Workload) -> bool {
    let identity = |of: &Workload| (of.name.clone(), of.dataset, of.model, of.width, of.standardize);
    study.workloads.iter().any(|workload| identity(workload) == identity(papers))
}

/// The paper's test accuracy for a cell, from 0 to 1.
pub(super) fn paper_accuracy(study: &Definition, workload: &str, optimizer: Method) -> Option<f64> {
    let papers = Definition::paper().workloads.into_iter().find(|papers| papers.name == workload)?;
    let (_, percents) = ACCURACY.iter().find(|(name, _)| *name == papers.name && has_workload(study, &papers))?;
    let at = papers.optimizers.iter().position(|&method| method == optimizer)?;
    Some((percents[at] * 100.0).round() / 10_000.0)
}

/// The keys in which a study differs from the built-in one.
pub(super) fn changed_settings(study: &Definition) -> Vec<String> {
    let [ours, papers] = [study, &Definition::paper()].map(|definition| serde_json::json!(definition));
    let keys = papers.as_object().into_iter().flat_map(|settings| settings.keys());
    keys.filter(|&key| key != "checksums" && ours[key] != papers[key]).cloned().collect()
}

pub(super) fn has_paper_budget(study: &Definition) -> bool {
    let budget = |of: &Definition| {
        let configurations = [Sgd, Genetic, EntropyBoost, FrozenSgd].map(|method| of.grid.configurations(method).len());
        (of.seeds.len(), of.queries, of.batch, configurations)
    };
    budget(study) == budget(&Definition::paper())
}

/// A figure of which less is better.
struct Measure {
    of: fn(&Cell) -> f64,
    show: fn(f64) -> String,
}

const LOSS: Measure = Measure { of: |cell| cell.nll, show: |loss| format!("{loss:.4}") };
const NEGATED_ACCURACY: Measure =
    Measure { of: |cell| -cell.accuracy, show: |negated| format!("{:.2}%", -100.0 * negated) };
const BYTES: Measure = Measure { of: |cell| cell.bytes as f64, show: megabytes };
const TIME: Measure = Measure { of: |cell| cell.seconds, show: milliseconds };

/// Sets `winner` against `rival`, or else against the best of the others, wherever the paper did.
fn compare(summary: &StudyResults, measure: &Measure, winner: Method, rival: Option<Method>) -> Vec<Evidence> {
    let on = |papers: &Workload| {
        let name = &papers.name;
        let is_rival = |method: Method| rival.map_or(method != winner, |rival| method == rival);
        let rivals: Vec<Method> = papers.optimizers.iter().copied().filter(|&method| is_rival(method)).collect();
        let (&first, others) = rivals.split_first()?;
        if !has_workload(&summary.definition, papers) {
            return Some(Evidence::lacking(name, "this study changes or omits the workload"));
        }
        let figure = |method: Method| {
            let cell = summary.results.iter().find(|cell| cell.workload == *name && cell.optimizer == method);
            cell.map(|cell| (method.name(), (measure.of)(cell))).ok_or(method.name())
        };
        let figures = figure(winner).and_then(|own| {
            let better = |best: (_, f64), &method| figure(method).map(|next| if next.1 < best.1 { next } else { best });
            Ok((own, others.iter().try_fold(figure(first)?, better)?))
        });
        Some(match figures {
            Ok(((winner, own), (rival, best))) => {
                let detail = format!("{winner} {} against {rival} {}", (measure.show)(own), (measure.show)(best));
                Evidence::decided(name, own < best, detail)
            }
            Err(missing) => Evidence::lacking(name, format!("this study does not run {missing} on it")),
        })
    };
    Definition::paper().workloads.iter().filter_map(on).collect()
}

fn derivatives(summary: &StudyResults) -> Vec<Evidence> {
    let (study, error) = (&summary.definition, summary.max_derivative_error);
    let checks = study.checks * study.workloads.len();
    vec![match checks {
        0 => Evidence::lacking("all workloads", "this study has no derivative checks"),
        _ => {
            let detail = format!("{error:.2e}, the largest in {checks} checks");
            Evidence::decided("all workloads", error <= DERIVATIVE_ERROR, detail)
        }
    }]
}

fn requests(summary: &StudyResults) -> Vec<Evidence> {
    let work = |of: &Definition| {
        let workloads = of.workloads.iter().map(|workload| (workload.dataset, workload.optimizers.clone()));
        (of.validate_every, of.chunk, of.checks, workloads.collect::<Vec<_>>())
    };
    if !has_paper_budget(&summary.definition) || work(&summary.definition) != work(&Definition::paper()) {
        return vec![Evidence::lacking("both workers", "this study asks for a different amount of work")];
    }
    let workers = summary.workers.iter().map(|(name, served)| {
        let detail = REQUESTS.map(|(kind, _)| format!("{} {kind}", served[kind])).join(", ");
        Evidence::decided(name, REQUESTS.iter().all(|&(kind, count)| served[kind] == count), detail)
    });
    workers.collect()
}

pub(super) fn judge(summary: &StudyResults) -> Vec<Claim> {
    let claim = |id, statement, evidence: Vec<Evidence>| {
        let verdict = evidence.iter().map(|part| part.verdict).max().unwrap_or(Verdict::NotTested);
        Claim { id, statement, verdict, evidence }
    };
    vec![
        claim("sgd-lowest-loss", "SGD has the lowest log loss on each workload", compare(summary, &LOSS, Sgd, None)),
        claim(
            "entropy-raises-loss",
            "Entropy weighting raises log loss over uniform boosting on all four workloads",
            compare(summary, &LOSS, UniformBoost, Some(EntropyBoost)),
        ),
        claim(
            "genetic-fewest-bytes",
            "The genetic algorithm uses the fewest application bytes",
            compare(summary, &BYTES, Genetic, None),
        ),
        claim(
            "genetic-shortest-time",
            "The genetic algorithm has the shortest training time",
            compare(summary, &TIME, Genetic, None),
        ),
        claim(
            "sgd-beats-frozen",
            "Full SGD is more accurate than frozen SGD",
            compare(summary, &NEGATED_ACCURACY, Sgd, Some(FrozenSgd)),
        ),
        claim("derivative-error", "The derivative error is at most 3.83e-11", derivatives(summary)),
        claim(
            "request-counts",
            "Each worker serves 87,460 forward, 28,808 reverse and 30,720 boosting requests",
            requests(summary),
        ),
    ]
}

pub(crate) fn megabytes(bytes: f64) -> String {
    format!("{:.2} MB", bytes / 1e6)
}

pub(crate) fn milliseconds(seconds: f64) -> String {
    format!("{:.1} ms", seconds * 1e3)
}

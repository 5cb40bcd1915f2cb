//! The checks on one run. Each may rely on those before it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::json;

use crate::difference::Difference;
use crate::fault::{Fault, MIXED};
use crate::log::Log;
use crate::record::{End, Record, RunDigest, Segment, Start};
use crate::report::{Report, Totals};
use crate::run::{COORDINATOR, Run, is_named};
use crate::tapes::Ledger;
use crate::{protected, study, summary};

const CHECKS: [&str; 6] = [
    "every log's chain is intact",
    "every node's log is present and runs from start to end",
    "the nodes agree on workers, protocol, task, definition and digest",
    "both ends of each link give the same account of each segment",
    "every tape is consumed or released once, and each reverse or boost request consumed one",
    "the digest follows from the coordinator's records",
];

impl Run {
    /// Checks that the logs give one whole and consistent account of a finished run, that a study's follow from its
    /// definition, and that the folder's `summary.json`, if it has one, follows from the logs.
    pub fn check(&self) -> Result<Report, Fault> {
        check(self, Some(&self.coordinator().path.with_file_name("summary.json")))
    }

    /// Like [`check`](Self::check), but ignores `summary.json`: for a caller that is about to write it.
    pub fn check_logs(&self) -> Result<Report, Fault> {
        check(self, None)
    }
}

/// `summary` is where the run's summary would be, if it is to be checked.
fn check(run: &Run, summary: Option<&Path>) -> Result<Report, Fault> {
    let mut report = any_task(run)?;
    report.checks.extend(protected::check(run)?.map(str::to_owned));
    let findings = (report.task == "study").then(|| study::check(run)).transpose()?;
    if findings.is_some() {
        report.checks.extend(study::CHECKS.map(str::to_owned));
    }
    if let Some(path) = summary {
        let checked = summary::check(path, &report, findings.as_ref())?;
        report.checks.extend(checked.map(str::to_owned));
    }
    Ok(report)
}

fn any_task(run: &Run) -> Result<Report, Fault> {
    // A failure explains the missing and cut logs that come with it, so it is reported first.
    if let Some(fault) = run.logs().iter().find_map(Log::failure) {
        return Err(fault);
    }
    roster(run)?;
    let coordinator = Account::of(run.coordinator())?;
    let accounts = run.logs()[1..].iter().map(Account::of).collect::<Result<Vec<_>, _>>()?;
    let mut workers = BTreeMap::new();
    for worker in &accounts {
        same_link(worker, &coordinator)?;
        tapes(worker)?;
        workers.insert(worker.node().to_owned(), totals(worker)?);
    }
    let known = digest_at_workers(&coordinator, digest(&coordinator)?);
    accounts.iter().try_for_each(|worker| same_end(worker, &coordinator, &known))?;
    Ok(Report {
        task: run.coordinator().start().task.clone(),
        digest: coordinator.end.digest.clone(),
        segments: coordinator.end.segments,
        resumed: run.coordinator().records().filter_map(resumed_step).collect(),
        checks: CHECKS.map(str::to_owned).into(),
        workers,
    })
}

fn resumed_step(record: &Record) -> Option<u64> {
    if let Record::Resumed { step, .. } = record { Some(*step) } else { None }
}

/// The folder holds one log for each node that the coordinator names, and no other, all of the same job.
fn roster(run: &Run) -> Result<(), Fault> {
    let coordinator = run.coordinator();
    let workers = &coordinator.start().workers;
    let place = coordinator.place(coordinator.first_line());
    let mut nodes = BTreeSet::from([COORDINATOR]);
    if let Some(name) = workers.iter().find(|name| !nodes.insert(name)) {
        return Err(coordinator.fault(coordinator.first_line(), format!("two nodes are named {name:?}")));
    }
    let shared = |start: &Start| {
        let Start { workers, protocol, task, definition, .. } = start;
        json!({"workers": workers, "protocol": protocol, "task": task, "definition": definition})
    };
    for log in run.logs() {
        let Start { node, role, .. } = log.start();
        let roles: &[&str] = if node == COORDINATOR { &[COORDINATOR] } else { &["worker-model", "worker-feature"] };
        let problem = if !is_named(&log.path, node) {
            format!("this is the log of {node:?}. Name it {node}.log, or move it out of the folder.")
        } else if !nodes.contains(node.as_str()) {
            format!("{node:?} is not among the workers at {place}. {MIXED}")
        } else if !roles.contains(&role.as_str()) {
            format!("{node:?} has the role {role:?}, not {}", roles.join(" or "))
        } else if let Some(found) = Difference::between(&shared(log.start()), &shared(coordinator.start())) {
            format!("{found} at {place}. {MIXED}")
        } else {
            continue;
        };
        return Err(log.fault(log.first_line(), problem));
    }
    match workers.iter().find(|name| run.log_of(name).is_none()) {
        Some(name) => Err(run.absent(name, coordinator)),
        None => Ok(()),
    }
}

/// A finished log, whose segments are consecutive and list just this node's links.
struct Account<'a> {
    log: &'a Log,
    segments: Vec<(u64, &'a Segment)>,
    end: &'a End,
    end_line: u64,
}

impl<'a> Account<'a> {
    fn of(log: &'a Log) -> Result<Self, Fault> {
        let Start { node, workers, .. } = log.start();
        let links = if node == COORDINATOR { workers.iter().collect() } else { BTreeSet::from([node]) };
        let mut segments = Vec::new();
        let mut entries = log.computation().skip(1);
        while let Some(entry) = entries.next() {
            let seen = segments.len();
            let problem = match &entry.record {
                Record::Start(_) => "a second `start` record".to_owned(),
                Record::Outcome(_) if node != COORDINATOR => "only the coordinator logs an `outcome`".to_owned(),
                Record::Segment(segment) if segment.index as usize != seen => {
                    format!("found segment {} where {seen} belongs", segment.index)
                }
                Record::Segment(segment) if !segment.links.keys().eq(links.iter().copied()) => {
                    format!(
                        "the segment lists the links {:?}, not {links:?}",
                        BTreeSet::from_iter(segment.links.keys())
                    )
                }
                Record::Segment(segment) => {
                    segments.push((entry.line, segment));
                    continue;
                }
                Record::End(end) if end.segments as usize != seen => {
                    format!("`end` counts {} segments, and the log holds {seen}", end.segments)
                }
                Record::End(end) => {
                    return match entries.next() {
                        Some(late) => Err(log.fault(late.line, "a computation record follows `end`")),
                        None => Ok(Self { log, segments, end, end_line: entry.line }),
                    };
                }
                _ => continue,
            };
            return Err(log.fault(entry.line, problem));
        }
        Err(log.fault(log.last_line(), "the log stops here without `end`: it was cut, or the run did not finish"))
    }

    fn node(&self) -> &str {
        &self.log.start().node
    }
}

/// Covers the segments that both have; `same_end` compares their numbers.
fn same_link(worker: &Account, coordinator: &Account) -> Result<(), Fault> {
    let node = worker.node();
    for (&(line, here), &(their_line, there)) in worker.segments.iter().zip(&coordinator.segments) {
        if let Some(found) = Difference::between(&here.links[node], &there.links[node]) {
            let place = coordinator.log.place(their_line);
            let message =
                format!("the link's two ends disagree on segment {}: {found} at {place}. {MIXED}", here.index);
            return Err(worker.log.fault(line, message));
        }
    }
    Ok(())
}

fn digest_at_workers(coordinator: &Account, digest: RunDigest) -> String {
    let salt = |record: &Record| if let Record::Salt { salt } = record { Some(digest.salted(salt)) } else { None };
    coordinator.log.records().filter_map(salt).last().unwrap_or(digest).hex()
}

fn same_end(worker: &Account, coordinator: &Account, digest: &str) -> Result<(), Fault> {
    let due = End { digest: digest.into(), ..*coordinator.end };
    Difference::between(worker.end, &due).map_or(Ok(()), |found| {
        let place = coordinator.log.place(coordinator.end_line);
        Err(worker.log.fault(worker.end_line, format!("{found} at {place}. {MIXED}")))
    })
}

fn tapes(worker: &Account) -> Result<(), Fault> {
    let mut ledger = Ledger::default();
    for &(line, segment) in &worker.segments {
        ledger.enter(&segment.links[worker.node()]).map_err(|what| worker.log.fault(line, what))?;
    }
    ledger.first_held().map_or(Ok(()), |tape| {
        Err(worker.log.fault(worker.end_line, format!("tape {tape} is left: it was neither consumed nor released")))
    })
}

fn totals(worker: &Account) -> Result<Totals, Fault> {
    let mut totals = Totals::default();
    for &(line, segment) in &worker.segments {
        totals.add(&segment.links[worker.node()]).ok_or_else(|| worker.log.fault(line, "a total overflows 64 bits"))?;
    }
    Ok(totals)
}

fn digest(coordinator: &Account) -> Result<RunDigest, Fault> {
    let mut digest = RunDigest::default();
    coordinator.log.records().for_each(|record| digest.update(record));
    let (logged, computed) = (&coordinator.end.digest, digest.hex());
    if *logged == computed {
        return Ok(digest);
    }
    let message = format!("the digest is {logged}, but the records before it give {computed}");
    Err(coordinator.log.fault(coordinator.end_line, message))
}

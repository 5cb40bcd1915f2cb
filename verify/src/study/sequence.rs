//! Walks the definition and the coordinator's log side by side.
//!
//! Every step takes a record, so the work is bounded by the log, whatever the definition promises.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::definition::{Definition, Method, WORKERS, Workload};
use super::traffic::Traffic;
use crate::difference::Difference;
use crate::fault::Fault;
use crate::log::{Entry, Log};
use crate::record::Record;

/// What the logs say that a study's summary must say.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) max_derivative_error: f64,
    pub(crate) cells: Vec<Cell>,
}

/// One optimizer on one workload: means over the seeds, each at its selected configuration.
pub(crate) struct Cell {
    pub(crate) workload: String,
    pub(crate) optimizer: Method,
    pub(crate) accuracy: f64,
    pub(crate) nll: f64,
    pub(crate) bytes: u64,
}

#[derive(Deserialize)]
struct Checked {
    checks: Vec<Check>,
}

#[derive(Deserialize)]
struct Check {
    pullback: f64,
    difference: f64,
}

#[derive(Deserialize)]
struct Trained {
    validation: Vec<f64>,
}

#[derive(Deserialize)]
struct Tested {
    configuration: usize,
    accuracy: f64,
    nll: f64,
}

struct Walk<'a> {
    log: &'a Log,
    definition: &'a Definition,
    entries: Box<dyn Iterator<Item = &'a Entry> + 'a>,
    /// The line of the record last taken.
    line: u64,
    next_tape: u64,
    findings: Findings,
}

pub(super) fn check(log: &Log, definition: &Definition) -> Result<Findings, Fault> {
    let entries = Box::new(log.computation().skip(1));
    let mut walk = Walk { log, definition, entries, line: 0, next_tape: 0, findings: Findings::default() };
    definition.workloads.iter().try_for_each(|workload| walk.workload(workload))?;
    walk.table()?;
    walk.take("`end`", |record| matches!(record, Record::End(_)).then_some(()))?;
    Ok(walk.findings)
}

impl<'a> Walk<'a> {
    fn workload(&mut self, workload: &Workload) -> Result<(), Fault> {
        let (definition, name) = (self.definition, &workload.name);
        let mut tests = BTreeMap::<Method, Vec<Tested>>::new();
        for &seed in &definition.seeds {
            self.segment(&format!("beginning {name}, seed {seed}"), &Traffic::begin(workload))?;
            if seed == definition.seeds[0] && definition.checks > 0 {
                self.derivatives(workload)?;
            }
            for &method in &workload.optimizers {
                let mut rates = definition.rates(method);
                if method == Method::UniformBoost {
                    let entropy = tests[&Method::EntropyBoost].last().expect("the definition lists it earlier");
                    rates = vec![rates[entropy.configuration]];
                }
                let test = self.selection(workload, seed, method, &rates)?;
                tests.entry(method).or_default().push(test);
            }
        }
        for &optimizer in &workload.optimizers {
            let tests = &tests[&optimizer];
            // In the order of the seeds, which fixes the bits.
            let mean = |of: fn(&Tested) -> f64| tests.iter().fold(0.0, |sum, test| sum + of(test)) / tests.len() as f64;
            self.findings.cells.push(Cell {
                workload: name.clone(),
                optimizer,
                accuracy: mean(|test| test.accuracy),
                nll: mean(|test| test.nll),
                bytes: WORKERS.len() as u64 * Traffic::train(definition, workload, optimizer).bytes(),
            });
        }
        Ok(())
    }

    fn derivatives(&mut self, workload: &Workload) -> Result<(), Fault> {
        let stage = format!("the derivative checks of {}", workload.name);
        self.segment(&stage, &Traffic::check(self.definition, workload))?;
        let Checked { checks } = self.outcome("check", &json!({"workload": workload.name}))?;
        self.count("derivative checks", checks.len(), self.definition.checks)?;
        for Check { pullback, difference } in checks {
            let largest = &mut self.findings.max_derivative_error;
            *largest = std::cmp::max_by(*largest, (pullback - difference).abs(), f64::total_cmp);
        }
        Ok(())
    }

    /// One optimizer under one seed: a training at each of `rates`, then the one test.
    fn selection(&mut self, workload: &Workload, seed: u32, method: Method, rates: &[f64]) -> Result<Tested, Fault> {
        let definition = self.definition;
        let subject = json!({"workload": workload.name, "seed": seed, "optimizer": method});
        let stage = format!("{}, seed {seed}, {}", workload.name, subject["optimizer"]);
        let traffic = Traffic::train(definition, workload, method);
        let mut losses = Vec::new();
        for (configuration, &rate) in rates.iter().enumerate() {
            self.segment(&format!("training {stage}"), &traffic)?;
            let mut due = subject.clone();
            (due["configuration"], due["rate"]) = (configuration.into(), rate.into());
            let Trained { validation } = self.outcome("train", &due)?;
            self.count("validation losses", validation.len(), definition.queries / definition.validate_every)?;
            losses.extend(validation.last().copied());
        }
        let best = (1..losses.len()).fold(0, |best, at| if losses[at] < losses[best] { at } else { best });
        self.segment(&format!("testing {stage}"), &Traffic::test(definition, workload))?;
        let test: Tested = self.outcome("test", &subject)?;
        if test.configuration != best {
            return Err(self.fault(format!(
                "configuration {} is tested, but {best} is the first with the lowest final validation loss, {}",
                test.configuration, losses[best]
            )));
        }
        Ok(test)
    }

    fn table(&mut self) -> Result<(), Fault> {
        let logged = self.values("table")?;
        let row = |Cell { workload, optimizer, accuracy, nll, .. }: &Cell| {
            json!({
                "workload": workload, "optimizer": optimizer, "accuracy": accuracy, "nll": nll
            })
        };
        Difference::between(logged, &self.findings.cells.iter().map(row).collect()).map_or(Ok(()), |found| {
            Err(self.fault(format!("the table is not the mean of the tests: {found} by the tests")))
        })
    }

    fn segment(&mut self, stage: &str, traffic: &Traffic) -> Result<(), Fault> {
        let segment = self.take(&format!("the segment for {stage}"), |record| match record {
            Record::Segment(segment) => Some(segment),
            _ => None,
        })?;
        for (worker, link) in &segment.links {
            let parts = traffic.beside(link, self.next_tape);
            if let Some(found) = parts.iter().find_map(|[logged, due]| Difference::between(logged, due)) {
                return Err(self.fault(format!(
                    "the link to {worker} does not keep to the budget for {stage}: {found} by the definition and protocol"
                )));
            }
        }
        self.next_tape += traffic.tapes;
        Ok(())
    }

    /// The next outcome, which must have each field of `due`.
    fn outcome<T: DeserializeOwned>(&mut self, name: &str, due: &Value) -> Result<T, Fault> {
        let values = self.values(name)?;
        let keys = due.as_object().into_iter().flat_map(|fields| fields.keys());
        let logged = keys.filter_map(|key| Some((key.clone(), values.get(key)?.clone()))).collect();
        if let Some(found) = Difference::between(&Value::Object(logged), due) {
            return Err(self.fault(format!("this is not the `{name}` that is due: {found} by the definition")));
        }
        T::deserialize(values)
            .map_err(|error| self.fault(format!("the `{name}` is malformed: {:.200}", error.to_string())))
    }

    fn values(&mut self, name: &str) -> Result<&'a Value, Fault> {
        self.take(&format!("the outcome `{name}`"), |record| match record {
            Record::Outcome(outcome) if outcome.name == name => Some(&outcome.values),
            _ => None,
        })
    }

    fn take<T>(&mut self, due: &str, fits: impl FnOnce(&'a Record) -> Option<T>) -> Result<T, Fault> {
        let entry = self.entries.next().expect("the log has an `end`, which ends the walk");
        self.line = entry.line;
        fits(&entry.record).ok_or_else(|| {
            let found = match &entry.record {
                Record::Segment(_) => "a segment".to_owned(),
                Record::Outcome(outcome) => format!("the outcome `{:.64}`", outcome.name),
                _ => "`end`".to_owned(),
            };
            self.fault(format!("found {found} where the definition calls for {due}"))
        })
    }

    fn count(&self, what: &str, logged: usize, due: u64) -> Result<(), Fault> {
        let fault = || self.fault(format!("found {logged} {what} where the definition calls for {due}"));
        (logged as u64 == due).then_some(()).ok_or_else(fault)
    }

    fn fault(&self, what: String) -> Fault {
        self.log.fault(self.line, what)
    }
}

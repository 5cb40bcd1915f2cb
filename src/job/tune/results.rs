//! What a search leaves: its table of runs, and the best run's job and model.

use std::path::Path;

use base::error::{Error, Result};
use base::files::{self, Access};
use base::node::NodeId;
use base::stop::Stop;
use serde::{Deserialize, Serialize};

use super::space::Space;
use crate::job::summary::{self, Summary};
use crate::job::{Job, predictions};

pub(crate) const FILE_NAME: &str = "tuning.json";
const TABLE_NAME: &str = "runs.csv";
const JOB_NAME: &str = "best.toml";

/// It has no figure of the test rows, which must not choose a model.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tuning {
    version: u32,
    /// The keys that were searched.
    pub(crate) keys: Vec<String>,
    /// The number of the run with the lowest validation loss. Of equal ones, it is the first.
    pub(crate) best: usize,
    pub(crate) runs: Vec<TunedRun>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TunedRun {
    run: usize,
    validation_loss: f64,
    /// A key that was left to its default is not here.
    settings: toml::Table,
    steps: u32,
    digest: String,
}

impl Tuning {
    pub(super) fn new(space: &Space<'_>) -> Self {
        Self { version: 1, keys: space.settings.iter().map(|it| it.key.into()).collect(), best: 0, runs: Vec::new() }
    }

    /// Takes in the run in a `folder`, which made this `choice`. Says whether it is the best so far.
    pub(super) fn add(&mut self, space: &Space<'_>, choice: &[Option<u8>], folder: &Path) -> Result<bool> {
        let summary: Summary = files::read_json(&folder.join(summary::FILE_NAME))?;
        let kept = summary.curve.iter().rfind(|point| point.step == summary.best_step);
        let validation_loss = kept.and_then(|point| point.validation).ok_or_else(|| {
            Error::input(
                "there are no validation rows to compare runs on. Mark some in the `split` column, or remove `split`",
            )
        })?;
        let chosen =
            space.settings.iter().zip(choice).filter_map(|(it, place)| Some((it.key.into(), it.value((*place)?)?)));
        let is_best = self.runs.iter().all(|other| validation_loss < other.validation_loss);
        let run = self.runs.len() + 1;
        self.runs.push(TunedRun {
            run,
            validation_loss,
            settings: chosen.collect(),
            steps: summary.best_step,
            digest: summary.digest,
        });
        self.best = if is_best { run } else { self.best };
        Ok(is_best)
    }

    pub(super) fn standing(&self) -> String {
        format!(
            "run {} is the best of {}, with the loss {:.4}",
            self.best,
            self.runs.len(),
            self.runs[self.best - 1].validation_loss
        )
    }

    /// A heading, and a row for each run, whose loss is written by `show`. The last column is the digest.
    pub(crate) fn rows(&self, show: fn(f64) -> String) -> Vec<Vec<String>> {
        let row =
            |first: [String; 2], settings: Vec<String>, last: [String; 2]| [&first[..], &settings, &last].concat();
        let of_run = |run: &TunedRun| {
            let settings =
                self.keys.iter().map(|key| run.settings.get(key).map_or("default".into(), ToString::to_string));
            row(
                [run.run.to_string(), show(run.validation_loss)],
                settings.collect(),
                [run.steps.to_string(), run.digest.clone()],
            )
        };
        let heading =
            row(["run", "validation_loss"].map(String::from), self.keys.clone(), ["steps", "digest"].map(String::from));
        [heading].into_iter().chain(self.runs.iter().map(of_run)).collect()
    }

    pub(super) fn write(&self, out: &Path, stop: &Stop) -> Result<()> {
        // No cell is a user's text, so none needs quotes.
        let table = String::from_iter(self.rows(|loss| loss.to_string()).iter().map(|row| row.join(",") + "\n"));
        files::write_atomic(&out.join(TABLE_NAME), Access::Usual, table.as_bytes(), stop)?;
        files::write_json(&out.join(FILE_NAME), self, stop)
    }
}

/// Copies one `node`'s files of a run of this `job` from its folder to the search's own.
pub(super) fn keep(job: &Job, node: NodeId, [from, to]: [&Path; 2], stop: &Stop) -> Result<()> {
    let mut names =
        Vec::from(["safetensors", "log", "report.html"].map(|ending| format!("{}.{ending}", job.name(node))));
    if node.is_coordinator() {
        files::write_atomic(&to.join(JOB_NAME), Access::Usual, job.movable_text()?.as_bytes(), stop)?;
        names.extend(["report.html", predictions::FILE_NAME, summary::FILE_NAME].map(String::from));
        names.extend(job.keeps_own_model().then(|| format!("{}.safetensors", crate::job::names::ALONE)));
    }
    for name in names.iter().filter(|name| from.join(name).exists()) {
        let copy =
            |file: &mut dyn std::io::Write| std::io::copy(&mut std::fs::File::open(from.join(name))?, file).map(drop);
        files::write_atomic_with(&to.join(name), Access::Private, stop, copy)?;
    }
    Ok(())
}

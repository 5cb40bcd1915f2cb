//! `compare`: two models' predictions for the same labelled rows, and how far they differ.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::{Error, Result};
use serde::Serialize;

use super::own_rows::OwnRows;
use crate::job::roles::JudgedRows;
use crate::job::scoring::JointModel;
use crate::job::{Job, predictions};
use crate::objective::{Assessment, Evaluation, Gain, Scores};

#[derive(Serialize)]
pub(crate) struct Comparison {
    version: u32,
    /// Those that both models scored, and that are judged.
    pub(crate) rows: usize,
    /// Those that are left out, since they trained or validated one of the models.
    pub(crate) seen: usize,
    pub(crate) models: [Compared; 2],
    /// How much better the second is. None if the rows are too few, or too alike.
    pub(crate) difference: Option<Gain>,
}

#[derive(Serialize)]
pub(crate) struct Compared {
    pub(crate) folder: String,
    /// The digest of the run that trained it.
    model: String,
    pub(crate) kind: String,
    pub(crate) scores: Scores,
}

/// One of the models, with the table as it has read it.
struct Candidate {
    model: JointModel,
    table: OwnRows,
    /// Row by row. They are NaN for a row that is not judged by its status.
    predictions: Vec<f64>,
}

impl Candidate {
    fn open(job: &Job, folder: &Path, context: &RunContext) -> Result<Self> {
        let model = JointModel::open(job, folder, context)?;
        Ok(Self { table: OwnRows::read(job, &model, true, context)?, model, predictions: Vec::new() })
    }

    fn has_scored(&self, row: u32) -> bool {
        self.predictions.get(row as usize * self.model.target.outputs()).is_some_and(|value| !value.is_nan())
    }

    fn keep_unseen(&self, rows: &mut Vec<u32>) {
        if let Some(seen) = &self.model.seen {
            let hashes = self.table.new.row_hashes();
            rows.retain(|&row| !seen.contains(hashes[row as usize]));
        }
    }
}

impl Comparison {
    /// `predict` scores the job's tables with the model at a place, and gives the folder of its results.
    pub(crate) fn of(
        job: &Job,
        folders: [&Path; 2],
        predict: impl Fn(usize, &Path) -> Result<PathBuf>,
        context: &RunContext,
    ) -> Result<Self> {
        let mut both = [Candidate::open(job, folders[0], context)?, Candidate::open(job, folders[1], context)?];
        check_alike(&both, folders)?;
        for (place, candidate) in both.iter_mut().enumerate() {
            candidate.predictions = predictions::read(&predict(place, folders[place])?, &candidate.model.target)?;
            if candidate.model.seen.is_none() && job.coordinator.evaluate == JudgedRows::New {
                context.warn(format_args!(
                    "{} does not list the rows that it was trained on. Any of those flatter its scores",
                    folders[place].display()
                ));
            }
        }

        let all = 0..both[0].table.new.ids.len() as u32;
        let mut rows = Vec::from_iter(all.filter(|&row| both.iter().all(|it| it.has_scored(row))));
        let scored = rows.len();
        both.iter().filter(|_| job.coordinator.evaluate != JudgedRows::All).for_each(|it| it.keep_unseen(&mut rows));
        if rows.is_empty() {
            let problem = "no row is scored by both models and new to both. Give a table of other rows, or write \
                           `evaluate = \"all\"` under [coordinator]";
            return Err(Error::input(problem).within(job.coordinator.table.path.display()));
        }

        // Both are judged by the first one's measure.
        let Candidate { model: JointModel { target, positive, .. }, table, .. } = &both[0];
        let labels = table.labels.as_ref().expect("the table was read for judging");
        let assess = |it: &Candidate| Evaluation::of(target, &it.predictions, labels, &rows).about(*positive).assess();
        let assessed: [Assessment; 2] = both.each_ref().map(assess);
        let describe = |place: usize| {
            let shard = &both[place].model.part.shard;
            let folder = folders[place].display().to_string();
            Compared {
                folder,
                model: shard.run.clone(),
                kind: shard.scorer.kind().into(),
                scores: assessed[place].scores,
            }
        };
        let difference = assessed[1].gain_over(&assessed[0]);
        Ok(Self { version: 1, rows: rows.len(), seen: scored - rows.len(), models: [0, 1].map(describe), difference })
    }
}

fn check_alike(both: &[Candidate; 2], folders: [&Path; 2]) -> Result<()> {
    let [first, second] = both.each_ref().map(|it| &it.model);
    let problem = if first.target.classes() != second.target.classes() {
        "they predict different classes, or only one predicts classes"
    } else if first.exposure.is_some() != second.exposure.is_some() {
        "only one was trained with an `exposure`"
    } else if first.target.loss().has_log_link() && !second.target.loss().has_log_link() {
        "the second may predict amounts below 0, which the first one's deviance cannot judge. Name them in the other order, to compare by RMSE"
    } else {
        return Ok(());
    };
    Err(Error::input(format!("{} and {} cannot be compared: {problem}", folders[0].display(), folders[1].display())))
}

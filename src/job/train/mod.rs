//! Training, as a task for a job's nodes.

mod baseline;
mod columns;
mod coordinator;
mod fit;
mod folds;
mod inputs;
mod labelled;
mod results;
mod weights;
mod worker;

use std::path::{Path, PathBuf};

use base::error::Result;
use cotangent_verify::record::Record;

use super::Job;
use super::filing::Report;
use super::split::TRAIN;
use crate::family::Protect;
use crate::privacy::{Draw, Occasion};
use crate::runtime::checkpoint::{Checkpoints, NoCheckpoints, Supervisor};
use crate::runtime::{Roster, Session, Task};

pub(crate) struct Train<'a> {
    job: &'a Job,
    out: PathBuf,
    supervisor: &'a dyn Supervisor,
    report: Report,
    /// Set in a replay: the draw of label noise that the run took.
    replayed_draw: Option<Draw>,
    /// The level that the results speak of: the job's, or that of the run being replayed.
    reported_protect: Protect,
}

impl<'a> Train<'a> {
    /// Each node leaves its checkpoints and results in `out`.
    pub(crate) fn new(job: &'a Job, out: &Path, supervisor: &'a dyn Supervisor, report: Report) -> Self {
        Self { job, out: out.to_owned(), supervisor, report, replayed_draw: None, reported_protect: job.protect }
    }

    /// Repeats the run whose coordinator kept `log`. It writes nothing outside `out`.
    pub(crate) fn replaying(job: &'a Job, log: &cotangent_verify::Log, out: &Path, report: Report) -> Self {
        let second = Draw::record_of_second();
        let draw = if log.records().any(|record| *record == second) { Draw::Second } else { Draw::First };
        let logged = |record: &Record| match record {
            Record::Protected(protected) => serde_json::from_value(protected.protect.as_str().into()).ok(),
            _ => None,
        };
        let reported_protect = log.records().find_map(logged).unwrap_or(job.protect);
        Self { replayed_draw: Some(draw), reported_protect, ..Self::new(job, out, &NoCheckpoints, report) }
    }

    /// Logs the start of the run, and says how this attempt comes by its label noise.
    fn begin(&self, session: &mut Session<'_>) -> Result<Occasion> {
        session.log.write(&self.roster().start(session.node(), [].into()))?;
        let second = Draw::record_of_second();
        let occasion = match self.replayed_draw {
            Some(draw) => Occasion::Repeat(draw),
            None if session.log.holds_other_than(&second) => Occasion::Repeat(Draw::First),
            None if session.log.is_continued() => Occasion::Repeat(Draw::Second),
            None => Occasion::NewRun,
        };
        if self.job.label_noise.is_some()
            && session.node().is_coordinator()
            && occasion != Occasion::Repeat(Draw::First)
        {
            session.log.write(&second)?;
        }
        Ok(occasion)
    }

    /// The level that the nodes compute at. Every level gives the same results, so a replay takes the quickest.
    fn protect(&self) -> Protect {
        if self.replayed_draw.is_some() { Protect::None } else { self.job.protect }
    }

    /// Whether the rows of a part of the split get predictions. A training row's would tell of the worker's columns.
    fn scores(&self, part: u8) -> bool {
        self.reported_protect != Protect::Both || part != TRAIN
    }

    fn checkpoints(&self, session: &Session<'_>) -> Checkpoints<'a> {
        Checkpoints::open(&self.out, session.name(), session.log, self.supervisor, session.context())
    }
}

impl Task for Train<'_> {
    fn roster(&self) -> Roster {
        self.job.training_roster()
    }

    fn can_resume(&self) -> bool {
        true
    }

    async fn resume_alone(&self, session: &mut Session<'_>) -> Result<bool> {
        if session.node().is_coordinator() {
            coordinator::resume_alone(self, session).await
        } else {
            worker::resume_alone(self, session)
        }
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        self.supervisor.set_training(false);
        let occasion = self.begin(session)?;
        if self.replayed_draw.is_none() {
            self.job.warn_of_exposure(session.node(), session.context());
        }
        let checkpoints = &mut self.checkpoints(session);
        if session.node().is_coordinator() {
            coordinator::run(self, session, checkpoints, occasion).await
        } else {
            worker::run(self, session, checkpoints).await
        }
    }
}

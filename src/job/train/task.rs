//! What a training run is asked to do.

use super::series::Series;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use base::error::Result;
use base::node::NodeId;
use cotangent_verify::record::Record;

use crate::family::Protect;
use crate::job::filing::Report;
use crate::job::split::TRAIN;
use crate::job::{Job, Site};
use crate::privacy::{Draw, NoisePlan};
use crate::runtime::Session;
use crate::runtime::checkpoint::{Checkpoints, NoCheckpoints, Supervisor};

pub(crate) struct Train<'a> {
    pub(super) job: &'a Job,
    pub(super) out: PathBuf,
    pub(super) supervisor: &'a dyn Supervisor,
    pub(super) report: Report,
    pub(super) site: Site,
    pub(super) series: Rc<Series>,
    pub(super) is_replay: bool,
    /// The level that the results speak of: the job's, or that of the run being replayed.
    pub(super) reported_protect: Protect,
}

impl<'a> Train<'a> {
    /// Each node leaves its checkpoints and results in `out`.
    pub(crate) fn new(job: &'a Job, out: &Path, supervisor: &'a dyn Supervisor, report: Report, site: Site) -> Self {
        Self {
            site,
            job,
            out: out.to_owned(),
            supervisor,
            report,
            series: Rc::default(),
            is_replay: false,
            reported_protect: job.coordinator.terms.protect,
        }
    }

    /// As one run of a search.
    pub(in crate::job) fn in_series(self, series: &Rc<Series>) -> Self {
        Self { series: series.clone(), ..self }
    }

    /// Repeats the run whose coordinator kept `log`, and whose figures came `from_sums` or not. It writes nothing outside `out`.
    pub(crate) fn replaying(
        job: &'a Job,
        log: &cotangent_verify::Log,
        from_sums: bool,
        out: &Path,
        report: Report,
    ) -> Self {
        let logged = |record: &Record| match record {
            Record::Protected(protected) => serde_json::from_value(protected.protect.as_str().into()).ok(),
            _ => None,
        };
        let reported_protect = log.records().find_map(logged).unwrap_or(job.coordinator.terms.protect);
        Self {
            is_replay: true,
            reported_protect,
            ..Self::new(job, out, &NoCheckpoints, report, Site::replay(from_sums))
        }
    }

    /// Logs the start of the run, and says how this attempt comes by its label noise.
    pub(super) fn begin(&self, session: &mut Session<'_>) -> Result<NoisePlan> {
        session.log.start_with_release(&self.job.training_roster().start(session.node(), [].into()))?;
        let second = Draw::record_of_second();
        let noise_plan = if session.log.holds_other_than(&second) {
            NoisePlan::Repeat(Draw::First)
        } else if session.log.is_continued() || self.is_replay {
            NoisePlan::Repeat(Draw::Second)
        } else {
            NoisePlan::Fresh
        };
        if self.job.label_noise.is_some()
            && session.node().is_coordinator()
            && noise_plan != NoisePlan::Repeat(Draw::First)
        {
            session.log.write(&second)?;
        }
        Ok(noise_plan)
    }

    /// The level that the nodes compute at. Every level gives the same results, so a replay takes the quickest.
    pub(super) fn protect(&self, node: NodeId) -> Protect {
        if self.is_replay { Protect::None } else { self.job.terms(node).protect }
    }

    /// Tells a node's user what this level of protection gives away of that node's own.
    pub(super) fn warn_of_exposure(&self, session: &Session<'_>) {
        let (node, family) = (session.node(), self.job.model.family());
        if node.is_coordinator() && self.job.label_noise.is_none() && self.job.participants.len() > 1 {
            self.job.terms(node).warn_of_labels(family, session.context());
        } else if !node.is_coordinator() && self.job.participants[node].has_table {
            self.job.terms(node).warn_of_training(family, session.context());
        }
    }

    /// Whether the rows of a part of the split get predictions. A training row's would tell of the worker's columns.
    pub(super) fn scores(&self, part: u8) -> bool {
        self.reported_protect != Protect::Both || part != TRAIN || self.job.participants.len() == 1
    }

    pub(super) fn checkpoints(&self, session: &Session<'_>) -> Checkpoints<'a> {
        Checkpoints::open(&self.out, session.name(), session.log, self.supervisor, session.context())
    }
}

//! Screening the partners' columns, as a task for a job's nodes. It prepares the rows as training does, and trains no joint model.

use std::path::Path;

use base::error::Result;
use base::files;
use base::node::NodeId;

use super::inputs::OwnTable;
use super::labelled::{Aligned, LabelledRows};
use super::worker::{self, Ready};
use super::{Train, baseline};
use crate::family::screen::{self, ColumnGain, Residuals};
use crate::family::{Protect, Setup};
use crate::job::filing::{Report, ReportContent, ReportDraft};
use crate::job::summary::{self, ScreenedGain, Screening};
use crate::job::terms::Agreement;
use crate::job::{Job, Site};
use crate::ledger::Work;
use crate::privacy::NoisePlan;
use crate::runtime::checkpoint::NoCheckpoints;
use crate::runtime::{Roster, Session, Task};

pub(crate) struct Screen<'a>(Train<'a>);

impl<'a> Screen<'a> {
    /// The `job` is one [for screening](Job::for_screening).
    pub(crate) fn new(job: &'a Job, out: &Path, report: Report, site: Site) -> Self {
        Self(Train::new(job, out, &NoCheckpoints, report, site))
    }

    async fn at_coordinator(&self, agreement: &mut Agreement, session: &mut Session<'_>) -> Result<()> {
        let Self(task @ Train { job, out, .. }) = self;
        let checkpoints = &mut task.checkpoints(session);
        let report = ReportDraft::begin(job, NodeId::COORDINATOR, task.report, session.context());
        let own = OwnTable::of_coordinator(job, checkpoints, session)?;
        let rows = LabelledRows::prepare(
            job,
            own,
            Aligned::NotYet(agreement, &task.series),
            NoisePlan::Fresh,
            session,
            checkpoints,
        )
        .await?;
        rows.open(job, agreement, checkpoints, session).await?;
        let predictions = baseline::predict_training_rows(job, &rows, session.context()).await?;
        let points = rows.target.residuals(&rows.truth, &rows.parts.train, &predictions);
        let setup = Setup { guard: agreement.budget.clone(), ..rows.setup(job, Protect::Both) };
        let residuals =
            |worker: NodeId| Residuals::new(&setup, &points, |row| rows.lacking[row as usize] & worker.bit() == 0);
        let gains = screen::at_coordinator(&mut session.channels, &setup, residuals).await?;
        session.mark()?;
        session.finish_workers().await?;
        let mut terms = agreement.attempt.finish(&session.log.digest().hex())?;
        terms.extend(agreement.budget.spent_of_workers(job));
        let mut columns = Vec::from_iter(gains.into_iter().map(|gain| named(job, gain)));
        columns.sort_by(|a, b| b.gain.total_cmp(&a.gain).then(a.chance.total_cmp(&b.chance)));
        let screening = Screening {
            version: 1,
            digest: session.log.digest().hex(),
            columns,
            rows: rows.parts.train.len(),
            matching: rows.matching.clone(),
        };
        let settings = [("label".into(), job.coordinator.label.clone()), ("seed".into(), job.seed.to_string())].into();
        let content = ReportContent::Screening(&screening);
        report.with_terms(terms).write_without_model(out, content, settings, Some(&rows.columns.preprocessor))?;
        files::write_json(&out.join(summary::FILE_NAME), &screening, &session.context().stop)?;
        session.end()
    }

    async fn at_worker(&self, agreement: &mut Agreement, session: &mut Session<'_>) -> Result<()> {
        let checkpoints = &mut self.0.checkpoints(session);
        let Ready { setup, columns, .. } = worker::prepare(&self.0, session, checkpoints, agreement).await?;
        let features = columns.map(|columns| columns.preprocessor.names()).unwrap_or_default();
        screen::at_worker(&mut session.channels, &Setup { guard: agreement.budget.clone(), ..setup }, &features)
            .await?;
        let digest = session.await_finish().await?;
        if agreement.attempt.keeper.binds() && !features.is_empty() {
            let numbered = Vec::from_iter((1..).zip(&features).map(|(number, name)| format!("{number}: {name:?}")));
            tracing::info!(
                "{}: the coordinator knows its columns by these numbers:\n  {}",
                session.name(),
                numbered.join("\n  ")
            );
        }
        agreement.attempt.finish(&digest.hex())?;
        session.leave(digest)
    }
}

fn named(job: &Job, ColumnGain { party, column, gain, chance }: ColumnGain) -> ScreenedGain {
    let name = column.name.map(|name| String::from_utf8_lossy(&name.0).into_owned());
    let shown = name.map_or(table::Pick::Number(column.number), table::Pick::Name);
    ScreenedGain { party: job.name(party).into(), column: shown, gain, chance }
}

impl Task for Screen<'_> {
    fn roster(&self) -> Roster {
        self.0.job.screening_roster()
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        let Train { job, site, out, .. } = &self.0;
        session.log.start_with_release(&self.roster().start(session.node(), [].into()))?;
        let agreement = &mut Agreement::new(job, site, out, session)?;
        agreement.work = Work::Screen;
        agreement.budget.keep_quiet();
        let ended = match session.node().is_coordinator() {
            true => self.at_coordinator(agreement, session).await,
            false => self.at_worker(agreement, session).await,
        };
        ended.inspect_err(|error| agreement.attempt.fail(error, job, session.node()))
    }
}

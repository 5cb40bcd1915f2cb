//! Training, as a task for a job's nodes.

mod baseline;
mod columns;
mod coordinator;
mod fit;
mod folds;
mod inputs;
mod judging;
mod labelled;
mod own_rows;
mod points;
mod results;
mod screen;
mod series;
mod task;
mod view;
mod weights;
mod worker;

use base::error::Result;
use serde_json::Value;

pub(crate) use self::screen::Screen;
pub(super) use self::series::Series;
pub(crate) use self::task::Train;
use super::earlier;
use super::terms::Agreement;
use crate::runtime::{Roster, Session, Task};

impl Task for Train<'_> {
    fn roster(&self) -> Roster {
        self.job.training_roster()
    }

    fn can_resume(&self) -> bool {
        true
    }

    fn current_identity(&self, stored: Value) -> Value {
        earlier::identity(stored, &self.roster().definition)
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
        let noise_plan = self.begin(session)?;
        if !self.is_replay {
            self.warn_of_exposure(session);
        }
        let checkpoints = &mut self.checkpoints(session);
        let agreement = &mut Agreement::new(self.job, &self.site, &self.out, session)?;
        let ended = if session.node().is_coordinator() {
            coordinator::run(self, session, checkpoints, agreement, noise_plan).await
        } else {
            worker::run(self, session, checkpoints, agreement).await
        };
        self.series.left.set(agreement.budget.what_is_left());
        ended.inspect_err(|error| agreement.attempt.fail(error, self.job, session.node()))
    }
}

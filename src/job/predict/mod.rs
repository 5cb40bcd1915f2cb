//! Scoring a job's tables with a trained model, as a task for its nodes. It may also explain the rows, or judge the
//! model on them.

mod answers;
pub(crate) mod compare;
mod coordinator;
mod evaluation;
mod matching;
mod own_rows;
mod reasons;
mod task;
mod worker;

use super::terms::Agreement;
use base::error::Result;

pub(crate) use self::task::{Predict, Purpose};
use crate::runtime::{Roster, Session, Task};

impl Task for Predict<'_> {
    fn roster(&self) -> Roster {
        self.job.scoring_roster()
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        session.log.start_with_release(&self.roster().start(session.node(), [].into()))?;
        let agreement = &mut Agreement::new(self.job, &self.site, &self.out, session)?;
        let ended = if session.node().is_coordinator() {
            coordinator::run(self, agreement, session).await
        } else {
            worker::run(self, agreement, session).await
        };
        ended.inspect_err(|error| agreement.attempt.fail(error, self.job, session.node()))
    }
}

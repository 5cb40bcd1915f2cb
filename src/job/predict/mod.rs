//! Scoring a job's tables with a trained model, as a task for its nodes. It may also explain the rows, or judge the
//! model on them.

mod coordinator;
mod evaluation;
mod matching;
mod reasons;
mod task;
mod worker;

use base::error::Result;

pub(crate) use self::task::{Predict, Purpose};
use crate::runtime::{Roster, Session, Task};

impl Task for Predict<'_> {
    fn roster(&self) -> Roster {
        self.job.scoring_roster()
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        session.log.start_with_release(&self.roster().start(session.node(), [].into()))?;
        if session.node().is_coordinator() {
            coordinator::run(self, session).await
        } else {
            worker::run(self, session).await
        }
    }
}

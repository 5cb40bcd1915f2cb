//! Training as a task that a job's nodes play.

mod coordinator;
mod holdings;

use std::path::{Path, PathBuf};

use self::holdings::Holdings;
use super::architecture::Head;
use super::stored::{self, Card};
use super::{Job, labels, rows, split};
use crate::data::Table;
use crate::error::Result;
use crate::log::Log;
use crate::node::{Roster, Task};
use crate::wire::channels::Channels;
use crate::wire::message::Reply;
use crate::worker::{self, Shard};

pub(crate) struct Train<'a> {
    job: &'a Job,
    out: PathBuf,
}

impl<'a> Train<'a> {
    /// Each node leaves its results in `out`.
    pub(crate) fn new(job: &'a Job, out: &Path) -> Self {
        Self { job, out: out.to_owned() }
    }

    async fn work(&self, node: usize, channels: &mut Channels<'_>, log: &mut Log) -> Result<()> {
        let (job, member) = (self.job, &self.job.members[node]);
        let mut matched = None;
        if let Some(path) = &member.data {
            let table = Table::read(path, &member.layout(Vec::new()), None)?;
            matched = Some((rows::align(job, node, table.ids(), channels, log).await?, table));
        }
        let terms = worker::terms(channels).await?;
        let head = Head { outputs: terms.outputs as usize, features: terms.features };
        if !(1..=labels::CLASS_LIMIT).contains(&head.outputs) {
            return Err(channels.unexpected(0, "a number of classes within the limit"));
        }
        let training = split::training_rows(&terms.training.0);
        let fits = |last: &u32| matched.as_ref().is_none_or(|(aligned, _)| (*last as usize) < aligned.len());
        if !training.last().is_some_and(fits) {
            return Err(channels.unexpected(0, "training rows among the aligned ones"));
        }
        let mut holdings = Holdings::new(job, node, head, training);
        if let Some((aligned, table)) = matched {
            holdings.prepare(table, &aligned)?;
        }
        channels.send(0, &Reply::Number(holdings.check_exposure()?.into()))?;
        let card = holdings.card();
        let store = |shard: Option<Shard>, digest: cotangent_verify::record::RunDigest| {
            shard.map_or(Ok(()), |shard| stored::save(&self.out, &Card { run: digest.hex(), ..card }, &shard))
        };
        worker::serve(channels, log, (node - 1, job.name(node)), &mut holdings, store).await
    }
}

impl Task for Train<'_> {
    fn roster(&self) -> Roster {
        self.job.roster("train")
    }

    async fn play(&self, node: usize, channels: &mut Channels<'_>, log: &mut Log) -> Result<()> {
        log.write(&self.roster().start(node, [].into()))?;
        if node == 0 {
            coordinator::conduct(self.job, &self.out, channels, log).await
        } else {
            self.work(node, channels, log).await
        }
    }
}

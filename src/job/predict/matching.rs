//! Matching whole tables by private set intersection, and holding the matched rows against those of training.

use std::path::Path;

use base::error::Result;
use base::node::NodeId;

use crate::job::scoring::{Matching, NewRows};
use crate::job::shard_file::Shard;
use crate::job::{Job, rows};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::serving::Status;
use crate::protocol::session::{Control, Opening};
use crate::runtime::Session;

/// Gives the rows that every party holds, and whether some column is unlike what it was in training.
async fn match_and_compare(
    job: &Job,
    path: &Path,
    shard: &Shard,
    new: &NewRows,
    session: &mut Session<'_>,
) -> Result<(Vec<u32>, bool)> {
    if let count @ 1.. = new.batch.invalid.iter().filter(|&&is_invalid| is_invalid).count() {
        session.context().warn(format_args!("{count} of its rows have a cell that cannot be read, and are not scored"));
    }
    let matched = rows::align_new(job, path, &new.ids, session).await?;
    session.context().activity.begin("scoring");
    let Some(profile) = shard.reading.as_ref().and_then(|reading| reading.profile.as_ref()) else {
        tracing::info!(
            "{}: its shard has no profile, so the new rows are not compared with those of training",
            session.name()
        );
        return Ok((matched, false));
    };
    // The profile is of matched rows, and a worker's other rows may be of other people altogether.
    let differences = if matched.is_empty() && session.node().is_coordinator() {
        profile.differences(&new.batch.values, &Vec::from_iter(0..new.ids.len() as u32))
    } else {
        profile.differences(&new.batch.values, &matched)
    };
    differences.iter().for_each(|difference| session.context().warn(format_args!("{difference}.")));
    Ok((matched, !differences.is_empty()))
}

/// Gives a worker's rows that every party holds. What it tells the coordinator of them names no column.
pub(super) async fn at_worker(
    job: &Job,
    path: &Path,
    shard: &Shard,
    new: &NewRows,
    session: &mut Session<'_>,
) -> Result<Vec<u32>> {
    let (matched, has_warning) = match_and_compare(job, path, shard, new, session).await?;
    let invalid = (0..).zip(&matched).filter(|&(_, &row)| new.batch.invalid[row as usize]).map(|(place, _)| place);
    session.channels.send(NodeId::COORDINATOR, &Control::Checked { has_warning, invalid: List(invalid.collect()) })?;
    Ok(matched)
}

/// The coordinator's side.
pub(super) struct Intersection<'s, 'a> {
    job: &'s Job,
    shard: &'s Shard,
    new: &'s NewRows,
    session: &'s mut Session<'a>,
    /// By matched row.
    statuses: Vec<Status>,
    /// The parties whose new rows are unlike those of training.
    pub(super) warned: Vec<String>,
}

impl<'s, 'a> Intersection<'s, 'a> {
    pub(super) fn new(job: &'s Job, shard: &'s Shard, new: &'s NewRows, session: &'s mut Session<'a>) -> Self {
        Self { job, shard, new, session, statuses: Vec::new(), warned: Vec::new() }
    }

    async fn receive_checks(&mut self, worker: NodeId) -> Result<()> {
        let channels = &mut self.session.channels;
        let is_matched = |&place: &u32| (place as usize) < self.statuses.len();
        let (has_warning, invalid) = match channels.receive(worker, "check its new rows").await? {
            Control::Checked { has_warning, invalid } if invalid.0.iter().all(is_matched) => (has_warning, invalid.0),
            _ => return Err(channels.unexpected(worker, "word of its checks on the aligned rows")),
        };
        invalid.into_iter().for_each(|place| self.statuses[place as usize] = Status::Invalid);
        if has_warning {
            let name = self.job.name(worker);
            channels
                .context
                .warn(format_args!("the new rows of {name} are unlike those of training. Its own node says how."));
            self.warned.push(name.into());
        }
        Ok(())
    }
}

impl<'a> Matching<'a> for Intersection<'_, 'a> {
    fn channels(&mut self) -> &mut Channels<'a> {
        &mut self.session.channels
    }

    async fn open(&mut self) -> Result<Vec<u32>> {
        let Self { job, shard, new, .. } = *self;
        let (matched, has_warning) =
            match_and_compare(job, &job.coordinator.table.path, shard, new, self.session).await?;
        self.warned.extend(has_warning.then(|| self.session.name().into()));
        self.statuses = vec![Status::Ok; matched.len()];
        self.session.channels.broadcast(&Opening {
            outputs: shard.shape.outputs as u32,
            features: shard.shape.coordinator_has_features,
            training: List::default(),
            model: shard.run_hash(),
        })?;
        for worker in self.session.channels.peers().filter(|&worker| job.participants[worker].has_table) {
            self.receive_checks(worker).await?;
        }
        Ok(matched)
    }

    async fn close(&mut self) -> Result<Vec<Status>> {
        Ok(std::mem::take(&mut self.statuses))
    }
}

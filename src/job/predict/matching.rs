//! Matching whole tables by private set intersection, and holding the matched rows against those of training.

use std::path::Path;

use base::error::Result;
use base::node::NodeId;

use crate::job::Job;
use crate::job::rows::{self, Need, OwnIds};
use crate::job::scoring::{Matching, ModelPart, NewRows};
use crate::job::terms::Attempt;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::serving::Status;
use crate::protocol::session::{Control, Opening};
use crate::runtime::Session;

/// One node's rows to match, with its part of the model.
#[derive(Clone, Copy)]
pub(super) struct ToMatch<'a> {
    pub(super) job: &'a Job,
    pub(super) path: &'a Path,
    pub(super) part: &'a ModelPart,
    pub(super) new: &'a NewRows,
    pub(super) need: Need,
    pub(super) attempt: &'a Attempt,
}

/// Gives the rows that every party holds, and whether some column is unlike what it was in training.
pub(super) async fn match_and_compare(own: ToMatch<'_>, session: &mut Session<'_>) -> Result<(Vec<u32>, bool)> {
    let ToMatch { job, path, part, new, need, attempt } = own;
    if let count @ 1.. = new.batch.invalid.iter().filter(|&&is_invalid| is_invalid).count() {
        session.context().warn(format_args!("{count} of its rows have a cell that cannot be read, and are not scored"));
    }
    let matched =
        rows::align(job, OwnIds { path, ids: &new.ids, columns: part.columns() }, need, attempt, session).await?;
    session.context().activity.begin("scoring");
    let Some(profile) = part.shard.reading.as_ref().and_then(|reading| reading.profile.as_ref()) else {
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

/// The coordinator's side.
pub(super) struct Intersection<'s, 'a> {
    own: ToMatch<'s>,
    session: &'s mut Session<'a>,
    /// By matched row.
    statuses: Vec<Status>,
    /// The parties whose new rows are unlike those of training.
    pub(super) warned: Vec<String>,
}

impl<'s, 'a> Intersection<'s, 'a> {
    pub(super) fn new(own: ToMatch<'s>, session: &'s mut Session<'a>) -> Self {
        Self { own, session, statuses: Vec::new(), warned: Vec::new() }
    }

    async fn receive_checks(&mut self, worker: NodeId) -> Result<()> {
        let channels = &mut self.session.channels;
        let is_matched = |&place: &u32| (place as usize) < self.statuses.len();
        let (has_warning, invalid, refused) = match channels.receive(worker, "check its new rows").await? {
            Control::Checked { has_warning, invalid, refused }
                if invalid.0.iter().chain(&refused.0).all(is_matched) =>
            {
                (has_warning, invalid.0, refused.0)
            }
            _ => return Err(channels.unexpected(worker, "word of its checks on the aligned rows")),
        };
        let name = self.own.job.name(worker);
        if !refused.is_empty() {
            let count = refused.len();
            channels.context.warn(format_args!(
                "{count} rows are `over-quota`: today {name} has scored them as often as its `repeats` allows"
            ));
        }
        for (places, status) in [(refused, Status::OverQuota), (invalid, Status::Invalid)] {
            places
                .into_iter()
                .for_each(|place| self.statuses[place as usize] = status.max(self.statuses[place as usize]));
        }
        if has_warning {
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
        let (job, shard) = (self.own.job, &self.own.part.shard);
        let (matched, has_warning) = match_and_compare(self.own, self.session).await?;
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

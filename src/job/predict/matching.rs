//! Matching whole tables by private set intersection, and holding the rows against those of training.

use crate::job::absences::Tolerance;
use std::path::Path;

use base::error::Result;

use crate::align::Partner;
use crate::job::rows::{self, Book, Need, OwnIds};
use crate::job::scoring::{Found, Matching, ModelPart, NewRows};
use crate::job::terms::Attempt;
use crate::job::{Job, summary};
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

impl<'a> ToMatch<'a> {
    /// Also warns of rows that cannot be read.
    pub(super) fn ids(self, session: &Session<'_>) -> OwnIds<'a> {
        let Self { job, path, part, new, need, attempt } = self;
        if let count @ 1.. = new.batch.invalid.iter().filter(|&&is_invalid| is_invalid).count() {
            session
                .context()
                .warn(format_args!("{count} of its rows have a cell that cannot be read, and are not scored"));
        }
        OwnIds {
            path,
            ids: &new.ids,
            whole_rows: new.whole_rows,
            columns: part.columns(),
            need,
            is_hidden: part.hides_ids(job),
            attempt,
        }
    }

    /// Says whether some column of these `rows` is unlike what it was in training.
    pub(super) fn compare(self, rows: &[u32], session: &Session<'_>) -> bool {
        session.context().activity.begin("scoring");
        let Some(differences) = self.part.differences(&self.new.batch, rows) else {
            tracing::info!(
                "{}: its shard has no profile, so the new rows are not compared with those of training",
                session.name()
            );
            return false;
        };
        differences.iter().for_each(|difference| session.context().warn(format_args!("{difference}.")));
        !differences.is_empty()
    }
}

/// The coordinator's side.
pub(super) struct Intersection<'s, 'a> {
    own: ToMatch<'s>,
    tolerance: Tolerance,
    session: &'s mut Session<'a>,
    found: Option<Found>,
    pub(super) findings: summary::Matching,
    /// The parties whose new rows are unlike those of training.
    pub(super) warned: Vec<String>,
}

impl<'s, 'a> Intersection<'s, 'a> {
    pub(super) fn new(own: ToMatch<'s>, tolerance: Tolerance, session: &'s mut Session<'a>) -> Self {
        Self { own, tolerance, session, found: None, findings: summary::Matching::default(), warned: Vec::new() }
    }

    /// `rows` goes by place.
    async fn receive_checks(&mut self, partner: &Partner, rows: &[u32], found: &mut Found) -> Result<()> {
        let (channels, worker) = (&mut self.session.channels, partner.peer);
        let row_at = |&place: &u32| rows.get(place as usize).copied();
        let rows_at = |places: List<u32>| places.0.iter().map(row_at).collect::<Option<Vec<_>>>();
        let checks = match channels.receive(worker, "check its new rows").await? {
            Control::Checked { has_warning, invalid, refused } if !found.route.is_hidden() => {
                rows_at(invalid).zip(rows_at(refused)).map(|(invalid, refused)| {
                    invalid.into_iter().for_each(|row| found.note(row as usize, worker, Status::Invalid));
                    (has_warning, refused)
                })
            }
            Control::CheckedAll { has_warning, has_invalid, repeats } if found.route.is_hidden() => {
                if has_invalid {
                    found.receive_invalid(channels, worker, rows).await?;
                }
                Some((has_warning, self.own.past_repeats(partner, repeats)?))
            }
            _ => None,
        };
        let (has_warning, refused) =
            checks.ok_or_else(|| channels.unexpected(worker, "word of its checks on the aligned rows"))?;
        let name = self.own.job.name(worker);
        if !refused.is_empty() {
            let count = refused.len();
            channels.context.warn(format_args!(
                "{count} rows are `over-quota`: today {name} has scored them as often as its `repeats` allows"
            ));
        }
        refused.into_iter().for_each(|row| found.note(row as usize, worker, Status::OverQuota));
        if has_warning {
            channels
                .context
                .warn(format_args!("the new rows of {name} are unlike those of training. Its own node says how."));
            self.warned.push(name.into());
        }
        Ok(())
    }
}

impl ToMatch<'_> {
    /// At the coordinator, where ids are hidden: counts the rows that a `partner` holds, and gives those that its `repeats` refuses.
    fn past_repeats(self, partner: &Partner, repeats: u64) -> Result<Vec<u32>> {
        if !self.need.gives_scores() {
            return Ok(Vec::new());
        }
        let held = |row: usize| Some((row as u32, self.new.ids.of_kind(row, partner.matched_by(row)?)?));
        let (rows, ids): (Vec<u32>, Vec<&str>) = (0..self.new.ids.len()).filter_map(held).unzip();
        let mut statuses = vec![Status::Ok; rows.len()];
        self.attempt.admit_hidden_ids(partner.peer, repeats, &ids, &mut statuses)?;
        self.attempt.seal_day()?;
        Ok(rows.into_iter().zip(statuses).filter(|(_, status)| *status != Status::Ok).map(|(row, _)| row).collect())
    }
}

impl<'a> Matching<'a> for Intersection<'_, 'a> {
    fn channels(&mut self) -> &mut Channels<'a> {
        &mut self.session.channels
    }

    async fn begin(&mut self) -> Result<Vec<u32>> {
        let ToMatch { job, part, new, .. } = self.own;
        let matched = rows::match_at_coordinator(job, self.own.ids(self.session), self.tolerance, self.session).await?;
        let Book { rows, lacking, route, findings, partners, .. } = matched;
        // The profile is of the kind of rows that trained the model.
        let all = 0..new.ids.len() as u32;
        let alike = Vec::from_iter(all.clone().filter(|&row| lacking[row as usize] & !self.tolerance.absent == 0));
        let has_warning = self.own.compare(&if alike.is_empty() { all.collect() } else { alike }, self.session);
        self.warned.extend(has_warning.then(|| self.session.name().into()));
        self.session.channels.broadcast(&Opening {
            outputs: part.shard.shape.outputs as u32,
            features: part.shard.shape.coordinator_has_features,
            training: List::default(),
            model: part.shard.run_hash(),
        })?;
        let mut found = Found { route, lacking, ..Found::all(new.ids.len()) };
        for partner in &partners {
            self.receive_checks(partner, &rows, &mut found).await?;
        }
        self.found = Some(found);
        self.findings = findings;
        Ok(rows)
    }

    async fn finish(&mut self) -> Result<Found> {
        Ok(self.found.take().expect("matching has begun"))
    }
}

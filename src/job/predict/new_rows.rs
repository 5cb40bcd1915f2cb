//! A party's rows to score: reading, matching and checking them.

use std::path::Path;

use base::error::Result;
use table::{Ids, Prepared, Preprocessor, Profile, Table, Version};

use crate::job::{Job, rows};
use crate::objective::{Labels, Target};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::session::Control;
use crate::runtime::Session;

pub(super) struct NewRows {
    pub(super) ids: Ids,
    /// By row, if the predictions list them.
    pub(super) lines: Option<Vec<u64>>,
    /// Matched or not.
    pub(super) table: Prepared,
    /// At the coordinator of an evaluation.
    pub(super) labels: Option<Labels>,
    /// The rows that every party holds.
    pub(super) aligned: Vec<u32>,
    /// By row: whether it has a cell that cannot be read.
    pub(super) invalid: Vec<bool>,
    /// Whether some column is unlike what it was in training.
    has_warning: bool,
}

/// What the coordinator learns of all parties' checks.
pub(super) struct Checks {
    /// By aligned row: whether a worker could not read it.
    pub(super) invalid: Vec<bool>,
    /// The parties that have warned of a column.
    pub(super) warned: Vec<String>,
}

impl NewRows {
    /// With a `target`, it reads the labels too.
    pub(super) async fn read(
        job: &Job,
        path: &Path,
        (encoding, profile): (&Preprocessor, Option<&Profile>),
        target: Option<&Target>,
        session: &mut Session<'_>,
    ) -> Result<Self> {
        session.context().activity.begin("reading its table");
        let name = job.name(session.node());
        let party = &job.parties[session.node()];
        let label = party.label.as_ref().zip(target);
        let layout = party.layout(job.version, Vec::from_iter(label.map(|(column, _)| column.clone())));
        let table = Table::read(path, &layout, Some(encoding), session.context())?;
        let labels =
            label.map(|(column, target)| Labels::read_for(&table, column, target, session.context())).transpose()?;
        let invalid = table.invalid();
        if let count @ 1.. = invalid.iter().filter(|&&is_invalid| is_invalid).count() {
            session
                .context()
                .warn(format_args!("{count} of its rows have a cell that cannot be read, and are not scored"));
        }
        let aligned = rows::align_new(job, table.ids(), session).await?;
        let all = Vec::from_iter(0..invalid.len() as u32);
        let lines = job.lists_lines.then(|| table.lines());
        let (ids, prepared) = table.prepare(&all, encoding);

        // The profile is of matched rows, and a worker's other rows may be of other people altogether.
        let compared = if aligned.is_empty() && session.node().is_coordinator() { &all } else { &aligned };
        let differences = profile.map(|profile| profile.differences(&prepared, compared)).unwrap_or_default();
        differences.iter().for_each(|difference| session.context().warn(format_args!("{difference}.")));
        if profile.is_none() && job.version == Version::Two {
            tracing::info!("{name}: its shard has no profile, so the new rows are not compared with those of training");
        }
        Ok(Self { ids, lines, table: prepared, labels, aligned, invalid, has_warning: !differences.is_empty() })
    }

    /// A worker's message. It names no column.
    pub(super) fn checked(&self) -> Control {
        let invalid = (0..).zip(&self.aligned).filter(|&(_, &row)| self.invalid[row as usize]).map(|(place, _)| place);
        Control::Checked { has_warning: self.has_warning, invalid: List(invalid.collect()) }
    }

    pub(super) async fn gather_checks(&self, job: &Job, channels: &mut Channels<'_>) -> Result<Checks> {
        let warned = Vec::from_iter(self.has_warning.then(|| job.name(channels.own()).to_owned()));
        let mut checks = Checks { invalid: vec![false; self.aligned.len()], warned };
        for worker in channels.peers().filter(|&worker| job.participants[worker].has_table) {
            let is_aligned = |&place: &u32| (place as usize) < self.aligned.len();
            match channels.receive(worker, "check its new rows").await? {
                Control::Checked { has_warning, invalid } if invalid.0.iter().all(is_aligned) => {
                    invalid.0.into_iter().for_each(|place| checks.invalid[place as usize] = true);
                    if has_warning {
                        let name = job.name(worker);
                        channels.context.warn(format_args!(
                            "the new rows of {name} are unlike those of training. Its own node says how."
                        ));
                        checks.warned.push(name.into());
                    }
                }
                _ => return Err(channels.unexpected(worker, "word of its checks on the aligned rows")),
            }
        }
        Ok(checks)
    }
}

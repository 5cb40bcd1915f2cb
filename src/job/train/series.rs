//! What one node keeps from one run of a search to the next.

use std::cell::{Cell, RefCell};

use base::cause::Cause;
use base::error::{Error, Result};
use table::Workers;

use crate::align::Told;
use crate::job::Job;
use crate::job::absences::Tolerance;
use crate::job::rows::{self, OwnIds};
use crate::job::summary::Matching;
use crate::job::terms::Overlap;
use crate::protocol::survey::Left;
use crate::runtime::Session;

/// The coordinator's rows that the joint model takes, once they are matched.
#[derive(Clone, Default)]
pub(super) struct Matched {
    pub(super) rows: Vec<u32>,
    /// By each of those: the workers that lack it.
    pub(super) lacking: Vec<Workers>,
    pub(super) slots: Option<Vec<u32>>,
    /// Where ids are hidden and only matched rows train: what the workers are told of their number is a multiple of this.
    pub(super) padding: Option<usize>,
    pub(super) findings: Matching,
    /// The fewest that any partner holds.
    pub(super) least_shared: Option<usize>,
}

/// A run that stands alone has an empty one. The matches come with a hash of the ids that they are for.
#[derive(Default)]
pub(in crate::job) struct Series {
    has_more_runs: bool,
    matched: RefCell<Option<([u8; 32], Matched)>>,
    told: RefCell<Option<([u8; 32], Told)>>,
    /// After the last run.
    pub(in crate::job) left: Cell<Left>,
}

/// What an earlier run has `kept`, if there was one. This run's table must have its ids.
fn earlier<T: Clone>(kept: &RefCell<Option<([u8; 32], T)>>, own: OwnIds<'_>) -> Result<Option<T>> {
    match &*kept.borrow() {
        Some((ids, _)) if *ids != own.ids.fingerprint() => {
            Err(Error::new(Cause::DataChanged, "its ids have changed since the search began")
                .within(own.path.display()))
        }
        kept => Ok(kept.as_ref().map(|(_, matches)| matches.clone())),
    }
}

impl Series {
    pub(in crate::job) fn of_search() -> Self {
        Self { has_more_runs: true, ..Self::default() }
    }

    /// The joint model takes the rows that a worker lacks too, if it `has_all_rows`.
    pub(super) async fn match_at_coordinator(
        &self,
        job: &Job,
        own: OwnIds<'_>,
        has_all_rows: bool,
        session: &mut Session<'_>,
    ) -> Result<Matched> {
        if let Some(matched) = earlier(&self.matched, own)? {
            matched.least_shared.map_or(Ok(()), |shared| own.admit(Overlap::Known(shared), session))?;
            return Ok(matched);
        }
        let tolerance = Tolerance { absent: if has_all_rows { Workers::MAX } else { 0 }, partners: 0 };
        let book = rows::match_at_coordinator(job, own, tolerance, session).await?;
        let matched = Matched {
            lacking: book.rows.iter().map(|&row| book.lacking[row as usize]).collect(),
            least_shared: book.partners.iter().map(|partner| partner.shared(&book.rows)).min(),
            rows: book.rows,
            slots: book.slots,
            padding: Some(book.padding).filter(|_| !has_all_rows),
            findings: book.findings,
        };
        self.matched.replace(self.has_more_runs.then(|| (own.ids.fingerprint(), matched.clone())));
        Ok(matched)
    }

    pub(super) async fn match_at_worker(&self, own: OwnIds<'_>, session: &mut Session<'_>) -> Result<Told> {
        if let Some(told) = earlier(&self.told, own)? {
            return own.admit(rows::overlap_of(&told, own.is_hidden), session).map(|()| told);
        }
        let told = rows::match_at_worker(own, session).await?;
        self.told.replace(self.has_more_runs.then(|| (own.ids.fingerprint(), told.clone())));
        Ok(told)
    }
}

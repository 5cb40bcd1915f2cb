//! Which of the two models answers for each row of a table.

use crate::job::scoring::ScoredBatch;

#[derive(Clone, Copy)]
pub(super) struct Answers<'a> {
    pub(super) joint: &'a ScoredBatch<'a>,
    /// What the label holder's own model makes of every row, if it is stored.
    pub(super) alone: Option<&'a ScoredBatch<'a>>,
}

impl<'a> Answers<'a> {
    /// What stands in for a row that the joint model has no score for.
    pub(super) fn fallback(self) -> Option<&'a ScoredBatch<'a>> {
        self.alone.filter(|_| self.joint.model.falls_back())
    }

    pub(super) fn is_own_models(self, row: usize) -> bool {
        !self.joint.is_scored(row) && self.fallback().is_some_and(|alone| alone.is_scored(row))
    }

    /// The rows that either model answers for, ascending.
    pub(super) fn rows(self) -> Vec<u32> {
        let is_answered = |&row: &u32| self.joint.is_scored(row as usize) || self.is_own_models(row as usize);
        (0..self.joint.statuses.len() as u32).filter(is_answered).collect()
    }

    pub(super) fn prediction(self, row: usize) -> Option<&'a [f64]> {
        self.joint.prediction(row).or_else(|| self.fallback()?.prediction(row))
    }
}

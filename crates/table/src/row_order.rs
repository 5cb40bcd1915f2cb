//! Where a party's rows stand in a quantized table. A row's index there is its *position*.

use std::ops::Range;

use super::Prepared;

/// Where ids are shared, the training rows come first, and then those that are held out. Where they are hidden, rows stand in
/// *slots*, which are dealt afresh for each run. Any slot may then be of either kind, or have no row of this party's.
#[derive(Default)]
pub struct RowOrder {
    /// By position: the row, or [`Prepared::ABSENT`].
    pub rows: Vec<u32>,
    /// By position: where the row would stand without slots. Empty if it stands there.
    ranks: Vec<u32>,
    training_rows: usize,
}

impl RowOrder {
    /// `training` ascends.
    pub fn new(training: &[u32], rows: usize) -> Self {
        let mut skipped = training.iter().peekable();
        let held_out = (0..rows as u32).filter(|row| skipped.next_if_eq(&row).is_none());
        Self {
            rows: training.iter().copied().chain(held_out).collect(),
            ranks: Vec::new(),
            training_rows: training.len(),
        }
    }

    /// The same rows in their `slots`, if they have any. Each row has one.
    pub fn in_slots(self, slots: Option<&[u32]>) -> Self {
        let Some(slots) = slots else { return self };
        let ranks = self.positions(&Vec::from_iter(0..self.rows.len() as u32));
        let rank = |&row: &u32| ranks.get(row as usize).copied().unwrap_or(Prepared::ABSENT);
        Self { rows: slots.into(), ranks: slots.iter().map(rank).collect(), ..self }
    }

    #[inline]
    pub fn has_slots(&self) -> bool {
        !self.ranks.is_empty()
    }

    /// How many of the first positions may have a training row.
    pub fn training(&self) -> usize {
        if self.has_slots() { self.rows.len() } else { self.training_rows }
    }

    /// The positions that may have a row which is held out.
    pub fn held_out(&self) -> Range<usize> {
        (if self.has_slots() { 0 } else { self.training_rows })..self.rows.len()
    }

    /// A number for the row at a position that no dealing changes. Dithers follow it. An empty slot has zero.
    #[inline(always)]
    pub fn rank(&self, position: usize) -> usize {
        self.ranks.get(position).map_or(position, |&rank| if rank == Prepared::ABSENT { 0 } else { rank as usize })
    }

    #[inline(always)]
    pub fn trains(&self, position: usize) -> bool {
        self.ranks.get(position).map_or(position, |&rank| rank as usize) < self.training_rows
    }

    /// In the order of their rows.
    pub fn training_positions(&self) -> Vec<u32> {
        let mut positions = vec![0; self.training_rows];
        (0..self.training()).filter(|&at| self.trains(at)).for_each(|at| positions[self.rank(at)] = at as u32);
        positions
    }

    pub fn positions(&self, rows: &[u32]) -> Vec<u32> {
        let mut positions = vec![0; self.rows.len()];
        let filled = self.rows.iter().zip(0..).filter(|(row, _)| **row != Prepared::ABSENT);
        filled.for_each(|(&row, position)| positions[row as usize] = position);
        rows.iter().map(|&row| positions[row as usize]).collect()
    }

    /// By position: whether the row is among these.
    pub fn marks(&self, rows: &[u32]) -> Vec<bool> {
        let mut marks = vec![false; self.rows.len()];
        self.positions(rows).into_iter().for_each(|position| marks[position as usize] = true);
        marks
    }

    /// A stretch of positions that holds some rows, and each row's place in it. It is the shortest, unless that would tell
    /// which slots have rows.
    pub fn span(&self, rows: &[u32]) -> (Range<usize>, Vec<u32>) {
        let mut places = self.positions(rows);
        if self.has_slots() {
            return (0..self.rows.len(), places);
        }
        let span = places.iter().min().zip(places.iter().max()).map_or(0..0, |(&first, &last)| first..last + 1);
        places.iter_mut().for_each(|place| *place -= span.start);
        (span.start as usize..span.end as usize, places)
    }
}

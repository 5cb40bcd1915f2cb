//! A table's cells as numbers, row by row. Those of a large table pass through a temporary file, and are read back in the order of
//! their ids. So a party holds in memory only what it makes of them.

use std::collections::TryReserveError;

use base::memory;
use rayon::prelude::*;

/// Values of more bytes than this, or than a sixteenth of the process's budget, go to disk.
const MEMORY_BYTES: u64 = 64 << 20;
/// Each thread that sorts passes over all rows.
const MOST_THREADS: usize = 4;
/// Rows in no order are not released before so many have been read.
const LEAST_SWEPT: usize = 64;

/// NaN is a missing number.
#[derive(Default)]
pub(super) struct Values {
    cells: Vec<f64>,
    width: usize,
    /// Where each row is among the cells, once they are sorted.
    places: Vec<u32>,
    /// If they are on disk: so many rows are worked on at a time.
    block_rows: Option<usize>,
}

/// Reads rows, and releases those that it has left behind. It is quick if they ascend.
pub(super) struct Sweep<'a> {
    values: &'a Values,
    first: usize,
    count: usize,
}

impl Values {
    pub(super) fn of_cells(cells: Vec<f64>, width: usize) -> Self {
        Self { cells, width, ..Self::default() }
    }

    /// With room for so many `rows`.
    pub(super) fn with_room(rows: usize, width: usize, may_spill: bool) -> Result<Self, TryReserveError> {
        let most =
            memory::budget().map_or(MEMORY_BYTES, |budget| MEMORY_BYTES.min(budget / 16)) as usize / size_of::<f64>();
        let block_rows = (may_spill && rows * width > most).then(|| (most / 8 / width).max(1));
        let mut values = Self { width, block_rows, ..Self::default() };
        let mut reserve = || values.cells.try_reserve_exact(rows * width);
        if block_rows.is_some() { memory::on_disk(reserve) } else { reserve() }.map(|()| values)
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[f64] {
        let place = self.places.get(row).map_or(row, |&place| place as usize);
        &self.cells[place * self.width..][..self.width]
    }

    pub(super) fn sweep(&self) -> Sweep<'_> {
        Sweep { values: self, first: 0, count: 0 }
    }

    /// A copy of some `rows`, in memory.
    pub(super) fn copy(&self, rows: impl Iterator<Item = u32>) -> Self {
        let mut cells = Vec::with_capacity(rows.size_hint().0 * self.width);
        let mut sweep = self.sweep();
        rows.for_each(|row| cells.extend(copied(sweep.row(row as usize))));
        Self::of_cells(cells, self.width)
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        let mut sweep = self.sweep();
        (0..self.cells.len() / self.width).map(move |row| sweep.row(row)[column])
    }

    /// Releases what is on disk if work on the rows from `first` to `end` has left a block.
    fn passed(&self, first: usize, end: usize) {
        if self.block_rows.is_some_and(|block| first / block != end / block) {
            memory::release(&self.cells);
        }
    }

    /// Adds `columns` of one length as rows. A few rows at a time stay in the nearest cache while they are written.
    pub(super) fn append(&mut self, columns: &[Vec<f64>]) -> Result<(), TryReserveError> {
        const ROWS_AT_ONCE: usize = 32;
        let Some(rows) = columns.first().map(Vec::len) else { return Ok(()) };
        let (before, width) = (self.cells.len() / self.width, self.width);
        self.cells.try_reserve(rows * width)?;
        for first in (0..rows).step_by(ROWS_AT_ONCE) {
            let start = self.cells.len();
            self.cells.resize(start + ROWS_AT_ONCE.min(rows - first) * width, 0.0);
            for (at, column) in columns.iter().enumerate() {
                self.cells[start..]
                    .chunks_exact_mut(width)
                    .zip(&column[first..])
                    .for_each(|(row, &value)| row[at] = value);
            }
        }
        self.passed(before, before + rows);
        Ok(())
    }

    /// Lets `change` rewrite the row at one place among the cells. Those should ascend.
    #[inline]
    pub(super) fn change(&mut self, row: usize, change: impl FnOnce(&mut [f64])) {
        change(&mut self.cells[row * self.width..][..self.width]);
        self.passed(row, row + 1);
    }

    /// Puts each cell of some columns through that column's function.
    pub(super) fn map(&mut self, columns: &[(usize, impl Fn(f64) -> f64 + Sync)]) {
        let (width, block_rows) = (self.width, self.block_rows.unwrap_or(1 << 14));
        if columns.is_empty() {
            return;
        }
        self.cells.par_chunks_mut(block_rows * width).for_each(|block| {
            block.chunks_exact_mut(width).for_each(|row| columns.iter().for_each(|(at, map)| row[*at] = map(row[*at])));
            memory::release(block);
        });
    }

    /// Row `i` becomes the one that stood at `order[i]`. On disk, rows are dealt into blocks by that, so a sweep reads each page once.
    pub(super) fn sort(&mut self, order: &[u32]) {
        self.passed(0, usize::MAX);
        if order.is_sorted() {
            return;
        }
        self.places = order.into();
        let Some(block_rows) = self.block_rows else { return };
        let mut ranks = vec![0_u32; order.len()];
        order.iter().zip(0..).for_each(|(&place, rank)| ranks[place as usize] = rank);
        let width = self.width;
        let mut dealt = memory::on_disk(|| vec![0.0; self.cells.len()]);
        // Each thread fills some of the blocks.
        let share = order.len().div_ceil(rayon::current_num_threads().min(MOST_THREADS)).next_multiple_of(block_rows);
        let shares = dealt.par_chunks_mut(share * width).zip(self.places.par_chunks_mut(share)).enumerate();
        shares.for_each(|(number, (dealt, places))| {
            let first = number * share;
            let mut next = Vec::from_iter((0..places.len()).step_by(block_rows));
            for (ranks, cells) in ranks.chunks(block_rows).zip(self.cells.chunks(block_rows * width)) {
                for (&rank, row) in ranks.iter().zip(cells.chunks_exact(width)) {
                    let Some(own) = (rank as usize).checked_sub(first).filter(|&own| own < places.len()) else {
                        continue;
                    };
                    let place = &mut next[own / block_rows];
                    dealt[*place * width..].iter_mut().zip(copied(row)).for_each(|(cell, value)| *cell = value);
                    places[own] = (first + *place) as u32;
                    *place += 1;
                }
                [cells, dealt].into_iter().for_each(memory::release);
            }
        });
        self.cells = dealt;
    }
}

/// No value is a negative zero, so this changes none. It keeps the compiler from calling musl's `memcpy`, which is slow to start.
#[inline]
pub(super) fn copied(row: &[f64]) -> impl Iterator<Item = f64> {
    row.iter().map(|value| value + 0.0)
}

impl<'a> Sweep<'a> {
    #[inline]
    pub(super) fn row(&mut self, row: usize) -> &'a [f64] {
        self.count += 1;
        if self.values.block_rows.is_some_and(|block| row.abs_diff(self.first) > block) && self.count > LEAST_SWEPT {
            memory::release(&self.values.cells);
            (self.first, self.count) = (row, 0);
        }
        self.values.row(row)
    }
}

impl Drop for Sweep<'_> {
    fn drop(&mut self) {
        self.values.passed(0, usize::MAX);
    }
}

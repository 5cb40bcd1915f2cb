//! A table's cells as numbers, row by row. Those of a large table pass through a temporary file, and are read back in the order of
//! their ids. So a party holds in memory only what it makes of them.

use std::collections::TryReserveError;

use base::memory;

/// Values of more bytes than this, or than a sixteenth of the process's budget, go to disk.
const MEMORY_BYTES: u64 = 64 << 20;
/// Rows in no order are not released before so many have been read.
const LEAST_SWEPT: usize = 64;

/// NaN is a missing number.
#[derive(Default)]
pub(super) struct Values {
    cells: Vec<f64>,
    width: usize,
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
        Self { cells, width, block_rows: None }
    }

    /// With room for so many `rows`.
    pub(super) fn with_room(rows: usize, width: usize, may_spill: bool) -> Result<Self, TryReserveError> {
        let most =
            memory::budget().map_or(MEMORY_BYTES, |budget| MEMORY_BYTES.min(budget / 16)) as usize / size_of::<f64>();
        let block_rows = (may_spill && rows * width > most).then(|| (most / 8 / width).max(1));
        let mut values = Self { cells: Vec::new(), width, block_rows };
        let mut reserve = || values.cells.try_reserve_exact(rows * width);
        if block_rows.is_some() { memory::on_disk(reserve) } else { reserve() }.map(|()| values)
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.width..][..self.width]
    }

    pub(super) fn sweep(&self) -> Sweep<'_> {
        Sweep { values: self, first: 0, count: 0 }
    }

    /// A copy of some `rows`, in memory.
    pub(super) fn copy(&self, rows: impl Iterator<Item = u32>) -> Self {
        let mut cells = Vec::with_capacity(rows.size_hint().0 * self.width);
        let mut sweep = self.sweep();
        rows.for_each(|row| cells.extend_from_slice(sweep.row(row as usize)));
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

    /// Lets `change` rewrite one `row`. Rows should be changed in their order.
    #[inline]
    pub(super) fn change(&mut self, row: usize, change: impl FnOnce(&mut [f64])) {
        change(&mut self.cells[row * self.width..][..self.width]);
        self.passed(row, row + 1);
    }

    /// Empties each cell that is among its column's `markers`.
    pub(super) fn blank(&mut self, markers: &[(usize, &[f64])]) {
        let markers = Vec::from_iter(markers.iter().filter(|(_, markers)| !markers.is_empty()));
        for row in 0..if markers.is_empty() { 0 } else { self.cells.len() / self.width } {
            self.change(row, |cells| {
                for &&(column, markers) in &markers {
                    cells[column] = if markers.contains(&cells[column]) { f64::NAN } else { cells[column] };
                }
            });
        }
    }

    /// Row `i` becomes the one that stood at `order[i]`. On disk, rows are first dealt into their blocks, so no page is read twice.
    pub(super) fn sort(&mut self, order: &[u32]) {
        let width = self.width;
        if width == 0 || order.is_sorted() {
            return self.passed(0, usize::MAX);
        }
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&place, rank)| ranks[place as usize] = rank);
        let Some(block_rows) = self.block_rows else {
            return move_rows(&mut self.cells, &mut ranks);
        };
        let mut dealt = Self { cells: memory::on_disk(|| vec![0.0; self.cells.len()]), ..*self };
        let mut within = vec![0; ranks.len()];
        let mut next = Vec::from_iter((0..ranks.len()).step_by(block_rows));
        for (row, &rank) in ranks.iter().enumerate() {
            let place = &mut next[rank as usize / block_rows];
            dealt.cells[*place * width..][..width].copy_from_slice(self.row(row));
            within[*place] = rank % block_rows as u32;
            *place += 1;
            [&*self, &dealt].into_iter().for_each(|values| values.passed(row, row + 1));
        }
        *self = dealt;
        for (block, ranks) in within.chunks_mut(block_rows).enumerate() {
            move_rows(&mut self.cells[block * block_rows * width..][..ranks.len() * width], ranks);
            memory::release(&self.cells);
        }
    }
}

/// Moves each row of the `cells` to its rank.
fn move_rows(cells: &mut [f64], ranks: &mut [u32]) {
    let width = cells.len() / ranks.len();
    for row in 0..ranks.len() {
        while ranks[row] as usize != row {
            let rank = ranks[row] as usize;
            let (earlier, later) = cells.split_at_mut(rank * width);
            earlier[row * width..][..width].swap_with_slice(&mut later[..width]);
            ranks.swap(row, rank);
        }
    }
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

//! Each row's line, in little memory.

/// Rows are counted in the file's order.
#[derive(Default)]
pub(super) struct Lines {
    /// The first row of each run whose lines follow each other, and its line.
    runs: Vec<(u32, u64)>,
    rows: usize,
    next_line: u64,
}

impl Lines {
    #[inline]
    pub(super) fn push(&mut self, line: u64) {
        if line != self.next_line || self.rows == 0 {
            self.runs.push((self.rows as u32, line));
        }
        self.rows += 1;
        self.next_line = line + 1;
    }

    pub(super) fn len(&self) -> usize {
        self.rows
    }

    pub(super) fn get(&self, row: usize) -> u64 {
        let (first, line) = self.runs[self.runs.partition_point(|&(first, _)| first as usize <= row) - 1];
        line + (row as u64 - u64::from(first))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u64> {
        let ends = self.runs.iter().skip(1).map(|&(first, _)| first).chain([self.rows as u32]);
        self.runs.iter().zip(ends).flat_map(|(&(first, line), end)| line..line + u64::from(end - first))
    }
}

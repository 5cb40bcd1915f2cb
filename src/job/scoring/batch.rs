//! A party's rows to score, as its shard has read them.

use table::{Ids, Prepared, Preprocessor, Table};

pub(in crate::job) struct Batch {
    pub(in crate::job) values: Prepared,
    /// By row: whether it has a cell that cannot be read.
    pub(in crate::job) invalid: Vec<bool>,
}

impl Batch {
    /// Rows that were all read without a fault.
    pub(in crate::job) fn valid(values: Prepared) -> Self {
        Self { invalid: vec![false; values.rows()], values }
    }

    /// A worker's table where ids are hidden: the `rows` that have seals, and then a blank one. A row that it cannot read is blank too.
    pub(in crate::job) fn sealed(&self, rows: &[u32]) -> Prepared {
        let readable = rows.iter().map(|&row| if self.invalid[row as usize] { Prepared::ABSENT } else { row });
        self.values.select(&Vec::from_iter(readable.chain([Prepared::ABSENT])))
    }
}

/// A whole table, in the order of its ids.
pub(in crate::job) struct NewRows {
    pub(in crate::job) ids: Ids,
    pub(in crate::job) batch: Batch,
    /// Those of all its parts.
    pub(in crate::job) whole_rows: usize,
}

impl NewRows {
    /// The `preprocessor` is the one that read the `table`.
    pub(in crate::job) fn new(table: Table, preprocessor: &Preprocessor) -> Self {
        let invalid = table.invalid();
        let whole_rows = table.whole_rows();
        let (ids, values) = table.prepare(&Vec::from_iter(0..invalid.len() as u32), preprocessor);
        Self { ids, batch: Batch { values, invalid }, whole_rows }
    }

    /// By row: what it is known again by.
    pub(in crate::job) fn row_hashes(&self) -> Vec<u64> {
        self.batch.values.row_hashes(|row| self.ids.get(row as usize))
    }
}

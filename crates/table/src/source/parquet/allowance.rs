//! How far a Parquet file and its pages may unpack.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use parquet::errors::{ParquetError, Result};

use crate::source::unpacking;

/// Writers make pages of about 1 MiB, and some of a whole row group.
const MAX_PAGE_BYTES: u64 = 1 << 30;

/// What one pass over a file may still unpack.
pub(super) struct Allowance {
    file_bytes: u64,
    spent: AtomicU64,
}

impl Allowance {
    pub(super) fn new(file_bytes: u64) -> Self {
        Self { file_bytes, spent: AtomicU64::new(0) }
    }

    /// The most bytes that one page may unpack to.
    pub(super) fn page_bytes(&self) -> u64 {
        MAX_PAGE_BYTES.min(unpacking::limit(self.file_bytes))
    }

    pub(super) fn check_page(&self, bytes: u64) -> Result<()> {
        unpacking::check(bytes, self.file_bytes)?;
        if bytes > MAX_PAGE_BYTES {
            return Err(over_limit("a page is over the limit of 1 GiB. Export the table with smaller pages"));
        }
        Ok(())
    }

    pub(super) fn spend(&self, bytes: u64) -> io::Result<()> {
        unpacking::check(self.spent.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes), self.file_bytes)
    }
}

pub(super) fn over_limit(problem: &str) -> ParquetError {
    io::Error::new(io::ErrorKind::FileTooLarge, problem).into()
}

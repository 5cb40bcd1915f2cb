//! Parquet files. Only the columns that are asked for are read, a page at a time.

mod allowance;
mod claims;
mod column;
mod decimal;
mod durations;
mod file;
mod notes;
mod pages;
mod schema;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::context::RunContext;
use base::error::{Error, Result};
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    RowGroupMetaData,
};
use parquet::file::reader::ChunkReader;
use rayon::prelude::*;

use self::allowance::Allowance;
use self::schema::Origin;
use super::batch::read_ahead;
use super::damage::contained;
use super::{Batch, Heading, RowSource, Visit};
use crate::cell::quoted;
use crate::source::file::OpenFile;
use crate::{Layout, Rules};

pub(super) struct Parquet {
    path: PathBuf,
    file: Arc<OpenFile>,
    metadata: ParquetMetaData,
    heading: Heading,
    origins: Vec<Origin>,
    rules: Rules,
}

/// `place` ends with a colon and a space, unless it is empty.
fn unreadable(path: &Path, place: &str, error: ParquetError) -> Error {
    let cause = match error {
        ParquetError::External(cause) => match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::FileTooLarge | io::ErrorKind::Unsupported) => {
                return Error::reading(path, format!("{place}{cause}."));
            }
            _ => cause.to_string(),
        },
        ParquetError::General(cause) | ParquetError::EOF(cause) => cause,
        other => other.to_string(),
    };
    let cause = quoted(&cause);
    Error::reading(
        path,
        format!("{place}its Parquet data is damaged, or departs from the format ({cause}). Export it again."),
    )
}

fn read_footer(file: &OpenFile) -> parquet::errors::Result<ParquetMetaData> {
    let tail_start = file.bytes.saturating_sub(FOOTER_SIZE as u64);
    let cut_short =
        |_| io::Error::new(io::ErrorKind::Unsupported, "it is cut short: Parquet's footer is missing. Copy it again");
    let tail = file.get_bytes(tail_start, FOOTER_SIZE).and_then(|tail| FooterTail::try_from(&tail[..]));
    let length = tail.map_err(cut_short)?.metadata_length();
    let footer = file.get_bytes(tail_start.saturating_sub(length as u64), length)?;
    claims::check_footer(&footer)?;
    // Statistics are of no use here, and some writers get theirs wrong.
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options))
}

fn count_rows(metadata: &ParquetMetaData) -> parquet::errors::Result<u64> {
    let add = |sum: u64, group: &RowGroupMetaData| Ok(sum.saturating_add(group.num_rows().try_into()?));
    metadata.row_groups().iter().try_fold(0, add)
}

impl Parquet {
    pub(super) fn open(file: &OpenFile, layout: &Layout, context: &RunContext) -> Result<Self> {
        let path = &*file.path;
        let file = Arc::new(file.clone());
        let failed = |error| unreadable(path, "", error);
        let metadata = contained(|| read_footer(&file)).map_err(failed)?;
        let rows = count_rows(&metadata).map_err(failed)?;
        let (names, origins) = schema::columns(path, metadata.file_metadata(), rows, layout, context);
        let heading = Heading {
            names,
            line: 1,
            favours_decimal_point: true,
            categorical: notes::json(metadata.file_metadata(), "cotangent.categorical").unwrap_or_default(),
            expected_rows: rows as usize,
            ..Heading::default()
        };
        Ok(Self { path: path.into(), file, metadata, heading, origins, rules: layout.rules })
    }

    fn failed_at(&self, place: usize, line: u64, error: ParquetError) -> Error {
        unreadable(&self.path, &format!("column {}, from row {line}: ", quoted(&self.heading.names[place])), error)
    }

    /// Refuses at once what the file itself says is too much. The allowance then holds it to its word.
    fn allowance(&self, places: &[usize]) -> io::Result<Arc<Allowance>> {
        let leaves = places.iter().filter_map(|&place| self.origins[place].leaf());
        let chunks = leaves.flat_map(|leaf| self.metadata.row_groups().iter().map(move |group| group.column(leaf)));
        let declared = chunks.fold(0_u64, |sum, chunk| sum.saturating_add(chunk.uncompressed_size().max(0) as u64));
        super::unpacking::check(declared, self.file.bytes)?;
        let allowance = Arc::new(Allowance::new(self.file.bytes));
        // A run of equal cells takes no room in a page, so each counts as it would at the least in a CSV file.
        allowance.spend((self.heading.expected_rows as u64).saturating_mul(2 * places.len().max(1) as u64))?;
        Ok(allowance)
    }
}

impl RowSource for Parquet {
    fn heading(&self) -> &Heading {
        &self.heading
    }

    fn each_batch(&self, places: &[usize], visit: Visit) -> Result<()> {
        let allowance = self.allowance(places).map_err(|error| unreadable(&self.path, "", error.into()))?;
        let mut groups = self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0);
        let (mut decoders, mut done, mut group_end) = (Vec::new(), 0, 0);
        let fill = |batch: &mut Batch| {
            if done == group_end {
                let Some(group) = groups.next() else { return Ok(()) };
                let open = |&place: &usize| {
                    contained(|| column::decoder(self.origins[place], &self.file, group, done, &allowance, self.rules))
                        .map_err(|error| self.failed_at(place, done + 1, error))
                };
                decoders = places.iter().map(open).collect::<Result<_>>()?;
                group_end += group.num_rows() as u64;
            }
            let rows = batch.capacity().min((group_end - done) as usize);
            batch.lines.extend(done + 1..=done + rows as u64);
            let work = decoders.par_iter_mut().zip(&mut batch.columns).zip(places);
            let failure = work.find_map_first(|((decoder, cells), &place)| {
                contained(|| decoder(rows, cells)).err().map(|error| (place, error))
            });
            if let Some((place, error)) = failure {
                return Err(self.failed_at(place, done + 1, error));
            }
            done += rows as u64;
            Ok(())
        };
        read_ahead(places.len(), fill, visit)
    }
}

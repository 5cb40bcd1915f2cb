//! Counts in a file that the library takes on trust. It would set memory aside for them, or recurse as deep, and
//! running out of either ends the process. So they are looked at first.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::ChunkReader;

use super::allowance::{Allowance, over_limit};
use crate::source::file::OpenFile;

const MAX_PAGE_VALUES: u32 = 100_000_000;
const MAX_DEPTH: usize = 100;
/// A page's header is looked for in the first of these, and if it has long statistics, in the second.
const HEADER_BYTES: [u64; 2] = [1 << 10, 1 << 26];
/// Fields of a schema's element, and of a page's header.
const CHILDREN: usize = 5;
const UNPACKED_SIZE: usize = 2;
const PACKED_SIZE: usize = 3;

/// The unread part of a page or of the footer. Reading past its end gives nothing.
struct Unread<'a>(&'a [u8]);

impl<'a> Unread<'a> {
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Seven bits a byte, the lowest first.
    fn number(&mut self) -> Option<u64> {
        let length = self.0.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        Some(self.take(length as u64)?.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
    }

    /// Passes a run of delta-packed numbers, if it has no more than `most`.
    fn delta_run(&mut self, most: u32) -> Option<()> {
        let (block, parts, count, _first) = (self.number()?, self.number()?, self.number()?, self.number()?);
        let in_part = block.checked_div(parts).filter(|&in_part| in_part > 0 && count <= most.into())?;
        let mut left = count.saturating_sub(1);
        while left > 0 {
            let _least = self.number()?;
            for &bits in self.take(parts)? {
                if left > 0 {
                    self.take(in_part.checked_mul(bits.into())? / 8)?;
                    left = left.saturating_sub(in_part);
                }
            }
        }
        Some(())
    }

    /// Passes a Thrift struct without lists, and gives the sizes in its fields 0 to 7. An absent one is zero.
    fn sizes(&mut self, depth: usize) -> Option<[u64; 8]> {
        let (mut field, mut sizes) = (0, [0; 8]);
        while let header @ 1.. = self.byte()? {
            field = if header >> 4 == 0 { self.number()? / 2 } else { field + u64::from(header >> 4) };
            match header & 0xf {
                1 | 2 => {}
                3 => _ = self.byte()?,
                4..=6 if field < 8 => sizes[field as usize] = self.number()? / 2,
                4..=6 => _ = self.number()?,
                8 => _ = self.number().and_then(|length| self.take(length))?,
                12 if depth < 8 => _ = self.sizes(depth + 1)?,
                _ => return None,
            }
        }
        Some(sizes)
    }

    /// How deep the schema is nested. The footer starts with the format's version, and then lists its elements.
    fn schema_depth(&mut self) -> Option<usize> {
        let (_, _version, _, list) = (self.byte()?, self.number()?, self.byte()?, self.byte()?);
        let elements = if list >> 4 == 0xf { self.number()? } else { u64::from(list >> 4) };
        // For each group that is open, how many of its children are still to come.
        let (mut open, mut deepest) = (Vec::<u64>::new(), 0);
        for _ in 0..elements {
            let children = self.sizes(0)?[CHILDREN];
            if let Some(siblings) = open.last_mut() {
                *siblings -= 1;
            }
            open.push(children);
            deepest = deepest.max(open.len());
            while open.pop_if(|children| *children == 0).is_some() {}
        }
        Some(deepest)
    }
}

pub(super) fn check_footer(footer: &[u8]) -> Result<()> {
    match Unread(footer).schema_depth() {
        Some(..=MAX_DEPTH) => Ok(()),
        Some(_) => Err(over_limit(&format!(
            "its columns are nested past the limit of {MAX_DEPTH} levels. Export it without the nested ones"
        ))),
        None => Err(ParquetError::General("its list of columns cannot be read".into())),
    }
}

/// The library fills as much memory as a page's header claims, before it unpacks Snappy or LZ4 into it.
pub(super) fn check_headers(file: &OpenFile, chunk: &ColumnChunkMetaData, allowance: &Allowance) -> Result<()> {
    let (mut at, length) = chunk.byte_range();
    let end = at.saturating_add(length).min(file.bytes);
    while at < end {
        let read = |&most: &u64| {
            let bytes = file.get_bytes(at, most.min(end - at) as usize).ok()?;
            let mut rest = Unread(&bytes);
            Some((rest.sizes(0)?, (bytes.len() - rest.0.len()) as u64))
        };
        let (sizes, header) = HEADER_BYTES
            .iter()
            .find_map(read)
            .ok_or_else(|| ParquetError::General("a page's header cannot be read".into()))?;
        allowance.check_page(sizes[UNPACKED_SIZE])?;
        at = at.saturating_add(header + sizes[PACKED_SIZE]);
    }
    Ok(())
}

/// The part of an unpacked page that follows its levels. The column is not nested.
fn values(page: &Page, has_nulls: bool) -> Option<Unread<'_>> {
    let mut bytes = Unread(page.buffer());
    let levels = match *page {
        Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => def_levels_byte_len + rep_levels_byte_len,
        Page::DataPage { def_level_encoding: Encoding::RLE, .. } if has_nulls => {
            u32::from_le_bytes(bytes.take(4)?.try_into().ok()?)
        }
        Page::DataPage { num_values, .. } if has_nulls => num_values.div_ceil(8),
        _ => 0,
    };
    bytes.take(levels.into()).map(|_| bytes)
}

pub(super) fn check_page(page: &Page, has_nulls: bool) -> Result<()> {
    let count = page.num_values();
    // A text is packed as its length, perhaps after the length that it shares with the one before.
    let has_runs = |runs| {
        values(page, has_nulls)
            .is_some_and(|mut rest| rest.0.is_empty() || (0..runs).all(|_| rest.delta_run(count).is_some()))
    };
    let is_possible = match page.encoding() {
        _ if count > MAX_PAGE_VALUES => false,
        _ if page.is_dictionary_page() => count as usize <= page.buffer().len() + 1,
        Encoding::DELTA_LENGTH_BYTE_ARRAY => has_runs(1),
        Encoding::DELTA_BYTE_ARRAY => has_runs(2),
        _ => true,
    };
    is_possible.then_some(()).ok_or_else(|| ParquetError::General("a page claims more values than it holds".into()))
}

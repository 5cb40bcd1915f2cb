//! A column's pages, unpacked within the file's limit.
//!
//! The library unpacks Snappy and LZ4, once the sizes that pages claim have been checked. It hands over the other
//! codecs' pages as they are stored.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::claims;
use super::file::SharedFile;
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

    pub(super) fn spend(&self, bytes: u64) -> io::Result<()> {
        unpacking::check(self.spent.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes), self.file_bytes)
    }
}

pub(super) fn over_limit(problem: &str) -> ParquetError {
    io::Error::new(io::ErrorKind::FileTooLarge, problem).into()
}

/// Appends what the bytes unpack to, but stops once it has added as many as the number says.
type Unpack = fn(&[u8], u64, &mut Vec<u8>) -> io::Result<usize>;

fn unzstd(mut packed: &[u8], most: u64, unpacked: &mut Vec<u8>) -> io::Result<usize> {
    let mut added = 0;
    // A page may hold several frames.
    while !packed.is_empty() && (added as u64) < most {
        let frame = ruzstd::decoding::StreamingDecoder::new(&mut packed).map_err(io::Error::other)?;
        added += frame.take(most - added as u64).read_to_end(unpacked)?;
    }
    Ok(added)
}

pub(super) struct Pages {
    stored: SerializedPageReader<SharedFile>,
    unpack: Option<Unpack>,
    has_nulls: bool,
    allowance: Arc<Allowance>,
}

impl Pages {
    pub(super) fn new(file: &Arc<SharedFile>, chunk: &ColumnChunkMetaData, allowance: &Arc<Allowance>) -> Result<Self> {
        let unsupported = |problem: &str| Err(io::Error::new(io::ErrorKind::Unsupported, problem).into());
        if chunk.file_path().is_some_and(|path| !path.is_empty()) {
            return unsupported("its cells are in another file. Save the table as one file");
        }
        let unpack: Option<Unpack> = match chunk.compression() {
            Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::LZ4 | Compression::LZ4_RAW => None,
            Compression::GZIP(_) => Some(|packed, most, unpacked| {
                flate2::bufread::MultiGzDecoder::new(packed).take(most).read_to_end(unpacked)
            }),
            Compression::BROTLI(_) => Some(|packed, most, unpacked| {
                brotli_decompressor::Decompressor::new(packed, 1 << 16).take(most).read_to_end(unpacked)
            }),
            Compression::ZSTD(_) => Some(unzstd),
            Compression::LZO => return unsupported("it is packed with LZO, which is not read. Use Snappy or zstd"),
        };
        let codec = if unpack.is_some() { Compression::UNCOMPRESSED } else { chunk.compression() };
        if codec != Compression::UNCOMPRESSED {
            claims::check_headers(file, chunk)?;
        }
        let chunk = chunk.clone().into_builder().set_compression(codec).build()?;
        let stored = SerializedPageReader::new(file.clone(), &chunk, 0, None)?;
        Ok(Self { stored, unpack, has_nulls: chunk.column_descr().max_def_level() > 0, allowance: allowance.clone() })
    }

    /// The first `plain` bytes of a page are not packed.
    fn unpack(&self, page: &mut Bytes, plain: usize) -> Result<()> {
        if let Some(unpack) = self.unpack.filter(|_| plain < page.len()) {
            let most = MAX_PAGE_BYTES.min(unpacking::limit(self.allowance.file_bytes));
            let mut unpacked = page[..plain].to_vec();
            unpack(&page[plain..], most + 1, &mut unpacked)?;
            *page = unpacked.into();
        }
        self.allowance.spend(page.len() as u64)?;
        if page.len() as u64 > MAX_PAGE_BYTES {
            return Err(over_limit("a page is over the limit of 1 GiB. Export the table with smaller pages"));
        }
        Ok(())
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.stored.get_next_page()? else { return Ok(None) };
        match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => self.unpack(buf, 0)?,
            Page::DataPageV2 { buf, is_compressed: false, .. } => self.unpack(buf, usize::MAX)?,
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                self.unpack(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
            }
        }
        claims::check_page(&page, self.has_nulls)?;
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.stored.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

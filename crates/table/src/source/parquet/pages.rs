//! A column's pages, unpacked within the file's limit.
//!
//! The library unpacks Snappy and LZ4, once the sizes that pages claim have been checked. It would unpack gzip and
//! Brotli without a bound, and its zstd is C, so it hands those pages over as they are stored.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::allowance::Allowance;
use super::claims;
use crate::source::file::OpenFile;

/// Appends what the bytes unpack to, but stops once it has added as many as the number says.
type Unpack = fn(&[u8], u64, &mut Vec<u8>) -> io::Result<usize>;

pub(super) struct Pages {
    stored: SerializedPageReader<OpenFile>,
    unpack: Option<Unpack>,
    has_nulls: bool,
    has_dictionary: bool,
    allowance: Arc<Allowance>,
}

impl Pages {
    pub(super) fn new(file: &Arc<OpenFile>, chunk: &ColumnChunkMetaData, allowance: &Arc<Allowance>) -> Result<Self> {
        let unsupported = |problem: &str| Err(io::Error::new(io::ErrorKind::Unsupported, problem).into());
        if chunk.file_path().is_some_and(|path| !path.is_empty()) {
            return unsupported("its cells are in another file. Save the table as one file");
        }
        // Some writers give a column without a dictionary one at the place of the file's first bytes.
        let dictionary = chunk.dictionary_page_offset().filter(|&offset| offset != 0);
        let chunk = &chunk.clone().into_builder().set_dictionary_page_offset(dictionary).build()?;
        // The library would panic at this, as it would at a dictionary that is missing.
        if chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).min(chunk.compressed_size()) < 0 {
            return Err(ParquetError::General("a column has a negative place or size".into()));
        }
        let unpack: Option<Unpack> = match chunk.compression() {
            Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::LZ4 | Compression::LZ4_RAW => None,
            Compression::GZIP(_) => Some(|packed, most, unpacked| {
                flate2::bufread::MultiGzDecoder::new(packed).take(most).read_to_end(unpacked)
            }),
            Compression::BROTLI(_) => Some(|packed, most, unpacked| {
                brotli_decompressor::Decompressor::new(packed, 1 << 16).take(most).read_to_end(unpacked)
            }),
            Compression::ZSTD(_) => Some(|packed, most, unpacked| {
                structured_zstd::decoding::StreamingDecoder::new(packed).take(most).read_to_end(unpacked)
            }),
            Compression::LZO => return unsupported("it is packed with LZO, which is not read. Use Snappy or zstd"),
        };
        let codec = if unpack.is_some() { Compression::UNCOMPRESSED } else { chunk.compression() };
        if codec != Compression::UNCOMPRESSED {
            claims::check_headers(file, chunk, allowance)?;
        }
        let chunk = chunk.clone().into_builder().set_compression(codec).build()?;
        let stored = SerializedPageReader::new(file.clone(), &chunk, 0, None)?;
        let has_nulls = chunk.column_descr().max_def_level() > 0;
        Ok(Self { stored, unpack, has_nulls, has_dictionary: false, allowance: allowance.clone() })
    }

    /// The first `plain` bytes of a page are not packed.
    fn unpack(&self, page: &mut Bytes, plain: usize) -> Result<()> {
        if let Some(unpack) = self.unpack.filter(|_| plain < page.len()) {
            let mut unpacked = page[..plain].to_vec();
            unpack(&page[plain..], self.allowance.page_bytes() + 1, &mut unpacked)?;
            *page = unpacked.into();
        }
        self.allowance.check_page(page.len() as u64)?;
        Ok(self.allowance.spend(page.len() as u64)?)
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
        self.has_dictionary |= page.is_dictionary_page();
        if matches!(page.encoding(), Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY) && !self.has_dictionary {
            return Err(ParquetError::General("a page needs a dictionary that the column lacks".into()));
        }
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

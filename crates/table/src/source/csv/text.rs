//! A file's bytes as UTF-8 with `\n` line ends, ready for the CSV parser.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::Layout;
use crate::charset::{self, Charset};
use crate::source::{MAX_ROW_BYTES, OpenBytes};

pub(super) const CHUNK_BYTES: usize = 1 << 16;

/// A file whose character set is known, and which can be read any number of times.
pub(super) struct TextFile {
    pub(super) path: PathBuf,
    open_bytes: OpenBytes,
    pub(super) charset: Charset,
}

impl TextFile {
    pub(super) fn new(path: &Path, open_bytes: OpenBytes, layout: &Layout) -> Result<Self> {
        let assumed = || {
            let choice =
                charset::choose(|| open_bytes(path), layout.version).map_err(|error| Error::reading(path, error))?;
            choice.warn(path, "set `encoding` for this party");
            Result::Ok(choice.charset)
        };
        let charset = layout.charset.map_or_else(assumed, Ok)?;
        Ok(Self { path: path.into(), open_bytes, charset })
    }

    /// Counts the bytes that end lines, without decoding them.
    pub(super) fn count_lines(&self) -> io::Result<usize> {
        let mut bytes = BufReader::with_capacity(CHUNK_BYTES, (self.open_bytes)(&self.path)?);
        let mut lines = 1;
        while let chunk @ [_, ..] = bytes.fill_buf()? {
            lines += memchr::memchr_iter(b'\n', chunk).count().max(memchr::memchr_iter(b'\r', chunk).count());
            let length = chunk.len();
            bytes.consume(length);
        }
        Ok(lines)
    }

    pub(super) fn open(&self) -> Result<Text> {
        let bytes = (self.open_bytes)(&self.path).map_err(|error| Error::reading(&self.path, error))?;
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.charset))
            .bom_override(true)
            .strip_bom(true)
            .build(bytes);
        Ok(Text { decoded, after_return: false, ended: false, row_bytes: 0 })
    }
}

/// Makes every line end `\n`, so that lines can be counted, and adds one at the end of the file.
pub(super) struct Text {
    decoded: DecodeReaderBytes<Box<dyn Read + Send>, Vec<u8>>,
    after_return: bool,
    ended: bool,
    /// Bytes read since the current row started.
    row_bytes: usize,
}

impl Text {
    /// Reading fails once about `MAX_ROW_BYTES` have passed since this call.
    pub(super) fn start_row(&mut self) {
        self.row_bytes = 0;
    }

    /// Returns how many bytes remain.
    fn normalise_line_ends(&mut self, bytes: &mut [u8]) -> usize {
        let mut start = usize::from(self.after_return && bytes.starts_with(b"\n"));
        self.after_return = bytes.ends_with(b"\r");
        let mut kept = 0;
        while start < bytes.len() {
            let found = memchr::memchr(b'\r', &bytes[start..]).map(|at| start + at);
            let end = found.map_or(bytes.len(), |at| at + 1);
            if let Some(at) = found {
                bytes[at] = b'\n';
            }
            if kept < start {
                bytes.copy_within(start..end, kept);
            }
            kept += end - start;
            start = end + usize::from(bytes.get(end) == Some(&b'\n'));
        }
        kept
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.row_bytes > MAX_ROW_BYTES {
                let limit = MAX_ROW_BYTES >> 20;
                let message = format!("a row is over the limit of {limit} MiB. Look for an open quote");
                return Err(io::Error::other(message));
            }
            let count = self.decoded.read(buffer)?;
            if count == 0 {
                let ended = std::mem::replace(&mut self.ended, true);
                return if ended { Ok(0) } else { b"\n".as_slice().read(buffer) };
            }
            self.row_bytes += count;
            let kept = self.normalise_line_ends(&mut buffer[..count]);
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

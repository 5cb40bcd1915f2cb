//! Splits text into rows and cells. Only `csv_core` knows what a quote means.

use std::io::{self, BufRead, BufReader};
use std::path::Path;

use base::error::Result;
use csv_core::ReadRecordResult;

use super::text::{CHUNK_BYTES, Text, TextFile};
use crate::Escape;
use crate::source::{Row, error_at};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct RowReader<'a> {
    path: &'a Path,
    text: BufReader<Text>,
    separator: u8,
    parser: csv_core::Reader,
    /// Room for the parser to write a row's cells, end to end, and where each of them ends.
    cells: Vec<u8>,
    ends: Vec<usize>,
    /// Whether the last row's first cell was in quotes.
    pub(super) began_with_quote: bool,
    /// Whether the job leaves open what a backslash before a quote means, and whether the last row had one.
    is_escape_open: bool,
    has_backslashed_quote: bool,
}

impl<'a> RowReader<'a> {
    pub(super) fn open(file: &'a TextFile, separator: u8) -> Result<Self> {
        let mut reader = Self {
            path: &file.path,
            text: BufReader::with_capacity(CHUNK_BYTES, file.open()),
            separator,
            parser: csv_core::ReaderBuilder::new()
                .delimiter(separator)
                .escape((file.escape == Some(Escape::Backslash)).then_some(b'\\'))
                .build(),
            // Any line that lies within one chunk fits.
            cells: vec![0; CHUNK_BYTES],
            ends: vec![0; CHUNK_BYTES],
            began_with_quote: false,
            is_escape_open: file.escape.is_none(),
            has_backslashed_quote: false,
        };
        reader.skip_extra_mark().map_err(|error| error_at(&file.path, 1, format!("{error}.")))?;
        Ok(reader)
    }

    /// Reads the next row that is not blank, and gives the line that it starts on.
    pub(super) fn next(&mut self, row: &mut Row) -> Result<Option<u64>> {
        loop {
            let (path, first_unread) = (self.path, self.parser.line());
            let failed = |error| error_at(path, first_unread, format!("{error}."));
            if !self.skip_empty_lines().map_err(failed)? {
                return Ok(None);
            }
            let line = self.parser.line();
            self.began_with_quote = self.text.buffer().starts_with(b"\"");
            self.has_backslashed_quote = false;
            let finished = self.split_plain_line(row).and_then(|is_done| Ok(is_done || self.parse_row(row)?));
            // A quote that was meant as text may have left its cell open, to swallow the rows below.
            if !matches!(finished, Ok(true)) || self.parser.line() > line + 1 {
                self.check_escape(line)?;
            }
            let finished = finished.map_err(failed)?;
            // The text always ends with a line end, so only an open quote leaves a row unfinished.
            if !finished {
                return Err(error_at(path, line, "a quote is never closed. Close it, or remove it."));
            }
            self.text.get_mut().start_row();
            if row.filled().next().is_some() {
                return Ok(Some(line));
            }
        }
    }

    /// Refuses the last row, which is not as rows usually are, if a backslash may be why.
    pub(super) fn check_escape(&self, line: u64) -> Result<()> {
        if !self.is_escape_open || !self.has_backslashed_quote {
            return Ok(());
        }
        let problem = r#"this row has a backslash before a quote, which is how Spark writes a quote inside a cell. To read it so, set escape = '\' for this party. If the backslash is part of the text, set escape = '"'."#;
        Err(error_at(self.path, line, problem))
    }

    /// Skips a byte-order mark that decoding left, as in a file that was given one twice.
    fn skip_extra_mark(&mut self) -> io::Result<()> {
        self.skip_spaces()?;
        if self.text.buffer().starts_with(BYTE_ORDER_MARK) {
            self.text.consume(BYTE_ORDER_MARK.len());
        }
        // The parser looks for a mark in its first input, wherever that is in the file, so it gets an empty line first.
        self.parser.read_record(b"\n", &mut self.cells, &mut self.ends);
        self.parser.set_line(1);
        Ok(())
    }

    /// Says whether a row follows. The parser would skip these lines too, but not tell where the row starts.
    fn skip_empty_lines(&mut self) -> io::Result<bool> {
        while self.skip_spaces()? == Some(b'\n') {
            self.text.consume(1);
            self.parser.set_line(self.parser.line() + 1);
        }
        Ok(!self.text.buffer().is_empty())
    }

    /// Gives the byte after the spaces, and leaves it unread.
    fn skip_spaces(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.text.fill_buf()?.first() {
                Some(b' ') => self.text.consume(1),
                next => return Ok(next.copied()),
            }
        }
    }

    /// The quick path. It reads a line only if all of it is at hand and it has no quote, and says whether it did.
    /// Spaces stay in the cells, which are trimmed when they are used.
    fn split_plain_line(&mut self, row: &mut Row) -> io::Result<bool> {
        let text = self.text.buffer();
        let is_plain = |&at: &usize| text[at] == b'\n' && self.separator != b' ';
        let Some(end) = memchr::memchr2(b'\n', b'"', text).filter(is_plain) else {
            return Ok(false);
        };
        let last = find_all(self.separator, &text[..end], &mut self.ends);
        self.ends[last] = end;
        row.set(str::from_utf8(&text[..end]).map_err(io::Error::other)?, &self.ends[..=last], 1);
        self.text.consume(end + 1);
        self.parser.set_line(self.parser.line() + 1);
        Ok(true)
    }

    /// Says whether the row ended before the text did.
    ///
    /// Spaces before a cell would hide its opening quote from the parser. So the parser stops at each space, and
    /// never sees those that come just after it has ended a cell.
    fn parse_row(&mut self, row: &mut Row) -> io::Result<bool> {
        let (mut length, mut width) = (0, 0);
        let mut last_byte = 0;
        loop {
            let input = until_space_or_line_end(self.text.fill_buf()?);
            if input.is_empty() {
                return Ok(false);
            }
            let (result, read, written, ended) =
                self.parser.read_record(input, &mut self.cells[length..], &mut self.ends[width..]);
            for &byte in &input[..read] {
                self.has_backslashed_quote |= [std::mem::replace(&mut last_byte, byte), byte] == *br#"\""#;
            }
            length += written;
            width += ended;
            // A separator inside quotes would have been written after the last cell's end.
            let between_cells =
                input[..read].last() == Some(&self.separator) && self.ends[..width].last() == Some(&length);
            self.text.consume(read);
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.cells.resize(self.cells.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(self.ends.len() * 2, 0),
                ReadRecordResult::Record | ReadRecordResult::End => break,
            }
            if between_cells {
                self.skip_spaces()?;
            }
        }
        row.set(str::from_utf8(&self.cells[..length]).map_err(io::Error::other)?, &self.ends[..width], 0);
        Ok(true)
    }
}

/// Writes each place of the separator in a line, and gives their count. Separators lie too close together for
/// `memchr`, so 64 bytes at a time become a mask with a bit for each.
fn find_all(separator: u8, line: &[u8], places: &mut [usize]) -> usize {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    // Multiplying by it gathers the top bits of eight bytes in the top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let (mut count, pattern) = (0, u64::from_le_bytes([separator; 8]));
    let (words, tail) = line.as_chunks::<8>();
    for (start, block) in (0..).step_by(64).zip(words.chunks(8)) {
        let mut mask = 0;
        for (shift, word) in (0..).step_by(8).zip(block) {
            let differences = u64::from_le_bytes(*word) ^ pattern;
            let top_bits_of_equals = !((differences & LOW_BITS).wrapping_add(LOW_BITS) | differences | LOW_BITS);
            mask |= top_bits_of_equals.wrapping_mul(GATHER) >> 56 << shift;
        }
        while mask != 0 {
            places[count] = start + mask.trailing_zeros() as usize;
            count += 1;
            mask &= mask - 1;
        }
    }
    for (at, &byte) in (line.len() - tail.len()..).zip(tail) {
        places[count] = at;
        count += usize::from(byte == separator);
    }
    count
}

/// The start of `text`, up to its next space or through its next line end. It is empty only if `text` is.
fn until_space_or_line_end(text: &[u8]) -> &[u8] {
    let after_first = text.get(1..).unwrap_or_default();
    match memchr::memchr2(b' ', b'\n', after_first) {
        Some(at) if after_first[at] == b' ' => &text[..at + 1],
        Some(at) => &text[..at + 2],
        None => text,
    }
}

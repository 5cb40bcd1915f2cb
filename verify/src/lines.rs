//! Finds the record lines in a stream, whatever a serial console or an editor has done around them.

use std::io::{self, BufRead, BufReader, Cursor, Read};

/// What every version of the prefix starts with. The version's digits follow.
pub(crate) const MARK: &str = "@cotangent/";

/// The longest record line. Chatter may be any length.
const LINE_LIMIT_BYTES: usize = 16 << 20;

/// How much of a file is searched for a record that shows the encoding.
const SNIFF_BYTES: u64 = 1 << 20;

const CHUNK_BYTES: u64 = 1 << 16;

pub(crate) struct Lines<'a> {
    source: Box<dyn BufRead + 'a>,
    number: u64,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(mut source: impl Read + 'a) -> io::Result<Self> {
        let mut head = Vec::new();
        source.by_ref().take(SNIFF_BYTES).read_to_end(&mut head)?;
        let order = utf16_order(&head);
        let bytes = BufReader::new(Cursor::new(head).chain(source));
        let source: Box<dyn BufRead> = match order {
            None => Box::new(bytes),
            Some(unit) => Box::new(BufReader::new(Utf16 { bytes, unit, decoded: Cursor::default() })),
        };
        Ok(Self { source, number: 0 })
    }

    /// The line last read, counting from one.
    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    /// The next line that holds a record, from its prefix on and without its ending.
    pub(crate) fn next_record(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let mut marked = false;
        self.number += 1;
        loop {
            let read = self.source.by_ref().take(CHUNK_BYTES).read_until(b'\n', &mut line)?;
            let ended = read == 0 || line.ends_with(b"\n");
            if !marked {
                let mark = find_mark(&line);
                marked = mark.is_some();
                // The tail stays, since a mark may straddle two chunks.
                line.drain(..mark.unwrap_or(line.len().saturating_sub(MARK.len())));
            }
            if line.len() > LINE_LIMIT_BYTES {
                return Err(io::Error::other(format!("a record is over the limit of {} MiB", LINE_LIMIT_BYTES >> 20)));
            }
            if ended && marked {
                line.truncate(line.trim_ascii_end().len());
                return Ok(Some(line));
            } else if read == 0 {
                return Ok(None);
            } else if ended {
                line.clear();
                self.number += 1;
            }
        }
    }
}

fn find_mark(bytes: &[u8]) -> Option<usize> {
    bytes.windows(MARK.len() + 1).position(|at| at.starts_with(MARK.as_bytes()) && at[MARK.len()].is_ascii_digit())
}

type ByteOrder = fn([u8; 2]) -> u16;

/// A record outranks a byte-order mark: noise on a serial line can start with the same two bytes.
fn utf16_order(head: &[u8]) -> Option<ByteOrder> {
    if find_mark(head).is_some() {
        return None;
    }
    let wide: Vec<u8> = MARK.bytes().flat_map(|byte| [byte, 0]).collect();
    match (head.windows(wide.len()).position(|at| at == wide).map(|offset| offset % 2), head) {
        (Some(0), _) | (None, [0xff, 0xfe, ..]) => Some(u16::from_le_bytes),
        (Some(_), _) | (None, [0xfe, 0xff, ..]) => Some(u16::from_be_bytes),
        (None, _) => None,
    }
}

/// Reads UTF-16 as UTF-8.
struct Utf16<R> {
    bytes: R,
    unit: ByteOrder,
    decoded: Cursor<Vec<u8>>,
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            let mut raw = Vec::new();
            self.bytes.by_ref().take(CHUNK_BYTES).read_to_end(&mut raw)?;
            // A surrogate pair must not be split between chunks.
            if raw.last_chunk().is_some_and(|&pair| (0xd800..0xdc00).contains(&(self.unit)(pair))) {
                self.bytes.by_ref().take(2).read_to_end(&mut raw)?;
            }
            let units: Vec<u16> = raw.as_chunks().0.iter().map(|&pair| (self.unit)(pair)).collect();
            self.decoded = Cursor::new(String::from_utf16_lossy(&units).into_bytes());
        }
        self.decoded.read(out)
    }
}

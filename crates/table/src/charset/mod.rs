//! Which character set a file is in. `chardetng` decides, for tables and for the files that people type.

mod released;

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EUC_JP, Encoding, GBK, UTF_8};

use super::version::Version;

pub type Charset = &'static Encoding;

/// The detector is slow, so it is shown only so much, of the lines that are not ASCII.
const SAMPLE_BYTES: usize = 1 << 18;
/// A longer line is shown in pieces.
const LINE_BYTES: u64 = 1 << 24;

/// The character set that a file is read in.
pub struct Choice {
    pub charset: Charset,
    /// What version 2 would take.
    detected: Charset,
    is_marked: bool,
}

/// `open` gives the file's bytes from the start.
pub fn choose<R: Read>(open: impl Fn() -> io::Result<R>, version: Version) -> io::Result<Choice> {
    let mut start = Vec::new();
    open()?.take(3).read_to_end(&mut start)?;
    let marked = Encoding::for_bom(&start).map(|(charset, _)| charset);
    let (charset, detected) = match (marked.or_else(|| released::unmarked_utf_16(&start)), version) {
        (Some(charset), _) => (charset, charset),
        (None, Version::Two) => detect(open()?).map(|charset| (charset, charset))?,
        (None, Version::One) => match released::charset(open()?)? {
            charset if charset == UTF_8 => (UTF_8, UTF_8),
            charset => (charset, detect(open()?)?),
        },
    };
    Ok(Choice { charset, detected, is_marked: marked.is_some() })
}

fn detect(file: impl Read) -> io::Result<Charset> {
    let (mut file, mut line, mut sample) = (BufReader::with_capacity(1 << 16, file), Vec::new(), Vec::new());
    while sample.len() < SAMPLE_BYTES {
        skip_ascii_lines(&mut file)?;
        if file.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if !line.is_ascii() {
            sample.extend_from_slice(&line);
        }
        line.clear();
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < SAMPLE_BYTES);
    let guess = detector.guess(None, Utf8Detection::Allow);
    // A table repeats a few words, and those in GBK often pass for EUC-JP, which spreadsheets do not write.
    let has_kana = || guess.decode(&sample).0.contains(|letter| ('ぁ'..='ヶ').contains(&letter));
    Ok(if guess == EUC_JP && !has_kana() { GBK } else { guess })
}

/// Skips the whole lines of ASCII that come next, which is quicker than looking at each.
fn skip_ascii_lines(file: &mut impl BufRead) -> io::Result<()> {
    let bytes = file.fill_buf()?;
    let ascii = &bytes[..Encoding::ascii_valid_up_to(bytes)];
    let length = memchr::memrchr(b'\n', ascii).map_or(0, |last| last + 1);
    file.consume(length);
    Ok(())
}

impl Choice {
    /// Names any character set but UTF-8 that was only assumed. `remedy` says how to choose another.
    pub fn warn(&self, path: &Path, remedy: &str) {
        if self.is_marked || self.charset == UTF_8 {
            return;
        }
        let (path, name) = (path.display(), self.charset.name());
        let later = format!(" A job of version 2 would read it as {}.", self.detected.name());
        let later = if self.detected == self.charset { "" } else { &later };
        tracing::warn!("warning: {path}: it is not UTF-8, so it is read as {name}.{later} If that is wrong, {remedy}.");
    }
}

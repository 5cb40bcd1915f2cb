//! Where version 0.1.0 read a file otherwise than the detector does. Files of version 1 keep that reading.

use std::io::{self, Read};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::Charset;

/// The detector never reports UTF-16, so this holds in every version.
pub(super) fn unmarked_utf_16(start: &[u8]) -> Option<Charset> {
    match start {
        [1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// UTF-8 if the whole file is that, and otherwise Windows-1252.
pub(super) fn charset(mut file: impl Read) -> io::Result<Charset> {
    let mut bytes = Vec::new();
    while file.by_ref().take(1 << 16).read_to_end(&mut bytes)? > 0 {
        match str::from_utf8(&bytes) {
            Ok(_) => bytes.clear(),
            Err(error) if error.error_len().is_none() => drop(bytes.drain(..error.valid_up_to())),
            Err(_) => return Ok(WINDOWS_1252),
        }
    }
    Ok(if bytes.is_empty() { UTF_8 } else { WINDOWS_1252 })
}

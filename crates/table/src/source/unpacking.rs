//! How far a packed file may unpack. A few bytes can stand for more than any machine holds.

use std::io;

/// Up to so many bytes, any file may unpack. Tables pack by 3 to 50 times.
const FREE_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 500;

/// The most bytes that these may unpack to.
pub(super) fn limit(packed_bytes: u64) -> u64 {
    packed_bytes.saturating_mul(MAX_RATIO).max(FREE_BYTES)
}

pub(super) fn check(unpacked_bytes: u64, packed_bytes: u64) -> io::Result<()> {
    if unpacked_bytes <= limit(packed_bytes) {
        return Ok(());
    }
    let problem =
        format!("it unpacks past the limit of {MAX_RATIO} times its size. If that is right, save it as plain CSV");
    Err(io::Error::new(io::ErrorKind::FileTooLarge, problem))
}

//! A file that gzip has packed.

use std::io::{self, Read, Seek};

use flate2::read::MultiGzDecoder;

use super::file::Cursor;
use super::unpacking;

pub(super) struct Unpacked {
    decoder: MultiGzDecoder<Cursor>,
    bytes: u64,
}

impl Unpacked {
    pub(super) fn new(file: Cursor) -> Self {
        Self { decoder: MultiGzDecoder::new(file), bytes: 0 }
    }
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |error| io::Error::other(format!("its gzip data is damaged or cut short ({error})"));
        let count = self.decoder.read(buffer).map_err(damaged)?;
        self.bytes += count as u64;
        unpacking::check(self.bytes, self.decoder.get_mut().stream_position()?)?;
        Ok(count)
    }
}

//! A job's results on their way out of a guest, which has no disk.
//!
//! The third serial port carries the entries of the ledger and a dot for each spell of work, then a heading, a newc archive and the archive's hash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use base::error::{Error, Result};
use base::files::{self, Access};
use base::stop::Stop;
use cpio::newc;

use super::image::Image;
use super::ledger;

/// Its digit is the format's version.
const HEADING: &[u8] = b"cotangent-outputs/1\n";
const SIZE_LIMIT: u64 = 1 << 33;
const PULSE_GAP: Duration = Duration::from_secs(2);
/// In hundredths of a second for each gap. A node that only waits for a peer uses less.
const BUSY_TICKS: u64 = 10;

/// Runs `work`, and shows on `port` that it is computing: matching ids can take long and logs nothing meanwhile.
pub(super) fn with_pulse<T>(mut port: &File, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut before = user_ticks().unwrap_or(0);
            while ended.recv_timeout(PULSE_GAP) == Err(RecvTimeoutError::Timeout) {
                let now = user_ticks().unwrap_or(0);
                if now >= std::mem::replace(&mut before, now) + BUSY_TICKS {
                    let _ = port.write_all(b".");
                }
            }
        });
        let _working = working;
        work()
    })
}

/// The field `utime` of proc_pid_stat(5).
fn user_ticks() -> Option<u64> {
    fs::read_to_string("/proc/self/stat").ok()?.rsplit_once(')')?.1.split_whitespace().nth(11)?.parse().ok()
}

/// Sends every file in `folder`.
pub(super) fn send(folder: &Path, mut port: impl Write) -> Result<()> {
    let (image, mut archive) = (Image::of_folder(folder)?, Vec::new());
    let sent = image.write(&mut archive).and_then(|()| {
        [HEADING, &archive, blake3::hash(&archive).as_bytes()].iter().try_for_each(|part| port.write_all(part))
    });
    sent.map_err(|error| Error::failed(format!("the guest cannot send its results ({error})")))
}

/// Adds the entries that a guest sent to `capture` to the `ledgers`. Writes its files into any `folder`, over none that is there.
pub(crate) fn unpack(capture: &Path, ledgers: &Path, folder: Option<&Path>, stop: &Stop) -> Result<()> {
    let bytes = files::read_bytes(capture, SIZE_LIMIT)?;
    ledger::take_over(&ledger::split(&bytes).0, capture, ledgers, stop)?;
    let Some(folder) = folder else { return Ok(()) };
    let entries = parse(&bytes).map_err(|error| Error::failed(error).within(capture.display()))?;
    entries.into_iter().try_for_each(|(name, content)| {
        let path = folder.join(name);
        if path.exists() {
            return Err(Error::input(format!("{}: it already exists. Choose another --out.", path.display())));
        }
        files::write_atomic(&path, Access::Private, &content, stop)
    })
}

fn parse(capture: &[u8]) -> io::Result<Vec<(String, Vec<u8>)>> {
    let rest = ledger::split(capture).1.strip_prefix(HEADING);
    let rest = rest.ok_or_else(|| io::Error::other("it is not a guest's results of version 1"))?;
    let whole = rest.split_last_chunk().filter(|(archive, hash)| blake3::hash(archive) == **hash);
    let (mut rest, _) = whole.ok_or_else(|| io::Error::other("the guest's results are cut short or damaged"))?;
    let mut entries = Vec::new();
    loop {
        let reader = newc::Reader::new(rest)?;
        if reader.entry().is_trailer() {
            return Ok(entries);
        }
        let (name, mut content) = (reader.entry().name().to_owned(), Vec::new());
        if Path::new(&name).file_name() != Some(name.as_ref()) {
            return Err(io::Error::other(format!("{name:?} is not a plain file name")));
        }
        rest = reader.to_writer(&mut content)?;
        entries.push((name, content));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_arrive_whole_or_are_refused() {
        let (folder, mut capture) = (tempfile::tempdir().unwrap(), b"...".to_vec());
        fs::write(folder.path().join("the bank.safetensors"), b"\0\r\n").unwrap();
        send(folder.path(), &mut capture).unwrap();
        assert_eq!(parse(&capture).unwrap(), [("the bank.safetensors".to_owned(), b"\0\r\n".to_vec())]);
        for at in 0..capture.len() {
            let mut damaged = capture.clone();
            damaged[at] ^= 1;
            assert!(parse(&damaged).is_err() && parse(&capture[..at]).is_err(), "byte {at}");
        }
    }
}

//! A guest has no disk, so its host keeps its ledger. The image holds a copy, and each new entry leaves by the third serial
//! port before the guest acts on it.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use base::error::{Error, Result};
use base::files;
use base::stop::Stop;

use super::serial;
use crate::ledger::{Copied, Ledger, Mirror};

/// It starts the line of an entry. Its digit is the format's version.
const HEADING: &[u8] = b"cotangent-entry/1 ";

pub(super) fn mirror() -> std::io::Result<Mirror> {
    let port = serial::results_port()?;
    Ok(Arc::new(move |copied| {
        (&port).write_all(&[HEADING, &serde_json::to_vec(copied)?, b"\n"].concat())?;
        Ok(rustix::termios::tcdrain(&port)?)
    }))
}

/// The entries among the dots that begin a `capture` of that port, and what follows them. A last line without its end was
/// never acted on.
pub(super) fn split(mut capture: &[u8]) -> (Vec<&[u8]>, &[u8]) {
    let mut entries = Vec::new();
    loop {
        capture = &capture[capture.iter().take_while(|&&byte| byte == b'.').count()..];
        let line = capture
            .strip_prefix(HEADING)
            .and_then(|rest| Some(rest.split_at(rest.iter().position(|&it| it == b'\n')?)));
        let Some((entry, rest)) = line else { return (entries, capture) };
        entries.push(entry);
        capture = &rest[1..];
    }
}

/// Adds the `entries` of a capture at `path` to the ledgers under `root`, unless those have them.
pub(super) fn take_over(entries: &[&[u8]], path: &Path, root: &Path, stop: &Stop) -> Result<()> {
    let copies = entries.iter().map(|entry| serde_json::from_slice(entry)).collect::<serde_json::Result<Vec<Copied>>>();
    let mut copies = copies
        .map_err(|error| Error::failed(format!("an entry of the ledger is damaged: {error}")).within(path.display()))?;
    let sha256 = files::sha256(&entries.concat());
    while let Some(holder) = copies.first().map(|copied| copied.holder.clone()) {
        let own = copies.extract_if(.., |copied| copied.holder == holder).map(|copied| copied.entry);
        Ledger::open(root, &holder, stop)?.take_over(own.collect(), &sha256)?;
    }
    Ok(())
}

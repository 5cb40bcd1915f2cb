//! The nodes' files, and what a crash does to them.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use tempfile::TempDir;

use super::faults::Tear;
use crate::protocol::encoding;
use crate::protocol::session::KEPT_CHECKPOINTS;
use crate::runtime::Snapshot;
use crate::runtime::checkpoint::{Header, MAGIC};

/// In memory where possible, since flushing to a disk would take most of the time.
pub(super) fn folder() -> TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// `end_is_durable` spares an `end` record: a node flushes it before it tells anyone.
pub(super) fn tear(out: &Path, name: &str, tear: Tear, end_is_durable: bool, rng: &mut Rng) {
    // Logs hold real times, so lengths vary, and must not steer the draws.
    let (share, slot) = (rng.f64(), rng.usize(..KEPT_CHECKPOINTS));
    let within = |length: usize| (share * length as f64) as usize;
    let mut path = out.join(match tear {
        Tear::CutLog => format!("{name}.log"),
        _ => format!("{name}.{slot}.checkpoint"),
    });
    let Some(mut bytes) = fs::read(&path).ok().filter(|bytes| !bytes.is_empty()) else { return };
    let at = within(bytes.len());
    match tear {
        Tear::CutLog => {
            let last = bytes[..bytes.len() - 1].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            if end_is_durable && String::from_utf8_lossy(&bytes[last..]).contains(r#"{"record":"end""#) {
                return;
            }
            bytes.truncate(last + within(bytes.len() - last));
        }
        Tear::CutCheckpoint => bytes.truncate(at),
        Tear::CorruptCheckpoint => bytes[at] ^= 0x10,
        Tear::LeavePartial => {
            bytes.truncate(at);
            path.add_extension("partial");
        }
    }
    fs::write(path, bytes).unwrap();
}

/// Lowers the count of updates in each checkpoint of a network's worker, under a checksum that holds.
pub(super) fn forget_a_step(out: &Path, name: &str) {
    for path in (0..KEPT_CHECKPOINTS).map(|slot| out.join(format!("{name}.{slot}.checkpoint"))) {
        let Ok(bytes) = fs::read(&path) else { continue };
        let Ok(mut snapshot) = Snapshot::parse(bytes.clone(), MAGIC) else { continue };
        let (header, version, updates): (Header, u32, u64) = snapshot.take().unwrap();
        let (mut old, mut body) = (Vec::new(), Vec::new());
        encoding::append(&(&header, version, updates), &mut old);
        encoding::append(&(&header, version, updates.saturating_sub(1)), &mut body);
        body.extend(&bytes[MAGIC.len() + old.len()..bytes.len() - blake3::OUT_LEN]);
        fs::write(path, [MAGIC, &body, blake3::hash(&body).as_bytes()].concat()).unwrap();
    }
}

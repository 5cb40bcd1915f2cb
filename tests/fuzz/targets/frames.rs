//! Bytes that arrive on a connection.

use std::path::Path;
use std::time::Duration;

use base::node::NodeId;
use link::JobDigest;
use link::endpoint::{Action, Endpoint};
use link::keys::SecretKey;
use link::settings::{Keys, Node, Recovery, Role, Settings, Timeouts};

use super::verdict::Verdict;
use crate::wiretap;

fn settings(node: u8, keyed: bool) -> Settings {
    let secret = |node: u8| SecretKey([node + 1; 32]);
    Settings {
        address: "memory:1".into(),
        plaintext: false,
        keys: keyed.then(|| Keys { secret: secret(node), listed: vec![secret(0).public(), secret(1).public()] }),
        job: JobDigest::default(),
        workers: vec![Node { name: "bank".into(), role: Role::WorkerFeature }],
        context: Default::default(),
        recovery: Recovery::Fresh,
        timeouts: Timeouts::default(),
    }
}

/// The first byte's bits say: 1 the worker reads, 2 after a welcome, 4 with keys. The second is the size of a read,
/// less one. The rest is what arrives.
pub(super) fn frame(input: &[u8], _: &Path) -> Verdict {
    let (&[mode, size], stream) = input.split_first_chunk().ok_or("too short")?;
    let (reader, welcomed, keyed, mut now) = (usize::from(mode & 1), mode & 2 != 0, mode & 4 != 0, Duration::ZERO);
    let mut ends = [Endpoint::listener(&settings(0, keyed), 1, now), Endpoint::dialler(&settings(1, keyed), 0, 2, now)];
    ends[1].handle_time(now);
    let Some(Action::Dial(dialled)) = ends[1].poll_action() else { panic!("a worker dials at once") };
    let ids = [ends[0].handle_accepted("a pipe".into(), now), dialled];
    let write = |end: &mut Endpoint, id, now| {
        let bytes = end.outgoing(id).to_vec();
        end.handle_written(id, bytes.len(), now);
        bytes
    };
    while welcomed && ends.iter().any(|end| end.connection(0).is_none()) {
        for (from, to) in [(1, 0), (0, 1)] {
            let bytes = write(&mut ends[from], ids[from], now);
            ends[to].handle_bytes(ids[to], &bytes, now);
        }
    }
    let (end, id, mut messages) = (&mut ends[reader], ids[reader], 0);
    // Something for the peer to acknowledge.
    end.send(0, vec![0])?;
    for bytes in stream.chunks(usize::from(size) + 1) {
        write(end, id, now);
        end.handle_bytes(id, bytes, now);
        now += Duration::from_millis(100);
        end.handle_time(now);
        while let Some(packet) = end.receive(0, "answer", now)? {
            let mut rest = &packet[..];
            while !rest.is_empty() {
                rest = &rest[wiretap::message_length(rest, NodeId::at(reader))?..];
                messages += 1;
            }
        }
    }
    end.handle_loss(id, "reset", now);
    Ok((messages > 0).then_some(()).ok_or("no message arrived")?)
}

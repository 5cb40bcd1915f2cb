//! The same endpoints, with keys.

use super::*;
use crate::keys::SecretKey;
use crate::settings::Keys;

fn secret(node: u8) -> SecretKey {
    SecretKey([node + 1; 32])
}

pub(super) fn keyed(node: u8) -> Settings {
    let listed = (0..3).map(|node| secret(node).public()).collect();
    Settings { keys: Some(Keys { secret: secret(node), listed }), ..settings() }
}

/// A keyed coordinator and its first worker.
fn pair() -> Network {
    let mut network = Network::new(0);
    network.nodes[0] = Endpoint::listener(&keyed(0), 100, network.now);
    network.join(&keyed(1), 0);
    network
}

#[test]
fn packets_of_any_length_cross_sealed() {
    let mut network = pair();
    for length in [0, 64, PIECE_LIMIT, 3 * PIECE_LIMIT + 1] {
        network.nodes[1].send(0, vec![7; length]).unwrap();
        let id = network.nodes[1].connection(0).unwrap();
        assert!(!network.nodes[1].outgoing(id).windows(8).any(|bytes| bytes == [7; 8]));
        network.run(1);
        assert_eq!(network.receive(0, 0), Some(vec![7; length]));
    }
}

#[test]
fn a_replayed_handshake_does_not_disturb_the_link() {
    let mut network = pair();
    network.cut(|_| true);
    let mut recorded = Vec::new();
    while network.nodes[1].connection(0).is_none() {
        network.now += TICK;
        network.nodes[1].handle_time(network.now);
        let id = network.nodes[1].last_id;
        recorded.extend_from_slice(network.nodes[1].outgoing(id));
        network.tick();
    }
    let live = network.nodes[0].connection(0);
    for (length, lingers) in [(54, true), (recorded.len(), false)] {
        let id = network.nodes[0].handle_accepted("an echo".into(), network.now);
        network.nodes[0].handle_bytes(id, &recorded[..length], network.now);
        assert_eq!(network.nodes[0].connections.contains_key(&id), lingers);
    }
    network.assert_first_worker_is_heard();
    assert_eq!(network.nodes[0].connection(0), live);
}

#[test]
fn a_wrong_worker_is_told_why_and_disturbs_nothing() {
    type Change = fn(&mut Settings);
    let cases: [(Change, &str); 8] = [
        (|it| *it = keyed(9), "does not list that key"),
        (|it| *it = keyed(2), "lists that key for another party"),
        (|it| *it = keyed(0), "lists that key for another party"),
        (|it| it.keys.as_mut().unwrap().listed[0] = secret(9).public(), "not the coordinator's key"),
        (|it| it.keys = None, "the coordinator's job lists keys"),
        (|it| it.job = crate::JobDigest::new(&[].into()), "the jobs differ"),
        (|it| it.workers[0].role = Role::WorkerModel, "the role worker-feature"),
        (|_| (), "already holds that name"),
    ];
    for (change, reason) in cases {
        let (mut network, mut wrong) = (pair(), keyed(1));
        change(&mut wrong);
        let node = network.join(&wrong, 0);
        assert_says(&network.error(node), reason);
        assert!(network.nodes[node].send(0, vec![]).unwrap_err().is_bad_input());
        network.assert_first_worker_is_heard();
    }
}

#[test]
fn a_keyed_worker_never_falls_back_to_plaintext() {
    let mut network = Network::new(0);
    let node = network.join(&Settings { plaintext: true, ..keyed(1) }, 0);
    assert_says(&network.error(node), "the worker's job lists keys");

    let mut worker = Endpoint::dialler(&keyed(1), 0, 1, Duration::ZERO);
    worker.handle_time(Duration::ZERO);
    worker.handle_bytes(1, &greeting(&[&crate::version::preamble(), &[0; 20]]), Duration::ZERO);
    assert!(worker.connections.is_empty(), "a welcome in the clear was taken");
}

#[test]
fn a_false_coordinator_cannot_end_a_run_that_has_begun() {
    for false_settings in [settings(), keyed(9)] {
        let mut network = pair();
        network.cut(|_| true);
        let false_one = Endpoint::listener(&false_settings, 100, network.now);
        let true_one = std::mem::replace(&mut network.nodes[0], false_one);
        network.run(5);
        assert_eq!(network.nodes[1].connection(0), None);
        network.cut(|_| true);
        network.nodes[0] = true_one;
        network.assert_first_worker_is_heard();
    }
}

//! Bytes that change on the way, with keys and without.

use std::cell::Cell;
use std::rc::Rc;

use super::keyed::keyed;
use super::*;

/// A coordinator and its first worker, which has yet to dial.
fn pair(has_keys: bool) -> Network {
    let of = |node| if has_keys { keyed(node) } else { settings() };
    let mut network = Network::new(0);
    network.nodes = vec![Endpoint::listener(&of(0), 100, network.now), Endpoint::dialler(&of(1), 0, 1, network.now)];
    network
}

fn received(network: &mut Network, node: usize) -> Vec<Vec<u8>> {
    std::iter::from_fn(|| network.receive(node, 0)).collect()
}

/// Greets, exchanges packets, idles and says goodbye, while one `bit` of all that `sender` writes is flipped. Returns
/// whether it wrote so many.
fn converse(has_keys: bool, sender: usize, bit: usize) -> bool {
    let (mut network, written) = (pair(has_keys), Rc::new(Cell::new(0)));
    let count = written.clone();
    network.meddler = Box::new(move |from, bytes| {
        for byte in bytes.iter_mut().filter(|_| from == sender) {
            *byte ^= u8::from(count.replace(count.get() + 1) == bit / 8) << (bit % 8);
        }
    });
    for node in 0..2 {
        [b"one", b"two"].iter().for_each(|packet| network.nodes[node].send(0, packet.to_vec()).unwrap());
    }
    network.run(2);
    // Only a greeting's length can make a node wait, and then for no longer than `silence`.
    let is_late = network.nodes[1].connection(0).is_none();
    network.run(if is_late { 20 } else { 0 });
    let case = format!("keys {has_keys}, node {sender}, bit {bit}");
    (0..2).for_each(|node| assert_eq!(received(&mut network, node), [b"one", b"two"], "{case}"));
    network.nodes[sender].close(Some(OVERFLOW), network.now);
    network.run(1);
    assert_eq!(network.nodes[1 - sender].send(0, vec![]).unwrap_err().cause(), OVERFLOW.cause, "{case}");
    let was_flipped = bit / 8 < written.get();
    assert_eq!(network.nodes[1].links[0].dial > 1, was_flipped, "{case}");
    was_flipped
}

#[test]
fn every_flipped_bit_of_a_conversation_is_noticed_and_healed() {
    for sender in 0..2 {
        assert!((0..).take_while(|&bit| converse(false, sender, bit)).count() > 8 * 100);
        // A handshake is slow, so with keys one bit of each byte is flipped.
        assert!((0..).take_while(|&byte| converse(true, sender, 8 * byte + byte % 8)).count() > 200);
    }
}

#[test]
fn replayed_reordered_lost_and_cut_frames_are_never_used_and_the_link_heals() {
    for (has_keys, frame) in [(false, 4 + 9 + 3 + 4), (true, 4 + 9 + 3 + 16)] {
        let both = 2 * frame;
        let splices = [[0..frame, 0..both], [frame..both, 0..frame], [0..9, 12..both], [0..0, frame..both]];
        for (pieces, (from, to)) in splices.iter().flat_map(|pieces| [(pieces, (0, 1)), (pieces, (1, 0))]) {
            let mut network = pair(has_keys);
            network.run(1);
            let [out, into] = [from, to].map(|node| network.nodes[node].connection(0).unwrap());
            [b"one", b"two"].iter().for_each(|packet| network.nodes[from].send(0, packet.to_vec()).unwrap());
            let sent = network.nodes[from].outgoing(out).to_vec();
            network.nodes[from].handle_written(out, sent.len(), network.now);
            network.nodes[to].handle_bytes(into, &pieces.clone().map(|piece| &sent[piece]).concat(), network.now);
            network.run(1);
            assert_ne!(network.nodes[to].connection(0), Some(into), "{pieces:?}");
            assert_eq!(received(&mut network, to), [b"one", b"two"], "{pieces:?}");
        }
    }
}

#[test]
fn with_keys_a_forged_length_stalls_a_link_no_longer_than_silence() {
    let mut network = pair(true);
    network.run(1);
    network.inject(&prefix(60_000));
    network.run(20);
    network.assert_first_worker_is_heard();
}

#[test]
fn a_noisy_path_delivers_every_packet_as_it_was_sent() {
    for seed in 0..10 {
        let (mut network, mut noise) = (Network::new(1), fastrand::Rng::with_seed(seed));
        network.width = 50_000;
        network.meddler = Box::new(move |_, bytes| {
            if bytes.len() > 200 && noise.u8(..4) == 0 {
                bytes[noise.usize(..bytes.len())] ^= 1 << noise.u8(..8);
            }
        });
        let packet = |number: usize| Vec::from_iter((0..number * 3001).map(|at| (at % 251) as u8));
        let sent = Vec::from_iter((0..50).map(packet));
        (0..2).for_each(|node| sent.iter().for_each(|packet| network.nodes[node].send(0, packet.clone()).unwrap()));
        network.run(100);
        assert!((0..2).all(|node| received(&mut network, node) == sent), "seed {seed}");
        assert!(network.nodes[1].links[0].dial > 32, "seed {seed}");
    }
}

#[test]
fn a_path_that_always_damages_a_frame_ends_the_run_by_name() {
    for has_keys in [false, true] {
        let mut network = pair(has_keys);
        network.meddler = Box::new(|_, bytes| bytes.iter_mut().skip(1000).for_each(|byte| *byte = 0));
        network.nodes[1].send(0, vec![7; 2000]).unwrap();
        network.run(30);
        assert_says(&network.error(0), "a frame from bank was damaged on 32 connections in a row");
        assert_says(&network.error(1), "the coordinator stopped");
    }
}

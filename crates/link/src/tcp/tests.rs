//! Real sockets on loopback.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use base::cause::{Cause, Failure};
use base::error::Result;
use base::node::NodeId;
use smol::future::poll_fn;

use super::Tcp;
use crate::transport::Transport;
use crate::{JobDigest, Node, Role, Settings, Timeouts};

fn settings(workers: usize) -> Settings {
    let workers = (0..workers).map(|index| Node { name: format!("w{index}"), role: Role::WorkerModel }).collect();
    let timeouts = Timeouts { startup: Duration::from_secs(30), ..Timeouts::default() };
    Settings {
        address: "127.0.0.1:0".into(),
        plaintext: false,
        way: Default::default(),
        order: Default::default(),
        keys: None,
        context: Default::default(),
        recovery: crate::Recovery::Impossible,
        job: JobDigest::default(),
        workers,
        timeouts,
    }
}

/// Listens, and points the settings at the port that was given.
fn listen(settings: &mut Settings) -> Tcp {
    let tcp = Tcp::listen(settings).unwrap();
    settings.address = tcp.local_address().unwrap().to_string();
    tcp
}

fn receive(tcp: &mut Tcp, peer: usize) -> Result<Vec<u8>> {
    smol::block_on(poll_fn(|context| tcp.poll_receive(context, peer, "answer")))
}

fn close(mut tcp: Tcp, failure: Option<Failure>) {
    smol::block_on(poll_fn(|context| tcp.poll_close(context, failure)));
}

/// A worker that returns each packet until the coordinator leaves, and then gives the reason.
fn echo(settings: &Settings, worker: usize) -> thread::JoinHandle<String> {
    let mut tcp = Tcp::dial(settings, worker).unwrap();
    thread::spawn(move || {
        loop {
            if let Err(error) = receive(&mut tcp, 0).and_then(|packet| tcp.send(0, packet)) {
                close(tcp, None);
                return error.to_string();
            }
        }
    })
}

fn packet(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

#[test]
fn packets_of_any_length_cross_both_ways() {
    let mut settings = settings(2);
    let mut coordinator = listen(&mut settings);
    settings.address = settings.address.replace("127.0.0.1", "localhost");
    let workers = [echo(&settings, 0), echo(&settings, 1)];
    for length in [0, 1, 4096, 65_511, 12_000_000] {
        (0..2).for_each(|peer| coordinator.send(peer, packet(length + peer)).unwrap());
        (0..2).for_each(|peer| assert!(receive(&mut coordinator, peer).unwrap() == packet(length + peer)));
    }
    close(coordinator, None);
    for worker in workers {
        assert_eq!(worker.join().unwrap(), "the coordinator left when it was expected to answer");
    }
}

#[test]
fn a_stream_survives_a_relay_that_keeps_cutting_it() {
    let mut settings = settings(1);
    let mut coordinator = listen(&mut settings);
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = std::mem::replace(&mut settings.address, relay.local_addr().unwrap().to_string());
    thread::spawn(move || {
        for near in relay.incoming().flatten() {
            let Ok(far) = TcpStream::connect(&target) else { return };
            for (from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                thread::spawn(move || {
                    let _ = io::copy(&mut from.take(20_011), &mut to);
                    let _ = to.shutdown(Shutdown::Both);
                });
            }
        }
    });
    let worker = echo(&settings, 0);
    for length in 3000..3040 {
        coordinator.send(0, packet(length)).unwrap();
        assert_eq!(receive(&mut coordinator, 0).unwrap(), packet(length));
    }
    close(coordinator, None);
    worker.join().unwrap();
}

#[test]
fn a_node_that_computes_for_long_is_not_taken_for_dead() {
    let mut settings = settings(1);
    (settings.timeouts.silence, settings.timeouts.patience) = (Duration::from_secs(1), Duration::from_secs(1));
    let mut coordinator = listen(&mut settings);
    let mut worker = Tcp::dial(&settings, 0).unwrap();
    coordinator.send(0, vec![1]).unwrap();
    let worker = thread::spawn(move || {
        let packet = receive(&mut worker, 0).unwrap();
        thread::sleep(Duration::from_secs(3));
        worker.send(0, packet).unwrap();
        close(worker, None);
    });
    assert_eq!(receive(&mut coordinator, 0).unwrap(), [1]);
    worker.join().unwrap();
}

#[test]
fn a_failure_reaches_the_other_worker_while_the_coordinator_computes() {
    let mut settings = settings(2);
    let _coordinator = listen(&mut settings);
    let other = echo(&settings, 0);
    close(Tcp::dial(&settings, 1).unwrap(), Some(Failure { origin: NodeId::worker(1), cause: Cause::Unreadable }));
    assert_eq!(other.join().unwrap(), "the coordinator stopped: w1 stopped: it cannot read one of its files");
}

#[test]
fn a_worker_that_vanishes_is_named() {
    let mut settings = settings(1);
    settings.timeouts.patience = Duration::from_millis(100);
    let mut coordinator = listen(&mut settings);
    let mut worker = Tcp::dial(&settings, 0).unwrap();
    worker.send(0, vec![1]).unwrap();
    receive(&mut coordinator, 0).unwrap();
    drop(worker);
    let error = receive(&mut coordinator, 0).unwrap_err().to_string();
    assert!(error.starts_with("w0 was lost and did not come back within 0.1 s"), "{error}");
}

#[test]
fn strangers_and_wrong_jobs_do_not_keep_a_worker_out() {
    let mut settings = settings(1);
    let mut coordinator = listen(&mut settings);
    let mut strangers: Vec<_> = (0..100).map(|_| TcpStream::connect(&settings.address).unwrap()).collect();
    strangers[99].write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    let mut wrong = Tcp::dial(&Settings { job: JobDigest::new(&[].into()), ..settings.clone() }, 0).unwrap();
    assert!(receive(&mut wrong, 0).unwrap_err().to_string().contains("refused w0: the jobs differ"));
    let mut worker = Tcp::dial(&settings, 0).unwrap();
    worker.send(0, vec![1]).unwrap();
    assert_eq!(receive(&mut coordinator, 0).unwrap(), [1]);
}

#[test]
fn plaintext_stays_on_loopback_unless_allowed() {
    let check =
        |address: &str, plaintext| Settings { address: address.into(), plaintext, ..settings(1) }.checked_address();
    let error = check("0.0.0.0:0", false).unwrap_err();
    assert!(error.is_bad_input() && error.to_string().contains("`plaintext = true`"), "{error}");
    assert!(check("0.0.0.0:0", true).is_ok() && check("[::1]:0", false).is_ok());
    assert!(check("localhost", true).unwrap_err().to_string().contains("HOST:PORT"));
}

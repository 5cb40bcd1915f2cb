//! A relay on loopback, and nodes that speak its introduction and then plain bytes.

use std::net::SocketAddr;

use base::stop::Stop;
use smol::future::zip;
use smol::io::{AsyncReadExt, AsyncWriteExt};
use smol::net::TcpStream;

use super::introduction::{Request, Verdict, introduce};
use super::{KEY_CONNECTION_LIMIT, Relay, STRANGER_LIMIT};
use crate::keys::SecretKey;

const COORDINATOR: SecretKey = SecretKey([1; 32]);
const WORKER: SecretKey = SecretKey([2; 32]);
const OTHER_WORKER: SecretKey = SecretKey([3; 32]);
const STRANGER: SecretKey = SecretKey([4; 32]);

fn with_relay(test: impl AsyncFnOnce(SocketAddr)) {
    let relay = Relay::bind("127.0.0.1:0", [COORDINATOR, WORKER, OTHER_WORKER].map(|key| key.public()).into()).unwrap();
    let (address, stop) = (relay.address(), Stop::default());
    let own_stop = stop.clone();
    let running = std::thread::spawn(move || relay.run(&own_stop));
    smol::block_on(test(address));
    stop.request();
    running.join().unwrap();
}

async fn ask(address: SocketAddr, own: SecretKey, peer: SecretKey, serves: bool) -> (Verdict, TcpStream) {
    let stream = TcpStream::connect(address).await.unwrap();
    let request = Request { peer: peer.public(), is_coordinator: own.0 == COORDINATOR.0, serves };
    (introduce(stream.clone(), stream.clone(), &own, request).await.unwrap(), stream)
}

async fn join(address: SocketAddr) -> [TcpStream; 2] {
    let (first, second) = zip(ask(address, COORDINATOR, WORKER, false), ask(address, WORKER, COORDINATOR, false)).await;
    assert_eq!([first.0, second.0], [Verdict::Joined; 2]);
    [first.1, second.1]
}

#[test]
fn only_listed_keys_that_ask_for_each_other_are_joined() {
    with_relay(async |address| {
        assert_eq!(ask(address, STRANGER, COORDINATOR, false).await.0, Verdict::OwnKeyUnlisted);
        assert_eq!(ask(address, COORDINATOR, STRANGER, false).await.0, Verdict::PeerUnlisted);
        // These wait first, and neither is the counterpart of the coordinator that comes.
        let others =
            [ask(address, OTHER_WORKER, COORDINATOR, false), ask(address, WORKER, COORDINATOR, true)].map(smol::spawn);
        smol::Timer::after(std::time::Duration::from_millis(200)).await;
        let [mut coordinator, mut worker] = join(address).await;
        coordinator.write_all(b"last words").await.unwrap();
        drop(coordinator);
        let mut heard = String::new();
        worker.read_to_string(&mut heard).await.unwrap();
        assert_eq!(heard, "last words");
        assert!(!others.iter().any(smol::Task::is_finished));
    });
}

#[test]
fn silent_strangers_keep_nobody_out_and_a_key_has_its_limit() {
    with_relay(async |address| {
        let mut strangers = Vec::new();
        for _ in 0..2 * STRANGER_LIMIT {
            strangers.push(TcpStream::connect(address).await.unwrap());
        }
        assert_eq!(strangers[0].read(&mut [0]).await.unwrap(), 0);
        let mut pairs = Vec::new();
        for _ in 0..KEY_CONNECTION_LIMIT {
            pairs.push(join(address).await);
        }
        assert_eq!(ask(address, WORKER, COORDINATOR, false).await.0, Verdict::Full);
        let [coordinator, mut worker] = pairs.swap_remove(0);
        drop(coordinator);
        assert_eq!(worker.read(&mut [0]).await.unwrap(), 0);
        drop(worker);
        smol::Timer::after(std::time::Duration::from_millis(500)).await;
        join(address).await;
    });
}

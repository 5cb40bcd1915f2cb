//! Endpoints joined by pipes in memory, on a virtual clock.

mod damage;
mod keyed;

use std::time::Duration;

use base::cause::{Cause, Failure};
use base::node::NodeId;

use super::{Action, ConnectionId, Endpoint};
use crate::JobDigest;
use crate::frame::PIECE_LIMIT;
use crate::framing::BODY_LIMIT;
use crate::settings::{Node, Role, Settings, Timeouts};

const TICK: Duration = Duration::from_millis(50);

const OVERFLOW: Failure = Failure { origin: NodeId::worker(0), cause: Cause::NotFinite };

fn settings() -> Settings {
    let workers = [("bank", Role::WorkerFeature), ("shop", Role::WorkerModel)];
    let workers = workers.map(|(name, role)| Node { name: name.into(), role }).to_vec();
    Settings {
        address: "memory:1".into(),
        plaintext: false,
        way: Default::default(),
        order: Default::default(),
        keys: None,
        context: Default::default(),
        recovery: crate::Recovery::Impossible,
        job: JobDigest::default(),
        workers,
        timeouts: Timeouts::default(),
    }
}

/// May change the bytes that a node has written, on their way.
type Meddler = Box<dyn FnMut(usize, &mut [u8])>;

/// Node 0 is the coordinator. A pipe's ends are (node, connection).
struct Network {
    nodes: Vec<Endpoint>,
    pipes: Vec<[(usize, ConnectionId); 2]>,
    /// Nodes that neither run nor can be reached.
    frozen: Vec<usize>,
    /// The most bytes that a pipe carries each way in a tick.
    width: usize,
    meddler: Meddler,
    now: Duration,
}

impl Network {
    fn new(workers: usize) -> Self {
        let nodes = vec![Endpoint::listener(&settings(), 100, Duration::ZERO)];
        let meddler = Box::new(|_, _: &mut [u8]| ());
        let mut network =
            Self { nodes, pipes: vec![], frozen: vec![], width: usize::MAX, meddler, now: Duration::ZERO };
        for worker in 0..workers {
            network.join(&settings(), worker);
        }
        network
    }

    fn join(&mut self, settings: &Settings, worker: usize) -> usize {
        let node = self.nodes.len();
        self.nodes.push(Endpoint::dialler(settings, worker, node as u64, self.now));
        self.run(1);
        node
    }

    fn run(&mut self, seconds: u32) {
        (0..seconds * 20).for_each(|_| self.tick());
    }

    fn tick(&mut self) {
        self.now += TICK;
        for node in 0..self.nodes.len() {
            if !self.frozen.contains(&node) && self.nodes[node].deadline().is_some_and(|at| at <= self.now) {
                self.nodes[node].handle_time(self.now);
            }
            while let Some(action) = self.nodes[node].poll_action() {
                self.obey(node, action);
            }
        }
        for [(from, out), (to, into)] in self.pipes.clone().into_iter().flat_map(|[a, b]| [[a, b], [b, a]]) {
            let bytes = self.nodes[from].outgoing(out);
            let mut bytes = bytes[..bytes.len().min(self.width)].to_vec();
            if !bytes.is_empty() && !self.frozen.contains(&from) && !self.frozen.contains(&to) {
                self.nodes[from].handle_written(out, bytes.len(), self.now);
                (self.meddler)(from, &mut bytes);
                self.nodes[to].handle_bytes(into, &bytes, self.now);
            }
        }
    }

    fn obey(&mut self, node: usize, action: Action) {
        match action {
            Action::Dial(id) if self.frozen.contains(&0) => self.nodes[node].handle_loss(id, "refused", self.now),
            Action::Dial(id) => {
                let accepted = self.nodes[0].handle_accepted("a pipe".into(), self.now);
                self.pipes.push([(node, id), (0, accepted)]);
            }
            Action::Close(id) => self.cut(|pipe| pipe.contains(&(node, id))),
        }
    }

    fn cut(&mut self, which: impl Fn(&[(usize, ConnectionId); 2]) -> bool) {
        for (node, id) in self.pipes.extract_if(.., |pipe| which(pipe)).flatten() {
            self.nodes[node].handle_loss(id, "reset", self.now);
        }
    }

    fn receive(&mut self, node: usize, peer: usize) -> Option<Vec<u8>> {
        self.nodes[node].receive(peer, "answer", self.now).unwrap()
    }

    fn error(&mut self, node: usize) -> String {
        self.nodes[node].receive(0, "answer", self.now).unwrap_err().to_string()
    }

    /// Hands the coordinator a body as if the first worker had sent it.
    fn inject_frame(&mut self, parts: &[&[u8]]) {
        let id = self.nodes[1].connection(0).unwrap();
        self.nodes[1].connections.get_mut(&id).unwrap().writer.frame(|body| body.extend(parts.concat()));
        self.run(1);
    }

    /// Hands the coordinator bytes as if the first worker had sent them.
    fn inject(&mut self, bytes: &[u8]) {
        let id = self.nodes[0].connection(0).unwrap();
        self.nodes[0].handle_bytes(id, bytes, self.now);
    }

    #[track_caller]
    fn assert_first_worker_is_heard(&mut self) {
        self.nodes[1].send(0, vec![42]).unwrap();
        self.run(2);
        assert_eq!(self.receive(0, 0), Some(vec![42]));
    }
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

/// CRC-32 by its definition, going on from an earlier one.
fn crc(earlier: u32, bytes: &[u8]) -> [u8; 4] {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    (!bytes.iter().fold(!earlier, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))).to_le_bytes()
}

/// How every version frames a greeting.
fn with_length(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32).to_le_bytes()[..], &body].concat()
}

fn greeting(parts: &[&[u8]]) -> Vec<u8> {
    with_length(&[&parts.concat(), &crc(0, &parts.concat())])
}

fn prefix(length: usize) -> Vec<u8> {
    let length = (length as u16).to_le_bytes();
    [&length, &crc(0, &length)[..2]].concat()
}

fn framed(number: u32, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&prefix(body.len() + 4)[..], &body, &crc(number, &body)].concat()
}

#[test]
fn packets_arrive_once_and_in_order_through_short_writes_and_resets() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut network = Network::new(1);
        let lengths = [0, 1, 4000, PIECE_LIMIT, PIECE_LIMIT + 1, 2 * PIECE_LIMIT, 400_000];
        let (mut sent, mut received) = ([vec![], vec![]], [vec![], vec![]]);
        for tick in 0..400 {
            let node = random.u64(..2) as usize;
            if tick < 30 {
                let length = lengths[random.u64(..7) as usize];
                let packet: Vec<u8> = (0..length).map(|index| (index % 251 + tick) as u8).collect();
                sent[node].push(packet.clone());
                network.nodes[node].send(0, packet).unwrap();
            }
            network.width = 1 << random.u64(..20);
            if tick < 200 && random.u64(..12) == 0 {
                // Only the worker learns of the reset at once, and what it last wrote is lost.
                if let Some([(node, id), _]) = network.pipes.pop() {
                    let lost = network.nodes[node].outgoing(id).len();
                    network.nodes[node].handle_written(id, lost, network.now);
                    network.nodes[node].handle_loss(id, "reset", network.now);
                }
            }
            network.tick();
            received[1 - node].extend(std::iter::from_fn(|| network.receive(node, 0)));
        }
        assert!(sent == received, "seed {seed}");
        assert!(network.nodes[1].links[0].dial > 1, "seed {seed} never reconnected");
        assert!(network.nodes.iter().all(|node| node.links[0].stream.is_delivered()), "seed {seed} kept frames");
    }
}

#[test]
fn frames_have_the_documented_bytes() {
    let mut worker = Endpoint::dialler(&settings(), 0, 9, Duration::ZERO);
    worker.handle_time(Duration::ZERO);
    let Some(Action::Dial(id)) = worker.poll_action() else { panic!("no dial") };
    let [zero, one, four, nine] = [0u64, 1, 4, 9].map(u64::to_le_bytes);
    let hello = greeting(&[
        b"COTANGNT\x03\0",
        &[0; 4],
        &four,
        b"bank",
        &[2, 0, 0, 0],
        &[0; 32],
        &zero,
        &nine,
        &[0],
        &one,
        &zero,
        &[0; 3],
    ]);
    assert_eq!(worker.outgoing(id), hello);
    worker.handle_written(id, hello.len(), Duration::ZERO);
    let welcome = greeting(&[b"COTANGNT\x03\0", &[0; 4], &four, &zero]);
    worker.handle_bytes(id, &[welcome, framed(0, &[&[2], &zero, b"hi"])].concat(), Duration::ZERO);
    worker.send(0, b"ho".to_vec()).unwrap();
    worker.close(Some(OVERFLOW), Duration::ZERO);
    let goodbye = framed(1, &[&[0], &one, &[1, 0, 0, 0], &[1], &[1], &[16, 0, 0, 0]]);
    assert_eq!(worker.outgoing(id), [framed(0, &[&[2], &one, b"ho"]), goodbye].concat());
}

#[test]
fn a_worker_may_start_long_before_the_coordinator() {
    let mut network = Network::new(0);
    network.frozen = vec![0];
    network.join(&settings(), 0);
    network.run(300);
    network.frozen.clear();
    network.assert_first_worker_is_heard();
}

#[test]
fn heartbeats_keep_an_idle_connection() {
    let mut network = Network::new(2);
    let pipes = network.pipes.clone();
    network.run(1000);
    assert_eq!(network.pipes, pipes);
    network.assert_first_worker_is_heard();
}

#[test]
fn a_peer_that_never_comes_is_named() {
    let mut network = Network::new(1);
    network.run(598);
    assert_eq!(network.receive(0, 0), None);
    network.run(2);
    assert_says(&network.error(0), "shop made no contact within 600 s");
}

#[test]
fn a_silent_peer_is_dropped_and_then_named_to_everyone() {
    let mut network = Network::new(2);
    network.frozen = vec![2];
    network.run(78);
    assert_eq!((network.nodes[0].connection(1), network.receive(0, 0)), (None, None));
    network.run(3);
    assert_says(&network.error(0), "shop was lost and did not come back within 60 s (no answer for 20 s)");
    assert_eq!(network.error(1), "the coordinator stopped: shop was lost and did not come back in time");
}

#[test]
fn a_wrong_worker_is_told_why_and_disturbs_nothing() {
    type Change = fn(&mut Settings);
    let cases: [(Change, &str); 4] = [
        (|it| it.job = JobDigest::new(&[("`seed`".into(), "1".into())].into()), "the jobs differ in `seed`"),
        (|it| it.workers[0].name = "bnak".into(), "no worker of that name"),
        (|it| it.workers[0].role = Role::WorkerModel, "the role worker-feature"),
        (|_| (), "already holds that name"),
    ];
    for (change, reason) in cases {
        let (mut network, mut wrong) = (Network::new(1), settings());
        change(&mut wrong);
        let node = network.join(&wrong, 0);
        assert_says(&network.error(node), reason);
        assert!(network.nodes[node].send(0, vec![]).unwrap_err().is_bad_input());
        network.assert_first_worker_is_heard();
    }
}

#[test]
fn a_refused_worker_that_stays_away_is_named_with_its_refusal() {
    type Change = fn(&mut Settings);
    let cases: [(Change, &str); 3] = [
        (
            |it| it.job = JobDigest::new(&[("`seed`".into(), "1".into())].into()),
            "shop was refused: the jobs differ in `seed`.",
        ),
        (|it| it.workers[1].role = Role::WorkerFeature, "shop was refused: the job gives that name the role"),
        (|it| it.workers[1].name = "shpo".into(), "a worker that came as \"shpo\" was refused: the coordinator's job"),
    ];
    for (change, reason) in cases {
        let (mut network, mut wrong) = (Network::new(1), settings());
        change(&mut wrong);
        network.join(&wrong, 1);
        network.run(600);
        let error = network.nodes[0].send(0, vec![]).unwrap_err();
        assert!(error.to_string().starts_with(reason) && !error.is_bad_input(), "{error}");
        assert_eq!(network.error(1).contains("shop stopped: its job, name"), reason.starts_with("shop"));

        let mut network = Network::new(1);
        network.join(&wrong, 1);
        network.frozen = vec![network.join(&settings(), 1)];
        network.run(90);
        assert_says(&network.error(0), "shop was lost and did not come back");
    }
}

#[test]
fn another_version_is_named_whatever_follows_its_number() {
    let earlier = with_length(&[b"COTANGNT\x02\0", &[1, 0, 0, 0], &[0; 4]]);
    let later = greeting(&[b"COTANGNT\x09\0", b"fields to come"]);
    for (other, version) in [(earlier, 2), (later, 9), (with_length(&[b"COTANGNT\x07\0"]), 7)] {
        let mismatch = format!("protocol version {version}, but this node speaks version 3. Run the same release");
        let mut network = Network::new(1);
        let id = network.nodes[0].handle_accepted("another release".into(), network.now);
        network.nodes[0].handle_bytes(id, &other, network.now);
        assert_eq!(network.nodes[0].outgoing(id), greeting(&[b"COTANGNT\x03\0", &[1, 0, 0, 0], &[0; 4]]));
        network.assert_first_worker_is_heard();
        network.run(600);
        assert_says(&network.error(0), &mismatch);

        let mut worker = Endpoint::dialler(&settings(), 0, 1, Duration::ZERO);
        worker.handle_time(Duration::ZERO);
        worker.handle_bytes(1, &other, Duration::ZERO);
        assert_says(&worker.send(0, vec![]).unwrap_err().to_string(), &mismatch);
    }
}

#[test]
fn a_server_of_another_kind_is_named() {
    let mut worker = Endpoint::dialler(&settings(), 0, 1, Duration::ZERO);
    worker.handle_time(Duration::ZERO);
    worker.handle_bytes(1, b"HTTP/1.1 400 Bad Request\r\n\r\n", Duration::ZERO);
    assert_says(&worker.send(0, vec![]).unwrap_err().to_string(), "is not Cotangent's. Check the address");
}

#[test]
fn silent_and_junk_connections_cannot_starve_the_listener() {
    let mut network = Network::new(0);
    for index in 0..1000 {
        let id = network.nodes[0].handle_accepted("a stranger".into(), network.now);
        let junk: [&[u8]; 4] = [b"", b"GET / HTTP/1.1\r\n", &[9, 0, 0, 0, 1], &[1, 0, 0, 0, 1]];
        network.nodes[0].handle_bytes(id, junk[index % 4], network.now);
    }
    assert!(network.nodes[0].connections.len() <= 64);
    network.join(&settings(), 0);
    network.assert_first_worker_is_heard();
    network.run(20);
    assert_eq!(network.nodes[0].connections.len(), 1);
}

#[test]
fn each_bad_frame_is_named_and_its_sender_is_told() {
    let control = |fields: &[u8]| [&[0; 9], fields].concat();
    let cases = [
        (vec![2; BODY_LIMIT + 1], "an oversized frame: 65524 bytes"),
        (vec![], "a malformed frame: it is shorter than its header"),
        ([&[3][..], &[0; 8]].concat(), "a malformed frame: its kind is unknown"),
        (control(&[0; 5]), "a malformed frame: bytes follow"),
        (control(&[1, 0, 0, 0, 1, 255, 255, 255, 255, 255, 255, 255, 127]), "a malformed frame: its fields"),
        ([&[2][..], &5u64.to_le_bytes()].concat(), "an acknowledgement of 5 frames"),
    ];
    for (body, fault) in cases {
        let mut network = Network::new(1);
        network.inject_frame(&[&body]);
        assert_says(&network.error(0), &format!("bank sent {fault}"));
        assert_eq!(network.error(1), "the coordinator stopped: bank broke the protocol");
    }
}

#[test]
fn a_truncated_frame_is_named_if_the_peer_stays_away() {
    let mut network = Network::new(2);
    network.inject(&[prefix(100), vec![2, 0]].concat());
    network.frozen = vec![1];
    network.cut(|pipe| pipe[0].0 == 1);
    network.run(61);
    assert_says(&network.error(0), "a truncated frame: the connection ended 6 bytes into it");
}

#[test]
fn a_failure_reaches_every_peer_with_its_cause_and_origin() {
    let mut network = Network::new(2);
    network.nodes[1].close(Some(OVERFLOW), network.now);
    network.run(1);
    assert_eq!(network.error(0), "bank stopped: a value is not finite");
    assert_eq!(network.error(2), "the coordinator stopped: bank stopped: a value is not finite");
    assert_eq!(network.nodes[2].send(0, vec![]).unwrap_err().failure(NodeId::worker(1)), OVERFLOW);
}

#[test]
fn a_goodbye_with_a_stray_origin_or_cause_does_no_harm() {
    let said = |origin: u8, cause: u8| {
        let mut network = Network::new(2);
        network.inject_frame(&[&[0; 9], &[1, 0, 0, 0, 1], &[origin], &[cause, 0, 0, 0]]);
        network.error(0)
    };
    assert_says(&said(200, 16), "bank stopped: an unknown party stopped");
    assert_says(&said(1, 28), "its cause is never sent");
    assert_says(&said(1, 99), "its fields do not decode");
}

#[test]
fn a_restarted_peer_is_named() {
    let mut network = Network::new(2);
    network.frozen = vec![1];
    network.cut(|pipe| pipe[0].0 == 1);
    let again = network.join(&settings(), 0);
    for node in [0, 2, again] {
        assert_says(&network.error(node), "has restarted, and this run keeps no checkpoints");
    }

    let mut network = Network::new(1);
    network.cut(|_| true);
    network.nodes[0] = Endpoint::listener(&settings(), 101, network.now);
    network.run(1);
    assert_says(&network.error(1), "the coordinator has restarted");
}

#[test]
fn closing_delivers_what_is_queued_across_an_outage() {
    let mut network = Network::new(2);
    network.frozen = vec![0];
    network.cut(|_| true);
    network.nodes[1].send(0, vec![5; 200_000]).unwrap();
    network.nodes[1].close(None, network.now);
    network.run(30);
    assert!(!network.nodes[1].is_closed());
    network.frozen.clear();
    network.run(2);
    assert!(network.nodes[1].is_closed());
    assert_eq!(network.receive(0, 0), Some(vec![5; 200_000]));
    assert_says(&network.error(0), "bank left when it was expected to answer");
    network.run(200);
    assert_eq!(network.receive(0, 1), None, "a peer that said goodbye is not missed");
}

#[test]
fn closing_ends_though_the_peer_never_answers() {
    for (failure, seconds) in [(Some(OVERFLOW), 4), (None, 81)] {
        let mut network = Network::new(1);
        network.frozen = vec![0];
        network.nodes[1].send(0, vec![1]).unwrap();
        network.nodes[1].close(failure, network.now);
        assert!(!network.nodes[1].is_closed());
        network.run(seconds);
        assert!(network.nodes[1].is_closed());
    }
}

#[test]
fn a_hello_with_the_longest_name_and_long_settings_is_welcomed() {
    let job = JobDigest::new(&(0..48).map(|key| (format!("{key:0100}"), String::new())).collect());
    let worker = Node { name: "w".repeat(crate::handshake::NAME_LIMIT), role: Role::WorkerFeature };
    let (settings, now) = (Settings { job, workers: vec![worker], ..settings() }, Duration::ZERO);
    let (mut listener, mut dialler) = (Endpoint::listener(&settings, 1, now), Endpoint::dialler(&settings, 0, 2, now));
    dialler.handle_time(now);
    let id = listener.handle_accepted("a pipe".into(), now);
    listener.handle_bytes(id, dialler.outgoing(1), now);
    assert_eq!(listener.connection(0), Some(id));
}

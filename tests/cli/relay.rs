//! A loopback relay that records what passes, and can damage it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

/// Sees each frame from a worker, with its length in front and its number on that connection, and may change it.
/// Returns whether the connection goes on.
pub type Meddler = Box<dyn FnMut(usize, &mut Vec<u8>) -> bool + Send>;

pub struct Relay {
    pub address: String,
    shared: Arc<Shared>,
}

struct Shared {
    recording: Mutex<Vec<u8>>,
    meddler: Mutex<Meddler>,
    /// Whether the meddler sees the coordinator's frames too.
    is_both_ways: bool,
    dropped: AtomicBool,
}

impl Relay {
    pub fn new(target: &str, meddler: Meddler) -> Self {
        Self::to_each(&[target], meddler)
    }

    /// The `meddler` sees the coordinator's frames too.
    pub fn both_ways(target: &str, meddler: Meddler) -> Self {
        Self::start(&[target], meddler, true)
    }

    /// Gives connections to the `targets` in turn, as a balancer does.
    pub fn to_each(targets: &[&str], meddler: Meddler) -> Self {
        Self::start(targets, meddler, false)
    }

    fn start(targets: &[&str], meddler: Meddler, is_both_ways: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut targets = Vec::from_iter(targets.iter().map(|&target| target.to_owned())).into_iter().cycle();
        let shared = Arc::new(Shared {
            recording: Mutex::default(),
            meddler: meddler.into(),
            is_both_ways,
            dropped: false.into(),
        });
        let relay = Self { address: listener.local_addr().unwrap().to_string(), shared: shared.clone() };
        thread::spawn(move || {
            for worker in listener.incoming().flatten().take_while(|_| !shared.dropped.load(Ordering::SeqCst)) {
                let Ok(coordinator) = TcpStream::connect(targets.next().unwrap()) else { continue };
                for (from, to, upward) in [(&worker, &coordinator, true), (&coordinator, &worker, false)] {
                    let (from, to, shared) = (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    thread::spawn(move || shared.carry(from, to, upward));
                }
            }
        });
        relay
    }

    /// Every frame so far, both ways.
    pub fn recording(&self) -> Vec<u8> {
        self.shared.recording.lock().unwrap().clone()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.dropped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(&self.address);
    }
}

impl Shared {
    fn carry(&self, mut from: TcpStream, mut to: TcpStream, upward: bool) {
        let _ = to.set_nodelay(true);
        for number in 0.. {
            let Some(mut frame) = read_frame(&mut from) else { break };
            self.recording.lock().unwrap().extend(&frame);
            let goes_on = !(upward || self.is_both_ways) || self.meddler.lock().unwrap()(number, &mut frame);
            if to.write_all(&frame).is_err() || !goes_on {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    }
}

fn read_frame(stream: &mut TcpStream) -> Option<Vec<u8>> {
    let mut prefix = [0; 4];
    stream.read_exact(&mut prefix).ok()?;
    let mut body = vec![0; u16::from_le_bytes([prefix[0], prefix[1]]).into()];
    stream.read_exact(&mut body).ok()?;
    Some([&prefix[..], &body].concat())
}

//! Ctrl-C and SIGTERM, in every command. A container's PID 1 would ignore them without a handler.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use base::{stderr, stop};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// How long a stop may wait for a new checkpoint, or for requests to drain.
const WORK_WAIT: Duration = Duration::from_secs(5);
/// How long a node then has to tell its peers.
const GOODBYE_WAIT: Duration = Duration::from_secs(1);
/// How long a launcher waits for its nodes to do both.
const CHILDREN_WAIT: Duration = Duration::from_secs(8);
/// How long the last message may take, since nobody may be reading.
const MESSAGE_WAIT: Duration = Duration::from_millis(200);

/// If this variable is 1, the process ends when its standard input does, and so cannot outlive whatever started it.
pub(super) const WATCH_STDIN: &str = "COTANGENT_WATCH_STDIN";

/// What a stop waits for. The main thread ends the process sooner if it can.
pub(super) static HAS_WORK_TO_SAVE: AtomicBool = AtomicBool::new(false);
pub(super) static HAS_PEERS: AtomicBool = AtomicBool::new(false);
pub(super) static HAS_CHILDREN: AtomicBool = AtomicBool::new(false);

/// What the process says when it is cut short, if it is not the usual. None is silence.
pub(super) static LAST_WORDS: OnceLock<Option<&'static str>> = OnceLock::new();

pub(super) fn listen() -> Result<()> {
    let cannot = |error| Error::failed(format!("cannot listen for signals: {error}"));
    // With SIGXFSZ caught, a file size limit is an error like a full disk.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ]).map_err(cannot)?;
    let listener = move || {
        signals.forever().find(|&signal| signal != SIGXFSZ);
        wind_down()
    };
    if std::env::var_os(WATCH_STDIN).is_some_and(|value| value == "1") {
        thread::Builder::new().spawn(end_with_stdin).map_err(cannot)?;
    }
    thread::Builder::new().name("signals".into()).spawn(listener).map(drop).map_err(cannot)
}

fn end_with_stdin() {
    let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
    stop::exit()
}

fn wind_down() {
    stop::request();
    wait_while(WORK_WAIT, || HAS_WORK_TO_SAVE.load(Relaxed));
    stop::make_urgent();
    wait_while(GOODBYE_WAIT, || HAS_PEERS.load(Relaxed));
    if HAS_CHILDREN.load(Relaxed) {
        thread::sleep(CHILDREN_WAIT);
    }
    if let Some(words) = LAST_WORDS.get().copied().unwrap_or(Some("error: it was told to stop"))
        && let Ok(speaker) = thread::Builder::new().spawn(|| stderr::say(words))
    {
        wait_while(MESSAGE_WAIT, || !speaker.is_finished());
    }
    stop::exit()
}

fn wait_while(longest: Duration, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while condition() && started.elapsed() < longest {
        thread::sleep(Duration::from_millis(5));
    }
}

//! Ctrl-C and SIGTERM, in every command. A container's PID 1 would ignore them without a handler.
//!
//! The command runs on a thread of its own. The main thread waits for it, and ends the process by returning.

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use base::memory;
use base::stop::{Pending, Stop};
use base::sync::spawn;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// How long a standing worker lets its runs go on, unless a second signal comes.
const RUNS_WAIT: Duration = Duration::from_secs(300);
/// How long a stop may wait for a new checkpoint, or for requests to drain.
const WORK_WAIT: Duration = Duration::from_secs(5);
/// How long a node then has to tell its peers.
const GOODBYE_WAIT: Duration = Duration::from_secs(1);
/// How long a launcher waits for its nodes to do both.
const CHILDREN_WAIT: Duration = Duration::from_secs(8);
/// How long the last message may take, since nobody may be reading.
const MESSAGE_WAIT: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(5);
/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;
/// Rust's own status for a panic.
const PANICKED: u8 = 101;

/// If this variable is 1, the process ends when its standard input does, and so cannot outlive whatever started it.
pub(super) const WATCH_STDIN: &str = "COTANGENT_WATCH_STDIN";

enum Event {
    Finished(ExitCode),
    Signal,
    InputClosed,
    /// It needs more memory, and the disk cannot take its place.
    NoRoom(Error),
}

/// Gives the `command`'s status, or a failure if it had to be cut short.
pub(super) fn supervise(stop: &Stop, command: impl FnOnce() -> ExitCode + Send + 'static) -> Result<ExitCode> {
    let (sender, events) = mpsc::channel();
    // With SIGXFSZ caught, a file size limit is an error like a full disk.
    let signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ]);
    let mut signals = signals.map_err(|error| Error::failed(format!("cannot listen for signals: {error}")))?;
    let on_signal = sender.clone();
    spawn("signals", move || {
        signals.forever().filter(|&signal| signal != SIGXFSZ).try_for_each(|_| on_signal.send(Event::Signal))
    })?;
    if std::env::var_os(WATCH_STDIN).is_some_and(|value| value == "1") {
        let on_close = sender.clone();
        spawn("standard input", move || {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            on_close.send(Event::InputClosed)
        })?;
    }
    let on_no_room = sender.clone();
    memory::start(move |error| drop(on_no_room.send(Event::NoRoom(error))));
    let run =
        move || sender.send(Event::Finished(panic::catch_unwind(AssertUnwindSafe(command)).unwrap_or(PANICKED.into())));
    let started = thread::Builder::new().stack_size(STACK_BYTES).spawn(run);
    started.map_err(|error| Error::failed(format!("cannot start a thread for the command: {error}")))?;

    let last_event = match events.recv().ok() {
        Some(Event::Signal) => wind_down(stop, &events),
        other => other,
    };
    if let Some(Event::Finished(status)) = last_event {
        return Ok(status);
    }
    stop.remove_unfinished();
    if let Some(Event::NoRoom(error)) = last_event { Err(error) } else { Ok(ExitCode::FAILURE) }
}

/// Gives the command time to end by itself. None if it did not.
fn wind_down(stop: &Stop, events: &Receiver<Event>) -> Option<Event> {
    stop.request();
    let wait_for = |pending, longest| wait_while(events, longest, false, || stop.waits_for(pending));
    let event = wait_while(events, RUNS_WAIT, true, || stop.waits_for(Pending::Runs));
    let event = event.or_else(|| wait_for(Pending::Work, WORK_WAIT));
    stop.make_urgent();
    let event = event.or_else(|| wait_for(Pending::Peers, GOODBYE_WAIT));
    event.or_else(|| wait_for(Pending::Children, CHILDREN_WAIT)).or_else(|| {
        let words = stop.last_words()?;
        let speaker = spawn("last words", move || tracing::error!("{words}")).ok()?;
        wait_while(events, MESSAGE_WAIT, false, || !speaker.is_finished())
    })
}

fn wait_while(
    events: &Receiver<Event>,
    longest: Duration,
    heeds_signals: bool,
    condition: impl Fn() -> bool,
) -> Option<Event> {
    let started = Instant::now();
    while condition() && started.elapsed() < longest {
        match events.recv_timeout(POLL) {
            Ok(Event::Signal) if heeds_signals => break,
            Ok(Event::Signal) | Err(_) => {}
            Ok(event) => return Some(event),
        }
    }
    None
}

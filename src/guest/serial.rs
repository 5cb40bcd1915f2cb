//! A guest's serial ports: the log on the first, diagnostics on the second, and a job's results on the third.

use std::fs::File;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

use rustix::fs::{Mode, OFlags};
use rustix::stdio::{dup2_stderr, dup2_stdout};
use rustix::termios::{OptionalActions, tcdrain, tcgetattr, tcsetattr};

pub(super) struct Ports {
    log: File,
    console: File,
    relay: JoinHandle<io::Result<u64>>,
}

/// Sends stdout and stderr to the second port, and returns the first.
pub(super) fn connect() -> io::Result<(Ports, File)> {
    let (log, console) = (open("/dev/ttyS0")?, open("/dev/ttyS1")?);
    // A serial port counts as a terminal, but its far end is a file. Behind a pipe the node prints plain lines.
    let (mut reader, writer) = io::pipe()?;
    let mut port = console.try_clone()?;
    let relay = thread::Builder::new().spawn(move || io::copy(&mut reader, &mut port))?;
    redirect_output(&writer)?;
    let for_node = log.try_clone()?;
    Ok((Ports { log, console, relay }, for_node))
}

/// The third port. Closing it waits only so long for its last bytes, so drain it first.
pub(super) fn results_port() -> io::Result<File> {
    open("/dev/ttyS2")
}

/// Waits until every byte has left the machine. Errors are dropped, as there is nowhere left to report them.
pub(super) fn drain(ports: Option<Ports>) {
    let _ = io::stdout().flush();
    if let Some(ports) = ports {
        // This closes the pipe's last writers, so the relay ends.
        if redirect_output(&ports.console).is_ok() {
            let _ = ports.relay.join();
        }
        let _ = tcdrain(&ports.log);
    }
    let _ = tcdrain(io::stderr());
}

fn redirect_output(to: &impl rustix::fd::AsFd) -> io::Result<()> {
    dup2_stdout(to)?;
    Ok(dup2_stderr(to)?)
}

fn open(path: &str) -> io::Result<File> {
    let port = rustix::fs::open(path, OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    let mut settings = tcgetattr(&port)?;
    settings.make_raw();
    settings.set_speed(115_200)?;
    tcsetattr(&port, OptionalActions::Now, &settings)?;
    Ok(port.into())
}

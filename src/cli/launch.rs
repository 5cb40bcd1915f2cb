//! Starting a run's nodes as child processes on loopback, and seeing them all end.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use autodiff::tensor::kernel::threads;
use base::cause::Cause;
use base::error::{Error, Result};
use base::files;
use base::stop::{Pending, Stop, Unfinished};
use link::Node;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::signals;
use super::status::{BAD_INPUT, FAILED};
use crate::runtime::{Roster, log};

/// How long the others get, once one node has failed, to log the cause and leave.
const GRACE: Duration = Duration::from_secs(4);
/// The status that the nodes are asked to end with if training diverges.
const DIVERGED: u8 = 3;
const POLL: Duration = Duration::from_millis(5);

/// A party and its config file.
type Configured = (Node, PathBuf);

/// A child that is killed if it is dropped while it runs.
pub(super) struct Running(String, Child);

impl Running {
    /// That of its party.
    pub(super) fn name(&self) -> &str {
        &self.0
    }

    /// None while it runs.
    pub(super) fn status(&mut self) -> Option<ExitStatus> {
        self.1.try_wait().ok().flatten()
    }

    /// Tells it to stop, unless it has.
    pub(super) fn terminate(&mut self) {
        if self.status().is_none() {
            let _ = kill_process(Pid::from_child(&self.1), Signal::TERM);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.1.kill();
        let _ = self.1.wait();
    }
}

/// A folder for the nodes' inputs, removed when dropped or when the process is stopped.
pub(super) struct Scratch {
    folder: tempfile::TempDir,
    _unfinished: Unfinished,
}

impl Scratch {
    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }
}

pub(super) fn scratch(stop: &Stop) -> Result<Scratch> {
    let folder = tempfile::Builder::new().prefix("cotangent-").tempdir();
    let folder = folder.map_err(|error| Error::writing(&std::env::temp_dir(), error))?;
    Ok(Scratch { _unfinished: stop.guard(folder.path()), folder })
}

/// The folder for a new run: `chosen` if nothing would be lost there, or else the first free `runs/TASK-NUMBER`.
pub(super) fn folder(chosen: Option<PathBuf>, task: &str) -> Result<PathBuf> {
    let Some(folder) = chosen else {
        let runs = Path::new("runs");
        files::create_folder(runs).map_err(|error| Error::writing(runs, error))?;
        let taken =
            |made: &std::io::Result<()>| made.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists);
        let attempts = (1_u64..).map(|number| PathBuf::from(format!("runs/{task}-{number}")));
        let mut attempts = attempts.map(|folder| (std::fs::create_dir(&folder), folder));
        let (made, folder) = attempts.find(|(made, _)| !taken(made)).expect("some number is free");
        let made = made.and_then(|()| files::sync_folder(runs));
        return made.map(|()| folder.clone()).map_err(|error| Error::writing(&folder, error));
    };
    let entries: Vec<PathBuf> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    if folder.is_file() || !entries.iter().all(|path| log::is_false_start(path)) {
        let others =
            if task == "train" { "choose another, or continue its run with --resume" } else { "or choose another" };
        return Err(Error::input(format!("{} is not an empty folder. Remove it, {others}.", folder.display())));
    }
    let cleared = entries.iter().try_for_each(std::fs::remove_file).and_then(|()| files::create_folder(&folder));
    cleared.map(|()| folder.clone()).map_err(|error| Error::writing(&folder, error))
}

/// Every party of a job, which is the config of each.
pub(super) fn parties(roster: &Roster, job: &Path) -> Vec<Configured> {
    roster.ids().map(|node| (roster.node(node), job.to_owned())).collect()
}

/// An option and its value as one argument, so that no value can be taken for an option.
pub(super) fn option(name: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_iter([name.as_ref(), "=".as_ref(), value.as_ref()])
}

/// Runs `nodes`, the coordinator first, with their output in `out` and `options` on each command line.
pub(super) fn run(nodes: &[Configured], out: &Path, options: &[OsString], stop: &Stop) -> Result<()> {
    stop.set(Pending::Children, true);
    // The workers compute at the same time, so they divide this machine's cores.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = |share: usize| std::env::var_os(threads::VARIABLE).unwrap_or(share.clamp(1, 1024).to_string().into());
    let mut coordinator = start(&nodes[0], "127.0.0.1:0", out, options, &threads(cores))?;
    let address = announced_address(&mut coordinator.1, stop);
    let mut options = options.to_vec();
    if address.is_none() && !stop.is_requested() && coordinator.1.wait().is_ok_and(|status| status.success()) {
        // It had no need of the workers, which now only check their own files.
        options.push("--left-alone".into());
    } else if address.is_none() {
        return wait(vec![coordinator], stop);
    }
    let (mut running, address) = (vec![coordinator], address.as_deref().unwrap_or("127.0.0.1:0"));
    for node in &nodes[1..] {
        running.push(start(node, address, out, &options, &threads(cores / (nodes.len() - 1)))?);
    }
    wait(running, stop)?;
    stop.set(Pending::Children, false);
    Ok(())
}

/// None if the coordinator ends without opening its port, or if this process is told to stop first.
fn announced_address(coordinator: &mut Child, stop: &Stop) -> Option<String> {
    let announcement = coordinator.stdout.take().expect("its output is piped");
    let pause = Timespec::try_from(10 * POLL).expect("it is short");
    while poll(&mut [PollFd::new(&announcement, PollFlags::IN)], Some(&pause)).unwrap_or(0) == 0 {
        if stop.is_requested() {
            return None;
        }
    }
    BufReader::new(announcement).lines().next()?.ok()
}

fn start(
    (node, config): &Configured,
    address: &str,
    out: &Path,
    options: &[OsString],
    threads: &OsStr,
) -> Result<Running> {
    start_node(&node.name, config, out, |command| {
        command.args(["--launched", "--role", &node.role.to_string(), "--address", address]);
        command.arg(option("--diverged-status", DIVERGED.to_string())).args(options);
        command.env(threads::VARIABLE, threads).stdout(Stdio::piped());
    })
}

/// Starts the party with this `name` in a `config`. `complete` adds the rest of its command.
pub(super) fn start_node(
    name: &str,
    config: &Path,
    out: &Path,
    complete: impl FnOnce(&mut Command),
) -> Result<Running> {
    let spawn = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("node").args([option("--name", name), option("--config", config), option("--out", out)]);
        complete(&mut command);
        // The child watches this pipe, so it ends with its launcher however that ends.
        command.env(signals::WATCH_STDIN, "1").stdin(Stdio::piped()).spawn()
    };
    spawn()
        .map(|child| Running(name.into(), child))
        .map_err(|error| Error::failed(format!("cannot start {name}: {error}")))
}

fn wait(mut running: Vec<Running>, stop: &Stop) -> Result<()> {
    let (mut failures, mut deadline, mut stopping): (Vec<(String, ExitStatus)>, _, _) = (Vec::new(), None, false);
    while !running.is_empty() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        std::thread::sleep(POLL);
        if stop.is_requested() && !std::mem::replace(&mut stopping, true) {
            running.iter_mut().for_each(Running::terminate);
        }
        running.retain_mut(|node| {
            let status = node.status();
            failures.extend(status.filter(|status| !status.success()).map(|status| (node.name().to_owned(), status)));
            status.is_none()
        });
        // A node that was killed told the others nothing, so they would only wait for it.
        let grace = |(_, status): &(_, ExitStatus)| if status.code().is_some() { GRACE } else { Duration::ZERO };
        deadline = deadline.or(failures.iter().map(grace).min().map(|grace| Instant::now() + grace));
    }
    // The others only echo a node that was killed or that had bad input.
    let origin = failures.iter().find(|(_, status)| status.code() != Some(FAILED.into())).or(failures.first());
    match origin {
        None => Ok(()),
        Some(_) if stopping => Err(Error::new(Cause::Interrupted, "the run was stopped")),
        Some((name, status)) => Err(error_of_exit(name, *status)),
    }
}

fn error_of_exit(name: &str, status: ExitStatus) -> Error {
    match (status.code().and_then(|code| u8::try_from(code).ok()), status.signal().and_then(Signal::from_named_raw)) {
        (Some(BAD_INPUT), _) => Error::input(format!("{name} refused its input")),
        (Some(DIVERGED), _) => Error::new(Cause::NotFinite, "the run failed, and would fail the same way again"),
        (Some(FAILED), _) => Error::failed("the run failed"),
        // Only a refused allocation aborts a node, and resuming would meet the same refusal.
        (_, Some(Signal::ABORT)) => Error::input(format!(
            "{name} ran out of memory. Use a smaller table, or train with lower `hidden`, `top`, `batch` or `bins`"
        )),
        (_, Some(Signal::KILL)) => Error::failed(format!(
            "the run failed: {name} ended with {status}. If it ran out of memory, shrink the model or the table"
        )),
        _ => Error::failed(format!("the run failed: {name} ended with {status}")),
    }
}

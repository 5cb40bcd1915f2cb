//! Being PID 1: bring the machine up, run its node, report how that went, and power off.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use base::error::{Error, Result};
use rustix::mount::{MountFlags, mount};
use rustix::system::{RebootCommand, finit_module, reboot};

use super::layout::{INIT, LEDGER, MANIFEST, MODULES, NODE_CONFIG, NODE_FOLDER, RESULTS};
use super::manifest::Manifest;
use super::serial::Ports;
use super::{ledger, network, outputs, serial};
use crate::ledger::Mirror;

/// What a guest's node is started with.
pub(crate) struct Boot {
    /// The command line, without the program's name.
    pub(crate) arguments: Vec<String>,
    /// The first serial port, which carries the node's log and nothing else.
    pub(crate) log: File,
}

/// Whether the kernel started this process from a guest image. A container's PID 1 has no manifest at its root.
pub(crate) fn is_guest() -> bool {
    let root = Path::new("/");
    std::process::id() == 1
        && std::env::args_os().next().is_some_and(|name| name == root.join(INIT))
        && root.join(MANIFEST).is_file()
}

/// The Ethernet frames that this guest has sent and received. `None` outside a guest.
pub(crate) fn frame_counts() -> Option<(u64, u64)> {
    is_guest().then(network::frame_counts).flatten()
}

/// Where a guest sends the entries of its ledger. `None` outside a guest.
pub(crate) fn ledger_mirror() -> Result<Option<Mirror>> {
    is_guest().then(ledger::mirror).transpose().map_err(cannot("open its third serial port"))
}

/// Runs `node`, which says whether it succeeded, and powers the machine off. Call it only if [`is_guest`].
pub(crate) fn run(node: impl FnOnce(Boot) -> bool) -> ExitCode {
    let mut ports = None;
    let run = || bring_up(&mut ports).and_then(|(manifest, log)| run_node(&manifest, log, node));
    // A panic has printed its message already.
    let succeeded = panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or(Ok(false)).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        false
    });
    power_off(succeeded, ports);
    // The kernel panics when PID 1 exits, which stops QEMU as well.
    ExitCode::FAILURE
}

fn run_node(manifest: &Manifest, log: File, node: impl FnOnce(Boot) -> bool) -> Result<bool> {
    let mut arguments =
        Vec::from(["node", "--role", &manifest.role.to_string(), "--config", NODE_CONFIG].map(String::from));
    let Some(name) = &manifest.name else { return Ok(node(Boot { arguments, log })) };
    arguments.extend([format!("--name={name}"), format!("--out={RESULTS}"), format!("--ledger={LEDGER}")]);
    let port = serial::results_port().map_err(cannot("open its third serial port"))?;
    let succeeded = outputs::with_pulse(&port, || node(Boot { arguments, log }));
    if succeeded {
        outputs::send(Path::new(RESULTS), &port)?;
        rustix::termios::tcdrain(&port).map_err(cannot("send its results"))?;
    }
    Ok(succeeded)
}

/// Returns the port for the log. The `ports` are set as soon as they are open, so that a failure can be sent too.
fn bring_up(ports: &mut Option<Ports>) -> Result<(Manifest, File)> {
    for (kind, target) in [("devtmpfs", "/dev"), ("proc", "/proc"), ("sysfs", "/sys")] {
        mount(kind, target, kind, MountFlags::NOSUID, None).map_err(cannot(format!("mount {target}")))?;
    }
    let (opened, log) = serial::connect().map_err(cannot("open its two serial ports"))?;
    *ports = Some(opened);
    let root = Path::new("/");
    let manifest = Manifest::read(&root.join(MANIFEST))?;
    load_modules(&root.join(MODULES)).map_err(cannot("load a module; is it this kernel's own, and uncompressed?"))?;
    network::configure(manifest.address).map_err(cannot("set its address; is the e1000 driver in the image?"))?;
    std::env::set_current_dir(root.join(NODE_FOLDER)).map_err(cannot("enter its folder"))?;
    eprintln!("guest: {} is up at {}", manifest.name.as_ref().unwrap_or(&manifest.role.to_string()), manifest.address);
    Ok((manifest, log))
}

fn cannot<E: Display>(action: impl Display) -> impl FnOnce(E) -> Error {
    move |error| Error::failed(format!("the guest cannot {action} ({error})"))
}

/// Loads in order of name, which is the order that the image was given them.
fn load_modules(folder: &Path) -> io::Result<()> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<PathBuf>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| Ok(finit_module(File::open(path)?, c"", 0)?))
}

fn power_off(succeeded: bool, ports: Option<Ports>) {
    // QEMU exits with 0 however the guest fared, so qemu/boot reads this line instead.
    let _ = writeln!(io::stderr(), "guest: {}", if succeeded { "finished" } else { "failed" });
    network::drain();
    serial::drain(ports);
    let _ = reboot(RebootCommand::PowerOff);
}

//! `cotangent image`: packs guests, and unpacks what they hand back.

use super::ledger::Ledgers;
use std::path::PathBuf;

use base::context::RunContext;
use base::error::{Error, Result};

use crate::guest::{self, Image};
use crate::job::Job;

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["guest", "job", "unpack"]))]
#[command(after_help = "Examples:\n  cotangent image guest-images/coordinator --files prepared/coordinator \\\n    \
    --init cotangent --module e1000.ko --out coordinator.cpio\n  \
    cotangent image --job job.toml --init cotangent --module e1000.ko --out images")]
pub(crate) struct Arguments {
    /// The folder with the guest's manifest.toml and node.toml
    #[arg(requires = "files")]
    guest: Option<PathBuf>,
    /// The folder with the files that the manifest lists
    #[arg(long, value_name = "DIR", conflicts_with_all = ["job", "unpack"])]
    files: Option<PathBuf>,
    /// Pack a guest for each party of this job instead
    #[arg(long, value_name = "FILE")]
    job: Option<PathBuf>,
    /// Check and unpack the results that a job's guest sent to its third serial port
    #[arg(long, value_name = "FILE", conflicts_with_all = ["init", "modules"])]
    unpack: Option<PathBuf>,
    /// The static cotangent binary that the guest boots into
    #[arg(long, value_name = "FILE", required_unless_present = "unpack")]
    init: Option<PathBuf>,
    /// An uncompressed kernel module; repeat it to load several, in order
    #[arg(long = "module", value_name = "FILE")]
    modules: Vec<PathBuf>,
    /// The initramfs to write, or a folder for --job and --unpack. No file is overwritten
    #[arg(long, value_name = "PATH", required_unless_present = "ledger_only")]
    out: Option<PathBuf>,
    #[command(flatten)]
    ledgers: Ledgers,
    /// With --unpack: only add the guest's entries to the ledger, as for a guest that has failed
    #[arg(long, requires = "unpack", conflicts_with = "out")]
    ledger_only: bool,
}

pub(crate) fn run(arguments: Arguments, context: &RunContext) -> Result<()> {
    let Arguments { guest, files, job, unpack, init, modules, out, ledgers, .. } = arguments;
    match (guest.zip(files), job, unpack, init.zip(out.clone())) {
        (Some((guest, files)), _, _, Some((init, out))) => Image::gather(&guest, &files, &init, &modules)?.save(&out),
        (_, Some(job), _, Some((init, out))) => {
            let job = Job::read(&job)?;
            guest::pack_job(
                &job,
                &init,
                &modules,
                [&ledgers.folder()?, &super::launch::folder(Some(out), "image")?],
                context,
            )
        }
        (_, _, Some(capture), _) => guest::unpack(&capture, &ledgers.folder()?, out.as_deref(), &context.stop),
        _ => Err(Error::input("give a guest's folder, --job or --unpack. See --help.")),
    }
}

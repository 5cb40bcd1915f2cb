//! `cotangent overlap`: how many ids the label holder shares with each partner, on local processes.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::Result;
use base::files;

use super::tables::Tables;
use super::{launch, output};
use crate::job::overlap::Overlaps;
use crate::job::summary;
use crate::report;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent overlap job.toml")]
pub(super) struct Arguments {
    /// A job file. It needs no label, and its tables need only their ids
    job: PathBuf,
    #[command(flatten)]
    tables: Tables,
    /// A new or empty folder for the logs and summary.json [default: they are not kept]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Arguments { job: path, tables, out, json }: Arguments, context: &RunContext) -> Result<()> {
    let job = tables.read_unlabelled_job(&path)?;
    job.check_partners()?;
    let scratch = launch::scratch(&context.stop)?;
    let out = out.unwrap_or_else(|| scratch.path().into());
    show_results(&tables.launch((&job, &path), "overlap", Some(out), vec!["--overlap".into()], &context.stop)?, json)
}

pub(super) fn show_results(out: &Path, json: bool) -> Result<()> {
    let overlaps: Overlaps = files::read_json(&out.join(summary::FILE_NAME))?;
    output::print(&if json { output::json(&overlaps) } else { report::survey::overlap_text(&overlaps) })
}

//! `cotangent screen`: what each of the partners' columns would add, on local processes.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::Result;
use base::files;

use super::output;
use super::tables::Tables;
use crate::job::summary::{self, Screening};
use crate::report;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent screen job.toml --out runs/screening")]
pub(super) struct Arguments {
    /// A job file, as `init` writes
    job: PathBuf,
    #[command(flatten)]
    tables: Tables,
    /// A new or empty folder for the report [default: runs/screen-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Arguments { job: path, tables, out, json }: Arguments, context: &RunContext) -> Result<()> {
    let job = tables.read_job(&path)?.for_screening()?;
    show_results(&tables.launch((&job, &path), "screen", out, vec!["--screen".into()], &context.stop)?, json)
}

pub(super) fn show_results(out: &Path, json: bool) -> Result<()> {
    let screening: Screening = files::read_json(&out.join(summary::FILE_NAME))?;
    output::print(&if json { output::json(&screening) } else { report::survey::screening_text(&screening) })?;
    tracing::info!("The report is {}", out.join("report.html").display());
    Ok(())
}

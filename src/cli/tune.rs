//! `cotangent tune`: a search for a model's settings, on local processes.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::Result;
use base::files;

use super::status::Statuses;
use super::tables::Tables;
use super::{launch, output};
use crate::job::tune::{self, RUN_LIMIT, Tuning};
use crate::report;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent tune job.toml --runs 20 --out runs/tuned")]
pub(super) struct Arguments {
    /// A job file. What it sets under [model] and [train] is kept, and the other settings are searched
    job: PathBuf,
    #[command(flatten)]
    runs: Runs,
    #[command(flatten)]
    tables: Tables,
    /// A new or empty folder for runs.csv, and for the best job and its model [default: runs/tune-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub(super) statuses: Statuses,
}

#[derive(clap::Args, Debug)]
pub(super) struct Runs {
    /// The most training runs in the search. Between sites, the coordinator's number counts [default: 20]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=RUN_LIMIT as i64))]
    pub(super) runs: Option<u16>,
}

impl Runs {
    pub(super) fn count(&self) -> usize {
        self.runs.unwrap_or(20).into()
    }
}

pub(super) fn run(Arguments { job: path, runs, tables, out, json, .. }: Arguments, context: &RunContext) -> Result<()> {
    let job = tables.read_job(&path)?;
    tune::check(&job)?;
    let options = vec!["--tune".into(), launch::option("--runs", runs.count().to_string())];
    show_results(&tables.launch((&job, &path), "tune", out, options, &context.stop)?, json)
}

pub(super) fn show_results(out: &Path, json: bool) -> Result<()> {
    let tuning: Tuning = files::read_json(&out.join(tune::FILE_NAME))?;
    output::print(&if json { output::json(&tuning) } else { report::survey::tuning_text(&tuning) })?;
    tracing::info!("runs.csv, and run {}'s best.toml, model and report.html, are in {}", tuning.best, out.display());
    Ok(())
}

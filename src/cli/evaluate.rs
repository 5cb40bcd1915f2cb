//! `cotangent evaluate`: judges a trained model on a job's labelled tables, on local processes.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::Result;
use base::files;

use super::tables::Tables;
use super::{launch, output};
use crate::job::summary::{self, Evaluated};
use crate::report;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent evaluate next-month.toml --model runs/first --out runs/review")]
pub(super) struct Arguments {
    /// A job file whose tables hold the new rows, with their labels
    job: PathBuf,
    /// The folder that `train` wrote
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    #[command(flatten)]
    tables: Tables,
    /// A new or empty folder for the report and the predictions [default: runs/evaluate-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments, context: &RunContext) -> Result<()> {
    let options = vec![launch::option("--evaluate", &arguments.model)];
    let job = arguments.tables.read_job(&arguments.job)?;
    let out = arguments.tables.launch((&job, &arguments.job), "evaluate", arguments.out, options, &context.stop)?;
    show_results(&out, arguments.json)
}

pub(super) fn show_results(out: &Path, json: bool) -> Result<()> {
    let summary: Evaluated = files::read_json(&out.join(summary::FILE_NAME))?;
    output::print(&if json { output::json(&summary) } else { report::job::evaluation_text(&summary) })?;
    let files = if summary.from_sums { "report.html is" } else { "report.html and predictions.csv are" };
    tracing::info!("{files} in {}", out.display());
    Ok(())
}

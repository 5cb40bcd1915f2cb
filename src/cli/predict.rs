//! `cotangent predict`: scores a job's tables with a trained model, on local processes.

use std::path::{Path, PathBuf};
use table::Part;

use base::context::RunContext;
use base::error::Result;
use base::files;

use super::tables::Tables;
use super::{launch, output};
use crate::job::{predictions, summary};
use crate::report;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent predict next-month.toml --model runs/first --out runs/scores")]
pub(super) struct Arguments {
    /// A job file whose tables hold the rows to score; they need no label
    job: PathBuf,
    /// The folder that `train` wrote
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    #[command(flatten)]
    tables: Tables,
    /// A new or empty folder for the predictions [default: runs/predict-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write each row's contributions, and its strongest reasons
    #[arg(long)]
    explain: bool,
    /// Score with the label holder's own model, and ask no partner
    #[arg(long)]
    alone: bool,
    /// Score only the ids in one of N equal parts. I counts from 0 or from 1, since N/N is 0/N
    #[arg(long, value_name = "I/N")]
    part: Option<Part>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments, context: &RunContext) -> Result<()> {
    let mut options = vec![launch::option("--predict", &arguments.model)];
    options.extend(arguments.explain.then(|| "--explain".into()));
    options.extend(arguments.alone.then(|| "--alone".into()));
    let mut job = arguments.tables.read_job(&arguments.job)?;
    job.scores_alone = arguments.alone;
    job.keep_to(arguments.part)?;
    options.extend(arguments.part.map(|part| launch::option("--part", part.to_string())));
    let out = arguments.tables.launch((&job, &arguments.job), "predict", arguments.out, options, &context.stop)?;
    show_results(&out, arguments.json, arguments.explain)
}

pub(super) fn show_results(out: &Path, json: bool, is_explained: bool) -> Result<()> {
    let summary = files::read_json(&out.join(summary::FILE_NAME))?;
    output::print(&if json { output::json(&summary) } else { report::job::scoring_text(&summary) })?;
    tracing::info!("They are in {}", out.join(predictions::FILE_NAME).display());
    if is_explained {
        tracing::info!("Their contributions are in {}", out.join(predictions::CONTRIBUTIONS).display());
    }
    Ok(())
}

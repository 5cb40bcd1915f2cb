//! `cotangent study`: prepares the nodes' files, launches them, and reports from their logs.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::Result;
use base::files::{self, Access};
use base::stop::Stop;
use cotangent_verify::Run;
use link::{Node, Role};

use super::verify::error_of;
use super::{launch, output};
use crate::job::summary;
use crate::report;
use crate::study::{self, Definition, StudyResults};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent study --quick --out runs/first")]
pub(super) struct Arguments {
    /// One seed and a small budget; the derivative checks stay
    #[arg(long)]
    quick: bool,
    /// A new or empty folder for the logs and results [default: runs/study-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Run this study instead of the paper's
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the paper's study, to copy and change
    #[arg(long, exclusive = true)]
    print_config: bool,
    /// Only write each node's files, to start the nodes elsewhere
    #[arg(long, value_name = "DIR", conflicts_with_all = ["out", "json"])]
    prepare: Option<PathBuf>,
    /// Only verify the logs in a folder, and write their results there
    #[arg(long, value_name = "DIR", conflicts_with_all = ["out", "quick", "config", "prepare"])]
    collect: Option<PathBuf>,
}

pub(super) fn run(arguments: Arguments, context: &RunContext) -> Result<()> {
    let Arguments { quick, out, json, config, print_config, prepare, collect: logs } = arguments;
    if print_config {
        return output::print(Definition::PAPER);
    }
    if let Some(logs) = logs {
        return collect(&logs, json, &context.stop);
    }
    let definition = config.map_or_else(|| Ok(Definition::paper()), |path| Definition::read(&path))?;
    let definition = if quick { definition.quick() } else { definition };
    if prepare.is_some() {
        return study::prepare(definition, &launch::folder(prepare, "study")?);
    }
    let (out, scratch) = (launch::folder(out, "study")?, launch::scratch(&context.stop)?);
    study::prepare(definition, scratch.path())?;
    let nodes = [Role::Coordinator, Role::WorkerModel, Role::WorkerFeature]
        .map(|role| (Node { name: role.to_string(), role }, scratch.path().join(role.to_string()).join("node.toml")));
    launch::run(&nodes, &out, &[], &context.stop)?;
    collect(&out, json, &context.stop)
}

fn collect(folder: &Path, json: bool, stop: &Stop) -> Result<()> {
    let run = Run::read(folder).map_err(error_of)?;
    let summary = StudyResults::of(&run, &run.check_logs().map_err(error_of)?)?;
    let summary_json = output::json(&summary);
    files::write_atomic(&folder.join(summary::FILE_NAME), Access::Usual, summary_json.as_bytes(), stop)?;
    files::write_atomic(
        &folder.join("report.html"),
        Access::Usual,
        report::study_page::page(&summary).as_bytes(),
        stop,
    )?;
    output::print(&if json { summary_json } else { report::study::text(&summary) })?;
    tracing::info!("The logs verify. They, summary.json and report.html are in {}", folder.display());
    Ok(())
}

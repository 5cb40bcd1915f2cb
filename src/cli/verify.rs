//! `cotangent verify`: checks one run, or compares two.

use std::path::PathBuf;

use cotangent_verify::{Fault, Report, Run};
use serde_json::json;

use crate::error::Result;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent verify runs/study-1 runs/study-2")]
pub(super) struct Arguments {
    /// A folder with each node's log
    run: PathBuf,
    /// A second run, which must agree with the first on every number and byte count
    #[arg(value_name = "RUN")]
    other: Option<PathBuf>,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let folders: Vec<PathBuf> = [arguments.run].into_iter().chain(arguments.other).collect();
    let verdict = check(&folders);
    if arguments.json {
        super::print(&super::json(&match &verdict {
            Ok(reports) => json!({"ok": true, "digest": reports[0].digest, "runs": reports}),
            Err(fault) => json!({"ok": false, "fault": fault}),
        }))?;
    } else if let Ok(reports) = &verdict {
        for (folder, report) in folders.iter().zip(reports) {
            super::print(&format!("{}\n{report}\n", folder.display()))?;
        }
        super::print(if reports.len() > 1 { "The two runs agree.\n" } else { "The run is consistent.\n" })?;
    }
    Ok(verdict.map(drop)?)
}

fn check(folders: &[PathBuf]) -> std::result::Result<Vec<Report>, Fault> {
    let runs = folders.iter().map(|folder| Run::read(folder)).collect::<std::result::Result<Vec<_>, _>>()?;
    let reports = runs.iter().map(Run::check).collect::<std::result::Result<_, _>>()?;
    runs[1..].iter().try_for_each(|other| runs[0].compare(other))?;
    Ok(reports)
}

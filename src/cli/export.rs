//! `cotangent export`: a whole model in one file, for a validator.

use std::path::PathBuf;

use base::context::RunContext;
use base::error::Result;

use crate::export::{self, PointScale};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent export runs/first --to model.json")]
pub(super) struct Arguments {
    /// A folder with every party's shard
    #[arg(value_name = "DIR")]
    model: PathBuf,
    /// The file to write: trees for XGBoost, coefficients, or a scorecard's points
    #[arg(long, value_name = "FILE.json")]
    to: PathBuf,
    /// A scorecard's points at the odds of --odds
    #[arg(long, value_name = "N", default_value = "600", value_parser = positive)]
    points: f64,
    /// Those odds against the positive class, to 1
    #[arg(long, value_name = "N", default_value = "50", value_parser = positive)]
    odds: f64,
    /// The points that double the odds
    #[arg(long, value_name = "N", default_value = "20", value_parser = positive)]
    pdo: f64,
}

fn positive(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|&number| number > 0.0 && number <= 1e9).ok_or("it must be above 0, and at most 1e9")
}

pub(super) fn run(Arguments { model, to, points, odds, pdo }: Arguments, context: &RunContext) -> Result<()> {
    let notes = export::write(&model, &to, PointScale { points, odds, pdo }, &context.stop)?;
    tracing::info!("The model is in {}. It shows every party's columns, cuts and weights.", to.display());
    notes.iter().for_each(|note| tracing::info!("{note}"));
    Ok(())
}

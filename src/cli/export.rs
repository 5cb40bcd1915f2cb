//! `cotangent export`: a model in one file, for a validator.

use std::path::PathBuf;

use base::context::RunContext;
use base::error::Result;

use crate::export;
use crate::objective::PointScale;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent export runs/first --to model.json")]
pub(super) struct Arguments {
    /// A folder with every party's shard, or with that of --party
    #[arg(value_name = "DIR")]
    model: PathBuf,
    /// The file to write, .json or .csv: trees for XGBoost, coefficients, or a scorecard's points
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// Write only this party's part, which needs no other shard
    #[arg(long, value_name = "NAME")]
    party: Option<String>,
    /// A scorecard's points at the odds of --odds
    #[arg(long, value_name = "N", default_value_t = PointScale::USUAL.points, value_parser = positive)]
    points: f64,
    /// Those odds against the positive class, to 1
    #[arg(long, value_name = "N", default_value_t = PointScale::USUAL.odds, value_parser = positive)]
    odds: f64,
    /// The points that double the odds
    #[arg(long, value_name = "N", default_value_t = PointScale::USUAL.pdo, value_parser = positive)]
    pdo: f64,
}

fn positive(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|&number| number > 0.0 && number <= 1e9).ok_or("it must be above 0, and at most 1e9")
}

pub(super) fn run(Arguments { model, to, party, points, odds, pdo }: Arguments, context: &RunContext) -> Result<()> {
    let notes = export::write(&model, party.as_deref(), &to, PointScale { points, odds, pdo }, &context.stop)?;
    match party {
        Some(party) => {
            tracing::info!("The part of {party} is in {}. It shows that party's columns and cuts.", to.display())
        }
        None => tracing::info!("The model is in {}. It shows every party's columns, cuts and weights.", to.display()),
    }
    notes.iter().for_each(|note| tracing::info!("{note}"));
    Ok(())
}

//! `cotangent init`: writes a job file from tables, or adds one party to it.

use std::path::PathBuf;

use base::context::RunContext;
use base::error::Result;

use super::output;
use crate::job::init::{self, Hints};

#[derive(clap::Args, Debug)]
#[command(after_help = "Examples:\n  cotangent init labels.csv bank.csv --label defaulted\n  \
                        cotangent init --add shop.csv --id customer")]
pub(super) struct Arguments {
    /// The table that holds the label: CSV, .csv.gz, Parquet or .xlsx
    #[arg(value_name = "LABELS.csv", required_unless_present = "add")]
    labels: Option<PathBuf>,
    /// The partners' tables that are at hand
    #[arg(value_name = "PARTNER.csv")]
    partners: Vec<PathBuf>,
    /// The column to predict
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// The column that identifies a row, or several with commas; repeat it where tables name theirs differently
    #[arg(long, value_name = "COLUMN")]
    id: Vec<String>,
    /// The sheet to read; with several workbooks, one for each, in order [default: the first that holds a table]
    #[arg(long, value_name = "NAME")]
    sheet: Vec<String>,
    /// Where the coordinator listens when the parties run on their own machines
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<String>,
    /// The relay at which they meet instead, so that nobody opens a port: HOST:PORT or wss://HOST/PATH
    #[arg(long, value_name = "ADDRESS", conflicts_with = "address", requires = "key")]
    relay: Option<String>,
    /// Add this table's party to an existing job
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["labels", "label", "address", "relay"])]
    add: Option<PathBuf>,
    /// The added party's name [default: its file's name]
    #[arg(long, requires = "add", conflicts_with = "labels")]
    name: Option<String>,
    /// The party's public key, or the file that `keygen` wrote; with several tables, one for each, in order
    #[arg(long, value_name = "PUBLIC|FILE")]
    key: Vec<PathBuf>,
    /// The job file
    #[arg(long, value_name = "FILE", default_value = "job.toml")]
    job: PathBuf,
}

pub(super) fn run(arguments: Arguments, context: &RunContext) -> Result<()> {
    let Arguments { labels, partners, label, id, sheet, address, relay, add, name, key, job } = arguments;
    let (hints, file) = (Hints { ids: id, label, address, relay, name, keys: key, sheets: sheet }, job.display());
    let Some(labels) = labels else {
        init::add(&job, &add.expect("one of the two is required"), &hints, context)?;
        return output::print(&format!("Added the party to {file}. Every party needs the new file.\n"));
    };
    init::create(&job, &labels, &partners, &hints, context)?;
    let next =
        if partners.is_empty() { "each partner runs `cotangent init --add TABLE`" } else { "run `cotangent train`" };
    output::print(&format!("Wrote {file}. Next, {next} on it.\n"))
}

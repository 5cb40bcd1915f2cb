//! `cotangent ledger`: shows and checks what this machine's nodes have opened to their peers.

use std::path::PathBuf;

use base::error::{Error, Result};
use serde_json::json;

use super::output;
use crate::job::predictions::inner_cell;
use crate::ledger::{self, Reading};
use crate::report::ledger::Statement;

/// A list of ids is printed in pieces of about so many bytes.
const PIECE_BYTES: usize = 1 << 16;

#[derive(clap::Args, Debug)]
pub(super) struct Ledgers {
    /// The lasting folder of the ledgers [default: cotangent/ledger in XDG_STATE_HOME, or else in ~/.local/state]
    #[arg(long, value_name = "DIR")]
    ledger: Option<PathBuf>,
}

impl Ledgers {
    /// The same again, for a node's command line.
    pub(super) fn option(&self) -> Option<std::ffi::OsString> {
        self.ledger.as_ref().map(|folder| super::launch::option("--ledger", folder))
    }

    pub(super) fn folder(&self) -> Result<PathBuf> {
        self.ledger.clone().map_or_else(ledger::usual_folder, Ok)
    }
}

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent ledger --ledger /var/lib/cotangent")]
pub(super) struct Arguments {
    #[command(flatten)]
    ledgers: Ledgers,
    /// List each id whose row was scored instead, as CSV
    #[arg(long, conflicts_with = "json")]
    ids: bool,
    /// Print the ledgers as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(Arguments { ledgers, ids, json }: Arguments) -> Result<()> {
    let root = ledgers.folder()?;
    let folders = if root.exists() || ledgers.ledger.is_some() { ledger::all_in(&root)? } else { Vec::new() };
    // Every file is checked before anything is printed.
    let readings = folders.iter().map(|folder| Reading::of(folder, |_, _, _| ())).collect::<Result<Vec<_>>>()?;
    if ids {
        return list_ids(&readings);
    }
    let now = jiff::Timestamp::now();
    let statements = Vec::from_iter(readings.iter().map(|reading| Statement::of(reading, now)));
    output::print(&match &statements[..] {
        _ if json => output::json(&json!({"ledgers": statements})),
        [] => format!("There is no ledger in {}. Only `cotangent node` keeps one.\n", root.display()),
        _ => Vec::from_iter(statements.iter().map(Statement::text)).join("\n"),
    })
}

fn list_ids(readings: &[Reading]) -> Result<()> {
    let mut text = "time,party,peer,id\n".to_owned();
    let mut printed = Ok::<(), Error>(());
    for reading in readings {
        Reading::of(&reading.folder, |book, time, id| {
            let [party, peer, id] = [&book.holder.party, &book.holder.peer, id].map(inner_cell);
            text += &format!("{time},{party},{peer},{id}\n");
            if text.len() > PIECE_BYTES {
                printed = printed.clone().and(output::print(&std::mem::take(&mut text)));
            }
        })?;
        if let [first, .., last] | [first @ last] = &reading.archived[..] {
            tracing::warn!(
                "warning: {}: the ids of some days from {first} to {last} have been moved away",
                reading.folder.display()
            );
        }
    }
    printed.and(output::print(&text))
}

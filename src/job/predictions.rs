//! `predictions.csv`, and how text goes into a cell of it.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use base::error::{Error, Result};
use base::files::{self, Access};
use base::stop::Stop;

use table::Workers;

use super::absences;
use super::explanation::{REASONS, source_of_reasons};
use crate::family::Participant;
use crate::objective::Target;
use crate::protocol::serving::Status;

pub(super) struct Line<'a> {
    pub(super) id: &'a str,
    /// Its probabilities or amount, if it was scored.
    pub(super) values: Option<&'a [f64]>,
    /// Its split, or its status.
    pub(super) remark: &'a str,
    /// Its values from the label holder's own model.
    pub(super) alone: Option<&'a [f64]>,
    /// Places among the players, with their contributions.
    pub(super) reasons: &'a [(usize, f64)],
    /// Whether those come from the label holder's own model.
    pub(super) has_own_reasons: bool,
    /// What its values are multiplied by, if they are rates.
    pub(super) exposure: f64,
    /// The workers that lack it.
    pub(super) lacking: Workers,
    /// Its line in the table that it came from.
    pub(super) in_table: Option<u64>,
}

/// The columns after the prediction.
#[derive(Default)]
pub(super) struct Headings<'a> {
    /// That of the lines' remarks.
    pub(super) remark: &'a str,
    pub(super) has_alone: bool,
    /// Whether each prediction is followed by its `rate`.
    pub(super) has_rates: bool,
    /// Whether lines gain a `status`, which follows from the workers that lack them.
    pub(super) has_status: bool,
    /// By node, if lines name those workers.
    pub(super) parties: Option<&'a [Participant]>,
    pub(super) has_lines: bool,
    /// The players' names, if rows are given reasons.
    pub(super) players: Option<&'a [String]>,
}

pub(crate) const FILE_NAME: &str = "predictions.csv";
pub(crate) const CONTRIBUTIONS: &str = "contributions.csv";
/// Where a spreadsheet may end a cell, if it is set to other separators than commas.
const OTHER_ENDS: [char; 4] = [';', '\t', '\n', '\r'];

/// A spreadsheet would run a cell that starts like a formula, so such text gets a leading apostrophe. Numbers stay.
fn inert(text: &str) -> Cow<'_, str> {
    let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
    if text.len() > 1 && text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number() {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// Quotes keep a cell whole under any separator only at the start of a line. Elsewhere, each piece must be inert.
fn inert_in_pieces(text: &str) -> String {
    let mut cell = String::new();
    for piece in text.split_inclusive(OTHER_ENDS) {
        // A quote that starts a piece would open a cell that swallows the next line's first quote.
        if !cell.is_empty() && piece.starts_with('"') {
            cell.push('\'');
        }
        cell.push_str(&inert(piece));
    }
    // So would the closing quote.
    if cell.ends_with(OTHER_ENDS) {
        cell.push('\'');
    }
    cell
}

fn quoted(text: &str) -> Cow<'_, str> {
    if text.contains([',', '"']) || text.contains(OTHER_ENDS) {
        format!("\"{}\"", text.replace('"', "\"\"")).into()
    } else {
        text.into()
    }
}

/// Text as a line's first cell.
pub(crate) fn first_cell(text: &str) -> Cow<'_, str> {
    match inert(text) {
        Cow::Borrowed(text) => quoted(text),
        Cow::Owned(text) => quoted(&text).into_owned().into(),
    }
}

/// Text as any other cell.
pub(crate) fn inner_cell(text: &str) -> String {
    quoted(&inert_in_pieces(text)).into_owned()
}

fn write_reasons(file: &mut dyn Write, reasons: &[(usize, f64)], players: &[String]) -> std::io::Result<()> {
    let blanks = ",".repeat(REASONS - reasons.len());
    reasons.iter().try_for_each(|&(player, _)| write!(file, ",{}", players[player]))?;
    file.write_all(blanks.as_bytes())?;
    reasons.iter().try_for_each(|(_, effect)| write!(file, ",{effect:?}"))?;
    file.write_all(blanks.as_bytes())
}

pub(super) fn write<'a>(
    folder: &Path,
    stop: &Stop,
    target: &Target,
    Headings { remark, has_alone, has_rates, has_status, parties, has_lines, players }: Headings<'_>,
    lines: impl Iterator<Item = Line<'a>>,
) -> Result<()> {
    let (classes, cell) = (target.classes(), inner_cell);
    let players = players.map(|names| Vec::from_iter(names.iter().map(|name| cell(name))));
    let numbered =
        ["reason", "effect"].into_iter().flat_map(|word| (1..=REASONS).map(move |at| format!(",{word}_{at}")));
    let reason_headings = String::from_iter(numbered.chain([",reasons_from".into()]).filter(|_| players.is_some()));
    let headings = |prefix: &str| {
        let probabilities = classes.iter().map(|class| format!(",{}", cell(&format!("{prefix}p_{class}"))));
        format!(
            ",{prefix}prediction{}",
            String::from_iter(probabilities.chain(has_rates.then(|| format!(",{prefix}rate"))))
        )
    };
    let own_headings = if has_alone { headings("alone_") } else { String::new() };
    let (classes, unscored) = (
        Vec::from_iter(classes.iter().map(|class| cell(class))),
        ",".repeat(classes.len() + 1 + usize::from(has_rates)),
    );
    let write_values = |file: &mut dyn Write, values: Option<&[f64]>, exposure: f64| {
        let Some(values) = values else { return file.write_all(unscored.as_bytes()) };
        if !classes.is_empty() {
            write!(file, ",{}", classes[target.decide(values)])?;
        }
        if has_rates {
            write!(file, ",{:?}", values[0] * exposure)?;
        }
        values.iter().try_for_each(|value| write!(file, ",{value:?}"))
    };
    let last = [(has_status, ",status"), (parties.is_some(), ",missing_from"), (has_lines, ",line")];
    let last_headings = String::from_iter(last.map(|(is_there, heading)| if is_there { heading } else { "" }));
    files::write_atomic_with(&folder.join(FILE_NAME), Access::Private, stop, |file| {
        writeln!(file, "id{},{remark}{own_headings}{reason_headings}{last_headings}", headings(""))?;
        for line in lines {
            file.write_all(first_cell(line.id).as_bytes())?;
            write_values(file, line.values, line.exposure)?;
            write!(file, ",{}", line.remark)?;
            if has_alone {
                write_values(file, line.alone, line.exposure)?;
            }
            if let Some(players) = &players {
                write_reasons(file, line.reasons, players)?;
                write!(file, ",{}", line.values.map_or("", |_| source_of_reasons(line.has_own_reasons)))?;
            }
            if has_status {
                write!(file, ",{}", if line.lacking == 0 { Status::Ok } else { Status::Unmatched }.name())?;
            }
            if let Some(parties) = parties {
                write!(
                    file,
                    ",{}",
                    cell(&Vec::from_iter(absences::members(line.lacking, parties).map(|(_, name)| name)).join("|"))
                )?;
            }

            line.in_table.iter().try_for_each(|number| write!(file, ",{number}"))?;
            file.write_all(b"\n")?;
        }
        Ok(())
    })
}

/// Reads back the values of each row that `predict` scored into a `folder`: its probabilities, or its amount for an exposure of 1. They
/// are NaN unless its status is `ok` or `unmatched`.
pub(super) fn read(folder: &Path, target: &Target) -> Result<Vec<f64>> {
    let path = folder.join(FILE_NAME);
    let damaged = |error: csv::Error| Error::input(error.to_string()).within(path.display());
    let mut reader = csv::Reader::from_path(&path).map_err(damaged)?;
    // The values come just before the status.
    let end = reader.headers().map_err(damaged)?.iter().position(|heading| heading == "status").unwrap_or_default();
    let mut values = Vec::new();
    for line in reader.records() {
        let line = line.map_err(damaged)?;
        let is_judged = [Status::Ok, Status::Unmatched].iter().any(|status| status.name() == &line[end]);
        let cells = line.iter().take(end).skip(end.saturating_sub(target.outputs()));
        values.extend(cells.map(|cell| cell.parse().ok().filter(|_| is_judged).unwrap_or(f64::NAN)));
    }
    Ok(values)
}

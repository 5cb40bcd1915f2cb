//! `predictions.csv`, and how text goes into a cell of it.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use base::error::Result;
use base::files::{self, Access};
use base::stop::Stop;

use table::Workers;

use super::absences;
use super::explanation::REASONS;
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
pub(super) fn first_cell(text: &str) -> Cow<'_, str> {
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
    Headings { remark, has_alone, has_status, parties, has_lines, players }: Headings<'_>,
    lines: impl Iterator<Item = Line<'a>>,
) -> Result<()> {
    let (classes, cell) = (target.classes(), inner_cell);
    let players = players.map(|names| Vec::from_iter(names.iter().map(|name| cell(name))));
    let numbered =
        ["reason", "effect"].into_iter().flat_map(|word| (1..=REASONS).map(move |at| format!(",{word}_{at}")));
    let reason_headings = String::from_iter(numbered.filter(|_| players.is_some()));
    let headings = |prefix: &str| {
        let probabilities = classes.iter().map(|class| format!(",{}", cell(&format!("{prefix}p_{class}"))));
        format!(",{prefix}prediction{}", String::from_iter(probabilities))
    };
    let own_headings = if has_alone { headings("alone_") } else { String::new() };
    let (classes, unscored) = (Vec::from_iter(classes.iter().map(|class| cell(class))), ",".repeat(classes.len() + 1));
    let write_values = |file: &mut dyn Write, values: Option<&[f64]>| {
        let Some(values) = values else { return file.write_all(unscored.as_bytes()) };
        if !classes.is_empty() {
            write!(file, ",{}", classes[target.decide(values)])?;
        }
        values.iter().try_for_each(|value| write!(file, ",{value:?}"))
    };
    let last = [(has_status, ",status"), (parties.is_some(), ",missing_from"), (has_lines, ",line")];
    let last_headings = String::from_iter(last.map(|(is_there, heading)| if is_there { heading } else { "" }));
    files::write_atomic_with(&folder.join(FILE_NAME), Access::Private, stop, |file| {
        writeln!(file, "id{},{remark}{own_headings}{reason_headings}{last_headings}", headings(""))?;
        for line in lines {
            file.write_all(first_cell(line.id).as_bytes())?;
            write_values(file, line.values)?;
            write!(file, ",{}", line.remark)?;
            if has_alone {
                write_values(file, line.alone)?;
            }
            players.iter().try_for_each(|players| write_reasons(file, line.reasons, players))?;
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

//! A row's id, from its cells, and the checks on a table's ids.

use base::error::Result;

use super::Ids;
use super::cell::{append, composed, is_among, quoted};
use super::formed_ids::Written;
use super::ids::Strings;
use super::rules::Rules;
use super::source::Batch;

const MAX_ID_BYTES: usize = 1024;

/// Writes a row's id. Several cells are joined by `|`, and a `|` or `\` inside one gets a `\` before it.
pub(super) fn read(
    batch: &Batch,
    row: usize,
    columns: &[(usize, &str)],
    may_be_empty: bool,
    id: &mut String,
) -> std::result::Result<(), String> {
    id.clear();
    if may_be_empty && columns.iter().any(|&(place, _)| batch.cell(row, place).is_blank()) {
        return Ok(());
    }
    for &(place, name) in columns {
        add(&batch.cell(row, place).text(), name, columns.len(), id)?;
    }
    Ok(())
}

/// Adds the cell of the column `name` to an id of so many `cells`.
#[inline]
pub(super) fn add(text: &str, name: &str, cells: usize, id: &mut String) -> std::result::Result<(), String> {
    let cell = composed(text);
    if cell.is_empty() {
        return Err(format!("the id in column {} is empty. Give the row an id, or remove it.", quoted(name)));
    }
    if !id.is_empty() {
        id.push('|');
    }
    match cells {
        1 => append(id, &cell),
        _ => id.push_str(&cell.replace('\\', "\\\\").replace('|', "\\|")),
    }
    if id.len() > MAX_ID_BYTES {
        return Err(format!(
            "the id is over the limit of {MAX_ID_BYTES} bytes. Check that `id` names the right column."
        ));
    }
    Ok(())
}

/// Whether it is written as in `1.23457E+15`, or one of its cells is.
fn is_scientific(id: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_number = |cell: &str| match cell.split_once('+').map(|(start, power)| (start.as_bytes(), power)) {
        Some(([b'1'..=b'9', b'e' | b'E'], power)) => power.len() == 2 && is_digits(power),
        Some(([b'1'..=b'9', b'.' | b',', fraction @ .., b'e' | b'E'], power)) => {
            fraction.iter().all(u8::is_ascii_digit) && !power.is_empty() && is_digits(power)
        }
        _ => false,
    };
    id.bytes().any(|byte| byte == b'+') && id.split('|').any(is_number)
}

/// The rows in the order of their ids, and the ids in that order.
pub(super) fn sorted(table: &Written<'_>, ids: Strings, others: &[Strings], rules: Rules) -> Result<(Vec<u32>, Ids)> {
    let &Written { files, layout, lines, context } = table;
    if let Some(last) =
        lines.len().checked_sub(1).filter(|&last| is_among(ids.get(last), &["total", "totals", "grand total"]))
    {
        return Err(files.error_at(lines.get(last), "the last row holds totals, not a record. Remove it."));
    }
    if let Some(row) = (0..lines.len()).find(|&row| is_scientific(ids.get(row))) {
        let problem = format!(
            "id {} is in scientific notation: a spreadsheet has probably rewritten long ids as numbers, and lost \
             their last digits. Export the table again, with its ids as text.",
            quoted(ids.get(row))
        );
        let problem = files.error_at(lines.get(row), problem);
        if !rules.accepts_rewritten_ids() {
            return Err(problem);
        }
        context.warn(problem);
    }
    let formed = (!layout.has_plain_ids()).then(|| table.keys(&ids));
    let keys = formed.as_ref().unwrap_or(&ids);
    let order = keys.order();
    let mut sorted =
        Ids { keys: keys.gather(&order), written: formed.as_ref().map(|_| ids.gather(&order)), others: Vec::new() };
    let repeated = (1..order.len()).filter(|&at| sorted.get(at - 1) == sorted.get(at)).min_by_key(|&at| order[at]);
    if let Some(at) = repeated {
        let [earlier, id] = [at - 1, at].map(|row| quoted(sorted.written(row)));
        let line = files.mention(lines.get(order[at - 1] as usize));
        let clash = match earlier == id {
            true => format!("also appears on {line}"),
            false => format!("and {earlier} on {line} are one id under `id_form`"),
        };
        let message =
            format!("id {id} {clash}. Ids must be unique; remove or merge one row, or list several columns as `id`.");
        return Err(files.error_at(lines.get(order[at] as usize), message));
    }

    sorted.others = table.others(others, keys).iter().map(|ids| ids.gather(&order)).collect();
    Ok((order, sorted))
}

//! Fits a preprocessor on a table's training rows.

use std::cmp::Reverse;

use base::error::{Error, Result};

use super::cell::quoted;
use super::column::{Column, MAX_DISTINCT};
use super::fitted::{Fitted, Inputs};
use super::robust::{self, Robust};
use super::sample::evenly;
use super::statistics::ColumnStatistics;
use super::survey::Reading;
use super::{Preprocessor, Table, date};

/// The commonest categories of a column get an input each; the rest share one.
const MAX_CATEGORIES: usize = 100;
const MAX_WIDTH: usize = 50_000;
/// Fewer different values than this never look like ids.
const MIN_ID_LIKE: usize = 20;
/// The most training rows that markers and outliers are judged from.
const SAMPLE_ROWS: usize = 20_000;

const CONSTANT: &str = "is constant on the training rows, so it is not used. List it under `ignore`";
const EMPTY: &str = "has no values on the training rows, so it is not used. List it under `ignore`";

fn fit_numbers(table: &Table, index: usize, rows: &[u32], statistics: &ColumnStatistics) -> (Inputs, Option<String>) {
    let Some((low, high)) = statistics.range else { return (Inputs::Unused, Some(EMPTY.into())) };
    let indicator = statistics.present < rows.len();
    let is_constant = low == high || !table.rules().trusts_numbers && robust::is_rounding_error(low, high);
    if is_constant && !indicator {
        return (Inputs::Unused, Some(CONSTANT.into()));
    }
    let deviation = if is_constant { 0.0 } else { (statistics.squares / statistics.present as f64).sqrt() };
    // A counter: whole numbers, close together, none repeated.
    let span = high - low + 1.0;
    let dense =
        !statistics.fractional && !indicator && (rows.len() as f64..=2.0 * table.ids.len() as f64).contains(&span);
    let id_like = dense && rows.len() >= MIN_ID_LIKE && {
        let mut seen = vec![false; span as usize];
        rows.iter().all(|&row| {
            !std::mem::replace(&mut seen[(statistics.prepared(table.row(row)[index]) - low) as usize], true)
        })
    };
    let warning = id_like.then(|| "looks like an id or a row number. If it is one, list it under `ignore`".into());
    (Inputs::Scaled { mean: statistics.mean(), deviation, indicator, robust: statistics.robust.clone() }, warning)
}

fn fit_text(column: &Column, rows: usize, statistics: &ColumnStatistics) -> (Inputs, Option<String>) {
    let free = |values: String| {
        let advice = "so it is not used. List it under `ignore`, or under `numeric` if it should hold numbers";
        (Inputs::Unused, Some(format!("looks like ids or free text ({values} different values), {advice}")))
    };
    if column.overflowed {
        return free(format!("over {MAX_DISTINCT}"));
    }
    let counted = column.codes.iter().map(|(category, &code)| (Reverse(statistics.counts[code as usize]), category));
    let mut seen: Vec<_> = counted.filter(|(count, _)| count.0 > 0).collect();
    seen.sort_unstable();
    let present: usize = seen.iter().filter(|(_, category)| !category.is_empty()).map(|(count, _)| count.0).sum();
    // A weight fitted to a handful of rows is noise, but a small table has only handfuls.
    let least = (rows / 20).clamp(1, 5);
    let common = seen.iter().take_while(|(count, _)| count.0 >= least).take(MAX_CATEGORIES);
    let mut categories: Vec<String> = common.map(|(_, category)| (*category).clone()).collect();
    categories.sort_unstable();
    match seen.len() {
        _ if present == 0 => (Inputs::Unused, Some(EMPTY.into())),
        1 => (Inputs::Unused, Some(CONSTANT.into())),
        distinct if categories.is_empty() || distinct >= MIN_ID_LIKE && distinct * 2 > present => {
            free(distinct.to_string())
        }
        distinct => {
            let warning = (distinct > 10 * MAX_CATEGORIES).then(|| {
                format!("has {distinct} different values; only the commonest are used. If they are ids, `ignore` it")
            });
            (Inputs::OneHot { other: distinct > categories.len(), categories }, warning)
        }
    }
}

/// For each column of numbers or dates.
fn fit_robust(table: &Table, rows: &[u32]) -> Vec<Option<Robust>> {
    let sample = Vec::from_iter(evenly(rows.iter(), SAMPLE_ROWS).map(|&row| table.row(row)));
    let fit = |(index, column): (usize, &Column)| {
        let values = sample.iter().map(|values| values[index]).filter(|value| !value.is_nan());
        let is_date = matches!(column.reading, Reading::Date { .. });
        let is_judged = column.reading != Reading::Text && !table.rules().trusts_numbers;
        is_judged.then(|| Robust::fit(values.collect(), column.may_have_markers, is_date))
    };
    table.columns.iter().enumerate().map(fit).collect()
}

/// What a party's user should know of a column's unusual values.
fn remark_on(column: &Column, robust: &Robust, remarks: &mut Vec<String>) {
    let name = quoted(&column.name);
    for &marker in &robust.markers {
        let marker = if let Reading::Date { .. } = column.reading { date::text(marker) } else { marker.to_string() };
        remarks.push(format!(
            "column {name} often has {marker}, far from its other values, like a marker. It counts as missing. \
             If that is right, list it under `missing`. If not, list the column under `numeric`."
        ));
    }
    if robust.gaps != [None; 2] {
        remarks.push(format!(
            "column {name} has a group of values far from the rest, as if in another unit. A linear model or network \
             only marks them."
        ));
    }
}

impl Preprocessor {
    pub fn fit(table: &Table, training_rows: &[u32]) -> Result<Self> {
        let refuse = |message: &str| Err(Error::input(message).within(table.path.display()));
        if training_rows.is_empty() {
            return refuse("none of its rows is a training row. Check the split and the ids.");
        }
        let mut rows = training_rows.to_vec();
        rows.sort_unstable();
        let mut fitted = Self {
            unnamed: table.unnamed,
            missing: table.missing.clone(),
            charset: table.charset.map(|charset| charset.name().into()),
            rules: table.rules(),
            ..Self::default()
        };
        let statistics = ColumnStatistics::all(table, &rows, fit_robust(table, &rows));
        for (index, (column, statistics)) in table.columns.iter().zip(&statistics).enumerate() {
            statistics.robust.iter().for_each(|robust| remark_on(column, robust, &mut fitted.remarks));
            let (inputs, warning) = match column.reading {
                Reading::Text => fit_text(column, rows.len(), statistics),
                _ => fit_numbers(table, index, &rows, statistics),
            };
            fitted.columns.push(Fitted { name: column.name.clone(), reading: column.reading.clone(), inputs, warning });
        }
        match fitted.width() {
            0..=MAX_WIDTH => Ok(fitted),
            width => refuse(&format!("its columns make {width} inputs, over the limit of {MAX_WIDTH}. `ignore` some.")),
        }
    }
}

//! How each column becomes inputs of the model: fitted on the training rows, and stored with the shard.

use std::cmp::Reverse;

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::cell::{quoted, truth};
use super::column::{Column, MAX_DISTINCT};
use super::read::Table;
use super::robust::{self, Robust};
use super::statistics::ColumnStatistics;
use super::survey::Reading;
use super::{DateOrder, Decimal};
use crate::version::Version;

/// The commonest categories of a column get an input each; the rest share one.
const MAX_CATEGORIES: usize = 100;
const MAX_WIDTH: usize = 50_000;
/// Fewer different values than this never look like ids.
const MIN_ID_LIKE: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Inputs {
    /// `(value - mean) / deviation`, and 0 if it is missing or the deviation is 0. `indicator` adds "is missing".
    Scaled {
        mean: f64,
        deviation: f64,
        indicator: bool,
        /// In version 2, what is done to a value first.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        robust: Option<Robust>,
    },
    /// `other` adds an input for rare and unseen categories. Without it they set none.
    OneHot {
        categories: Vec<String>,
        other: bool,
    },
    Unused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Fitted {
    pub(super) name: String,
    pub(super) reading: Reading,
    pub(super) inputs: Inputs,
    warning: Option<String>,
}

impl Fitted {
    /// How many inputs it makes.
    pub(super) fn width(&self) -> usize {
        match &self.inputs {
            Inputs::Scaled { indicator, .. } => 1 + usize::from(*indicator),
            Inputs::OneHot { categories, other } => categories.len() + usize::from(*other),
            Inputs::Unused => 0,
        }
    }

    pub(super) fn categories(&self) -> &[String] {
        if let Inputs::OneHot { categories, .. } = &self.inputs { categories } else { &[] }
    }

    /// A category's place among the model's. If those are a yes and a no, version 2 knows them in any spelling.
    pub(super) fn place(&self, category: &str, version: Version) -> Option<usize> {
        let known = self.categories();
        let respelled = || {
            let wanted = truth(category).filter(|_| version == Version::Two)?;
            let truths = Vec::from_iter(known.iter().filter(|name| !name.is_empty()).map(|name| truth(name)));
            let is_pair = matches!(truths[..], [Some(first), Some(second)] if first != second);
            known.iter().position(|name| truth(name) == Some(wanted)).filter(|_| is_pair)
        };
        known.binary_search_by(|name| name.as_str().cmp(category)).ok().or_else(respelled)
    }

    pub(super) fn is_binary(&self) -> bool {
        matches!(&self.inputs, Inputs::Scaled { robust: Some(robust), .. } if robust.is_binary)
    }

    fn describe(&self) -> String {
        let how = match (&self.inputs, &self.reading) {
            (Inputs::Unused, _) => "not used".into(),
            (Inputs::OneHot { categories, other }, _) => {
                let name = |category: &String| if category.is_empty() { "missing".into() } else { quoted(category) };
                let shown: Vec<_> = categories.iter().take(5).map(name).collect();
                let more = if categories.len() > shown.len() { ", …" } else { "" };
                let rare = if *other { ", and one for rare values" } else { "" };
                format!("{} categories ({}{more}){rare}", categories.len(), shown.join(", "))
            }
            (Inputs::Scaled { mean, deviation, indicator, .. }, reading) => {
                let kind = match reading {
                    Reading::Date { order: Some(DateOrder::DayFirst) } => "day-first dates, as days since 1970",
                    Reading::Date { order: Some(DateOrder::MonthFirst) } => "month-first dates, as days since 1970",
                    Reading::Date { order: None } => "dates, as days since 1970",
                    Reading::Number { decimal: Some(Decimal::Comma), .. } => "numbers with a decimal comma",
                    _ => "numbers",
                };
                let unit = match reading {
                    Reading::Number { unit, .. } if !unit.is_empty() => format!(" in {}", quoted(unit)),
                    _ => String::new(),
                };
                let missing = if *indicator { "; missing ones are marked" } else { "" };
                format!("{kind}{unit}, mean {}, deviation {}{missing}", brief(*mean), brief(*deviation))
            }
        };
        format!("{}: {how}", self.name.escape_debug())
    }
}

fn brief(value: f64) -> String {
    if value == 0.0 || (1e-2..1e9).contains(&value.abs()) { format!("{value:.3}") } else { format!("{value:.2e}") }
}

const CONSTANT: &str = "is constant on the training rows, so it is not used. List it under `ignore`";
const EMPTY: &str = "has no values on the training rows, so it is not used. List it under `ignore`";

fn fit_numbers(table: &Table, index: usize, rows: &[u32], statistics: &ColumnStatistics) -> (Inputs, Option<String>) {
    let Some((low, high)) = statistics.range else { return (Inputs::Unused, Some(EMPTY.into())) };
    let indicator = statistics.present < rows.len();
    let is_constant = low == high || table.version == Version::Two && robust::is_rounding_error(low, high);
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preprocessor {
    columns: Vec<Fitted>,
    /// How many columns were left out for having no name.
    unnamed: usize,
    /// The job's `missing`, which holds for new rows too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) missing: Vec<String>,
    #[serde(skip)]
    remarks: Vec<String>,
}

impl Preprocessor {
    pub fn fit(table: &Table, training_rows: &[u32]) -> Result<Self> {
        let refuse = |message: &str| Err(Error::input(format!("{}: {message}", table.path.display())));
        if training_rows.is_empty() {
            return refuse("none of its rows is a training row. Check the split and the ids.");
        }
        let mut rows = training_rows.to_vec();
        rows.sort_unstable();
        let robust = robust::fit_all(table, &rows);
        let applied = if table.version == Version::Two { robust.clone() } else { vec![None; robust.len()] };
        let statistics = ColumnStatistics::all(table, &rows, applied);
        let remark = |((column, robust), statistics): ((&Column, &Option<Robust>), &ColumnStatistics)| {
            Some(robust::remarks(column, robust.as_ref()?, statistics.range?, table.version))
        };
        let remarks = table.columns.iter().zip(&robust).zip(&statistics).filter_map(remark).flatten().collect();
        let fit = |(index, (column, statistics)): (usize, (&Column, ColumnStatistics))| {
            let (inputs, warning) = match column.reading {
                Reading::Text => fit_text(column, rows.len(), &statistics),
                _ => fit_numbers(table, index, &rows, &statistics),
            };
            Fitted { name: column.name.clone(), reading: column.reading.clone(), inputs, warning }
        };
        let columns = table.columns.iter().zip(statistics).enumerate().map(fit).collect();
        let encoding = Self { columns, unnamed: table.unnamed, missing: table.missing.clone(), remarks };
        match encoding.width() {
            0..=MAX_WIDTH => Ok(encoding),
            width => refuse(&format!("its columns make {width} inputs, over the limit of {MAX_WIDTH}. `ignore` some.")),
        }
    }

    /// How many inputs a row has.
    pub fn width(&self) -> usize {
        self.columns.iter().map(Fitted::width).sum()
    }

    /// A line for each column. It quotes the data, so it is for this party's eyes only.
    pub fn describe(&self) -> Vec<String> {
        self.columns.iter().map(Fitted::describe).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |column: &Fitted| Some(format!("column {} {}.", quoted(&column.name), column.warning.as_ref()?));
        let unnamed = (self.unnamed > 0).then(|| "a column without a name is not used. Name it to use it.".into());
        self.columns.iter().filter_map(warning).chain(unnamed).chain(self.remarks.clone()).collect()
    }

    /// The name of each column that is used, and whether it holds numbers.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, bool)> {
        self.used().map(|column| (&column.name[..], matches!(column.reading, Reading::Number { .. })))
    }

    pub(super) fn used(&self) -> impl Iterator<Item = &Fitted> {
        self.columns.iter().filter(|column| column.inputs != Inputs::Unused)
    }
}

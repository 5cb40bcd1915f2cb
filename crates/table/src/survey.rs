//! Decides how to read a column from all of its cells, so that their order cannot matter.

use std::path::Path;

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::cell::{is_missing, quoted};
use super::date::{self, DateOrder};
use super::layout::Spelling;
use super::number::{self, Decimal};
use super::rules::Rules;
use super::source::{Cell, error_at};

/// How a column's cells become values. A convention is `None` where no cell depends on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Reading {
    Number { decimal: Option<Decimal>, unit: String },
    Date { order: Option<DateOrder> },
    Text,
}

impl Reading {
    /// Numbers whose decimal mark and unit are still to be found.
    pub(super) const NUMBER: Self = Self::Number { decimal: None, unit: String::new() };

    /// The value of a number or a date. A missing one is NaN.
    #[inline]
    pub(super) fn value(&self, cell: &str) -> Option<f64> {
        let value = match self {
            Self::Number { decimal, unit } => number::parse(cell, decimal.unwrap_or(Decimal::Point))
                .and_then(|(value, found)| (found.is_empty() || found == unit).then_some(value)),
            Self::Date { order } => date::parse(cell, order.unwrap_or(DateOrder::DayFirst)),
            Self::Text => None,
        };
        value.or_else(|| is_missing(cell).then_some(f64::NAN))
    }

    /// The same for a cell of any format, with the further spellings of spreadsheets and accountants.
    #[inline]
    pub(super) fn cell_value(&self, cell: Cell, rules: Rules) -> Option<f64> {
        let Self::Number { decimal, unit } = self else { return self.value(&cell.text()) };
        let text = cell.written;
        cell.number.or_else(|| match self.value(text) {
            value if rules.plain_numbers_only => value,
            Some(_) if number::is_dash(text) && self.is_money() => Some(0.0),
            Some(value) => Some(value),
            None if number::is_infinite(text) => Some(f64::NAN),
            None if number::is_accounting_zero(text) => Some(0.0),
            None => number::after_named_currency(text, decimal.unwrap_or(Decimal::Point))
                .and_then(|(value, currency)| (currency == unit).then_some(value)),
        })
    }

    pub(super) fn is_money(&self) -> bool {
        matches!(self, Self::Number { unit, .. } if number::is_currency(unit))
    }
}

/// What cells say about two rival conventions.
#[derive(Default)]
struct Votes {
    /// Cells that only the first, or only the second, can read.
    only: [usize; 2],
    /// The first cell that they read differently, with its line.
    disputed: Option<(u64, String)>,
}

impl Votes {
    fn add(&mut self, line: u64, cell: &str, values: [Option<f64>; 2]) {
        match values {
            [Some(_), None] => self.only[0] += 1,
            [None, Some(_)] => self.only[1] += 1,
            [a, b] if a != b && self.disputed.is_none() => self.disputed = Some((line, cell.into())),
            _ => {}
        }
    }

    fn winner<T>(&self, [first, second]: [T; 2]) -> Option<T> {
        (self.only != [0, 0]).then_some(if self.only[0] >= self.only[1] { first } else { second })
    }
}

#[derive(Default)]
pub(super) struct Survey {
    present: usize,
    bare_numbers: usize,
    /// Bare numbers that the format stores as numbers. They have no say in how text is read.
    stored_numbers: usize,
    /// Cells for which `add` had no value.
    unread: usize,
    with_unit: usize,
    unit: String,
    mixed_units: bool,
    /// Some number holds a comma.
    commas: bool,
    decimals: Votes,
    dates: usize,
    /// Some date whose order matters is not written with dots, which go with day-first.
    undotted: bool,
    orders: Votes,
    /// Bare numbers that are digits alone, and those of them with a leading zero.
    whole: usize,
    padded: usize,
    /// Numbers that are not plain: infinite ones, accountants' zeros, and those of `with_unit` that start with a named
    /// currency.
    pub(super) infinite: usize,
    dashes: usize,
    named: usize,
    /// Missing cells that are a dash alone.
    pub(super) bare_dashes: usize,
    ranges: usize,
    /// Cells that mix letters and digits.
    lettered: usize,
}

/// Why a column that is mostly numbers may be read as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codes {
    Padded,
    Ranges,
    Lettered,
}

impl Codes {
    /// With more different values than this, the column holds numbers after all.
    pub(super) fn most_values(self) -> Option<usize> {
        match self {
            Self::Padded => Some(100),
            Self::Ranges => Some(30),
            Self::Lettered => None,
        }
    }
}

impl Survey {
    pub(super) fn of<'a>(cells: impl IntoIterator<Item = (u64, Cell<'a>)>) -> Self {
        let mut survey = Self::default();
        cells.into_iter().for_each(|(line, cell)| _ = survey.add(line, cell));
        survey
    }

    /// Gives the cell's value if it is a bare number with a decimal point, and otherwise NaN.
    #[inline(always)]
    pub(super) fn add(&mut self, line: u64, cell: Cell) -> f64 {
        if let Some(number) = cell.number {
            self.add_bare();
            self.stored_numbers += 1;
            self.whole += usize::from(number >= 0.0 && number == (number as i64) as f64);
            return number;
        }
        let cell = cell.written;
        // Most cells are plain, and only `1.234` among those needs a closer look.
        if let Some((value, places)) = number::plain_with_places(cell, b'.') {
            let bytes = &cell.as_bytes()[usize::from(cell.starts_with('-'))..];
            let is_whole = bytes.len() == cell.len() && places == 0;
            self.whole += usize::from(is_whole);
            self.padded += usize::from(is_whole && bytes.len() > 1 && bytes[0] == b'0');
            let like_thousands = places == 3 && (5..=7).contains(&bytes.len()) && bytes[0] != b'0';
            if !like_thousands || self.decimals.disputed.is_some() {
                self.decimals.only[0] += usize::from(!like_thousands && places > 0);
                self.add_bare();
                return value;
            }
        } else if let Some(value) = number::with_long_fraction(cell) {
            self.decimals.only[0] += 1;
            self.add_bare();
            return value;
        }
        self.add_other(line, cell)
    }

    #[inline(never)]
    fn add_other(&mut self, line: u64, cell: &str) -> f64 {
        if is_missing(cell) {
            self.bare_dashes += usize::from(number::is_dash(cell));
            return f64::NAN;
        }
        let value = self.add_unusual(line, cell);
        self.unread += usize::from(value.is_none());
        value.unwrap_or(f64::NAN)
    }

    #[inline]
    fn add_bare(&mut self) {
        self.present += 1;
        self.bare_numbers += 1;
    }

    fn add_unusual(&mut self, line: u64, cell: &str) -> Option<f64> {
        self.present += 1;
        self.infinite += usize::from(number::is_infinite(cell));
        if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
            self.dashes += usize::from(number::is_accounting_zero(cell));
            return None;
        }
        self.lettered += usize::from(cell.contains(char::is_alphabetic) && cell.parse::<f64>().is_err());
        let mut numbers = [Decimal::Point, Decimal::Comma].map(|decimal| number::parse(cell, decimal));
        if numbers == [None, None] {
            numbers = [Decimal::Point, Decimal::Comma].map(|decimal| number::after_named_currency(cell, decimal));
            self.named += usize::from(numbers != [None, None]);
        }
        if let Some((_, unit)) = numbers[0].or(numbers[1]) {
            self.decimals.add(line, cell, numbers.map(|number| number.map(|(value, _)| value)));
            self.commas |= cell.contains(',');
            if unit.is_empty() {
                self.bare_numbers += 1;
                return numbers[0].map(|(value, _)| value);
            }
            if self.with_unit == 0 {
                self.unit = unit.into();
            }
            self.with_unit += 1;
            self.mixed_units |= self.unit != unit;
            return None;
        }
        self.ranges += usize::from(number::is_range(cell));
        let dates = [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| date::parse(cell, order));
        if dates != [None, None] {
            self.dates += 1;
            self.undotted |= dates[0] != dates[1] && !cell.bytes().take(3).any(|byte| byte == b'.');
            self.orders.add(line, cell, dates);
        }
        None
    }

    /// Whether `add` gave every cell the value that this reading gives it.
    pub(super) fn gave_values_of(&self, reading: &Reading) -> bool {
        match reading {
            _ if self.bare_dashes > 0 && reading.is_money() => false,
            Reading::Number { decimal: Some(Decimal::Comma), .. } => self.stored_numbers == self.present,
            Reading::Number { .. } => self.unread == 0,
            Reading::Date { .. } | Reading::Text => false,
        }
    }

    /// The column's one unit. A word counts only beside every number: otherwise `12O` would pass for 12.
    fn unit(&self) -> Option<&str> {
        let shared = self.bare_numbers == 0 || self.unit.starts_with(number::is_symbol) || self.named == self.with_unit;
        (shared && !self.mixed_units).then_some(&self.unit)
    }

    fn numbers(&self, rules: Rules) -> usize {
        let unknown = if rules.plain_numbers_only { self.named } else { 0 };
        let usual = self.bare_numbers + self.unit().map_or(0, |_| self.with_unit - unknown);
        if rules.plain_numbers_only || usual == 0 { usual } else { usual + self.infinite + self.dashes }
    }

    fn mostly_numbers(&self, rules: Rules) -> bool {
        self.numbers(rules) * 2 > self.present
    }

    pub(super) fn codes(&self) -> Option<Codes> {
        let others = self.present - self.numbers(Rules::default());
        match others {
            _ if !self.mostly_numbers(Rules::default()) => None,
            0 => (self.padded > 0 && self.whole == self.present).then_some(Codes::Padded),
            _ if others == self.ranges => Some(Codes::Ranges),
            // Fewer are slips of the hand, which are refused with their line.
            _ => (self.lettered.min(others) >= (self.present / 20).max(3)).then_some(Codes::Lettered),
        }
    }

    fn mostly_dates(&self) -> bool {
        self.dates * 2 > self.present
    }

    fn decimal(&self) -> Option<Decimal> {
        self.decimals.winner([Decimal::Point, Decimal::Comma])
    }

    fn order(&self) -> Option<DateOrder> {
        self.orders.winner([DateOrder::DayFirst, DateOrder::MonthFirst])
    }
}

/// What settles a column whose own cells do not.
#[derive(Default)]
pub(super) struct Conventions {
    stated: Spelling,
    /// What all the file's other columns agree on.
    shown: Spelling,
    favours_point: bool,
    pub(super) rules: Rules,
}

fn unanimous<T: PartialEq>(mut choices: impl Iterator<Item = T>) -> Option<T> {
    choices.next().filter(|first| choices.all(|other| other == *first))
}

/// The `doubt` says what the cell may do, and which option settles that.
fn ambiguous(path: &Path, name: &str, (line, cell): &(u64, String), doubt: &str) -> Error {
    error_at(path, *line, format!("{} in column {} may {doubt} for this party.", quoted(cell), quoted(name)))
}

impl Conventions {
    pub(super) fn new(stated: Spelling, favours_point: bool, surveys: &[Survey], rules: Rules) -> Self {
        let decimals = surveys.iter().filter(|survey| survey.mostly_numbers(rules)).filter_map(Survey::decimal);
        let orders = surveys.iter().filter(|survey| survey.mostly_dates()).filter_map(Survey::order);
        let shown = Spelling { decimal: unanimous(decimals), dates: unanimous(orders) };
        Self { stated, shown, favours_point, rules }
    }

    /// `known` is a reading from training or from the job. It fixes the kind, but the file may be saved another way.
    pub(super) fn reading(&self, path: &Path, name: &str, survey: &Survey, known: Option<&Reading>) -> Result<Reading> {
        match known {
            Some(Reading::Number { decimal, unit }) => self.numbers(path, name, survey, *decimal, unit),
            Some(Reading::Date { order }) => self.dates(path, name, survey, *order),
            None if survey.mostly_numbers(self.rules) => self.numbers(path, name, survey, None, ""),
            None if survey.mostly_dates() => self.dates(path, name, survey, None),
            _ => Ok(Reading::Text),
        }
    }

    fn numbers(&self, path: &Path, name: &str, survey: &Survey, known: Option<Decimal>, unit: &str) -> Result<Reading> {
        let plain = (self.favours_point && !survey.commas).then_some(Decimal::Point);
        let mut decimal = self.stated.decimal.or(survey.decimal());
        if let (None, Some(disputed)) = (decimal, &survey.decimals.disputed) {
            let doubt = "have a decimal mark or a thousands separator. Set decimal = \".\" or decimal = \",\"";
            decimal =
                Some(self.shown.decimal.or(known).or(plain).ok_or_else(|| ambiguous(path, name, disputed, doubt))?);
        }
        let unit = if unit.is_empty() { survey.unit().unwrap_or_default() } else { unit };
        Ok(Reading::Number { decimal, unit: unit.into() })
    }

    fn dates(&self, path: &Path, name: &str, survey: &Survey, known: Option<DateOrder>) -> Result<Reading> {
        if let Some((line, _)) = survey.orders.disputed
            && survey.order().or(self.shown.dates) != self.stated.dates
        {
            check_date_order(name, self.stated.dates, known).map_err(|problem| error_at(path, line, problem))?;
        }
        let mut order = self.stated.dates.or(survey.order());
        if let (None, Some(disputed)) = (order, &survey.orders.disputed) {
            let doubt = "start with the day or the month. Set dates = \"day-first\" or dates = \"month-first\"";
            let dotted = (!survey.undotted).then_some(DateOrder::DayFirst);
            order = Some(self.shown.dates.or(known).or(dotted).ok_or_else(|| ambiguous(path, name, disputed, doubt))?);
        }
        Ok(Reading::Date { order })
    }
}

/// Where no cell bears the job out, its `dates` may not turn the days of training into months.
pub(super) fn check_date_order(
    column: &str,
    stated: Option<DateOrder>,
    trained: Option<DateOrder>,
) -> std::result::Result<(), String> {
    match stated.zip(trained) {
        Some((stated, trained)) if stated != trained => Err(format!(
            "`dates` is \"{stated}\", but the model read column {} {trained}, and no cell shows that this has changed. \
             Remove `dates` if it has not. If it has, write the dates as 2024-01-31.",
            quoted(column)
        )),
        _ => Ok(()),
    }
}

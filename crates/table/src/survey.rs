//! What all of a column's cells say of how to read it, so that their order cannot matter.

use super::cell::is_missing;
use super::date::{self, DateOrder};
use super::number::{self, Decimal};
use super::reading::Reading;
use super::rules::Rules;
use super::source::Cell;
use super::{digits, duration};

/// What cells say about two rival conventions.
#[derive(Default)]
pub(super) struct Votes {
    /// Cells that only the first, or only the second, can read.
    only: [usize; 2],
    /// The first cell that they read differently, with its line.
    pub(super) disputed: Option<(u64, String)>,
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
    rules: Rules,
    present: usize,
    bare_numbers: usize,
    /// Bare numbers that the format stores as numbers. They have no say in how text is read.
    pub(super) stored_numbers: usize,
    /// Cells for which `add` had no value.
    unread: usize,
    with_unit: usize,
    unit: String,
    mixed_units: bool,
    /// Some number holds a comma.
    pub(super) commas: bool,
    pub(super) decimals: Votes,
    dates: usize,
    /// Some date whose order matters is not written with dots, which go with day-first.
    pub(super) undotted: bool,
    pub(super) orders: Votes,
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
    /// Some amount with a unit is zero.
    pub(super) spells_zero: bool,
    /// Durations, and those of them that are not just a number of days.
    durations: usize,
    clocks: usize,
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
    pub(super) fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    pub(super) fn of<'a>(cells: impl IntoIterator<Item = (u64, Cell<'a>)>, rules: Rules) -> Self {
        let mut survey = Self::new(rules);
        cells.into_iter().for_each(|(line, cell)| _ = survey.add(line, cell));
        survey
    }

    /// Gives the cell's value if it is a bare number with a decimal point, and otherwise NaN.
    #[inline(always)]
    pub(super) fn add(&mut self, line: u64, cell: Cell) -> f64 {
        self.add_plain(cell).unwrap_or_else(|| self.add_other(line, cell.written))
    }

    /// The same for cells that are all stored as `numbers`. A blank one is NaN.
    pub(super) fn add_stored(&mut self, numbers: &[f64]) {
        let count = numbers.iter().filter(|number| !number.is_nan()).count();
        // That they are whole matters only if all are.
        let is_whole = |&number: &f64| number.is_nan() || number >= 0.0 && number == (number as i64) as f64;
        self.whole += if numbers.iter().all(is_whole) { count } else { 0 };
        [&mut self.present, &mut self.bare_numbers, &mut self.stored_numbers].into_iter().for_each(|sum| *sum += count);
    }

    /// The quick way, which most cells take. None if the cell is not counted yet.
    #[inline(always)]
    pub(super) fn add_plain(&mut self, cell: Cell) -> Option<f64> {
        if let Some(number) = cell.number {
            self.add_stored(&[number]);
            return Some(number);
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
                return Some(value);
            }
        } else if let Some(value) = number::with_long_fraction(cell) {
            self.decimals.only[0] += 1;
            self.add_bare();
            return Some(value);
        }
        None
    }

    fn counts(&mut self) -> [&mut usize; 20] {
        let Self { decimals: Votes { only: [a, b], .. }, orders: Votes { only: [c, d], .. }, .. } = self;
        [
            a,
            b,
            c,
            d,
            &mut self.present,
            &mut self.bare_numbers,
            &mut self.stored_numbers,
            &mut self.unread,
            &mut self.with_unit,
            &mut self.dates,
            &mut self.whole,
            &mut self.padded,
            &mut self.infinite,
            &mut self.dashes,
            &mut self.named,
            &mut self.bare_dashes,
            &mut self.ranges,
            &mut self.durations,
            &mut self.clocks,
            &mut self.lettered,
        ]
    }

    /// Counts a `cell` that it has had before so many more `times`.
    pub(super) fn repeat(&mut self, cell: &str, times: usize) {
        let before = self.counts().map(|count| *count);
        self.add_other(0, cell);
        self.counts().into_iter().zip(before).for_each(|(count, before)| *count = before + (*count - before) * times);
    }

    pub(super) fn has_bare_numbers(&self) -> bool {
        self.bare_numbers > 0
    }

    #[inline(never)]
    pub(super) fn add_other(&mut self, line: u64, cell: &str) -> f64 {
        if is_missing(cell) {
            self.bare_dashes += usize::from(number::is_dash(cell));
            return f64::NAN;
        }
        if let Some(ascii) = digits::in_ascii(cell).filter(|_| !self.rules.takes_cells_as_stored()) {
            return self.add(line, Cell { written: &ascii, number: None });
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
        if let Some((value, unit)) = numbers[0].or(numbers[1]) {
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
            self.spells_zero |= value == 0.0;
            self.durations += usize::from(matches!(unit, "day" | "days"));
            self.mixed_units |= self.unit != unit;
            return None;
        }
        self.ranges += usize::from(number::is_range(cell));
        let dates = [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| date::parse(cell, order));
        if dates != [None, None] {
            self.dates += 1;
            self.undotted |= dates[0] != dates[1] && !cell.bytes().take(3).any(|byte| byte == b'.');
            self.orders.add(line, cell, dates);
        } else if !self.rules.takes_cells_as_stored() && duration::parse(cell).is_some() {
            self.durations += 1;
            self.clocks += 1;
        }
        None
    }

    /// Whether `add` gave every cell the value that this reading gives it.
    pub(super) fn gave_values_of(&self, reading: &Reading) -> bool {
        match reading {
            _ if self.bare_dashes > 0 && reading.takes_dash_for_zero() => false,
            Reading::Number { decimal: Some(Decimal::Comma), .. } => self.stored_numbers == self.present,
            Reading::Number { .. } => self.unread == 0,
            Reading::Date { .. } | Reading::Duration | Reading::Text => false,
        }
    }

    /// The column's one unit. A word counts only beside every number: otherwise `12O` would pass for 12.
    pub(super) fn unit(&self) -> Option<&str> {
        let shared = self.bare_numbers == 0 || self.unit.starts_with(number::is_symbol) || self.named == self.with_unit;
        (shared && !self.mixed_units).then_some(&self.unit)
    }

    fn numbers(&self) -> usize {
        let rules = self.rules;
        let unknown = if rules.plain_numbers_only() { self.named } else { 0 };
        let usual = self.bare_numbers + self.unit().map_or(0, |_| self.with_unit - unknown);
        if rules.plain_numbers_only() || usual == 0 { usual } else { usual + self.infinite + self.dashes }
    }

    pub(super) fn mostly_numbers(&self) -> bool {
        self.numbers() * 2 > self.present && !self.mostly_durations()
    }

    pub(super) fn mostly_durations(&self) -> bool {
        self.clocks > 0 && self.durations * 2 > self.present
    }

    pub(super) fn codes(&self) -> Option<Codes> {
        let others = self.present - self.numbers();
        match others {
            _ if !self.mostly_numbers() => None,
            0 => (self.padded > 0 && self.whole == self.present).then_some(Codes::Padded),
            _ if others == self.ranges => Some(Codes::Ranges),
            // Fewer are slips of the hand, which are refused with their line.
            _ => (self.lettered.min(others) >= (self.present / 20).max(3)).then_some(Codes::Lettered),
        }
    }

    /// Databases write `infinity` for a date that has not come.
    pub(super) fn mostly_dates(&self) -> bool {
        let open_ended = if self.dates == 0 || self.rules.merges_doubtful_cells() { 0 } else { self.infinite };
        (self.dates + open_ended) * 2 > self.present
    }

    pub(super) fn decimal(&self) -> Option<Decimal> {
        self.decimals.winner([Decimal::Point, Decimal::Comma])
    }

    pub(super) fn order(&self) -> Option<DateOrder> {
        self.orders.winner([DateOrder::DayFirst, DateOrder::MonthFirst])
    }
}

//! Which aligned rows train, validate and test.

use base::error::{Error, Result};
use base::random::Stream;
use table::Table;

use super::summary::RowCounts;
use crate::objective::Labels;

pub(super) const PART_NAMES: [&str; 3] = ["train", "validation", "test"];
/// The share of rows, in percent, that a seeded split gives to validation, and again to testing.
const HELD_OUT: usize = 15;

pub(super) const TRAIN: u8 = 0;
const VALIDATION: u8 = 1;
const TEST: u8 = 2;
/// The part of a row that a fold does not use.
const UNUSED: u8 = 3;
/// More rows than any table may have.
const ROW_BOUND: usize = 1 << 27;

/// Each row's part, as its place in [`PART_NAMES`].
pub(super) struct Split(pub(super) Vec<u8>);

/// The rows of each part, ascending.
#[derive(Clone)]
pub(super) struct Parts {
    pub(super) train: Vec<u32>,
    pub(super) validation: Vec<u32>,
    pub(super) test: Vec<u32>,
}

impl Parts {
    pub(super) fn counts(&self) -> RowCounts {
        RowCounts { train: self.train.len(), validation: self.validation.len(), test: self.test.len() }
    }
}

fn held_out(rows: usize) -> usize {
    (rows * HELD_OUT + 50) / 100
}

/// Some rows from the earliest to the latest, which are cut only between different times.
struct Timeline<'a> {
    rows: Vec<u32>,
    times: &'a [f64],
}

impl<'a> Timeline<'a> {
    fn new(mut rows: Vec<u32>, times: &'a [f64]) -> Self {
        rows.sort_by(|&a, &b| times[a as usize].total_cmp(&times[b as usize]));
        Self { rows, times }
    }

    /// The cut that is nearest to `wanted`, of those before `end` that leave `spare` more before them.
    fn cut(&self, wanted: usize, end: usize, spare: usize) -> Option<usize> {
        let time = |place: usize| self.times[self.rows[place] as usize];
        (1..end).filter(|&place| time(place - 1) < time(place)).skip(spare).min_by_key(|place| place.abs_diff(wanted))
    }
}

/// The split of so many `rows` in which those of an `order` train up to the first of the `ends`, then validate, then
/// test.
fn in_stretches(rows: usize, order: &[u32], ends: [usize; 3]) -> Split {
    let mut parts = vec![UNUSED; rows];
    order
        .iter()
        .enumerate()
        .for_each(|(place, &row)| parts[row as usize] = ends.partition_point(|&end| end <= place) as u8);
    Split(parts)
}

impl Split {
    /// The latest rows test, and those before them validate. None with fewer than three different times.
    pub(super) fn by_time(times: &[f64]) -> Option<Self> {
        let (count, line) = (times.len(), Timeline::new(Vec::from_iter(0..times.len() as u32), times));
        let test = line.cut(count - held_out(count), count, 1)?;
        let validation = line.cut(test.saturating_sub(held_out(count)), test, 0)?;
        Some(in_stretches(count, &line.rows, [validation, test, count]))
    }

    /// The splits of a cross-validation on the rows that do not test. Each validates only if this split does. With
    /// `times`, each tests on a stretch of time and trains on what came before. None if rows or times are too few.
    pub(super) fn folds(&self, count: usize, times: Option<&[f64]>, seed: u64) -> Option<Vec<Self>> {
        let Parts { train, validation, .. } = self.parts();
        let validating = |rows: usize| if validation.is_empty() { 0 } else { held_out(rows) };
        let mut rows = Some([&train[..], &validation].concat()).filter(|rows| rows.len() >= 2 * count)?;
        let (all, pool) = (self.0.len(), rows.len());
        let Some(times) = times else {
            Stream::new(seed, "folds").shuffle(&mut rows);
            let fold = |fold: usize| {
                let (first, end) = (fold * pool / count, (fold + 1) * pool / count);
                let rest = pool - (end - first);
                in_stretches(all, &[&rows[end..], &rows[..end]].concat(), [rest - validating(rest), rest, pool])
            };
            return Some((0..count).map(fold).collect());
        };
        let (line, mut end, mut folds) = (Timeline::new(rows, times), pool, Vec::new());
        for fold in (0..count).rev() {
            let test = line.cut((fold + 1) * pool / (count + 1), end, fold)?;
            let validation = line.cut(test - validating(test), test, 0).unwrap_or(test);
            folds.insert(0, in_stretches(all, &line.rows, [validation, test, end]));
            end = test;
        }
        Some(folds)
    }

    /// Reads every row's part from a column.
    pub(super) fn read(table: &Table, column: &str) -> Result<Self> {
        let part = |row| match table.text(column, row).to_ascii_lowercase().as_str() {
            "train" | "training" => Ok(TRAIN),
            "validation" | "valid" | "val" | "dev" => Ok(VALIDATION),
            "test" | "testing" => Ok(TEST),
            other => Err(Error::input(format!(
                "{}: column {column:?} has {other:?}. Use train, validation or test.",
                table.place(row)
            ))),
        };
        (0..table.ids().len()).map(part).collect::<Result<_>>().map(Self)
    }

    /// A seeded split that takes no notice of the labels. Workers know the seed and are told which rows train, so they
    /// could read most labels from a draw within each class.
    pub(super) fn draw(rows: usize, seed: u64) -> Self {
        Self::draw_within(vec![Vec::from_iter(0..rows)], seed)
    }

    /// A seeded split within each class, if there are any. It is only for labels that workers can read anyway.
    pub(super) fn draw_by_class(labels: &Labels, seed: u64) -> Self {
        let Some(classes) = &labels.classes else { return Self::draw(labels.values.len(), seed) };
        let mut strata = vec![Vec::new(); classes.len()];
        labels.values.iter().enumerate().for_each(|(row, &class)| strata[class as usize].push(row));
        Self::draw_within(strata, seed)
    }

    fn draw_within(strata: Vec<Vec<usize>>, seed: u64) -> Self {
        let (mut stream, mut parts) = (Stream::new(seed, "split"), vec![TRAIN; strata.iter().map(Vec::len).sum()]);
        for mut rows in strata {
            stream.shuffle(&mut rows);
            let held_out = held_out(rows.len());
            rows.iter()
                .take(2 * held_out)
                .enumerate()
                .for_each(|(at, &row)| parts[row] = if at < held_out { VALIDATION } else { TEST });
        }
        Self(parts)
    }

    pub(super) fn select(&self, rows: &[u32]) -> Self {
        Self(rows.iter().map(|&row| self.0[row as usize]).collect())
    }

    pub(super) fn parts(&self) -> Parts {
        let rows_in = |wanted| (0..).zip(&self.0).filter(|&(_, &part)| part == wanted).map(|(row, _)| row).collect();
        Parts { train: rows_in(TRAIN), validation: rows_in(VALIDATION), test: rows_in(TEST) }
    }

    /// So many rows that train, and then so many that do not. It stands in for a split that a worker may not know.
    pub(super) fn of_counts(training: usize, others: usize) -> Self {
        Self([vec![TRAIN; training], vec![UNUSED; others]].concat())
    }

    /// One bit a row, set for training. It is all that a worker learns of the split in advance.
    pub(super) fn training_bits(&self) -> Vec<u8> {
        self.0
            .chunks(8)
            .map(|parts| parts.iter().rev().fold(0, |bits, &part| bits << 1 | u8::from(part == TRAIN)))
            .collect()
    }
}

/// The rows whose bits are set, up to the most that a table can have.
pub(super) fn training_rows(bits: &[u8]) -> Vec<u32> {
    let count = (8 * bits.len()).min(ROW_BOUND) as u32;
    (0..count).filter(|&row| bits[row as usize / 8] >> (row % 8) & 1 == 1).collect()
}

/// Where ids are hidden, and an opening has so many `bytes` of bits: how many of the `slots` are judged, beside those for `training`.
pub(super) fn judged_rows(training: usize, bytes: usize, slots: usize) -> usize {
    (8 * bytes - training).min(slots)
}

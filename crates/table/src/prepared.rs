//! A table as the model's inputs.
//!
//! It takes over the table's values and scales each batch as it is asked for, so the values are never held twice.
//! A row's inputs are its scaled numbers, then the marks of missing ones, then the one-hot categories, and
//! the marks and numbers of the groups that stand apart, and last the marks of the workers that lack the row.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::fingerprint::Fingerprint;
use super::fitted::{Fitted, Inputs};
use super::robust::{Group, Robust};
use super::rules::Rules;
use super::sample::evenly;
use super::values::{Values, copied};
use super::{Ids, Preprocessor, Table};

#[derive(Clone)]
pub(super) struct Scaled {
    pub(super) name: String,
    pub(super) column: usize,
    mean: f64,
    factor: f64,
    robust: Option<Robust>,
    /// By group: its own number, if it has one.
    pub(super) of_groups: Vec<Option<Scaled>>,
}

impl Scaled {
    fn new(name: &str, column: usize, [mean, deviation]: [f64; 2], robust: Option<Robust>) -> Self {
        let of_group = |group: &Group| {
            let number = group.number.as_ref()?;
            Some(Self::new(name, column, [number.mean, number.deviation], Some(group.robust())))
        };
        let of_groups = robust.iter().flat_map(|robust| &robust.groups).map(of_group).collect();
        let factor = if deviation > 0.0 { 1.0 / deviation } else { 0.0 };
        Self { name: name.into(), column, mean, factor, robust, of_groups }
    }
    /// A row's value, with mean 0 and deviation 1. A missing one is NaN.
    #[inline]
    pub(super) fn standardised(&self, values: &[f64]) -> f64 {
        let value = values[self.column];
        (self.robust.as_ref().map_or(value, |robust| robust.apply(value)) - self.mean) * self.factor
    }

    pub(super) fn groups(&self) -> &[Group] {
        self.robust.as_ref().map_or(&[], |robust| &robust.groups)
    }

    pub(super) fn is_code(&self, value: f64) -> bool {
        self.groups().iter().any(|group| group.code == Some(value))
    }

    /// See [`Robust::outer_edges`].
    pub(super) fn outer_edges(&self, of_codes_only: bool) -> [Vec<f64>; 2] {
        self.robust.as_ref().map(|robust| robust.outer_edges(of_codes_only)).unwrap_or_default()
    }

    /// Whether a row sets its mark for missing values.
    fn is_missing(&self, values: &[f64]) -> bool {
        self.standardised(values).is_nan() && !self.groups().iter().any(|group| group.contains(values[self.column]))
    }
}

#[derive(Clone)]
pub(super) struct OneHot {
    pub(super) name: String,
    column: usize,
    /// For each code, the input that it sets, and its category.
    codes: Vec<(Option<usize>, String)>,
    pub(super) inputs: Range<usize>,
    /// How many of its inputs stand for one category each.
    pub(super) named: usize,
    /// The place of the input that a missing cell sets. It is past the last input if there is none.
    pub(super) missing_place: usize,
}

impl OneHot {
    /// The last code stands for the categories that came too late for one.
    pub(super) fn is_missing(&self, values: &[f64]) -> bool {
        let code = values[self.column] as usize;
        code + 1 < self.codes.len() && self.codes[code].1.is_empty()
    }

    /// Which of its inputs a row sets, counted from its first. For none, that is the number of its inputs.
    #[inline]
    pub(super) fn place(&self, values: &[f64]) -> usize {
        self.codes[values[self.column] as usize].0.unwrap_or(self.inputs.end) - self.inputs.start
    }
}

/// Some of a job's workers, as a bit for each from the first.
pub type Workers = u16;

/// The coordinator's input that says whether a worker lacks a row.
#[derive(Clone)]
pub struct Absence {
    /// It is named like a column.
    pub name: String,
    pub worker: Workers,
}

#[derive(Clone)]
pub struct Prepared {
    values: Arc<Values>,
    /// Where each row is in `values`.
    order: Vec<u32>,
    /// The values of a row that is [absent](Self::ABSENT).
    blank: Arc<[f64]>,
    pub(super) scaled: Arc<[Scaled]>,
    /// The places in `scaled` of those that have a mark for missing values.
    pub(super) marked: Arc<[usize]>,
    pub(super) one_hots: Arc<[OneHot]>,
    pub(super) of_groups: Arc<[GroupInput]>,
    pub(super) rules: Rules,
    pub(super) absences: Arc<[Absence]>,
    /// By row, if there are any of those: the workers that lack it.
    lacking: Vec<Workers>,
    /// Without the absences.
    pub(super) width: usize,
}

/// The mark or the number of one group.
#[derive(Clone, Copy)]
pub(super) struct GroupInput {
    /// Its column's place in `scaled`, and its own among that column's groups.
    pub(super) source: usize,
    pub(super) group: usize,
    pub(super) is_number: bool,
}

fn inputs_of_groups(scaled: &[Scaled]) -> Vec<GroupInput> {
    let mut inputs = Vec::new();
    for (source, column) in scaled.iter().enumerate() {
        for (group, number) in column.of_groups.iter().enumerate() {
            inputs.push(GroupInput { source, group, is_number: false });
            inputs.extend(number.is_some().then_some(GroupInput { source, group, is_number: true }));
        }
    }
    inputs
}

fn place_of(order: &[u32], row: u32) -> u32 {
    if row == Prepared::ABSENT { row } else { order[row as usize] }
}

impl Table {
    /// Row `i` of the result is row `aligned[i]`, which may be [absent](Prepared::ABSENT). The preprocessor was fitted on this table, or given to read it.
    pub fn prepare(mut self, aligned: &[u32], preprocessor: &Preprocessor) -> (Ids, Prepared) {
        let places: HashMap<&str, usize> = self.columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
        let used = Vec::from_iter(preprocessor.used().map(|fitted| (places[fitted.name.as_str()], fitted)));
        let (mut scaled, mut marked, mut one_hots) = (Vec::new(), Vec::new(), Vec::new());
        for &(column, fitted) in &used {
            if let Inputs::Scaled { mean, deviation, indicator, ref robust, .. } = fitted.inputs {
                marked.extend(indicator.then_some(scaled.len()));
                scaled.push(Scaled::new(&fitted.name, column, [mean, deviation], robust.clone()));
            }
        }
        // Bins are cut from the values as they are, so markers must go from the table itself.
        let markers = scaled.iter().filter_map(|it| Some((it.column, &it.robust.as_ref()?.markers)));
        let markers = markers.filter(|(_, markers)| !markers.is_empty());
        self.values.map(&Vec::from_iter(
            markers.map(|(at, markers)| (at, |value| if markers.contains(&value) { f64::NAN } else { value })),
        ));
        let mut width = scaled.len() + marked.len();
        for &(column, fitted) in &used {
            if let Some(one_hot) = self.one_hot(column, fitted, width, preprocessor.rules) {
                width = one_hot.inputs.end;
                one_hots.push(one_hot);
            }
        }
        let mut blank = vec![f64::NAN; self.columns.len()];
        one_hots.iter().for_each(|one_hot| blank[one_hot.column] = (one_hot.codes.len() - 1) as f64);
        let of_groups = inputs_of_groups(&scaled);
        let prepared = Prepared {
            values: self.values.into(),
            order: aligned.into(),
            blank: blank.into(),
            width: width + of_groups.len(),
            scaled: scaled.into(),
            marked: marked.into(),
            one_hots: one_hots.into(),
            of_groups: of_groups.into(),
            rules: preprocessor.rules,
            absences: Arc::default(),
            lacking: Vec::new(),
        };
        (self.ids, prepared)
    }

    /// A column's inputs, from the `first` on, if it holds categories.
    fn one_hot(&self, column: usize, fitted: &Fitted, first: usize, rules: Rules) -> Option<OneHot> {
        let Inputs::OneHot { categories, other } = &fitted.inputs else { return None };
        let (known, other_input) = (&self.columns[column].codes, other.then_some(first + categories.len()));
        let mut codes = vec![(other_input, String::new()); known.len() + 1];
        for (category, &code) in known {
            let input = fitted.place(category, rules).map(|index| first + index);
            codes[code as usize] = (input.or(other_input), fitted.meaning(category, rules).into());
        }
        Some(OneHot {
            name: self.columns[column].name.clone(),
            column,
            codes,
            inputs: first..first + categories.len() + usize::from(*other),
            named: categories.len(),
            missing_place: fitted.place("", rules).unwrap_or(categories.len()),
        })
    }
}

impl Prepared {
    /// Selects a row that tells nothing of the table: all its cells are missing.
    pub const ABSENT: u32 = u32::MAX;

    /// Some of its rows. The values are shared, not copied.
    pub fn select(&self, rows: &[u32]) -> Self {
        Self {
            values: self.values.clone(),
            order: rows.iter().map(|&row| place_of(&self.order, row)).collect(),
            absences: self.absences.clone(),
            lacking: rows.iter().take_while(|_| !self.absences.is_empty()).map(|&row| self.lacking(row)).collect(),
            blank: self.blank.clone(),
            scaled: self.scaled.clone(),
            marked: self.marked.clone(),
            one_hots: self.one_hots.clone(),
            of_groups: self.of_groups.clone(),
            ..*self
        }
    }

    /// Gives it inputs for these `absences`. `lacking` goes by row.
    pub fn with_absences(self, absences: Arc<[Absence]>, lacking: Vec<Workers>) -> Self {
        Self { absences, lacking, ..self }
    }

    /// The workers that lack a row, as far as it has inputs for them.
    pub fn lacking(&self, row: u32) -> Workers {
        self.lacking.get(row as usize).copied().unwrap_or(0)
    }

    /// At most so many of some rows, evenly spaced. They are copied, so that the rest can be freed.
    pub fn sample(&self, rows: &[u32], most: usize) -> Self {
        let sample = self.select(&Vec::from_iter(evenly(rows.iter(), most).copied()));
        let all = 0..sample.rows() as u32;
        let order = all.clone().map(|row| if sample.is_absent(row) { Self::ABSENT } else { row }).collect();
        let mut cells = Vec::with_capacity(all.len() * self.values.width());
        sample.sweep(all).for_each(|values| cells.extend(copied(values)));
        Self { order, values: Values::of_cells(cells, self.values.width()).into(), ..sample }
    }

    /// The same columns with other rows, each of which came from [`row`](Self::row) or from a reader of requests.
    pub fn with_rows<'a>(&self, rows: impl Iterator<Item = &'a [f64]>) -> Self {
        let rows = Vec::from_iter(rows);
        Self {
            values: Values::of_cells(rows.concat(), self.values.width()).into(),
            order: Vec::from_iter(0..rows.len() as u32),
            ..self.select(&[])
        }
    }

    pub(super) fn all_rows(&self) -> Vec<&[f64]> {
        (0..self.rows() as u32).map(|row| self.row(row)).collect()
    }

    pub fn is_absent(&self, row: u32) -> bool {
        place_of(&self.order, row) == Self::ABSENT
    }

    /// The first column whose number in this row is so far out that a network's sums might overflow.
    pub fn far_column(&self, values: &[f64]) -> Option<&str> {
        self.scaled.iter().find(|column| column.standardised(values).abs() > 1e15).map(|column| &column.name[..])
    }

    /// Its columns' names: the numbers, the categories, and then the absences.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let of_cells =
            self.scaled.iter().map(|column| &column.name).chain(self.one_hots.iter().map(|column| &column.name));
        of_cells.chain(self.absences.iter().map(|absence| &absence.name)).map(String::as_str)
    }

    /// By input: its column's place among the [`names`](Self::names).
    pub fn columns_of_inputs(&self) -> Vec<usize> {
        let categories = (self.scaled.len()..)
            .zip(self.one_hots.iter())
            .flat_map(|(at, column)| column.inputs.clone().map(move |_| at));
        let groups = self.of_groups.iter().map(|input| input.source);
        let absences = (self.scaled.len() + self.one_hots.len()..).take(self.absences.len());
        (0..self.scaled.len())
            .chain(self.marked.iter().copied())
            .chain(categories)
            .chain(groups)
            .chain(absences)
            .collect()
    }

    /// A column's number, or that of one of its groups.
    pub(super) fn number(&self, source: usize, group: Option<usize>) -> Option<&Scaled> {
        let column = self.scaled.get(source)?;
        group.map_or(Some(column), |group| column.of_groups.get(group)?.as_ref())
    }

    /// How many inputs a row has.
    pub fn width(&self) -> usize {
        self.width + self.absences.len()
    }

    /// How many columns are numbers, and how many are categories.
    pub fn column_counts(&self) -> (usize, usize) {
        (self.scaled.len(), self.one_hots.len())
    }

    pub fn rows(&self) -> usize {
        self.order.len()
    }

    /// A row's values. They mean nothing to another table.
    pub fn row(&self, row: u32) -> &[f64] {
        if self.is_absent(row) {
            return &self.blank;
        }
        self.values.row(self.order[row as usize] as usize)
    }

    /// The values of many `rows`, which leave memory again if they lie on disk.
    pub(super) fn sweep(&self, rows: impl Iterator<Item = u32>) -> impl Iterator<Item = &[f64]> {
        let mut sweep = self.values.sweep();
        rows.map(move |row| match place_of(&self.order, row) {
            Self::ABSENT => &self.blank[..],
            place => sweep.row(place as usize),
        })
    }

    /// Some `rows` in the order in which a sweep is quick, and where each went. None if they are in it but for a few steps back.
    pub(super) fn for_sweep(&self, rows: &[u32]) -> Option<[Vec<u32>; 2]> {
        const FEW_STEPS: usize = 4096;
        let places = || rows.iter().map(|&row| place_of(&self.order, row));
        let present = || places().filter(|&place| place != Self::ABSENT);
        present().zip(present().skip(1)).filter(|(place, next)| place > next).nth(FEW_STEPS)?;
        let mut keys =
            Vec::from_iter(places().zip(0..).map(|(place, at): (u32, u64)| u64::from(place) << u32::BITS | at));
        keys.par_sort_unstable();
        let mut went = vec![0; rows.len()];
        keys.iter().zip(0..).for_each(|(&key, rank)| went[key as u32 as usize] = rank);
        Some([keys.iter().map(|&key| rows[key as u32 as usize]).collect(), went])
    }

    /// Writes the inputs of some `rows`, row by row, each as the `number` that it rounds to.
    pub fn write_inputs<T: Copy>(&self, rows: &[u32], inputs: &mut [T], number: impl Fn(f64) -> T) {
        for (inputs, &row) in inputs.chunks_exact_mut(self.width().max(1)).zip(rows) {
            let values = self.row(row);
            for (input, scaled) in inputs.iter_mut().zip(self.scaled.iter()) {
                let value = scaled.standardised(values);
                *input = number(if value.is_nan() { 0.0 } else { value });
            }
            let marks = &mut inputs[self.scaled.len()..];
            marks.fill(number(0.0));
            for (mark, &at) in marks.iter_mut().zip(self.marked.iter()) {
                *mark = if self.scaled[at].is_missing(values) { number(1.0) } else { number(0.0) };
            }
            for one_hot in self.one_hots.iter() {
                if let Some(input) = one_hot.codes[values[one_hot.column] as usize].0 {
                    inputs[input] = number(1.0);
                }
            }
            for (input, &of_group) in inputs[self.width - self.of_groups.len()..].iter_mut().zip(self.of_groups.iter())
            {
                *input = number(self.group_input(of_group, values));
            }
            for (input, absence) in inputs[self.width..].iter_mut().zip(self.absences.iter()) {
                *input = number(f64::from(self.lacking(row) & absence.worker != 0));
            }
        }
    }

    fn group_input(&self, GroupInput { source, group, is_number }: GroupInput, values: &[f64]) -> f64 {
        let column = &self.scaled[source];
        match &column.of_groups[group] {
            _ if !column.groups()[group].contains(values[column.column]) => 0.0,
            Some(number) if is_number => number.standardised(values),
            _ => 1.0,
        }
    }

    /// For each row, a hash of its `id` and its values, by which it is known again in another table.
    pub fn row_hashes<'a>(&self, id: impl Fn(u32) -> &'a str + Sync) -> Vec<u64> {
        const AT_ONCE: usize = 1 << 14;
        let mut hashes = vec![0; self.rows()];
        hashes.par_chunks_mut(AT_ONCE).enumerate().for_each(|(chunk, hashes)| {
            let rows = ((chunk * AT_ONCE) as u32..).take(hashes.len());
            hashes
                .iter_mut()
                .zip(rows.clone().zip(self.sweep(rows)))
                .for_each(|(hash, (row, values))| *hash = self.row_hash(id(row), values));
        });
        hashes
    }

    fn row_hash(&self, id: &str, values: &[f64]) -> u64 {
        let mut hasher = blake3::Hasher::new();
        hasher.update(id.as_bytes()).update(&[0xff]);
        let numbers = self.scaled.iter().map(|scaled| values[scaled.column]);
        for value in numbers.chain(self.one_hots.iter().map(|one_hot| one_hot.place(values) as f64)) {
            hasher.update(&if value.is_nan() { u64::MAX } else { value.to_bits() }.to_le_bytes());
        }
        u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }

    /// A hash of these rows' parsed values, which is the same however the table was saved.
    pub fn fingerprint(&self, rows: &[u32]) -> [u8; 32] {
        let mut hash = Fingerprint::new(blake3::Hasher::new_derive_key("cotangent table values 1"));
        [rows.len(), self.scaled.len(), self.one_hots.len()].into_iter().for_each(|count| hash.count(count));
        for values in self.sweep(rows.iter().copied()) {
            self.scaled.iter().for_each(|scaled| hash.number(values[scaled.column]));
            self.one_hots.iter().for_each(|one_hot| hash.text(&one_hot.codes[values[one_hot.column] as usize].1));
        }
        rows.iter().take_while(|_| !self.absences.is_empty()).for_each(|&row| hash.count(self.lacking(row).into()));
        hash.finish()
    }
}

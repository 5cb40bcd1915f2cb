//! A table as the model's inputs.
//!
//! It takes over the table's values and scales each batch as it is asked for, so the values are never held twice.
//! A row's inputs are its scaled numbers, then the marks of missing ones, then the one-hot categories.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::fingerprint::Fingerprint;
use super::fitted::{Fitted, Inputs};
use super::robust::Robust;
use super::rules::Rules;
use super::sample::evenly;
use super::{Ids, Preprocessor, Table};

#[derive(Clone)]
pub(super) struct Scaled {
    pub(super) name: String,
    pub(super) column: usize,
    mean: f64,
    factor: f64,
    robust: Option<Robust>,
}

impl Scaled {
    /// A row's value, with mean 0 and deviation 1. A missing one is NaN.
    #[inline]
    pub(super) fn standardised(&self, values: &[f64]) -> f64 {
        let value = values[self.column];
        (self.robust.as_ref().map_or(value, |robust| robust.apply(value)) - self.mean) * self.factor
    }

    /// The values at which far groups begin, ascending.
    pub(super) fn gaps(&self) -> impl Iterator<Item = f64> {
        self.robust.iter().flat_map(|robust| robust.gaps).flatten()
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

#[derive(Clone)]
pub struct Prepared {
    values: Arc<Vec<f64>>,
    stride: usize,
    /// Where each row is in `values`.
    order: Vec<u32>,
    /// The values of a row that is [absent](Self::ABSENT).
    blank: Arc<[f64]>,
    pub(super) scaled: Arc<[Scaled]>,
    /// The places in `scaled` of those that have a mark for missing values.
    pub(super) marked: Arc<[usize]>,
    pub(super) one_hots: Arc<[OneHot]>,
    width: usize,
}

impl Table {
    /// Row `i` of the result is row `aligned[i]`. The preprocessor was fitted on this table, or given to read it.
    pub fn prepare(mut self, aligned: &[u32], preprocessor: &Preprocessor) -> (Ids, Prepared) {
        let places: HashMap<&str, usize> = self.columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
        let used = Vec::from_iter(preprocessor.used().map(|fitted| (places[fitted.name.as_str()], fitted)));
        let (mut scaled, mut marked, mut one_hots) = (Vec::new(), Vec::new(), Vec::new());
        for &(column, fitted) in &used {
            if let Inputs::Scaled { mean, deviation, indicator, ref robust } = fitted.inputs {
                let factor = if deviation > 0.0 { 1.0 / deviation } else { 0.0 };
                marked.extend(indicator.then_some(scaled.len()));
                scaled.push(Scaled { name: fitted.name.clone(), column, mean, factor, robust: robust.clone() });
            }
        }
        scaled.iter().for_each(|column| self.blank_markers(column));
        let mut width = scaled.len() + marked.len();
        for &(column, fitted) in &used {
            if let Some(one_hot) = self.one_hot(column, fitted, width, preprocessor.rules) {
                width = one_hot.inputs.end;
                one_hots.push(one_hot);
            }
        }
        let (order, stride) = (aligned.iter().map(|&row| self.order[row as usize]).collect(), self.columns.len());
        let mut blank = vec![f64::NAN; stride];
        one_hots.iter().for_each(|one_hot| blank[one_hot.column] = (one_hot.codes.len() - 1) as f64);
        let (blank, scaled, marked, one_hots) = (blank.into(), scaled.into(), marked.into(), one_hots.into());
        (self.ids, Prepared { values: self.values.into(), stride, order, blank, scaled, marked, one_hots, width })
    }

    /// Bins are cut from the values as they are, so markers must go from the table itself.
    fn blank_markers(&mut self, scaled: &Scaled) {
        for &marker in scaled.robust.iter().flat_map(|robust| &robust.markers) {
            let values = self.values.iter_mut().skip(scaled.column).step_by(self.columns.len());
            values.filter(|value| **value == marker).for_each(|value| *value = f64::NAN);
        }
    }

    /// A column's inputs, from the `first` on, if it holds categories.
    fn one_hot(&self, column: usize, fitted: &Fitted, first: usize, rules: Rules) -> Option<OneHot> {
        let Inputs::OneHot { categories, other } = &fitted.inputs else { return None };
        let (known, other_input) = (&self.columns[column].codes, other.then_some(first + categories.len()));
        let mut codes = vec![(other_input, String::new()); known.len() + 1];
        for (category, &code) in known {
            let input = fitted.place(category, rules).map(|index| first + index);
            codes[code as usize] = (input.or(other_input), category.clone());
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
    /// Selects a row that tells nothing of the table: its numbers are missing, and it is in no bin.
    pub const ABSENT: u32 = u32::MAX;

    /// Some of its rows. The values are shared, not copied.
    pub fn select(&self, rows: &[u32]) -> Self {
        Self {
            values: self.values.clone(),
            order: rows.iter().map(|&row| if row == Self::ABSENT { row } else { self.order[row as usize] }).collect(),
            blank: self.blank.clone(),
            scaled: self.scaled.clone(),
            marked: self.marked.clone(),
            one_hots: self.one_hots.clone(),
            ..*self
        }
    }

    /// At most so many of some rows, evenly spaced. They are copied, so that the rest can be freed.
    pub fn sample(&self, rows: &[u32], most: usize) -> Self {
        self.with_rows(evenly(rows.iter(), most).map(|&row| self.row(row)))
    }

    /// The same columns with other rows, each of which came from [`row`](Self::row) or from a reader of requests.
    pub fn with_rows<'a>(&self, rows: impl Iterator<Item = &'a [f64]>) -> Self {
        let rows = Vec::from_iter(rows);
        Self { values: rows.concat().into(), order: Vec::from_iter(0..rows.len() as u32), ..self.select(&[]) }
    }

    pub(super) fn is_absent(&self, row: u32) -> bool {
        self.order[row as usize] == Self::ABSENT
    }

    /// The first column whose number in this row is so far out that a network's sums might overflow.
    pub fn far_column(&self, values: &[f64]) -> Option<&str> {
        self.scaled.iter().find(|column| column.standardised(values).abs() > 1e15).map(|column| &column.name[..])
    }

    /// Its columns' names: the numbers, and then the categories.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.scaled.iter().map(|column| &column.name[..]).chain(self.one_hots.iter().map(|column| &column.name[..]))
    }

    /// By input: its column's place among the [`names`](Self::names).
    pub fn columns_of_inputs(&self) -> Vec<usize> {
        let categories = (self.scaled.len()..)
            .zip(self.one_hots.iter())
            .flat_map(|(at, column)| column.inputs.clone().map(move |_| at));
        (0..self.scaled.len()).chain(self.marked.iter().copied()).chain(categories).collect()
    }

    /// How many inputs a row has.
    pub fn width(&self) -> usize {
        self.width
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
        if row == Self::ABSENT || self.is_absent(row) {
            return &self.blank;
        }
        &self.values[self.order[row as usize] as usize * self.stride..][..self.stride]
    }

    /// Writes the inputs of some `rows`, row by row, each as the `number` that it rounds to.
    pub fn write_inputs<T: Copy>(&self, rows: &[u32], inputs: &mut [T], number: impl Fn(f64) -> T) {
        for (inputs, &row) in inputs.chunks_exact_mut(self.width.max(1)).zip(rows) {
            let values = self.row(row);
            for (input, scaled) in inputs.iter_mut().zip(self.scaled.iter()) {
                let value = scaled.standardised(values);
                *input = number(if value.is_nan() { 0.0 } else { value });
            }
            let marks = &mut inputs[self.scaled.len()..];
            marks.fill(number(0.0));
            for (mark, &at) in marks.iter_mut().zip(self.marked.iter()) {
                *mark = if self.scaled[at].standardised(values).is_nan() { number(1.0) } else { number(0.0) };
            }
            for one_hot in self.one_hots.iter() {
                if let Some(input) = one_hot.codes[values[one_hot.column] as usize].0 {
                    inputs[input] = number(1.0);
                }
            }
        }
    }

    /// A hash of these rows' parsed values, which is the same however the table was saved.
    pub fn fingerprint(&self, rows: &[u32]) -> [u8; 32] {
        let mut hash = Fingerprint::new(blake3::Hasher::new_derive_key("cotangent table values 1"));
        [rows.len(), self.scaled.len(), self.one_hots.len()].into_iter().for_each(|count| hash.count(count));
        for values in rows.iter().map(|&row| self.row(row)) {
            self.scaled.iter().for_each(|scaled| hash.number(values[scaled.column]));
            self.one_hots.iter().for_each(|one_hot| hash.text(&one_hot.codes[values[one_hot.column] as usize].1));
        }
        hash.finish()
    }
}

//! Some columns of a quantized table's training rows, as the matrix X of the product Xᵀv.

use std::ops::Range;

use base::simd;
use mpc::product::{ENTRY_LIMIT, Matrix};
use rayon::prelude::*;
use table::{NUMBER_LIMIT, Quantized, QuantizedColumn};

/// The values of a tile of rows stay in the nearest cache while each column adds them up.
const TILE_VALUES: usize = 2048;
/// A thread is woken only for so many additions.
const LEAST_WORK: usize = 1 << 20;

pub(crate) struct TableMatrix<'a> {
    rows: usize,
    columns: Vec<&'a QuantizedColumn>,
    inputs: Vec<usize>,
    /// By place in `inputs`: its column, and its place there.
    sources: Vec<(&'a QuantizedColumn, usize)>,
}

const _: () = assert!(NUMBER_LIMIT <= ENTRY_LIMIT, "a table's numbers fit the product");

impl<'a> TableMatrix<'a> {
    /// Each of `columns` exists.
    pub(crate) fn of(table: &'a Quantized, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut firsts = vec![0];
        table.columns.iter().for_each(|column| firsts.push(firsts[firsts.len() - 1] + column.inputs()));
        let mut selection =
            TableMatrix { rows: table.training, columns: Vec::new(), inputs: Vec::new(), sources: Vec::new() };
        for place in columns {
            let column = &table.columns[place];
            selection.columns.push(column);
            selection.inputs.extend(firsts[place]..firsts[place + 1]);
            selection.sources.extend((0..column.inputs()).map(|input| (column, input)));
        }
        selection
    }

    /// None unless the `inputs` ascend, and are those of some whole columns.
    pub(crate) fn of_inputs(table: &'a Quantized, inputs: &[usize]) -> Option<Self> {
        let mut first = 0;
        let is_named = |&place: &usize| {
            let own = first;
            first += table.columns[place].inputs();
            inputs.binary_search(&own).is_ok()
        };
        let columns = Vec::from_iter((0..table.columns.len()).filter(is_named));
        Some(Self::of(table, columns)).filter(|matrix| matrix.inputs == inputs && !inputs.is_empty())
    }

    pub(crate) fn all(table: &'a Quantized) -> Self {
        Self::of(table, 0..table.columns.len())
    }

    /// All inputs, with the rows that do not train too.
    pub(crate) fn of_every_row(table: &'a Quantized) -> Self {
        Self { rows: table.rows, ..Self::all(table) }
    }

    /// By input: its column, and its place there.
    pub(crate) fn sources(&self) -> &[(&QuantizedColumn, usize)] {
        &self.sources
    }
}

impl Matrix for TableMatrix<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn largest(&self) -> i16 {
        if self.columns.iter().any(|column| matches!(column, QuantizedColumn::Numbers(_))) { NUMBER_LIMIT } else { 1 }
    }

    fn write_input(&self, place: usize, rows: Range<usize>, entries: &mut [f64]) {
        let (column, input) = self.sources[place];
        column.write_input(input, rows, entries);
    }

    fn weighted_sums(&self, rows: Range<usize>, mut weights: &[i64]) -> Vec<i64> {
        let mut sums = vec![0_i64; rows.len()];
        for column in &self.columns {
            let own = weights.split_off(..column.inputs()).expect("each input has a weight");
            let add = |(sum, term): (&mut i64, i64)| *sum = sum.wrapping_add(term);
            match column {
                QuantizedColumn::Numbers(numbers) => {
                    let terms = numbers[rows.clone()].iter().map(|&number| own[0].wrapping_mul(number.into()));
                    sums.iter_mut().zip(terms).for_each(add)
                }
                QuantizedColumn::Bins { bins, .. } => {
                    let terms = bins[rows.clone()].iter().map(|&bin| own.get(usize::from(bin)).copied().unwrap_or(0));
                    sums.iter_mut().zip(terms).for_each(add)
                }
            }
        }
        sums
    }

    fn add_products(&self, rows: Range<usize>, values: &[u64], lanes: usize, mut sums: &mut [u64]) {
        let own_sums =
            |&column: &&QuantizedColumn| sums.split_off_mut(..column.inputs() * lanes).expect("each input has sums");
        let mut work: Vec<_> = self.columns.iter().copied().zip(self.columns.iter().map(own_sums)).collect();
        let add = |work: &mut [(&QuantizedColumn, &mut [u64])]| {
            let tile_rows = (TILE_VALUES / lanes).max(1);
            for (first, values) in rows.clone().step_by(tile_rows).zip(values.chunks(tile_rows * lanes)) {
                work.iter_mut().for_each(|(column, sums)| add_column(column, first, values, lanes, sums));
            }
        };
        let share = work.len().div_ceil(rayon::current_num_threads()).max(LEAST_WORK / values.len().max(1)).max(1);
        if share >= work.len() { add(&mut work) } else { work.par_chunks_mut(share).for_each(add) }
    }
}

fn add_column(column: &QuantizedColumn, first: usize, values: &[u64], lanes: usize, sums: &mut [u64]) {
    simd::vectorized(
        #[inline(always)]
        || match (column, lanes) {
            (QuantizedColumn::Numbers(numbers), _) => {
                for (&number, values) in numbers[first..].iter().zip(values.chunks_exact(lanes)) {
                    for (sum, value) in sums.iter_mut().zip(values) {
                        *sum = sum.wrapping_add(value.wrapping_mul(number as u64));
                    }
                }
            }
            // With the number of lanes known, a row is a few vector additions.
            (QuantizedColumn::Bins { bins, .. }, 1) => add_to_bins::<1>(&bins[first..], values, 1, sums),
            (QuantizedColumn::Bins { bins, .. }, 2) => add_to_bins::<2>(&bins[first..], values, 1, sums),
            (QuantizedColumn::Bins { bins, .. }, 4) => add_to_bins::<4>(&bins[first..], values, 1, sums),
            (QuantizedColumn::Bins { bins, .. }, 8) => add_to_bins::<8>(&bins[first..], values, 1, sums),
            (QuantizedColumn::Bins { bins, .. }, 16) => add_to_bins::<16>(&bins[first..], values, 1, sums),
            (QuantizedColumn::Bins { bins, .. }, _) if lanes.is_multiple_of(16) => {
                add_to_bins::<16>(&bins[first..], values, lanes / 16, sums)
            }
            (QuantizedColumn::Bins { bins, .. }, _) => add_to_bins::<1>(&bins[first..], values, lanes, sums),
        },
    );
}

/// A row has `groups` groups of `LANES` values.
#[inline(always)]
fn add_to_bins<const LANES: usize>(bins: &[u8], values: &[u64], groups: usize, sums: &mut [u64]) {
    let sums = sums.as_chunks_mut::<LANES>().0;
    for (&bin, values) in bins.iter().zip(values.as_chunks::<LANES>().0.chunks_exact(groups)) {
        // A row may be in no bin.
        let Some(sums) = sums.get_mut(usize::from(bin) * groups..usize::from(bin) * groups + groups) else { continue };
        for (sums, &values) in sums.iter_mut().zip(values) {
            let mut added = *sums;
            for lane in 0..LANES {
                added[lane] = added[lane].wrapping_add(values[lane]);
            }
            *sums = added;
        }
    }
}

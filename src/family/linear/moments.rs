//! What the optimizer is told of how a party's inputs vary, so that it needs few steps.

use autodiff::tensor::kernel::{self, Layout as Order};
use table::{NUMBER_UNIT, Quantized, QuantizedColumn};

use super::layout::Layout;
use crate::family::protection::TableMatrix;

/// Products are measured on at most so many rows.
const SAMPLE_ROWS: usize = 16_384;
/// They are taken within blocks of so many of the coordinator's inputs, and so many of a worker's numbers.
const OWN_BLOCK: usize = 256;
const WORKER_BLOCK: usize = 64;

pub(super) struct Moments {
    /// By input: a bin's share of the party's training rows. Numbers are centred already, so theirs is zero.
    pub(super) means: Vec<f64>,
    /// Every input is in one.
    pub(super) blocks: Vec<Block>,
}

/// Some inputs, and the mean products of their centred values, row by row.
pub(super) struct Block {
    pub(super) inputs: Vec<usize>,
    pub(super) products: Vec<f64>,
}

pub(super) fn means(table: &Quantized) -> Vec<f64> {
    let fitted = table.fitted();
    let mut means = Vec::new();
    for column in &table.columns {
        let mut counts = vec![0_u32; column.inputs()];
        if let QuantizedColumn::Bins { bins, .. } = column {
            fitted.iter().for_each(|&position| counts[usize::from(bins[position as usize])] += 1);
        }
        means.extend(counts.into_iter().map(|count| f64::from(count) / fitted.len() as f64));
    }
    means
}

/// The blocks of so many of some `inputs` of a `table`.
fn measure(table: &Quantized, means: &[f64], inputs: &[usize], size: usize) -> Vec<Block> {
    let (matrix, fitted) = (TableMatrix::all(table), table.fitted());
    let step = fitted.len().div_ceil(SAMPLE_ROWS).max(1);
    let rows = fitted.len().div_ceil(step);
    let block = |inputs: &[usize]| {
        let mut sample = vec![0.0; inputs.len() * rows];
        for (&input, entries) in inputs.iter().zip(sample.chunks_exact_mut(rows)) {
            let (column, place) = matrix.sources()[input];
            let unit = if matches!(column, QuantizedColumn::Numbers(_)) { NUMBER_UNIT } else { 1.0 };
            for (entry, &position) in entries.iter_mut().zip(fitted.iter().step_by(step)) {
                *entry = column.input(place, position as usize) / unit - means[input];
            }
        }
        let mut products = kernel::matmul(Order::TransposeRight, [inputs.len(), rows, inputs.len()], &sample, &sample);
        products.iter_mut().for_each(|product| *product /= rows as f64);
        Block { inputs: inputs.into(), products }
    };
    inputs.chunks(size).map(block).collect()
}

/// The places of a square matrix of this `size` on its diagonal and below it.
fn triangle(size: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..size).flat_map(|row| (0..=row).map(move |column| [row, column]))
}

fn bin_inputs(layout: &Layout) -> impl Iterator<Item = usize> {
    layout.columns().filter(|(_, is_number)| !is_number).flat_map(|(inputs, _)| inputs)
}

/// How many numbers a worker gives.
pub(super) fn count(layout: &Layout) -> usize {
    bin_inputs(layout).count()
        + layout.numbers().chunks(WORKER_BLOCK).map(|block| triangle(block.len()).count()).sum::<usize>()
}

/// Those numbers.
pub(super) fn of_worker(table: &Quantized) -> Vec<f64> {
    let (layout, means) = (Layout::of_table(table), means(table));
    let mut numbers = Vec::from_iter(bin_inputs(&layout).map(|input| means[input]));
    for Block { inputs, products } in measure(table, &means, &layout.numbers(), WORKER_BLOCK) {
        numbers.extend(triangle(inputs.len()).map(|[row, column]| products[row * inputs.len() + column]));
    }
    numbers
}

impl Moments {
    /// The coordinator's own.
    pub(super) fn of_table(table: &Quantized) -> Self {
        let means = means(table);
        Self { blocks: measure(table, &means, &Vec::from_iter(0..means.len()), OWN_BLOCK), means }
    }

    /// From a worker's `numbers`. None unless they are as many as is due, and of a size that is possible.
    pub(super) fn read(layout: &Layout, numbers: &[f64]) -> Option<Self> {
        let (shares, mut rest) = numbers.split_at_checked(bin_inputs(layout).count())?;
        let are_possible =
            shares.iter().all(|share| (0.0..=1.0).contains(share)) && rest.iter().all(|it| it.abs() <= 64.0);
        if numbers.len() != count(layout) || !are_possible {
            return None;
        }
        let mut moments = Self { means: vec![0.0; layout.inputs()], blocks: Vec::new() };
        for (input, &share) in bin_inputs(layout).zip(shares) {
            moments.means[input] = share;
            moments.blocks.push(Block { inputs: vec![input], products: vec![share] });
        }
        for inputs in layout.numbers().chunks(WORKER_BLOCK) {
            let mut products = vec![0.0; inputs.len() * inputs.len()];
            for [row, column] in triangle(inputs.len()) {
                products[row * inputs.len() + column] = *rest.split_off_first()?;
            }
            moments.blocks.push(Block { inputs: inputs.into(), products });
        }
        Some(moments)
    }
}

//! Products and distances in register tiles. A lane holds one output, so no sum is ever split.
//!
//! `b` is packed into panels one or two vectors wide; `a` is read where it lies, one broadcast at a time.

use std::ops::Range;

use base::on_path;
use base::simd::Path;
use fearless_simd::prelude::*;

use super::{Chain, Layout, Real, reference, threads};
use crate::tensor::spare;

/// The most steps of a chain that a panel holds. A longer chain resumes from its stored sum, which changes no bit.
pub(super) const PANEL_DEPTH: usize = 512;
/// Every panel reads all of `a`. From this many columns on, it pays to transpose a transposed one first.
const TRANSPOSE_FROM: usize = 128;
/// The size of the widest vector, which is also that of a cache line.
const VECTOR_BYTES_MAX: usize = 64;
const LANES_MAX: usize = VECTOR_BYTES_MAX / size_of::<f32>();

/// Repeats `$body` for each index below a constant of at most 8. Sums stay in registers only when every index is a
/// constant, and the optimiser does not promise to unroll a loop.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:expr) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        const { assert!($count <= 8) };
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body;
        })*
    }};
}

#[derive(Clone, Copy)]
struct Problem<'a, T> {
    chain: Chain,
    size: [usize; 3],
    a: &'a [T],
    b: &'a [T],
    /// The rows of the result that are wanted: the first, and how many.
    band: (usize, usize),
}

/// The part of `b` that one panel holds: `depth` steps from `step` on, of the columns from `column` on.
#[derive(Clone, Copy)]
struct Block {
    column: usize,
    step: usize,
    depth: usize,
}

pub(super) fn evaluate<T: Real>(path: Path, chain: Chain, size: [usize; 3], a: &[T], b: &[T]) -> Vec<T> {
    let [m, k, n] = size;
    assert!(a.len() == m * k && b.len() == k * n, "factors of {} and {} values for {size:?}", a.len(), b.len());
    if size.contains(&0) {
        return vec![T::ZERO; m * n];
    }
    let mut out = spare::take(m * n);
    let problem = |rows: Range<usize>| Problem { chain, size, a, b, band: (rows.start, rows.len()) };
    threads::by_rows(&mut out, m, k * n, |rows, out| band(path, problem(rows), out));
    out
}

fn band<T: Real>(path: Path, problem: Problem<'_, T>, out: &mut [T]) {
    let Problem { chain, size, a, b, band: (first, count) } = problem;
    let rows = first..first + count;
    if chain == Chain::Product(Layout::TransposeLeft) && size[2] >= TRANSPOSE_FROM {
        let mut turned = spare::take(count * size[1]);
        on_path!(path, simd => transpose(simd, a, size[0], rows, &mut turned));
        let (chain, size) = (Chain::Product(Layout::Plain), [count, size[1], size[2]]);
        band(path, Problem { chain, size, a: &turned, b, band: (0, count) }, out);
        return spare::give(turned);
    }
    T::with_buffer(|buffer| {
        let line = VECTOR_BYTES_MAX / size_of::<T>();
        buffer.resize((2 * PANEL_DEPTH + 1) * line, T::ZERO);
        let misalignment = buffer.as_ptr().addr() % VECTOR_BYTES_MAX / size_of::<T>();
        let panel = &mut buffer[line - misalignment..];
        on_path!(path, simd => problem.solve(simd, panel, out), scalar => {
            out.copy_from_slice(&reference::evaluate(chain, size, a, b, rows));
        });
    });
}

/// Writes some `columns` of a matrix that has `width` as the rows of `turned`.
#[inline(always)]
fn transpose<S: Simd, T: Real>(simd: S, a: &[T], width: usize, columns: Range<usize>, turned: &mut [T]) {
    let (lanes, depth, count) = (T::Native::<S>::LEN, a.len() / width, columns.len());
    let (whole_depth, whole_count) = (depth / lanes * lanes, count / lanes * lanes);
    for row in (0..whole_count).step_by(lanes) {
        for step in (0..whole_depth).step_by(lanes) {
            let square = turned_square::<S, T>(simd, a, |line| (step + line) * width + columns.start + row);
            for (line, vector) in square[..lanes].iter().enumerate() {
                vector.store_slice(&mut turned[(row + line) * depth + step..][..lanes]);
            }
        }
    }
    for (row, column) in columns.enumerate() {
        for step in if row < whole_count { whole_depth } else { 0 }..depth {
            turned[row * depth + step] = a[step * width + column];
        }
    }
}

/// The transpose of a square, one vector wide, whose lines start where `start_of` says.
#[inline(always)]
fn turned_square<S: Simd, T: Real>(
    simd: S,
    values: &[T],
    start_of: impl Fn(usize) -> usize,
) -> [T::Native<S>; LANES_MAX] {
    let lanes = T::Native::<S>::LEN;
    let mut square = [T::Native::<S>::splat(simd, T::ZERO); LANES_MAX];
    for (line, vector) in square[..lanes].iter_mut().enumerate() {
        *vector = load::<S, T>(simd, values, start_of(line));
    }
    // log₂(lanes) perfect shuffles transpose a square.
    for _ in 0..lanes.ilog2() {
        let before = square;
        unrolled!(i < T::Native::<S>::LEN / 2 => {
            (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + lanes / 2])
        });
    }
    square
}

impl<T: Real> Problem<'_, T> {
    #[inline(always)]
    fn solve<S: Simd>(self, simd: S, panel: &mut [T], out: &mut [T]) {
        let ([_, k, n], (_, m)) = (self.size, self.band);
        let lanes = T::Native::<S>::LEN;
        // Rows are padded to whole vectors while the tiles run, so no tile has a ragged edge.
        let stride = n.next_multiple_of(lanes);
        let mut padded = (stride > n).then(|| spare::take::<T>(m * stride));
        let sums = padded.as_deref_mut().unwrap_or(&mut *out);
        for step in (0..k).step_by(PANEL_DEPTH) {
            for column in (0..n).step_by(2 * lanes) {
                let block = Block { column, step, depth: PANEL_DEPTH.min(k - step) };
                if n - column <= lanes {
                    self.sweep::<S, 8, 1>(simd, block, panel, sums);
                } else if const { size_of::<T::Native<S>>() == 32 } {
                    // AVX2 has 16 registers; AVX-512 and NEON have 32.
                    self.sweep::<S, 6, 2>(simd, block, panel, sums);
                } else {
                    self.sweep::<S, 8, 2>(simd, block, panel, sums);
                }
            }
        }
        let Some(padded) = padded else { return };
        // A row's padding lands where the next row then covers it. Only at the very end is there no room for it.
        for (row, sums) in padded.chunks_exact(stride).enumerate() {
            if let Some(target) = out.get_mut(row * n..row * n + stride) {
                for column in (0..stride).step_by(lanes) {
                    load::<S, T>(simd, sums, column).store_slice(&mut target[column..][..lanes]);
                }
            } else {
                out[row * n..][..n].copy_from_slice(&sums[..n]);
            }
        }
        spare::give(padded);
    }

    /// Packs one panel and runs every row of `a` against it.
    #[inline(always)]
    fn sweep<S: Simd, const ROWS: usize, const WIDE: usize>(
        self,
        simd: S,
        block: Block,
        panel: &mut [T],
        out: &mut [T],
    ) {
        let ([_, _, n], (first, m)) = (self.size, self.band);
        let lanes = T::Native::<S>::LEN;
        let stride = n.next_multiple_of(lanes);
        let panel = &mut panel[..block.depth * WIDE * lanes];
        for part in 0..WIDE {
            let block = Block { column: block.column + part * lanes, ..block };
            match self.chain {
                Chain::Product(Layout::Plain | Layout::TransposeLeft) => {
                    self.pack(simd, block, &mut panel[part * lanes..], WIDE * lanes);
                }
                Chain::Product(Layout::TransposeRight) | Chain::SquaredDistance => {
                    self.pack_transposed(simd, block, &mut panel[part * lanes..], WIDE * lanes);
                }
            }
        }
        for top in (0..m).step_by(ROWS) {
            // A tile that hangs over the bottom repeats the last row, and stores the same sums again.
            let mut rows = [0; ROWS];
            unrolled!(r < ROWS => rows[r] = (top + r).min(m - 1));
            let mut sums = [[T::Native::<S>::splat(simd, T::ZERO); WIDE]; ROWS];
            if block.step > 0 {
                unrolled!(r < ROWS => unrolled!(w < WIDE => {
                    sums[r][w] = load::<S, T>(simd, out, rows[r] * stride + block.column + w * lanes)
                }));
            }
            self.tile::<S, ROWS, WIDE>(simd, block, rows.map(|row| first + row), panel, &mut sums);
            unrolled!(r < ROWS => {
                let row = &mut out[rows[r] * stride + block.column..][..WIDE * lanes];
                unrolled!(w < WIDE => sums[r][w].store_slice(&mut row[w * lanes..][..lanes]))
            });
        }
    }

    /// Extends the chains of `rows` by the panel's steps.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const WIDE: usize>(
        self,
        simd: S,
        Block { step, depth, .. }: Block,
        rows: [usize; ROWS],
        panel: &[T],
        sums: &mut [[T::Native<S>; WIDE]; ROWS],
    ) {
        let [m, k, _] = self.size;
        let steps = (0..depth).zip(panel.chunks_exact(WIDE * T::Native::<S>::LEN));
        let mut left = [T::ZERO; ROWS];
        if self.chain == Chain::Product(Layout::TransposeLeft) {
            let mut rest = &self.a[step * m..];
            for (_, right) in steps {
                let line;
                (line, rest) = rest.split_at(m);
                unrolled!(r < ROWS => left[r] = line[rows[r]]);
                advance::<S, T, ROWS, WIDE, false>(simd, left, right, sums);
            }
            return;
        }
        let mut lines = [self.a; ROWS];
        unrolled!(r < ROWS => lines[r] = &self.a[rows[r] * k + step..][..depth]);
        if self.chain == Chain::SquaredDistance {
            for (p, right) in steps {
                unrolled!(r < ROWS => left[r] = lines[r][p]);
                advance::<S, T, ROWS, WIDE, true>(simd, left, right, sums);
            }
        } else {
            for (p, right) in steps {
                unrolled!(r < ROWS => left[r] = lines[r][p]);
                advance::<S, T, ROWS, WIDE, false>(simd, left, right, sums);
            }
        }
    }

    /// Copies one vector of columns from a k×n `b`. Lanes past column n hold anything: their sums are dropped.
    #[inline(always)]
    fn pack<S: Simd>(self, simd: S, block: Block, panel: &mut [T], width: usize) {
        let lanes = T::Native::<S>::LEN;
        for p in 0..block.depth {
            let source = &self.b[(block.step + p) * self.size[2] + block.column..];
            let target = &mut panel[p * width..][..lanes];
            if source.len() >= lanes {
                load::<S, T>(simd, source, 0).store_slice(target);
            } else {
                target[..source.len()].copy_from_slice(source);
            }
        }
    }

    /// As `pack`, from an n×k `b`.
    #[inline(always)]
    fn pack_transposed<S: Simd>(self, simd: S, block: Block, panel: &mut [T], width: usize) {
        let [_, k, n] = self.size;
        let lanes = T::Native::<S>::LEN;
        let whole = block.depth / lanes * lanes;
        for p in (0..whole).step_by(lanes) {
            let square =
                turned_square::<S, T>(simd, self.b, |lane| (block.column + lane).min(n - 1) * k + block.step + p);
            for (offset, vector) in square[..lanes].iter().enumerate() {
                vector.store_slice(&mut panel[(p + offset) * width..][..lanes]);
            }
        }
        for p in whole..block.depth {
            let target = &mut panel[p * width..][..lanes.min(n - block.column)];
            for (lane, value) in target.iter_mut().enumerate() {
                *value = self.b[(block.column + lane) * k + block.step + p];
            }
        }
    }
}

/// One step of every chain in a tile.
#[inline(always)]
fn advance<S: Simd, T: Real, const ROWS: usize, const WIDE: usize, const DISTANCE: bool>(
    simd: S,
    left: [T; ROWS],
    right: &[T],
    sums: &mut [[T::Native<S>; WIDE]; ROWS],
) {
    let mut vectors = [T::Native::<S>::splat(simd, T::ZERO); WIDE];
    unrolled!(w < WIDE => vectors[w] = load::<S, T>(simd, right, w * T::Native::<S>::LEN));
    unrolled!(r < ROWS => {
        let left = T::Native::<S>::splat(simd, left[r]);
        unrolled!(w < WIDE => sums[r][w] = if DISTANCE {
            let gap = left - vectors[w];
            gap.mul_add_precise(gap, sums[r][w])
        } else {
            left.mul_add_precise(vectors[w], sums[r][w])
        })
    });
}

#[inline(always)]
fn load<S: Simd, T: Real>(simd: S, values: &[T], at: usize) -> T::Native<S> {
    T::Native::<S>::from_slice(simd, &values[at..at + T::Native::<S>::LEN])
}

//! Reindexing, fibre sums and restriction. A finite map is the list of its values.

use std::slice::from_ref;

use cotangent::{Builder, Circuit, Op, Tensor};

use crate::numbers::{Draws, PRECISIONS, assert_close, flat, in_precision, select_rows};
use crate::sample::single;

const WIDTH: usize = 3;

fn along(op: Op, rows: usize) -> Circuit {
    single(op, &[Tensor::new(rows, WIDTH, vec![0.0; rows * WIDTH]).unwrap()])
}

/// u*, for a map into `0..target`.
fn reindex(map: &[usize], target: usize) -> Circuit {
    along(Op::GatherRows { rows: map.to_vec() }, target)
}

/// Σᵤ, for a map into `0..target`.
fn fibre_sum(map: &[usize], target: usize) -> Circuit {
    along(Op::FibreSum { rows: map.to_vec(), count: target }, map.len())
}

/// The two projections of {(i, k) : u(i) = b(k)}, in a random order, since any listing is a pullback.
fn fibre_product(u: &[usize], b: &[usize], draws: &mut Draws) -> (Vec<usize>, Vec<usize>) {
    let mut pairs = Vec::new();
    for pair in (0..u.len()).flat_map(|i| (0..b.len()).map(move |k| (i, k))).filter(|&(i, k)| u[i] == b[k]) {
        pairs.insert(draws.below(pairs.len() + 1), pair);
    }
    pairs.into_iter().unzip()
}

/// A map into `0..target` that takes the value 0, so that no fibre product is empty.
fn pointed_map(target: usize, draws: &mut Draws) -> Vec<usize> {
    let more = draws.below(8);
    [vec![0], draws.map(more, target)].concat()
}

fn assert_same_lens(left: &Circuit, right: &Circuit, [from, to]: [usize; 2], seed: u64) {
    let mut draws = Draws::new(!seed);
    let (inputs, seeds) = ([draws.tensor(from, WIDTH)], [draws.tensor(to, WIDTH)]);
    let [left, right] = [left, right].map(|circuit| circuit.pull_back(&inputs, &seeds).unwrap());
    assert_close(&flat(&left.outputs), &flat(&right.outputs), seed);
    assert_close(&flat(&left.cotangents), &flat(&right.cotangents), seed);
}

#[test]
fn reindexing_and_fibre_sum_are_each_others_pullback() {
    for seed in 0..100 {
        let mut draws = Draws::new(seed);
        let base = 1 + draws.below(5);
        let u = pointed_map(base, &mut draws);
        let (below, above) = ([draws.tensor(base, WIDTH)], [draws.tensor(u.len(), WIDTH)]);
        for precision in PRECISIONS {
            let (below, above) = (in_precision(&below, precision), in_precision(&above, precision));
            let spread = reindex(&u, base).pull_back(&below, &above).unwrap();
            let summed = fibre_sum(&u, base).pull_back(&above, &below).unwrap();
            assert_eq!(spread.cotangents, summed.outputs, "seed {seed}");
            assert_eq!(summed.cotangents, spread.outputs, "seed {seed}");
        }
    }
}

#[test]
fn reindexing_commutes_with_fibre_sum_over_a_pullback_square() {
    for seed in 0..100 {
        let mut draws = Draws::new(seed);
        let base = 1 + draws.below(5);
        let (u, b) = (pointed_map(base, &mut draws), pointed_map(base, &mut draws));
        let (a, v) = fibre_product(&u, &b, &mut draws);
        let sum_first = fibre_sum(&u, base).then(&reindex(&b, base)).unwrap();
        let sum_last = reindex(&a, u.len()).then(&fibre_sum(&v, b.len())).unwrap();
        assert_same_lens(&sum_first, &sum_last, [u.len(), b.len()], seed);
    }
}

#[test]
fn pullback_squares_paste() {
    for seed in 0..100 {
        let mut draws = Draws::new(seed);
        let base = 1 + draws.below(5);
        let (u, b) = (pointed_map(base, &mut draws), pointed_map(base, &mut draws));
        let c = pointed_map(b.len(), &mut draws);
        let (a, v) = fibre_product(&u, &b, &mut draws);
        let (next_a, w) = fibre_product(&v, &c, &mut draws);
        let bc: Vec<usize> = c.iter().map(|&k| b[k]).collect();
        let (outer_a, outer_w) = fibre_product(&u, &bc, &mut draws);

        let outer = reindex(&outer_a, u.len()).then(&fibre_sum(&outer_w, c.len())).unwrap();
        // The sum moves across one square at a time.
        for [first, second, third] in [
            [fibre_sum(&u, base), reindex(&b, base), reindex(&c, b.len())],
            [reindex(&a, u.len()), fibre_sum(&v, b.len()), reindex(&c, b.len())],
            [reindex(&a, u.len()), reindex(&next_a, a.len()), fibre_sum(&w, c.len())],
        ] {
            assert_same_lens(&first.then(&second).unwrap().then(&third).unwrap(), &outer, [u.len(), c.len()], seed);
        }
    }
}

/// A random program that treats each row alone. Its inputs are the rows, then a matrix and a row that all rows share.
fn rowwise(seed: u64, rows: usize) -> Circuit {
    let (mut builder, mut draws) = (Builder::new(), Draws::new(seed));
    let mut wires = vec![builder.input("x", rows, WIDTH)];
    let (matrix, row) = (builder.input("matrix", WIDTH, WIDTH), builder.input("row", 1, WIDTH));
    for step in 0..10 {
        let (last, other) = (wires[step], wires[draws.below(step + 1)]);
        let (op, arguments) = match draws.below(9) {
            0 => (Op::Matmul, vec![last, matrix]),
            1 => (Op::SquaredDistance, vec![last, matrix]),
            2 => (Op::AddRow, vec![last, row]),
            3 => (Op::MulRow, vec![last, row]),
            4 => (Op::Add, vec![last, other]),
            5 => (Op::Mul, vec![last, other]),
            6 => (Op::LogSoftmax, vec![last]),
            7 => (Op::Sigmoid, vec![last]),
            _ => (Op::Tanh, vec![last]),
        };
        wires.push(builder.apply(format!("w{step}"), op, &arguments));
    }
    builder.finish(&wires[10..]).unwrap()
}

#[test]
fn restriction_commutes_with_the_pullback_and_the_pieces_glue() {
    const ROWS: usize = 9;
    for seed in 0..100 {
        let mut draws = Draws::new(!seed);
        let [x, matrix, row, cotangent] = [ROWS, WIDTH, 1, ROWS].map(|rows| draws.tensor(rows, WIDTH));
        let over = |rows: &[usize]| {
            let inputs = [select_rows(&x, rows), matrix.clone(), row.clone()];
            rowwise(seed, rows.len()).pull_back(&inputs, from_ref(&select_rows(&cotangent, rows))).unwrap()
        };
        let owners = draws.map(ROWS, 3);
        let rows_of = |parts: &[usize]| (0..ROWS).filter(|&row| parts.contains(&owners[row])).collect::<Vec<_>>();
        let whole = over(&rows_of(&[0, 1, 2]));

        // Two pieces cover the rows. Shared inputs glue by adding both and taking away the overlap.
        let mut glued = vec![0.0; WIDTH * WIDTH + WIDTH];
        for (rows, sign) in [(rows_of(&[0, 1]), 1.0), (rows_of(&[1, 2]), 1.0), (rows_of(&[1]), -1.0)] {
            if !rows.is_empty() {
                let piece = over(&rows);
                assert_eq!(piece.outputs[0], select_rows(&whole.outputs[0], &rows), "seed {seed}");
                assert_eq!(piece.cotangents[0], select_rows(&whole.cotangents[0], &rows), "seed {seed}");
                glued.iter_mut().zip(flat(&piece.cotangents[1..])).for_each(|(sum, term)| *sum += sign * term);
            }
        }
        assert_close(&glued, &flat(&whole.cotangents[1..]), seed);
    }
}

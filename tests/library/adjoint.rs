//! The pullback is the transpose of the derivative, and follows the stated rule where there is no derivative.

use std::collections::HashSet;
use std::mem::discriminant;

use cotangent::{Builder, Op, Precision};

use crate::dual::{Matrix, tangents};
use crate::numbers::{Draws, PRECISIONS, TOLERANCE, assert_within, dot, flat, in_precision, row};
use crate::sample::{OPERATIONS, Sample, single};

#[test]
fn the_pullback_is_adjoint_to_an_independent_derivative() {
    for seed in 0..1000 {
        let sample = Sample::new(seed);
        let values: Vec<_> = sample.outputs.iter().map(Matrix::values).collect();
        for (precision, tolerance) in [(Precision::F64, TOLERANCE), (Precision::F32, 1e-3)] {
            let pullback = sample.pull_back(precision);
            assert_within(tolerance, &flat(&pullback.outputs), &flat(&values), seed);
            let at_outputs = dot(&flat(&sample.point(precision).1), &tangents(&sample.outputs));
            let at_inputs = dot(&flat(&pullback.cotangents), &tangents(&sample.inputs));
            assert_within(tolerance, &[at_inputs], &[at_outputs], seed);
        }
    }
}

#[test]
fn random_circuits_have_every_operation_and_every_kind_of_sharing() {
    let samples: Vec<Sample> = (0..100).map(Sample::new).collect();
    let operations = || samples.iter().flat_map(|sample| &sample.operations);
    assert_eq!(operations().map(|(op, _)| discriminant(op)).collect::<HashSet<_>>().len(), OPERATIONS);
    // The parser lists the operations that it knows, so a new one fails here until it is drawn too.
    let refusal = serde_json::from_str::<Op>(r#"{"op": "?"}"#).unwrap_err().to_string();
    assert_eq!(refusal.split_once("expected").unwrap().1.matches('`').count(), 2 * OPERATIONS, "{refusal}");

    assert!(operations().any(|(_, arguments)| arguments.len() == 2 && arguments[0] == arguments[1]));
    let any_input = |wanted: fn(usize, usize) -> bool| {
        samples.iter().any(|sample| {
            sample.circuit.inputs().any(|wire| {
                let consumers = sample.operations.iter().filter(|(_, arguments)| arguments.contains(&wire)).count();
                wanted(consumers, sample.circuit.outputs().iter().filter(|&&output| output == wire).count())
            })
        })
    };
    assert!(any_input(|consumers, _| consumers > 2), "no shared wire");
    assert!(any_input(|consumers, outputs| consumers + outputs == 0), "no unused wire");
    assert!(any_input(|_, outputs| outputs > 1), "no repeated output");
}

#[test]
fn copying_is_adjoint_to_summing() {
    for seed in 0..50 {
        let mut draws = Draws::new(seed);
        let parts: Vec<_> = (0..2 + draws.below(6)).map(|_| draws.tensor(2, 3)).collect();
        let whole = [draws.tensor(2, 3)];

        let mut builder = Builder::new();
        let x = builder.input("x", 2, 3);
        let copy = builder.finish(&vec![x; parts.len()]).unwrap();
        let mut builder = Builder::new();
        let terms: Vec<_> = (0..parts.len()).map(|at| builder.input(format!("x{at}"), 2, 3)).collect();
        let total =
            (1..terms.len()).fold(terms[0], |sum, at| builder.apply(format!("s{at}"), Op::Add, &[sum, terms[at]]));
        let sum = builder.finish(&[total]).unwrap();

        // Both add from the left, so even the bits agree.
        for precision in PRECISIONS {
            let (whole, parts) = (in_precision(&whole, precision), in_precision(&parts, precision));
            let (copied, summed) = (copy.pull_back(&whole, &parts).unwrap(), sum.pull_back(&parts, &whole).unwrap());
            assert_eq!(copied.cotangents, summed.outputs, "seed {seed}");
            assert_eq!(summed.cotangents, copied.outputs, "seed {seed}");
        }
    }
}

#[test]
fn an_unused_wire_receives_zero() {
    let mut builder = Builder::new();
    let [_, idle, used] = ["unused", "idle", "used"].map(|name| builder.input(name, 1, 2));
    builder.apply("dead end", Op::Exp, &[idle]);
    let circuit = builder.finish(&[used]).unwrap();
    let pullback = circuit.pull_back(&vec![row(&[1.0, 2.0]); 3], &[row(&[3.0, 4.0])]).unwrap();
    assert_eq!(flat(&pullback.cotangents), [0.0, 0.0, 0.0, 0.0, 3.0, 4.0]);
}

#[test]
fn a_tie_gives_half_in_both_forms_of_min_and_max() {
    let with = vec![2.0, 2.0, 2.0, 0.0];
    let (below, above) = ([8.0, 4.0, 0.0, 4.0], [0.0, 4.0, 8.0, 4.0]);
    for precision in PRECISIONS {
        let inputs = in_precision(&[row(&[1.0, 2.0, 3.0, -0.0]), row(&with)], precision);
        let seeds = in_precision(&[row(&[8.0; 4])], precision);
        for (op, captured, shares) in [
            (Op::Min, Op::MinConst { with: with.clone() }, [below, above]),
            (Op::Max, Op::MaxConst { with: with.clone() }, [above, below]),
        ] {
            let both = single(op, &inputs).pull_back(&inputs, &seeds).unwrap();
            let one = single(captured, &inputs[..1]).pull_back(&inputs[..1], &seeds).unwrap();
            assert_eq!(flat(&both.cotangents), shares.concat());
            assert_eq!(one.outputs, both.outputs);
            assert_eq!(one.cotangents, both.cotangents[..1]);
        }
    }
}

#[test]
fn relu_and_abs_have_slope_zero_at_zero() {
    for precision in PRECISIONS {
        let inputs = in_precision(&[row(&[-1.0, -0.0, 0.0, 1.0])], precision);
        let seeds = in_precision(&[row(&[2.0; 4])], precision);
        for (op, want) in [(Op::Relu, [0.0, 0.0, 0.0, 2.0]), (Op::Abs, [-2.0, 0.0, 0.0, 2.0])] {
            assert_eq!(flat(&single(op, &inputs).pull_back(&inputs, &seeds).unwrap().cotangents), want);
        }
    }
}

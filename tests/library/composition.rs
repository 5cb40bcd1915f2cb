//! Taking the pullback preserves composition and tensor.

use cotangent::{Op, Precision};

use crate::numbers::{PRECISIONS, assert_close, flat, row};
use crate::sample::{Sample, single};

#[test]
fn the_pullback_of_a_composite_is_the_composite_of_pullbacks() {
    for seed in 0..200 {
        let first = Sample::new(seed);
        let second = Sample::on(!seed, &first.outputs);
        let (inputs, seeds) = (first.point(Precision::F64).0, second.point(Precision::F64).1);
        let late = second.circuit.pull_back(&first.circuit.evaluate(&inputs).unwrap(), &seeds).unwrap();
        let early = first.circuit.pull_back(&inputs, &late.cotangents).unwrap();

        let whole = first.circuit.then(&second.circuit).unwrap().pull_back(&inputs, &seeds).unwrap();
        assert_eq!(whole.outputs, late.outputs, "seed {seed}");
        // Gluing regroups the sum at a wire that both halves use.
        assert_close(&flat(&whole.cotangents), &flat(&early.cotangents), seed);
    }
}

#[test]
fn the_pullback_of_a_tensor_is_the_tensor_of_pullbacks() {
    for seed in 0..100 {
        let sides = [Sample::new(seed), Sample::new(!seed)];
        let both = sides[0].circuit.tensor(&sides[1].circuit).unwrap();
        for precision in PRECISIONS {
            let (inputs, seeds): (Vec<_>, Vec<_>) = sides.iter().map(|side| side.point(precision)).unzip();
            let whole = both.pull_back(&inputs.concat(), &seeds.concat()).unwrap();
            let [left, right] = sides.each_ref().map(|side| side.pull_back(precision));
            assert_eq!(whole.outputs, [left.outputs, right.outputs].concat(), "seed {seed}");
            assert_eq!(whole.cotangents, [left.cotangents, right.cotangents].concat(), "seed {seed}");
        }
    }
}

#[test]
fn composition_is_associative() {
    for seed in 0..50 {
        let a = Sample::new(seed);
        let b = Sample::on(seed + 100, &a.outputs);
        let c = Sample::on(seed + 200, &b.outputs);
        let (inputs, seeds) = (a.point(Precision::F64).0, c.point(Precision::F64).1);
        let left = a.circuit.then(&b.circuit).unwrap().then(&c.circuit).unwrap().pull_back(&inputs, &seeds).unwrap();
        let right = a.circuit.then(&b.circuit.then(&c.circuit).unwrap()).unwrap().pull_back(&inputs, &seeds).unwrap();
        assert_eq!(left.outputs, right.outputs, "seed {seed}");
        assert_close(&flat(&left.cotangents), &flat(&right.cotangents), seed);
    }
}

#[test]
fn boundaries_that_differ_do_not_compose() {
    let narrow = single(Op::Tanh, &[row(&[0.0])]);
    assert!(narrow.then(&narrow).is_ok());
    assert!(narrow.then(&single(Op::Tanh, &[row(&[0.0, 0.0])])).is_err());
    assert!(narrow.then(&narrow.tensor(&narrow).unwrap()).is_err());
    assert!(narrow.tensor(&narrow).unwrap().then(&narrow).is_err());
}

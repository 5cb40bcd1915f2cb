//! Where a wire lives, and when its messages arrive, changes no bit.

use cotangent::{Builder, Circuit, Op, Placement, Schedule};

use crate::numbers::{Draws, PRECISIONS, flat, in_precision, row};
use crate::sample::Sample;

#[test]
fn every_placement_and_arrival_order_gives_the_same_bits() {
    for seed in 0..100 {
        let sample = Sample::new(seed);
        let circuit = &sample.circuit;
        for precision in PRECISIONS {
            let ((inputs, seeds), want) = (sample.point(precision), sample.pull_back(precision));
            for workers in [1, 2, 5, 16] {
                let placement = Placement::random(circuit, workers, seed).unwrap();
                for arrival in 0..2 {
                    let schedule = Schedule::random(circuit, seed + arrival);
                    let got = placement.pull_back(circuit, &schedule, &inputs, &seeds, arrival).unwrap();
                    assert_eq!(got, want, "seed {seed}, {workers} workers, arrival {arrival}");
                }
            }
        }
    }
}

/// Five wires: `x` feeds three operations, and a path of four leads from it to the output.
fn ladder() -> Circuit {
    let mut builder = Builder::new();
    let x = builder.input("x", 2, 2);
    let a = builder.apply("a", Op::Tanh, &[x]);
    let b = builder.apply("b", Op::Matmul, &[a, x]);
    let c = builder.apply("c", Op::Sigmoid, &[b]);
    let d = builder.apply("d", Op::Mul, &[c, x]);
    builder.finish(&[d]).unwrap()
}

/// All 243 placements on three nodes, so every way to leave, return, relay and fan out is among them.
#[test]
fn a_wire_may_leave_and_come_back_or_feed_several_nodes() {
    let (circuit, mut draws) = (ladder(), Draws::new(0));
    let (inputs, seeds) = ([draws.tensor(2, 2)], [draws.tensor(2, 2)]);
    let (schedule, want) = (Schedule::standard(&circuit), circuit.pull_back(&inputs, &seeds).unwrap());
    for code in 0..243 {
        let nodes = [1, 3, 9, 27, 81].map(|digit| code / digit % 3);
        let got = Placement::new(nodes.to_vec()).unwrap().pull_back(&circuit, &schedule, &inputs, &seeds, code as u64);
        assert_eq!(got.unwrap(), want, "nodes {nodes:?}");
    }
}

#[test]
fn contributions_add_in_port_order_wherever_they_come_from() {
    let mut builder = Builder::new();
    let x = builder.input("x", 1, 1);
    let copies = ["a", "b", "c", "d"].map(|name| builder.apply(name, Op::Scale { by: 1.0 }, &[x]));
    let circuit = builder.finish(&copies).unwrap();
    // From the left these add to 2. Summing each worker's pair first would give 3.
    let seeds = [1e30, 1.0, -1e30, 2.0].map(|seed| row(&[seed]));
    let placement = Placement::new(vec![0, 1, 2, 1, 2]).unwrap();
    for precision in PRECISIONS {
        let (inputs, seeds) = (in_precision(&[row(&[1.0])], precision), in_precision(&seeds, precision));
        for draw in 0..20 {
            let got = placement.pull_back(&circuit, &Schedule::random(&circuit, draw), &inputs, &seeds, draw).unwrap();
            assert_eq!(flat(&got.cotangents), [2.0], "draw {draw}");
        }
    }
}

#[test]
fn a_placement_that_does_not_fit_is_refused() {
    let (circuit, values) = (ladder(), [Draws::new(0).tensor(2, 2)]);
    assert!(Placement::new(vec![17; 5]).is_err());
    assert!(Placement::random(&circuit, 17, 0).is_err());
    for wires in [4, 6] {
        let placement = Placement::new(vec![1; wires]).unwrap();
        assert!(placement.pull_back(&circuit, &Schedule::standard(&circuit), &values, &values, 0).is_err());
        assert!(placement.dot(&circuit).is_err());
    }
}

#[test]
fn a_value_outside_a_domain_names_its_wire_on_any_node() {
    let mut builder = Builder::new();
    let x = builder.input("x", 1, 1);
    let y = builder.apply("logarithm", Op::Log, &[x]);
    let (circuit, values) = (builder.finish(&[y]).unwrap(), [row(&[-1.0])]);
    for nodes in [[0, 0], [0, 1], [1, 0], [1, 2]] {
        let placement = Placement::new(nodes.to_vec()).unwrap();
        let error = placement.pull_back(&circuit, &Schedule::standard(&circuit), &values, &values, 0).unwrap_err();
        assert!(error.to_string().contains("logarithm"), "nodes {nodes:?}: {error}");
    }
}

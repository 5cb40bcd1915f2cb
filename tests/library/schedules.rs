//! Every legal schedule gives the same bits, and no other is accepted.

use std::collections::HashSet;

use cotangent::{Builder, Circuit, Event, Op, Schedule};

use crate::numbers::{PRECISIONS, assert_close, flat, row};
use crate::sample::Sample;

#[test]
fn every_schedule_gives_the_same_bits() {
    let mut distinct = HashSet::new();
    for seed in 0..100 {
        let sample = Sample::new(seed);
        for precision in PRECISIONS {
            let ((inputs, seeds), want) = (sample.point(precision), sample.pull_back(precision));
            assert_eq!(sample.circuit.evaluate(&inputs).unwrap(), want.outputs, "seed {seed}");
            for draw in 0..8 {
                let schedule = Schedule::random(&sample.circuit, draw);
                assert_eq!(schedule, Schedule::new(&sample.circuit, schedule.events().to_vec()).unwrap());
                assert_eq!(sample.circuit.pull_back_in(&schedule, &inputs, &seeds).unwrap(), want, "seed {seed}");
                distinct.insert((seed, schedule.events().to_vec()));
            }
        }
    }
    // A seed gives one schedule, and two seeds seldom give the same.
    assert!((600..=800).contains(&distinct.len()), "{} distinct schedules", distinct.len());
}

#[test]
fn every_step_of_a_swap_path_gives_the_same_bits() {
    for seed in 0..24 {
        let (sample, precision) = (Sample::new(seed), PRECISIONS[seed as usize % 2]);
        let ((inputs, seeds), want) = (sample.point(precision), sample.pull_back(precision));
        let [from, to] = [seed, !seed].map(|draw| Schedule::random(&sample.circuit, draw));
        let mut schedule = from.clone();
        for at in from.swaps_to(&to).unwrap() {
            schedule.swap(&sample.circuit, at).unwrap();
            assert_eq!(sample.circuit.pull_back_in(&schedule, &inputs, &seeds).unwrap(), want, "seed {seed}");
        }
        assert_eq!(schedule, to, "seed {seed}");
    }
}

#[test]
fn a_swap_is_refused_exactly_when_its_result_is_illegal() {
    let mut outcomes = HashSet::new();
    for seed in 0..50 {
        let circuit = Sample::new(seed).circuit;
        let before = Schedule::random(&circuit, seed);
        for at in 0..before.events().len() - 1 {
            let (mut schedule, mut events) = (before.clone(), before.events().to_vec());
            events.swap(at, at + 1);
            let (swapped, checked) = (schedule.swap(&circuit, at).is_ok(), Schedule::new(&circuit, events));
            assert_eq!(swapped, checked.is_ok(), "seed {seed}, event {at}");
            assert_eq!(schedule, checked.unwrap_or_else(|_| before.clone()), "seed {seed}, event {at}");
            outcomes.insert(swapped);
        }
        for past_the_end in [before.events().len() - 1, usize::MAX] {
            assert!(before.clone().swap(&circuit, past_the_end).is_err());
        }
    }
    assert_eq!(outcomes.len(), 2);
}

#[test]
fn a_schedule_that_drops_repeats_or_reverses_events_is_refused() {
    for seed in 0..50 {
        let circuit = Sample::new(seed).circuit;
        let events = Schedule::random(&circuit, seed).events().to_vec();
        for at in 0..events.len() {
            let (before, after) = (&events[..at], &events[at + 1..]);
            let (input, neighbour) = (circuit.inputs().next().unwrap(), events[(at + 1) % events.len()]);
            for instead in [&[][..], &[events[at]; 2], &[neighbour], &[Event::Forward(input)]] {
                assert!(Schedule::new(&circuit, [before, instead, after].concat()).is_err(), "seed {seed}, event {at}");
            }
        }
        assert!(Schedule::new(&circuit, events.into_iter().rev().collect()).is_err(), "seed {seed}");
    }
}

/// Scales a number again and again.
fn chain(length: usize, by: f64) -> Circuit {
    let mut builder = Builder::new();
    let input = builder.input("x", 1, 1);
    let output = (0..length).fold(input, |wire, at| builder.apply(format!("y{at}"), Op::Scale { by }, &[wire]));
    builder.finish(&[output]).unwrap()
}

#[test]
fn dependent_events_cannot_be_swapped() {
    let circuit = chain(4, 2.0);
    let mut schedule = Schedule::standard(&circuit);
    assert_eq!(schedule.events().len(), 9);
    for at in 0..8 {
        assert!(schedule.swap(&circuit, at).is_err(), "event {at}");
    }
}

#[test]
fn a_schedule_of_another_circuit_is_refused() {
    let (short, long, one) = (chain(2, 2.0), chain(3, 2.0), [row(&[1.0])]);
    for (circuit, other) in [(&short, &long), (&long, &short)] {
        let foreign = Schedule::standard(other);
        assert!(circuit.pull_back_in(&foreign, &one, &one).is_err());
        assert!(Schedule::standard(circuit).swaps_to(&foreign).is_err());
    }
}

#[test]
fn a_chain_of_100_000_operations_runs_on_a_small_stack() {
    let run = || {
        let (circuit, inputs, seeds) = (chain(100_000, 1.00001), [row(&[2.0])], [row(&[3.0])]);
        let pullback = circuit.pull_back(&inputs, &seeds).unwrap();
        let slope = libm::pow(1.00001, 100_000.0);
        assert_close(&flat(&pullback.outputs), &[2.0 * slope], 0);
        assert_close(&flat(&pullback.cotangents), &[3.0 * slope], 0);
        assert_eq!(circuit.pull_back_in(&Schedule::random(&circuit, 1), &inputs, &seeds).unwrap(), pullback);
    };
    // Under three bytes an operation: no recursion over the chain fits, not even in dropping it.
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

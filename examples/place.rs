//! Spreads a circuit over three nodes, and gets the bits that one node gets.

use cotangent::{Builder, CircuitError, Op, Placement, Schedule, Tensor};

fn main() -> Result<(), CircuitError> {
    let mut builder = Builder::new();
    let x = builder.input("x", 1, 3);
    let squashed = builder.apply("squashed", Op::Tanh, &[x]);
    let product = builder.apply("product", Op::Mul, &[squashed, x]);
    let total = builder.apply("total", Op::Sum, &[product]);
    let circuit = builder.finish(&[total])?;

    let inputs = [Tensor::new(1, 3, vec![-1.0, 0.5, 2.0])?];
    let seeds = [Tensor::new(1, 1, vec![1.0])?];
    let local = circuit.pull_back(&inputs, &seeds)?;

    // A node for each wire: `x` goes from worker 1 to worker 2, returns squashed, and is summed by the coordinator.
    let placement = Placement::new(vec![1, 2, 1, 0])?;
    for seed in 0..3 {
        let placed = placement.pull_back(&circuit, &Schedule::random(&circuit, seed), &inputs, &seeds, seed)?;
        assert_eq!(placed, local);
        println!("seed {seed}: cotangent of x: {:?}", placed.cotangents[0].to_vec());
    }
    Ok(())
}

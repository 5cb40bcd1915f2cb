//! Composes a layer with a loss, and pulls the loss back to the layer's inputs.

use cotangent::{Builder, CircuitError, Op, Tensor};

fn main() -> Result<(), CircuitError> {
    let mut builder = Builder::new();
    let x = builder.input("x", 2, 2);
    let weights = builder.input("weights", 2, 2);
    let product = builder.apply("product", Op::Matmul, &[x, weights]);
    let layer = builder.finish(&[product])?;

    let mut builder = Builder::new();
    let logits = builder.input("logits", 2, 2);
    let losses = builder.apply("losses", Op::CrossEntropy { labels: vec![0, 1] }, &[logits]);
    let mean = builder.apply("mean", Op::Mean, &[losses]);
    let loss = builder.finish(&[mean])?;

    let model = layer.then(&loss)?;
    let inputs = [Tensor::new(2, 2, vec![1.0, 2.0, 3.0, 4.0])?, Tensor::new(2, 2, vec![0.5, 0.0, 0.0, 0.25])?];
    // With a seed of 1 on a scalar output, the cotangents are its gradient.
    let pullback = model.pull_back(&inputs, &[Tensor::new(1, 1, vec![1.0])?])?;

    println!("loss: {:?}", pullback.outputs[0].to_vec());
    for (wire, cotangent) in model.inputs().zip(&pullback.cotangents) {
        println!("cotangent of {}: {:?}", model.name(wire), cotangent.to_vec());
    }
    Ok(())
}

//! Cotangent trains one model across machines that hold different columns of the same rows.
//!
//! This library is its engine. Build a typed [`Circuit`], compose it with others, evaluate it and pull cotangents back,
//! under any [`Schedule`] and any [`Placement`] on nodes. All of them give the same bits.
//!
//! ```
//! use cotangent::{Builder, Op, Tensor};
//!
//! let mut builder = Builder::new();
//! let x = builder.input("x", 1, 3);
//! let y = builder.apply("y", Op::MaxConst { with: vec![2.0; 3] }, &[x]);
//! let circuit = builder.finish(&[y])?;
//!
//! let (x, seed) = (Tensor::new(1, 3, vec![1.0, 2.0, 3.0])?, Tensor::new(1, 3, vec![1.0; 3])?);
//! let result = circuit.pull_back(&[x], &[seed])?;
//! assert_eq!(result.outputs[0].to_vec(), [2.0, 2.0, 3.0]);
//! assert_eq!(result.cotangents[0].to_vec(), [0.0, 0.5, 1.0]);
//! # Ok::<(), cotangent::CircuitError>(())
//! ```

mod align;

mod cli;
mod export;
mod family;

mod guest;
mod job;
mod ledger;
mod objective;
mod privacy;
mod protocol;
mod pullback;
mod report;
mod runtime;
mod serve;

mod study;

// These test from the inside, so they are modules of this crate. No ordinary build has them.
#[cfg(any(test, fuzzing))]
#[path = "../tests/fuzz/targets/mod.rs"]
pub mod fuzz;
#[cfg(test)]
#[path = "../tests/simulator/mod.rs"]
mod simulator;
#[cfg(any(test, fuzzing, feature = "wiretap"))]
#[path = "../tests/wiretap/mod.rs"]
pub mod wiretap;

pub use autodiff::circuit::{Builder, Circuit, CircuitError, Event, Op, Port, Pullback, Schedule, Wire};
pub use autodiff::tensor::{Precision, Tensor};
#[doc(hidden)]
pub use cli::main;
pub use pullback::Placement;

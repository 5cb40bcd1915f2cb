//! What every other layer uses: errors, node ids, files, secrets, randomness and the context of a run.
#![allow(missing_docs, reason = "this crate serves only the workspace, and plain names need no comment")]

pub mod cause;
pub mod console;
pub mod context;
pub mod error;
pub mod files;
pub mod memory;
pub mod node;
pub mod order;
pub mod progress;
pub mod random;
pub mod ranges;
pub mod secret;
pub mod simd;
pub mod stability;

pub mod stop;
pub mod sync;

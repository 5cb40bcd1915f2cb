//! What every other layer uses: errors, node ids, files, text, secrets, randomness, progress and stopping.
#![allow(missing_docs, reason = "this crate serves only the workspace, and plain names need no comment")]

pub mod cause;
pub mod error;
pub mod files;
pub mod memory;
pub mod node;
pub mod progress;
pub mod random;
pub mod ranges;
pub mod secret;
pub mod simd;
pub mod stability;
pub mod stderr;
pub mod stop;
pub mod sync;
pub mod text;
pub mod version;

//! Reverse-mode differentiation of typed circuits, with the same bits under any schedule and placement.
//!
//! Only the names that `cotangent` exports are promised to last.
#![allow(missing_docs, reason = "what `cotangent` exports is documented; the rest serves only this workspace")]

pub mod circuit;
pub mod tensor;

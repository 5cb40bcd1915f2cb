//! Cotangent's log format and the checks on it.
//!
//! This crate does not depend on the engine, so no check here can reach the encoder whose output it audits.

pub mod chain;
pub mod record;

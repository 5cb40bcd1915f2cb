//! Cotangent's log format and the checks on it.
//!
//! This crate does not depend on the engine, so no check here can reach the encoder whose output it audits.
//!
//! ```no_run
//! use cotangent_verify::Run;
//!
//! let (ours, theirs) = (Run::read("ours".as_ref())?, Run::read("theirs".as_ref())?);
//! println!("{}", ours.check()?);
//! theirs.check()?;
//! ours.compare(&theirs)?;
//! # Ok::<(), cotangent_verify::Fault>(())
//! ```

pub mod chain;
mod check;
mod compare;
mod difference;
mod fault;
mod lines;
mod log;
mod protected;
pub mod record;
mod report;
mod run;
mod study;
mod summary;
mod tapes;

pub use fault::Fault;
pub use log::Log;
pub use report::{Report, Totals};
pub use run::Run;

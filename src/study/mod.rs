//! The paper's experiment: four workloads, trained by each optimizer on three nodes.

mod claims;
mod dataset;
mod definition;
mod experiment;
mod models;
mod outcomes;
mod results;
mod shard_file;
mod summary;
mod task;

pub(crate) use claims::{megabytes, milliseconds};
pub(crate) use definition::{Definition, Method};
pub(crate) use results::{COUNTED_REQUESTS, Cell, Claim, StudyResults, Verdict};
pub(crate) use shard_file::prepare;
pub(crate) use task::Study;

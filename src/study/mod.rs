//! The paper's experiment: four workloads, trained by each optimizer on three nodes.

mod dataset;
mod definition;
mod experiment;
mod models;
mod shard_file;
mod summary;
mod task;

pub(crate) use definition::Definition;
pub(crate) use shard_file::prepare;
pub(crate) use summary::Summary;
pub(crate) use task::Study;

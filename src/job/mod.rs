//! A user's job: training one model on the parties' own tables, and scoring new rows with it.

mod architecture;
mod custom;
mod file;
pub(crate) mod init;
mod kit;
mod labels;
mod leak;
mod predict;
mod predictions;
mod privacy;
mod rows;
mod split;
mod stored;
pub(crate) mod summary;
mod train;
mod trainer;

pub(crate) use file::Job;
pub(crate) use kit::Kit;
pub(crate) use predict::{Predict, Scored};
pub(crate) use train::Train;

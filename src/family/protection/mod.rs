//! Levels of protection, and the product Xᵀv that trees and linear models are built on.
//!
//! One node owns the matrix X, and another holds the vectors v. Under `none` they cross as they are, and otherwise
//! encrypted. Under `both` each party plays both parts, for its share of v, inside an [`mpc::Session`].

pub(super) mod forecast;
mod index;
mod matrix;
mod product;
mod session;
mod sums;

use base::cause::Cause;
use base::error::{Error, Result};
use base::memory;
pub(super) use index::{TABLE_BITS, TableIndex, wrapped};
pub(super) use matrix::TableMatrix;
pub(crate) use product::begin_attempt;
pub(super) use product::{start_holder, start_owner};
use serde::Deserialize;
pub(crate) use session::KeptSession;
pub(super) use session::{
    BATCH_VALUES, COORDINATOR_SIDE, HeldSession, LOOKUP_VALUES, WORKER_SIDE, batch_rows, batches, start_follower,
    start_session, warn_of_few_rows,
};
pub(super) use sums::{Terms, number_planes, reveal_sums, select_sums};

/// The most inputs of one owner. Their hints take 1.6 GB.
pub(super) const INPUT_LIMIT: usize = 50_000;

/// A job's `protect`, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Protect {
    None,
    Labels,
    Both,
}

impl Protect {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Labels => "labels",
            Self::Both => "both",
        }
    }
}

/// Refuses a party's own table if it has too many inputs for the product. `advice` says what to shrink.
pub(super) fn check_inputs(inputs: usize, advice: &str) -> Result<()> {
    if inputs <= INPUT_LIMIT {
        return Ok(());
    }
    Err(Error::new(
        Cause::BadModel,
        format!("its columns make {inputs} inputs, over the limit of {INPUT_LIMIT}. {advice}."),
    ))
}

/// Refuses to begin if `what` would take more bytes than this node can have.
pub(super) fn check_memory(needed: usize, what: &str, advice: &str) -> Result<()> {
    let (needed, limit) = (needed as u64, memory::limit());
    if needed < limit {
        return Ok(());
    }
    let [needed, limit] = [needed, limit].map(memory::describe);
    Err(Error::new(Cause::BadModel, format!("{what} take {needed}, and this node can have {limit}. {advice}.")))
}

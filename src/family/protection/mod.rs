//! Levels of protection, and the product Xᵀv that trees and linear models are built on.
//!
//! One node owns the matrix X, and another holds the vectors v. Under `none` they cross as they are, and otherwise
//! sealed. The [`Holder`] and the [`Owner`] are the two ends. Under `both` each party is both, for its share of v, and
//! values stay in shares until they pass through [`open`].

mod forecast;
mod holder;
mod matrix;
mod opening;
mod owner;
mod sharing;

use std::ops::Range;

use base::cause::Cause;
use base::error::{Error, Result};
use base::memory;
pub(super) use forecast::{Forecast, product_bytes, start_bytes};
pub(super) use holder::{Holder, Vectors, own_products};
use mpc::sealed::{BLOCK_ROWS, ROW_BYTES};
pub(super) use opening::{open, signed};
pub(super) use owner::Owner;
use serde::Deserialize;
pub(super) use sharing::{BATCH_VALUES, LOOKUP_VALUES, Sharing, batches, side_of, warn_of_few_rows};

pub(super) use self::matrix::TableMatrix;
use crate::protocol::window::Window;

/// The most inputs of one owner. Their hints take 1.6 GB.
pub(super) const INPUT_LIMIT: usize = 50_000;
/// A message holds at least so many blocks of vectors, which threads can share.
const MESSAGE_BLOCKS: usize = 4;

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

    /// Whether values are kept in shares. If the workers have no `inputs`, nothing of the rows crosses at any level.
    pub(super) fn needs_shares(self, inputs: usize) -> bool {
        self == Self::Both && inputs > 0
    }
}

/// One message's part of some vectors.
struct Stretch {
    rows: Range<usize>,
    /// The holder waits for a `More` before it sends this stretch.
    awaits_more: bool,
    /// The owner sends a `More` once it has taken this stretch in.
    earns_more: bool,
}

/// How both ends cut vectors into messages.
fn stretches(rows: usize, vectors: usize) -> impl Iterator<Item = Stretch> {
    let length = BLOCK_ROWS * MESSAGE_BLOCKS.div_ceil(vectors);
    let count = rows.div_ceil(length);
    let window = Window::new(count, length * vectors * ROW_BYTES);
    (0..count).map(move |at| Stretch {
        rows: at * length..rows.min((at + 1) * length),
        awaits_more: window.awaits_call(at),
        earns_more: window.earns_call(at),
    })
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

//! Starting each end of the product Xᵀv. The coordinator holds the vectors, and each worker owns a matrix.

use base::error::Result;
use base::node::NodeId;
use base::secret;
use mpc::product::{Contribution, HINT_BYTES, Holder, Matrix, Owner};

use super::{Protect, check_memory};
use crate::protocol::channels::Channels;
use crate::protocol::product::Product;

/// The coordinator draws the number by which all logs know this attempt's protected messages.
pub(crate) async fn begin_attempt(channels: &mut Channels<'_>, protect: Protect) -> Result<()> {
    let attempt = if channels.own().is_coordinator() {
        let attempt = u64::from_le_bytes(secret::random_bytes()?);
        channels.broadcast(&Product::Attempt(attempt))?;
        attempt
    } else if let Product::Attempt(attempt) = channels.receive(NodeId::COORDINATOR, "begin training").await? {
        attempt
    } else {
        return Err(channels.unexpected(NodeId::COORDINATOR, "the number of its attempt"));
    };
    channels.begin_protected(protect.name(), attempt);
    Ok(())
}

pub(super) fn check_hints(inputs: usize) -> Result<()> {
    let advice = "Lower `bins`, or have them `ignore` some columns";
    check_memory(inputs * HINT_BYTES, &format!("the hints for the other parties' {inputs} inputs"), advice)
}

/// `inputs` are the numbers of the workers' inputs, and `rows` that of the training rows.
pub(in crate::family) async fn start_holder(
    channels: &mut Channels<'_>,
    protect: Protect,
    rows: usize,
    inputs: &[usize],
) -> Result<Holder> {
    begin_attempt(channels, protect).await?;
    if protect == Protect::None || inputs.is_empty() {
        return Ok(Holder::plain());
    }
    check_hints(inputs.iter().sum())?;
    channels.context.activity.begin("taking hints");
    let owners = Vec::from_iter(channels.peers().zip(inputs.iter().copied()));
    Holder::start(channels, &owners, rows).await
}

/// `matrix` has all of this worker's inputs.
pub(in crate::family) async fn start_owner(
    channels: &mut Channels<'_>,
    protect: Protect,
    matrix: &dyn Matrix,
) -> Result<Owner> {
    let contribution =
        (protect != Protect::None).then(|| Contribution::send(channels, NodeId::COORDINATOR)).transpose()?;
    begin_attempt(channels, protect).await?;
    let Some(contribution) = contribution else { return Ok(Owner::plain(NodeId::COORDINATOR)) };
    channels.context.activity.begin("making its hints");
    contribution.start(channels, matrix).await
}

//! Judging a finished model of any family by a tally of the rows that did not train it.

use base::error::Result;

use super::{Scorer, Setup};
use crate::objective::Assessment;
use crate::objective::tally::{self, JudgedLabels};
use crate::protocol::channels::Channels;

/// Both parties call it. The coordinator gives what is `known` of those rows, and gets an assessment of each part.
pub(crate) async fn tally(
    scorer: &dyn Scorer,
    channels: &mut Channels<'_>,
    setup: &Setup,
    known: Option<&JudgedLabels<'_>>,
) -> Result<Vec<Assessment>> {
    channels.flush()?;
    let work = async |session: &mut mpc::Session<'_>| {
        let margins = scorer.shared_margins(session, setup).await?;
        tally::tally(session, setup.tally_shape(), &margins, known).await
    };
    setup.session.run(channels, work).await
}

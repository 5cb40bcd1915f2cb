//! Judging a finished model of any family by a tally of the rows that did not train it.

use base::error::Result;
use mpc::{Session, Shares};

use super::protection::COORDINATOR_SIDE;
use super::{Scorer, Setup};
use crate::objective::tally::{self, AMOUNT_LIMIT, JudgedLabels, MARGIN_WIDTH, SharedMargins, Tallied};
use crate::protocol::channels::Channels;

/// The rows that are judged, as the coordinator knows them.
pub(crate) struct Judged<'a> {
    pub(crate) labels: JudgedLabels<'a>,
    /// By row: its place among the positions that are scored, and the spare ones after those.
    pub(crate) places: Vec<u32>,
    /// Those of the first spare places, row by row.
    pub(crate) spare_margins: Vec<f64>,
}

/// Every party with a table calls it. The coordinator gives what is `known`, and gets the figures.
pub(crate) async fn tally<'a>(
    scorer: &dyn Scorer,
    channels: &mut Channels<'_>,
    setup: &Setup,
    known: Option<Judged<'a>>,
) -> Result<Tallied> {
    channels.flush()?;
    let shape = setup.tally_shape();
    let mut margins = scorer.shared_margins(channels, setup).await?;
    if channels.holds_no_shares() {
        return Ok(Tallied::default());
    }
    add_spare(&mut margins, setup.rows.spare, known.as_ref().map_or(&[], |known| &known.spare_margins));
    // Where ids are shared, the margins stay where they are, and the labels go to them.
    let seat = |Judged { labels, places, .. }: Judged<'a>| match setup.rows.judged {
        Some(_) => (labels.seated(0..places.len() as u32, shape.rows), places),
        None => (labels.seated(places.iter().copied(), shape.rows), places),
    };
    let (labels, places) = known.map(seat).unzip();
    let mut session = setup.session.take(channels).await?;
    let session = &mut session.on(channels);
    if setup.rows.judged.is_some() {
        margins.by_score = gather(session, std::mem::take(&mut margins.by_score), places, shape.rows).await?;
    }
    base::memory::trim();
    tally::tally(session, shape, &margins, labels.as_ref()).await
}

/// Adds so many `spare` rows, of which the first have the coordinator's `own` margins.
fn add_spare(SharedMargins { by_score, unit }: &mut SharedMargins, spare: usize, own: &[f64]) {
    let scores = by_score.len();
    let on_grid = |margin: &f64| ((margin / *unit).round() as i64).clamp(-AMOUNT_LIMIT, AMOUNT_LIMIT);
    for (score, margins) in by_score.iter_mut().enumerate() {
        let terms = own.iter().skip(score).step_by(scores).map(on_grid).chain(std::iter::repeat(0));
        margins.append(Shares::own(terms.take(spare), MARGIN_WIDTH));
    }
}

/// Takes so many of each of some `lists`, beginning with those at the coordinator's `places`. Slots are dealt afresh in each
/// run, and in this order the figures owe nothing to them. The tally also costs only what the judged rows do.
async fn gather(
    session: &mut Session<'_>,
    lists: Vec<Shares>,
    places: Option<Vec<u32>>,
    count: usize,
) -> Result<Vec<Shares>> {
    let (scores, length) = (lists.len(), lists[0].count());
    let destinations = places.map_or(Vec::new(), |places| {
        let mut destinations = vec![u32::MAX; length];
        places.iter().zip(0..).for_each(|(&place, row)| destinations[place as usize] = row);
        let others = destinations.iter_mut().filter(|destination| **destination == u32::MAX);
        others.zip(places.len() as u32..).for_each(|(destination, row)| *destination = row);
        destinations
    });
    let moved = session.permute(COORDINATOR_SIDE, destinations, Shares::concat(lists), scores).await?;
    Ok((0..scores).map(|score| moved.pick(score * length..score * length + count)).collect())
}

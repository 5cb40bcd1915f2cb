//! What a worker knows of the rows that a model is trained on.

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use table::Prepared;

use super::columns::Taken;
use crate::align::Told;
use crate::family::{KnownRows, ModelShape};
use crate::job::{rows, split};
use crate::objective::CLASS_LIMIT;
use crate::runtime::Session;

pub(super) struct View {
    pub(super) is_hidden: bool,
    /// Its rows that are the coordinator's too. Where ids are hidden, it is only a bound.
    pub(super) shared: usize,
    /// By slot: whether it has a row there. None without a table.
    is_held: Option<Vec<bool>>,
}

impl View {
    /// Also gives the rows of its table that take part. Where ids are hidden, it aligns them with nothing, and keeps them in the
    /// order of its own ids. Whatever it computes from them then owes nothing to their slots.
    pub(super) fn of(told: Option<Told>, is_hidden: bool) -> (Self, Taken<'static>) {
        let Some(Told { rows: slots, shared, .. }) = told else {
            return (Self { is_hidden, shared: 0, is_held: None }, Taken::default());
        };
        let view =
            Self { is_hidden, shared, is_held: Some(slots.iter().map(|&row| row != Prepared::ABSENT).collect()) };
        if !is_hidden {
            return (view, Taken { aligned: slots.len(), rows: slots, ..Taken::default() });
        }
        let mut rows = Vec::from_iter(slots.iter().copied().filter(|&row| row != Prepared::ABSENT));
        rows.sort_unstable();
        let mut places = vec![0; rows.last().map_or(0, |&last| last as usize + 1)];
        rows.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
        let slots = slots.iter().map(|&row| places.get(row as usize).copied().unwrap_or(Prepared::ABSENT)).collect();
        (view, Taken { aligned: rows.len(), rows, slots: Some(slots), ..Taken::default() })
    }

    /// Gives the next model's shape, the rows that this worker fits its part on, and what it knows of their numbers.
    pub(super) async fn receive_opening(&self, session: &mut Session<'_>) -> Result<(ModelShape, Vec<u32>, KnownRows)> {
        let opening = rows::receive_opening(session).await?;
        let refuse = |due| Err(session.channels.unexpected(NodeId::COORDINATOR, due));
        let shape = ModelShape { outputs: opening.outputs as usize, coordinator_has_features: opening.features };
        if !(1..=CLASS_LIMIT).contains(&shape.outputs) {
            return refuse("a number of classes within the limit");
        }
        let training = split::training_rows(&opening.training.0);
        let is_aligned = |last: &u32| self.is_held.as_ref().is_none_or(|slots| (*last as usize) < slots.len());
        if !training.last().is_some_and(is_aligned) {
            return refuse("training rows among the aligned ones");
        }
        let count = training.len();
        let Some(is_held) = &self.is_held else {
            return Ok((shape, training, KnownRows::new(count, count)));
        };
        if self.is_hidden {
            let judged = Some(split::judged_rows(count, opening.training.0.len(), is_held.len()));
            let own = Vec::from_iter(0..is_held.iter().filter(|&&is_held| is_held).count() as u32);
            return Ok((shape, own, KnownRows { judged, ..KnownRows::new(count, self.shared.clamp(1, count)) }));
        }
        match training.iter().filter(|&&row| is_held[row as usize]).count() {
            0 => Err(Error::new(Cause::NoOverlap, "it holds none of the training rows")),
            shared => Ok((shape, training, KnownRows::new(count, shared))),
        }
    }
}

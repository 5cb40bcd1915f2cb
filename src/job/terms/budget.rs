//! `sums` and `max_inputs`, while a model is trained or judged on shares.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use base::error::Result;
use base::node::NodeId;
use base::sync::lock;
use indicatif::HumanCount;

use super::attempt::Attempt;
use crate::family::{Guard, Opened, PeerInputs};
use crate::ledger::{Book, Event, WINDOW_DAYS};
use jiff::Timestamp;

/// An entry covers so many further openings of its size, if the terms leave room. That saves writing one for each.
const OPENINGS_AHEAD: u64 = 3;

pub(in crate::job) struct Budget {
    attempt: Arc<Attempt>,
    is_coordinator: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By this attempt, and the most that both parties' terms allow it.
    opened: Opened,
    allowed: Opened,
    /// Where `opened` must end for the model in training, so that there is room for its tally and for any later models.
    model_end: Opened,
    /// The numbers of that tally, until it is opened.
    kept_for_tally: u64,
    /// The ledger says that this node may have opened so many.
    recorded: u64,
    /// The party whose `sums` has ended that model's training.
    reached: Option<NodeId>,
}

impl Budget {
    pub(in crate::job) fn new(attempt: &Arc<Attempt>, node: NodeId) -> Arc<Self> {
        Arc::new(Self { attempt: attempt.clone(), is_coordinator: node.is_coordinator(), state: Mutex::default() })
    }

    /// What this node opens of its own table.
    fn own(&self, opened: Opened) -> u64 {
        if self.is_coordinator { opened.to_worker } else { opened.to_coordinator }
    }

    /// The cells that its default follows, and what its other attempts have spent.
    fn standing(&self, book: &Book, now: Timestamp) -> [u64; 2] {
        [book.most_cells(now).max(self.attempt.cells.load(Relaxed)), book.numbers_beside(&self.attempt.name, now)]
    }

    /// The most that this attempt may open.
    pub(super) fn left(&self) -> u64 {
        let keeper = &self.attempt.keeper;
        let [cells, spent] = keeper.look(|book, now| self.standing(book, now));
        if keeper.binds() { keeper.terms().most_sums(cells).saturating_sub(spent) } else { u64::MAX }
    }

    /// Takes what the peer has `left`.
    pub(super) fn agree(&self, left: u64) {
        let [to_worker, to_coordinator] = if self.is_coordinator { [self.left(), left] } else { [left, self.left()] };
        lock(&self.state).allowed = Opened { to_coordinator, to_worker };
    }

    /// The run has so many `models` still to train, which share what is left. This one's tally has so many `numbers`.
    pub(in crate::job) fn begin_model(&self, models: usize, numbers: u64) {
        let mut state = lock(&self.state);
        let end = |opened: u64, allowed: u64| opened + allowed.saturating_sub(opened) / models as u64;
        let to_coordinator = end(state.opened.to_coordinator, state.allowed.to_coordinator).saturating_sub(numbers);
        state.model_end = Opened { to_coordinator, to_worker: end(state.opened.to_worker, state.allowed.to_worker) };
        state.kept_for_tally = numbers;
        state.reached = None;
    }

    /// The party whose `sums` has ended the model's training, if one has.
    pub(in crate::job) fn reached(&self) -> Option<NodeId> {
        lock(&self.state).reached
    }

    /// Tells this node's user, and its ledger, that the `sums` of the party `name` has done so.
    pub(in crate::job) fn note_reached(&self, party: NodeId, name: &str) -> Result<()> {
        let keeper = &self.attempt.keeper;
        let stopped = "training stopped early, and kept its best model";
        if party.is_coordinator() != self.is_coordinator {
            let remedy = format!("To go further, {name} must raise its `sums`. Its own node says which line to write");
            keeper.context.warn(format_args!("{stopped}: it has reached what {name} allows. {remedy}."));
            return Ok(());
        }
        let [cells, spent] = keeper.look(|book, now| self.standing(book, now));
        let refusal = keeper.terms().short_of_sums(spent, self.attempt.numbers.load(Relaxed), cells);
        keeper.context.warn(format_args!("{stopped}: {}", refusal.message));
        keeper.record(&keeper.event_of(&refusal))
    }

    /// Comes just before the model's tally.
    pub(in crate::job) fn open_tally(&self) -> Result<()> {
        let numbers = std::mem::take(&mut lock(&self.state).kept_for_tally);
        self.open(Opened { to_coordinator: numbers, to_worker: 0 })
    }

    /// At the coordinator: what the run has spent of its one worker's terms.
    pub(in crate::job) fn spent_of_worker(&self, name: &str) -> Option<String> {
        let State { opened, allowed, .. } = *lock(&self.state);
        let [spent, left] =
            [opened.to_coordinator, allowed.to_coordinator.saturating_sub(opened.to_coordinator)].map(HumanCount);
        (self.attempt.keeper.binds() && opened.to_coordinator > 0)
            .then(|| format!("Since it last connected, it spent {spent} of {name}'s `sums`, of which {left} are left."))
    }

    /// Has the ledger say that this node may open so many numbers `in_all`, and gives what it says. `more` of them are new.
    fn record(&self, in_all: u64, more: u64) -> Result<u64> {
        let recorded = std::cell::Cell::new(in_all);
        self.attempt.keeper.admit(|terms, book, now| {
            let [cells, spent] = self.standing(book, now);
            let limit = terms.most_sums(cells);
            let left = limit.saturating_sub(spent);
            recorded.set((in_all + OPENINGS_AHEAD * more).min(left).max(in_all));
            let verdict = if in_all <= left { Ok(()) } else { Err(terms.short_of_sums(spent, in_all, cells)) };
            (verdict, vec![Event::Opening { attempt: self.attempt.name.clone(), numbers: recorded.get(), limit }])
        })?;
        Ok(recorded.get())
    }

    fn announce(&self, numbers: u64) {
        let keeper = &self.attempt.keeper;
        if keeper.binds() {
            tracing::info!(
                "{}: will spend up to {} of its `sums` at first, and two more for each later split of a tree. Its terms \
                 leave {} for these {WINDOW_DAYS} days.",
                keeper.name,
                HumanCount(numbers),
                HumanCount(self.left())
            );
        }
    }
}

impl Guard for Budget {
    fn admit_inputs(&self, inputs: PeerInputs) -> Result<()> {
        self.attempt.keeper.check(|terms| terms.check_inputs(inputs, self.attempt.cells.load(Relaxed)))
    }

    fn shows_columns(&self) -> bool {
        self.attempt.keeper.terms().explain
    }

    fn has_room(&self, most: Opened) -> bool {
        let mut state = lock(&self.state);
        let (after, end) = (state.opened + most, state.model_end);
        let passed = [
            (after.to_coordinator > end.to_coordinator, NodeId::worker(0)),
            (after.to_worker > end.to_worker, NodeId::COORDINATOR),
        ];
        state.reached = passed.into_iter().find(|(is_passed, _)| *is_passed).map(|(_, party)| party);
        state.reached.is_none()
    }

    fn open(&self, most: Opened) -> Result<()> {
        let mut state = lock(&self.state);
        let after = state.opened + most;
        let in_all = self.own(after + Opened { to_coordinator: state.kept_for_tally, to_worker: 0 });
        if in_all > state.recorded {
            let is_first = state.recorded == 0;
            state.recorded = self.record(in_all, self.own(most))?;
            if is_first {
                self.announce(in_all);
            }
        }
        state.opened = after;
        self.attempt.numbers.store(self.own(after), Relaxed);
        Ok(())
    }

    fn take_back(&self, unopened: Opened) {
        let mut state = lock(&self.state);
        state.opened = state.opened - unopened;
        self.attempt.numbers.store(self.own(state.opened), Relaxed);
    }
}

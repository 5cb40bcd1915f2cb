//! Schedules: the orders in which a circuit's events may happen.

use std::collections::HashMap;

use base::random::Stream;

use super::{Circuit, CircuitError, Port, Wire};

const FOREIGN: &str = "the schedule belongs to another circuit";

/// One step of an evaluation and its pullback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Event {
    /// An operation computes its wire.
    Forward(Wire),
    /// A port delivers its contribution to the cotangent of its source.
    Reverse(Port),
}

/// Every event of a circuit, once each, in an order that respects their dependencies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    events: Vec<Event>,
}

impl Schedule {
    /// All of the forward pass, then the outputs' seeds, then the forward pass backwards.
    pub fn standard(circuit: &Circuit) -> Self {
        let operations = || circuit.order().iter().copied().filter(|&wire| circuit.op(wire).is_some());
        let reverse = operations().rev().flat_map(|wire| circuit.argument_ports(wire).map(Port));
        let events = operations().map(Event::Forward).chain(circuit.output_ports().chain(reverse).map(Event::Reverse));
        Self { events: events.collect() }
    }

    /// A random legal schedule: at each step, any event that is ready is as likely as any other.
    pub fn random(circuit: &Circuit, seed: u64) -> Self {
        let (mut frontier, mut ready) = Frontier::new(circuit);
        let (mut stream, mut events) = (Stream::new(seed, "schedule"), Vec::new());
        while !ready.is_empty() {
            let event = ready.swap_remove(stream.below(ready.len()));
            frontier.pass(event, |next| ready.push(next));
            events.push(event);
        }
        Self { events }
    }

    /// Checks that `events` holds each event of the circuit once, and none before those that it depends on.
    pub fn new(circuit: &Circuit, events: Vec<Event>) -> Result<Self, CircuitError> {
        let schedule = Self { events };
        schedule.check(circuit)?;
        Ok(schedule)
    }

    #[doc(hidden)]
    pub fn check(&self, circuit: &Circuit) -> Result<(), CircuitError> {
        let (mut frontier, ready) = Frontier::new(circuit);
        let mut ready: std::collections::BTreeSet<Event> = ready.into_iter().collect();
        for (at, &event) in self.events.iter().enumerate() {
            if !ready.remove(&event) {
                let problem = if self.events[..at].contains(&event) { "happens twice" } else { "is not ready" };
                return Err(event.refusal(circuit, &format!("{problem} at step {at} of the schedule")));
            }
            frontier.pass(event, |next| ready.extend([next]));
        }
        ready.first().map_or(Ok(()), |event| Err(event.refusal(circuit, "is missing from the schedule")))
    }

    /// Exchanges the events at `at` and `at + 1`, unless the second depends on the first.
    pub fn swap(&mut self, circuit: &Circuit, at: usize) -> Result<(), CircuitError> {
        let Some(&[first, second, ..]) = self.events.get(at..) else {
            return Err(CircuitError::whole(format!("the schedule has no two events at step {at}")));
        };
        if first.wire(circuit).is_none() || second.wire(circuit).is_none() {
            return Err(CircuitError::whole(FOREIGN));
        }
        let dependent = match (first, second) {
            (Event::Forward(wire), Event::Forward(next)) => circuit.arguments(next).contains(&wire),
            (Event::Forward(wire), Event::Reverse(port)) => {
                circuit.consumer(port).unwrap_or(circuit.source(port)) == wire
            }
            (Event::Reverse(port), Event::Reverse(next)) => circuit.consumer(next) == Some(circuit.source(port)),
            (Event::Reverse(_), Event::Forward(_)) => false,
        };
        if dependent {
            return Err(second.refusal(circuit, &format!("depends on step {at} of the schedule")));
        }
        self.events.swap(at, at + 1);
        Ok(())
    }

    /// The fewest places to [`swap`](Self::swap) at, in turn, to reach another schedule of the same circuit.
    ///
    /// Each swap exchanges two events that the schedules order differently, and so are independent.
    pub fn swaps_to(&self, other: &Self) -> Result<impl Iterator<Item = usize> + use<>, CircuitError> {
        let places: HashMap<Event, usize> = other.events.iter().enumerate().map(|(at, &event)| (event, at)).collect();
        let goals: Option<Vec<usize>> = self.events.iter().map(|event| places.get(event).copied()).collect();
        let goals = goals.filter(|goals| goals.len() == places.len());
        let mut goals = goals.ok_or_else(|| CircuitError::whole(FOREIGN))?;
        // An insertion sort that yields its swaps one by one, since there can be quadratically many.
        let (mut sorted, mut at) = (0, 0);
        Ok(std::iter::from_fn(move || {
            while at == 0 || goals[at - 1] < goals[at] {
                at = (sorted + 1 < goals.len()).then_some(sorted + 1)?;
                sorted = at;
            }
            goals.swap(at - 1, at);
            at -= 1;
            Some(at)
        }))
    }

    /// The events, in order.
    pub fn events(&self) -> &[Event] {
        &self.events
    }
}

impl Event {
    /// The wire that it computes or contributes to, if the circuit has this event.
    fn wire(self, circuit: &Circuit) -> Option<Wire> {
        match self {
            Self::Forward(wire) => (wire.0 < circuit.wires().len() && circuit.op(wire).is_some()).then_some(wire),
            Self::Reverse(port) => (port.0 < circuit.ports().len()).then(|| circuit.source(port)),
        }
    }

    fn refusal(self, circuit: &Circuit, problem: &str) -> CircuitError {
        let what = if matches!(self, Self::Forward(_)) { "its forward event" } else { "a contribution to it" };
        let refusal = |wire| CircuitError::at(circuit.name(wire), format!("{what} {problem}"));
        self.wire(circuit).map_or_else(|| CircuitError::whole(FOREIGN), refusal)
    }
}

/// Tracks which events are ready. An operation runs once its arguments have; an output's seed arrives once its wire
/// exists; and an operation's ports deliver once it has run and every use of it has delivered.
struct Frontier<'a> {
    circuit: &'a Circuit,
    /// By wire, how many events its forward event still waits for, and how many its ports do.
    forward_waits: Vec<usize>,
    reverse_waits: Vec<usize>,
}

/// Says whether that was the last event that it waited for.
fn count_down(waits: &mut usize) -> bool {
    *waits -= 1;
    *waits == 0
}

impl<'a> Frontier<'a> {
    /// Also returns the events that are ready from the start.
    fn new(circuit: &'a Circuit) -> (Self, Vec<Event>) {
        let forward_waits = circuit.wires().map(|wire| circuit.arguments(wire).len()).collect();
        let reverse_waits = circuit.wires().map(|wire| 1 + circuit.uses(wire).len()).collect();
        let (mut frontier, mut ready) = (Self { circuit, forward_waits, reverse_waits }, Vec::new());
        circuit.inputs().for_each(|input| frontier.pass(Event::Forward(input), |event| ready.push(event)));
        (frontier, ready)
    }

    fn pass(&mut self, event: Event, mut enable: impl FnMut(Event)) {
        let circuit = self.circuit;
        let (wire, reached) = match event {
            Event::Forward(wire) => (wire, circuit.uses(wire)),
            Event::Reverse(port) => (circuit.source(port), &[][..]),
        };
        for &port in reached {
            match circuit.consumer(port) {
                Some(consumer) if count_down(&mut self.forward_waits[consumer.0]) => enable(Event::Forward(consumer)),
                Some(_) => {}
                None => enable(Event::Reverse(port)),
            }
        }
        if count_down(&mut self.reverse_waits[wire.0]) {
            circuit.argument_ports(wire).for_each(|port| enable(Event::Reverse(Port(port))));
        }
    }
}

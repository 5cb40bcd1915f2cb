//! Schedules: the orders in which a circuit's events may happen.

use super::{Circuit, Port, Wire};

/// One step of an evaluation and its pullback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    /// The events, in order.
    pub fn events(&self) -> &[Event] {
        &self.events
    }
}

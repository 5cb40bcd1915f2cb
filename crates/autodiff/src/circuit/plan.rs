//! A plan: a placed circuit, cut into the stages that each node runs, and the wires and ports that cross between them.
//!
//! Workers talk only to the coordinator, which relays. An evaluation is a series of rounds: the coordinator runs its
//! part, then every worker with something ready runs a stage. Each operation is in the first round where its arguments
//! can have arrived, and waits only for earlier rounds, so no placement can deadlock. The pullback runs the rounds
//! backwards.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use base::node::NodeId;

use super::{Circuit, CircuitError, Event, Port, Schedule, Tape, Wire};
use crate::tensor::Tensor;

/// What one node does in one round.
#[derive(Clone, Debug, Default)]
pub struct Stage {
    /// Other nodes' wires that this node needs for the first time.
    pub imports: Vec<Wire>,
    forward: Vec<Wire>,
    /// This stage's wires that other nodes use.
    pub exports: Vec<Wire>,
    /// Other nodes' ports that this stage's wires feed.
    pub arriving: Vec<Port>,
    reverse: Vec<Port>,
    /// This stage's ports that other nodes' wires feed.
    pub leaving: Vec<Port>,
}

#[derive(Clone, Debug, Default)]
pub struct Round {
    pub local: Stage,
    /// Pairs of a worker and the number of a stage among that worker's.
    pub remote: Vec<(NodeId, usize)>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub circuit: Arc<Circuit>,
    pub rounds: Vec<Round>,
    /// By node, each worker's stages. The coordinator's are in `rounds`.
    pub stages: Vec<Vec<Stage>>,
}

impl Plan {
    /// `nodes` gives each wire's node, and `wanted` the inputs whose cotangents matter. Outputs end at the coordinator.
    /// Within a stage, events keep the schedule's order.
    pub fn new(circuit: Arc<Circuit>, schedule: &Schedule, nodes: &[NodeId], workers: usize, wanted: &[Wire]) -> Self {
        // A cotangent is computed and sent only if some wanted input lies behind its wire.
        let mut needed = vec![false; nodes.len()];
        wanted.iter().for_each(|wire| needed[wire.0] = true);
        let mut rounds = vec![0; nodes.len()];
        for &wire in circuit.order() {
            for source in circuit.arguments(wire) {
                let relayed = nodes[source.0] != NodeId::COORDINATOR && nodes[source.0] != nodes[wire.0];
                rounds[wire.0] = rounds[wire.0].max(rounds[source.0] + usize::from(relayed));
                needed[wire.0] |= needed[source.0];
            }
        }
        let mut cut = Cut { circuit: &circuit, nodes, rounds: &rounds, stages: BTreeMap::new() };
        cut.assign_events(schedule, &needed);
        cut.find_crossings(&needed);
        let mut plan = Self { rounds: Vec::new(), stages: vec![Vec::new(); 1 + workers], circuit: circuit.clone() };
        for ((round, node), stage) in cut.stages {
            plan.rounds.resize_with(round + 1, Round::default);
            if node.is_coordinator() {
                plan.rounds[round].local = stage;
            } else {
                plan.rounds[round].remote.push((node, plan.stages[node].len()));
                plan.stages[node].push(stage);
            }
        }
        plan
    }

    /// The whole circuit on one node.
    pub fn local(circuit: Arc<Circuit>, wanted: &[Wire]) -> Self {
        let (schedule, nodes) = (Schedule::standard(&circuit), vec![NodeId::COORDINATOR; circuit.wires().len()]);
        Self::new(circuit, &schedule, &nodes, 0, wanted)
    }

    /// Starts the pullback with one seed for each output.
    pub fn seed(&self, tape: &mut Tape, seeds: Vec<Tensor>) -> Result<(), CircuitError> {
        self.circuit.output_ports().zip(seeds).try_for_each(|(port, seed)| tape.deliver(&self.circuit, port, seed))
    }
}

/// A plan in the making: stages by round and node.
struct Cut<'a> {
    circuit: &'a Circuit,
    nodes: &'a [NodeId],
    rounds: &'a [usize],
    stages: BTreeMap<(usize, NodeId), Stage>,
}

impl Cut<'_> {
    fn stage(&mut self, wire: Wire) -> &mut Stage {
        self.stages.entry((self.rounds[wire.0], self.nodes[wire.0])).or_default()
    }

    fn assign_events(&mut self, schedule: &Schedule, needed: &[bool]) {
        for &event in schedule.events() {
            match event {
                Event::Forward(wire) => self.stage(wire).forward.push(wire),
                Event::Reverse(port) => match self.circuit.consumer(port) {
                    Some(consumer) if needed[self.circuit.source(port).0] => self.stage(consumer).reverse.push(port),
                    _ => {}
                },
            }
        }
    }

    fn find_crossings(&mut self, needed: &[bool]) {
        let (circuit, nodes, rounds) = (self.circuit, self.nodes, self.rounds);
        for source in circuit.wires() {
            let node_of = |port| circuit.consumer(port).map_or(NodeId::COORDINATOR, |consumer| nodes[consumer.0]);
            let crossing: Vec<Port> =
                circuit.uses(source).iter().copied().filter(|&port| node_of(port) != nodes[source.0]).collect();
            if crossing.is_empty() {
                continue;
            }
            self.stage(source).exports.push(source);
            let mut consumers: Vec<Wire> = crossing.iter().filter_map(|&port| circuit.consumer(port)).collect();
            consumers.sort_by_key(|consumer| rounds[consumer.0]);
            let mut reached = HashSet::new();
            for consumer in consumers.into_iter().filter(|consumer| reached.insert(nodes[consumer.0])) {
                self.stage(consumer).imports.push(source);
            }
            if !needed[source.0] {
                continue;
            }
            // Contributions cross one by one: no node sums a part of them ahead.
            for port in crossing {
                self.stage(source).arriving.push(port);
                if let Some(consumer) = circuit.consumer(port) {
                    self.stage(consumer).leaving.push(port);
                }
            }
        }
    }
}

impl Stage {
    pub fn run_forward(&self, circuit: &Circuit, tape: &mut Tape) -> Result<(), CircuitError> {
        self.forward.iter().try_for_each(|&wire| tape.forward(circuit, wire))
    }

    pub fn run_reverse(&self, circuit: &Circuit, tape: &mut Tape) -> Result<(), CircuitError> {
        self.reverse.iter().try_for_each(|&port| tape.reverse(circuit, port))
    }
}

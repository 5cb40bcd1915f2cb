//! What each node does in a placed pullback. Its inputs are its parameters, so their cotangents stay with it.

use std::sync::Arc;

use autodiff::circuit::{Circuit, Placement, Plan, Pullback, Schedule, Wire};
use autodiff::tensor::{Precision, Tensor};
use base::error::Result;
use base::node::NodeId;
use link::{Node, Role};

use crate::family::network::coordinator::Coordinator;
use crate::family::network::model::{Layer, Model, Parameter};
use crate::family::network::shard::Shard;
use crate::family::network::worker::Worker;
use crate::protocol::network::Begin;
use crate::runtime::{Roster, Session};

/// A placed circuit, as every node knows it.
pub(super) struct Nodes {
    pub(super) plan: Arc<Plan>,
    placement: Placement,
    precision: Precision,
}

pub(super) fn roster(workers: usize, definition: serde_json::Value) -> Roster {
    let role = |node: NodeId| if node.place() == Some(1) { Role::WorkerFeature } else { Role::WorkerModel };
    let workers =
        (0..workers).map(NodeId::worker).map(|node| Node { name: Placement::name(node), role: role(node) }).collect();
    Roster { task: "pullback", definition, workers, protect: None, consent: serde_json::Value::Null }
}

impl Nodes {
    pub(super) fn new(
        circuit: &Circuit,
        schedule: &Schedule,
        placement: Placement,
        workers: usize,
        precision: Precision,
    ) -> Self {
        let inputs: Vec<Wire> = circuit.inputs().collect();
        let plan = Arc::new(Plan::new(Arc::new(circuit.clone()), schedule, &placement.node_ids(), workers, &inputs));
        Self { plan, placement, precision }
    }

    /// The inputs on a node: their places among all inputs, and their wires.
    pub(super) fn inputs_on(&self, node: NodeId) -> impl Iterator<Item = (usize, Wire)> {
        self.plan.circuit.inputs().enumerate().filter(move |(_, wire)| self.placement.nodes()[wire.0] == node.index())
    }

    fn shard(&self, node: NodeId, inputs: &[Tensor]) -> Shard {
        let parameter = |((_, wire), value): ((usize, Wire), &Tensor)| Parameter {
            wire,
            initial: Arc::new(value.clone()),
            fan_in: 1,
            layer: Layer::Hidden,
        };
        let (plan, parameters) = (self.plan.clone(), self.inputs_on(node).zip(inputs).map(parameter).collect());
        Shard::untrained(Model {
            node,
            plan,
            precision: self.precision,
            table: None,
            constants: Vec::new(),
            parameters,
        })
    }

    /// Runs one node with its own `inputs`, and hands its share of the result to `store`. Only the coordinator has
    /// seeds and outputs.
    pub(super) async fn run(
        &self,
        session: &mut Session<'_>,
        inputs: Vec<Tensor>,
        seeds: Vec<Tensor>,
        store: impl FnOnce(Pullback) -> Result<()>,
    ) -> Result<()> {
        let node = session.node();
        if !node.is_coordinator() {
            let mut worker = Worker::new(node, |_| Ok(self.shard(node, &inputs)));
            let digest = session.serve(&mut worker).await?;
            store(Pullback::new(Vec::new(), worker.shard_mut()?.take_gradients_or_zeros()))?;
            return session.leave(digest);
        }
        let mut shard = self.shard(node, &inputs);
        let mut coordinator = Coordinator::new(&mut session.channels, &mut shard);
        coordinator.begin(Begin::default())?;
        let pass = coordinator.forward(&[]).await?;
        let outputs = (0..seeds.len()).map(|index| Tensor::clone(&pass.output(index))).collect();
        coordinator.backward(pass, seeds).await?;
        session.mark()?;
        session.finish_workers().await?;
        store(Pullback::new(outputs, shard.take_gradients_or_zeros()))?;
        session.end()
    }
}

/// Puts the nodes' shares together.
pub(super) fn merge(circuit: &Circuit, placement: &Placement, mut shares: Vec<Pullback>) -> Option<Pullback> {
    let outputs = std::mem::take(&mut shares[0].outputs);
    let mut shares: Vec<_> = shares.into_iter().map(|share| share.cotangents.into_iter()).collect();
    let cotangents = circuit.inputs().map(|wire| shares[placement.nodes()[wire.0]].next()).collect::<Option<_>>()?;
    Some(Pullback::new(outputs, cotangents))
}

//! Which node each wire is on.

use base::node::NodeId;
use base::random::Stream;

use super::{Circuit, CircuitError};

/// The most workers in a run.
pub const WORKER_LIMIT: usize = 16;

/// A node for each wire of a circuit. Node 0 is the coordinator, and nodes 1 to 16 are workers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    nodes: Vec<usize>,
}

fn check_node(node: usize) -> Result<(), CircuitError> {
    let refusal = || CircuitError::whole(format!("there is no worker {node}; the limit is {WORKER_LIMIT}"));
    (node <= WORKER_LIMIT).then_some(()).ok_or_else(refusal)
}

impl Placement {
    /// Takes each wire's node, in the order of [`Circuit::wires`].
    pub fn new(nodes: Vec<usize>) -> Result<Self, CircuitError> {
        nodes.iter().copied().try_for_each(check_node)?;
        Ok(Self { nodes })
    }

    /// Puts each wire on the coordinator or one of `workers` workers, at random.
    pub fn random(circuit: &Circuit, workers: usize, seed: u64) -> Result<Self, CircuitError> {
        check_node(workers)?;
        let mut stream = Stream::new(seed, "placement");
        Ok(Self { nodes: circuit.wires().map(|_| stream.below(workers + 1)).collect() })
    }

    /// Each wire's node.
    pub fn nodes(&self) -> &[usize] {
        &self.nodes
    }

    pub fn node_ids(&self) -> Vec<NodeId> {
        self.nodes.iter().copied().map(NodeId::at).collect()
    }

    pub fn check(&self, circuit: &Circuit) -> Result<(), CircuitError> {
        let (placed, wires) = (self.nodes.len(), circuit.wires().len());
        let refusal = || CircuitError::whole(format!("the placement has {placed} wires, and the circuit {wires}"));
        (placed == wires).then_some(()).ok_or_else(refusal)
    }

    /// What a node is called in circuit files, drawings and logs.
    pub fn name(node: NodeId) -> String {
        let usual = ["coordinator", "worker-model", "worker-feature"].get(node.index());
        usual.map_or_else(|| format!("worker-{}", node.index()), |&name| name.to_owned())
    }
}

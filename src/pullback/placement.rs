//! The library's placement: the engine's own, which can also be run on nodes in this thread.

use std::cell::RefCell;

use autodiff::circuit::{self, Circuit, CircuitError, Pullback, Schedule};
use autodiff::tensor::Tensor;
use base::error::{Error, Result};

use super::nodes::{Nodes, merge, roster};
use crate::runtime::log::Log;
use crate::runtime::{self, Roster, Session, Task};

/// A node for each wire of a circuit. Node 0 is the coordinator, and nodes 1 to 16 are workers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement(circuit::Placement);

impl Placement {
    /// Takes each wire's node, in the order of [`Circuit::wires`].
    pub fn new(nodes: Vec<usize>) -> std::result::Result<Self, CircuitError> {
        circuit::Placement::new(nodes).map(Self)
    }

    /// Puts each wire on the coordinator or one of `workers` workers, at random.
    pub fn random(circuit: &Circuit, workers: usize, seed: u64) -> std::result::Result<Self, CircuitError> {
        circuit::Placement::random(circuit, workers, seed).map(Self)
    }

    /// Each wire's node.
    pub fn nodes(&self) -> &[usize] {
        self.0.nodes()
    }

    /// The circuit beside its dual, in Graphviz's DOT language. Colours are nodes; a dashed wire crosses between two.
    pub fn dot(&self, circuit: &Circuit) -> std::result::Result<String, CircuitError> {
        self.0.dot(circuit)
    }

    /// Pulls back across the nodes. They run the real worker and coordinator code and exchange real messages, in this
    /// thread. `arrival` seeds the order in which they take turns. Every choice gives the same bits.
    ///
    /// ```
    /// use cotangent::{Builder, Op, Placement, Schedule, Tensor};
    ///
    /// let mut builder = Builder::new();
    /// let x = builder.input("x", 1, 1);
    /// let y = builder.apply("y", Op::Exp, &[x]);
    /// let z = builder.apply("z", Op::Mul, &[x, y]);
    /// let circuit = builder.finish(&[z])?;
    /// let (inputs, seeds) = ([Tensor::new(1, 1, vec![0.5])?], [Tensor::new(1, 1, vec![1.0])?]);
    ///
    /// // x leaves worker 1 for worker 2, and y comes back.
    /// let placement = Placement::new(vec![1, 2, 1])?;
    /// let placed = placement.pull_back(&circuit, &Schedule::standard(&circuit), &inputs, &seeds, 0)?;
    /// assert_eq!(placed, circuit.pull_back(&inputs, &seeds)?);
    /// # Ok::<(), cotangent::CircuitError>(())
    /// ```
    pub fn pull_back(
        &self,
        circuit: &Circuit,
        schedule: &Schedule,
        inputs: &[Tensor],
        seeds: &[Tensor],
        arrival: u64,
    ) -> std::result::Result<Pullback, CircuitError> {
        self.0.check(circuit)?;
        schedule.check(circuit)?;
        circuit.check_values(inputs, seeds)?;
        let workers = self.nodes().iter().copied().max().unwrap_or(0);
        let precision = inputs.first().map(Tensor::precision).unwrap_or_default();
        let nodes = Nodes::new(circuit, schedule, self.0.clone(), workers, precision);
        let task = Together { nodes, inputs, seeds, shares: RefCell::new(vec![None; workers + 1]) };
        runtime::run_in_memory(&task, arrival, (0..=workers).map(|_| Log::discarding()).collect(), &Default::default())
            .map_err(as_circuit_error)?;
        let shares = task.shares.into_inner().into_iter().flatten().collect();
        Ok(merge(circuit, &self.0, shares).expect("every node stored its share"))
    }
}

fn as_circuit_error(error: Error) -> CircuitError {
    error.inner::<CircuitError>().cloned().unwrap_or_else(|| CircuitError::whole(&error))
}

/// All the nodes, in one process.
struct Together<'a> {
    nodes: Nodes,
    inputs: &'a [Tensor],
    seeds: &'a [Tensor],
    shares: RefCell<Vec<Option<Pullback>>>,
}

impl Task for Together<'_> {
    fn roster(&self) -> Roster {
        roster(self.nodes.plan.stages.len() - 1, serde_json::Value::Null)
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        let node = session.node();
        let inputs = self.nodes.inputs_on(node).map(|(index, _)| self.inputs[index].clone()).collect();
        let seeds = if node.is_coordinator() { self.seeds.to_vec() } else { Vec::new() };
        let store = |share| {
            self.shares.borrow_mut()[node] = Some(share);
            Ok(())
        };
        self.nodes.run(session, inputs, seeds, store).await
    }
}

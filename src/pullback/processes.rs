//! A placed pullback on node processes: the files that each is given, and those that it leaves.

use std::path::{Path, PathBuf};

use autodiff::circuit::file::CircuitFile;
use autodiff::circuit::{CircuitError, Placement, Pullback};
use autodiff::tensor::{Precision, Tensor};
use base::cause::Cause;
use base::error::{Error, Result};
use base::files;
use base::node::NodeId;
use link::Node;
use serde::{Deserialize, Serialize};

use super::nodes::{self, Nodes};
use super::problem::{Problem, WORKERS};
use crate::runtime::{Roster, Session, Task};

/// What the nodes share beside the circuit.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Definition {
    /// SHA-256 of the placed circuit, without its values.
    circuit: String,
    schedule: Option<u64>,
}

/// A node's result: outputs, then cotangents, each as rows, columns and values.
type Share = [Vec<(usize, usize, Vec<f64>)>; 2];

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it has only string keys")
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::create_dir_all(files::folder_of(path))
        .and_then(|()| std::fs::write(path, bytes))
        .map_err(|error| Error::writing(path, error))
}

/// Writes a folder for each node, which holds only that node's values. Returns each node and its config.
pub(crate) fn prepare(
    problem: &Problem,
    placement: &Placement,
    schedule: Option<u64>,
    folder: &Path,
) -> Result<Vec<(Node, PathBuf)>> {
    const CONFIG: &[u8] = b"[coordinator]\naddress = \"127.0.0.1:7700\"\n[pullback]\ndefinition = \"pullback.json\"\n";
    let seen_by = |node: Option<NodeId>| {
        let mut file = problem.file.clone();
        let places =
            file.inputs.iter_mut().map(|input| &mut input.on).chain(file.nodes.iter_mut().map(|node| &mut node.on));
        places.zip(placement.node_ids()).for_each(|(on, node)| *on = Some(Placement::name(node)));
        let foreign = file.inputs.iter_mut().zip(placement.node_ids()).filter(|(_, on)| Some(*on) != node);
        foreign.for_each(|(input, _)| input.value = None);
        file.outputs.iter_mut().filter(|_| node != Some(NodeId::COORDINATOR)).for_each(|output| output.seed = None);
        json(&file)
    };
    let definition = json(&Definition { circuit: files::sha256(&seen_by(None)), schedule });
    let roster = nodes::roster(WORKERS, serde_json::Value::Null);
    let one = |node| {
        let folder = folder.join(Placement::name(node));
        write(&folder.join("circuit.json"), &seen_by(Some(node)))?;
        write(&folder.join("pullback.json"), &definition)?;
        write(&folder.join("node.toml"), CONFIG)?;
        Ok((roster.node(node), folder.join("node.toml")))
    };
    roster.ids().map(one).collect()
}

fn share_path(out: &Path, node: NodeId) -> PathBuf {
    out.join(format!("{}.json", Placement::name(node)))
}

/// The result, from the shares that the nodes left in `out`.
pub(crate) fn gather(problem: &Problem, placement: &Placement, out: &Path) -> Result<Pullback> {
    let precision: Precision = problem.file.precision;
    let read = |node| {
        let share: Share = files::read_json(&share_path(out, node))?;
        let [outputs, cotangents] = share.map(|list| {
            list.into_iter()
                .map(|(rows, columns, values)| Ok(Tensor::new(rows, columns, values)?.to_precision(precision)))
                .collect::<Result<_>>()
        });
        Ok(Pullback::new(outputs?, cotangents?))
    };
    let shares = NodeId::all(WORKERS).map(read).collect::<Result<_>>()?;
    nodes::merge(&problem.circuit, placement, shares).ok_or_else(|| Error::failed("a node left too few cotangents"))
}

/// One node process's view of a placed pullback.
pub(crate) struct Placed {
    definition: Definition,
    problem: Problem,
    out: PathBuf,
}

impl Placed {
    pub(crate) fn read(path: &Path, out: &Path) -> Result<Self> {
        let problem = Problem::new(CircuitFile::read(&path.with_file_name("circuit.json"))?)?;
        Ok(Self { definition: files::read_json(path)?, problem, out: out.to_owned() })
    }
}

impl Task for Placed {
    fn roster(&self) -> Roster {
        nodes::roster(WORKERS, serde_json::to_value(&self.definition).expect("it has only string keys"))
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        let node = session.node();
        let Self { problem, definition, out } = self;
        session.log.write(&self.roster().start(node, [].into()))?;
        let schedule = problem.schedule(definition.schedule);
        let nodes = Nodes::new(&problem.circuit, &schedule, problem.placement(None)?, WORKERS, problem.file.precision);
        let inputs =
            nodes.inputs_on(node).map(|(index, _)| problem.input(index)).collect::<std::result::Result<_, _>>()?;
        let seeds = if node.is_coordinator() { problem.seeds()? } else { Vec::new() };
        let store = |Pullback { outputs, cotangents, .. }| {
            let flat = |tensor: &Tensor| (tensor.rows(), tensor.columns(), tensor.to_vec());
            let share: Share = [outputs, cotangents].map(|list| list.iter().map(flat).collect());
            write(&share_path(out, node), &json(&share))
        };
        nodes.run(session, inputs, seeds, store).await.map_err(blame_the_circuit)
    }
}

/// The user wrote the circuit and its values, so a refused wire is bad input rather than a failed run.
fn blame_the_circuit(error: Error) -> Error {
    if error.inner::<CircuitError>().is_some() { Error::new(Cause::BadModel, error) } else { error }
}

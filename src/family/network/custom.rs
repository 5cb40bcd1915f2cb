//! A user's own circuit as a job's model.
//!
//! An input with `batch` rows is the prepared columns of the party that it is `on`. Every other input is a parameter.

use std::path::Path;

use autodiff::circuit::file::CircuitFile;
use autodiff::circuit::{Circuit, CircuitError, RowCount, Shape, Wire};
use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;

use super::inputs::LocalInputs;
use super::model::ModelBuilder;
use crate::family::{ModelShape, Participant};

/// Checks a circuit file, and returns it as it is stored with a model.
pub(super) fn read(path: &Path, participants: &[Participant]) -> Result<serde_json::Value> {
    let file = CircuitFile::read(path)?;
    place(&file, participants).map_err(|error| Error::input(error).within(path.display()))?;
    Ok(serde_json::to_value(file).expect("it has only string keys"))
}

/// The circuit, and each wire's node. An operation without `on` joins its arguments, or else the coordinator.
fn place(
    file: &CircuitFile,
    participants: &[Participant],
) -> std::result::Result<(Circuit, Vec<NodeId>), CircuitError> {
    let (circuit, given) = (file.circuit()?, Vec::from_iter(file.wires()));
    let mut nodes = vec![NodeId::COORDINATOR; given.len()];
    let mut tables = vec![false; participants.len()];
    for &wire in circuit.order() {
        let (arguments, refuse) =
            (circuit.arguments(wire), |problem: String| CircuitError::at(circuit.name(wire), problem));
        let names = || participants.iter().map(|party| party.name.as_str());
        let find = |on| {
            names()
                .position(|name| name == on)
                .map(NodeId::at)
                .ok_or_else(|| refuse(format!("`on` is {on:?}, expected one of {:?}", Vec::from_iter(names()))))
        };
        let first = arguments.first().map_or(NodeId::COORDINATOR, |source| nodes[source.0]);
        let shared = if arguments.iter().all(|source| nodes[source.0] == first) { first } else { NodeId::COORDINATOR };
        let node = given[wire.0].1.map_or(Ok(shared), find)?;
        nodes[wire.0] = node;
        if let Some(&input) = arguments.iter().find(|source| circuit.op(**source).is_none() && nodes[source.0] != node)
        {
            let (input, owner) = (circuit.name(input), &participants[nodes[input.0]].name);
            return Err(refuse(format!(
                "it takes {input:?} from {owner}, but columns and parameters stay with their party"
            )));
        }
        let is_table = circuit.op(wire).is_none() && circuit.shape(wire).rows == RowCount::Batch;
        if is_table && (std::mem::replace(&mut tables[node], true) || !participants[node].has_table) {
            return Err(refuse(
                "only one input with `batch` rows can be on a party, and only if it has a table".into(),
            ));
        }
    }
    match *circuit.outputs() {
        [output] if circuit.op(output).is_some() => Ok((circuit, nodes)),
        _ => Err(CircuitError::whole("a model needs exactly one output, which an operation computes")),
    }
}

pub(super) fn assemble(
    builder: &mut ModelBuilder,
    file: &CircuitFile,
    participants: &[Participant],
    shape: ModelShape,
    own: &LocalInputs,
) -> Result<Wire> {
    let refuse = |error: CircuitError| Error::new(Cause::BadModel, error).within("the model's circuit");
    let (circuit, nodes) = place(file, participants).map_err(refuse)?;
    let output = circuit.outputs()[0];
    let expect = |wire, width: usize, why: &str| {
        let problem = || format!("it is {}, but {why}, so it must be batch×{width}", circuit.shape(wire));
        (circuit.shape(wire) == Shape::batch(width))
            .then_some(())
            .ok_or_else(|| refuse(CircuitError::at(circuit.name(wire), problem())))
    };
    expect(output, shape.outputs, "it gives a score for each class, or one number for regression")?;
    // The builder is empty, so each wire keeps its number.
    for wire in circuit.wires() {
        let (node, name, size) = (nodes[wire.0], circuit.name(wire), circuit.shape(wire));
        builder.on(node, &participants[node].name);
        if let Some(op) = circuit.op(wire) {
            builder.apply(name, op.clone(), circuit.arguments(wire));
        } else if let RowCount::Fixed(rows) = size.rows {
            let value =
                file.inputs[wire.0].value.as_deref().map(|value| file.tensor(&circuit, wire, "value", Some(value)));
            builder.free_parameter(name, [rows, size.columns], value.transpose().map_err(refuse)?);
        } else {
            let (table, width) = own.table.clone().filter(|_| node == own.node).unzip();
            if node == own.node {
                expect(wire, width.unwrap_or(0), "it stands for this party's prepared columns")?;
            }
            builder.table(name, size.columns, table);
        }
    }
    Ok(output)
}

/// The columns of a node's wires that other nodes take.
pub(super) fn output_width(file: &CircuitFile, participants: &[Participant], node: NodeId) -> Result<usize> {
    let (circuit, nodes) = place(file, participants)?;
    let elsewhere = |&port| circuit.consumer(port).map_or(NodeId::COORDINATOR, |consumer| nodes[consumer.0]) != node;
    let leaving = circuit.wires().filter(|&wire| nodes[wire.0] == node && circuit.uses(wire).iter().any(elsewhere));
    Ok(leaving.map(|wire| circuit.shape(wire).columns).sum())
}

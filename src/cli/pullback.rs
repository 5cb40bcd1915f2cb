//! `cotangent pullback`: a circuit's outputs and cotangents, here or on node processes.

use std::path::PathBuf;

use autodiff::circuit::file::CircuitFile;
use autodiff::circuit::{CircuitError, Pullback};
use autodiff::tensor::{Precision, Tensor};
use base::context::RunContext;
use base::error::{Error, Result};
use serde_json::json;

use super::{launch, output};
use crate::pullback::{self, Problem};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent pullback examples/circuit.toml --schedule 1 --place 2")]
pub(super) struct Arguments {
    /// A circuit file, in JSON or TOML
    circuit: PathBuf,
    /// Run the events in a random legal order
    #[arg(long, value_name = "SEED")]
    schedule: Option<u64>,
    /// Run on three node processes, with each wire that has no `on` placed at random
    #[arg(long, value_name = "SEED")]
    place: Option<u64>,
    /// Compute in this type, in place of the file's
    #[arg(long)]
    precision: Option<Precision>,
    /// Draw the circuit and its dual for Graphviz, and run nothing
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments, context: &RunContext) -> Result<()> {
    let refuse = |error: CircuitError| Error::input(error).within(arguments.circuit.display());
    let mut file = CircuitFile::read(&arguments.circuit)?;
    file.precision = arguments.precision.unwrap_or(file.precision);
    let problem = Problem::new(file).map_err(refuse)?;
    let placement = problem.placement(arguments.place).map_err(refuse)?;
    if arguments.dot {
        return output::print(&placement.dot(&problem.circuit)?);
    }
    let (inputs, seeds) = (problem.inputs().map_err(refuse)?, problem.seeds().map_err(refuse)?);
    let result = if arguments.place.is_some() || problem.file.wires().any(|(_, on)| on.is_some()) {
        let scratch = launch::scratch(&context.stop)?;
        launch::run(
            &pullback::prepare(&problem, &placement, arguments.schedule, scratch.path())?,
            scratch.path(),
            &[],
            &context.stop,
        )?;
        pullback::gather(&problem, &placement, scratch.path())?
    } else {
        problem.circuit.pull_back_in(&problem.schedule(arguments.schedule), &inputs, &seeds).map_err(refuse)?
    };
    output::print(&if arguments.json { as_json(&problem.file, &result) } else { as_text(&problem.file, &result) })
}

fn as_json(file: &CircuitFile, result: &Pullback) -> String {
    let outputs: Vec<_> = result.outputs.iter().map(Tensor::to_vec).collect();
    let named =
        file.inputs.iter().zip(&result.cotangents).map(|(input, value)| (input.name.clone(), json!(value.to_vec())));
    format!("{}\n", json!({"outputs": outputs, "cotangents": named.collect::<serde_json::Map<_, _>>()}))
}

fn as_text(file: &CircuitFile, result: &Pullback) -> String {
    let outputs = file.outputs.iter().zip(&result.outputs).map(|(output, value)| ("output", &output.wire, value));
    let cotangents =
        file.inputs.iter().zip(&result.cotangents).map(|(input, value)| ("cotangent of", &input.name, value));
    let spell = |&value: &f64| match file.precision {
        Precision::F32 => format!("  {:?}", value as f32),
        Precision::F64 => format!("  {value:?}"),
    };
    let block = |(what, name, tensor): (&str, &String, &Tensor)| {
        let rows: Vec<String> =
            tensor.to_vec().chunks(tensor.columns()).map(|row| row.iter().map(spell).collect()).collect();
        format!("{what} {} ({}×{})\n{}\n", name.escape_debug(), tensor.rows(), tensor.columns(), rows.join("\n"))
    };
    outputs.chain(cotangents).map(block).collect()
}

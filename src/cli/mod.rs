//! The command line, one file a subcommand.

mod completions;
mod evaluate;
mod export;
mod image;
mod init;
mod keygen;
mod launch;
mod node;
mod predict;
mod pullback;
mod serve;
mod signals;
mod status;
mod study;
mod supervisor;
mod tables;
mod train;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use autodiff::tensor::kernel;
use base::error::{Error, Result};
use base::stderr;
use clap::Parser;

use self::status::Statuses;
use crate::guest;

/// Trains one model across machines that hold different columns of the same rows.
#[derive(Parser, Debug)]
#[command(name = "cotangent", version, after_help = "Example:\n  cotangent study --quick")]
enum Command {
    /// Run the paper's study on three local processes
    Study(study::Arguments),
    /// Write a job file from tables, or add a party to one
    Init(init::Arguments),
    /// Train a job, with every party as a local process
    Train(train::Arguments),
    /// Score new rows with a trained model
    Predict(predict::Arguments),
    /// Judge a trained model on new labelled rows
    Evaluate(evaluate::Arguments),
    /// Score rows one request at a time, over HTTP
    Serve(serve::Arguments),
    /// Write a whole model as JSON, for a validator
    Export(export::Arguments),
    /// Make a party's key for encrypted links
    Keygen(keygen::Arguments),
    /// Run one node of a study or a job
    Node(node::Arguments),
    /// Check a run from its logs, or compare two runs
    Verify(verify::Arguments),
    /// Evaluate a circuit and pull its seeds back to its inputs
    Pullback(pullback::Arguments),
    /// Pack QEMU guests, or unpack their results
    Image(image::Arguments),
    /// Print a completion script for a shell
    Completions(completions::Arguments),
}

/// Runs the `cotangent` program.
pub fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_writer(stderr::Messages::WRITER)
        .without_time()
        .with_target(false)
        .with_level(false)
        .init();
    if guest::is_guest() {
        // A guest's console is a terminal in name only: it is read back from a file.
        base::progress::use_lines_only();
        guest::run(|boot| {
            let arguments = std::iter::once("cotangent".to_owned()).chain(boot.arguments);
            let Command::Node(arguments) = Command::parse_from(arguments) else { unreachable!("a guest runs a node") };
            conclude(node::run(arguments, Some(boot.log)), Statuses::USUAL) == ExitCode::SUCCESS
        });
    }
    let command = Command::parse();
    let statuses = match &command {
        Command::Node(arguments) => arguments.statuses,
        Command::Train(arguments) => arguments.statuses,
        _ => Statuses::USUAL,
    };
    conclude(run(command), statuses)
}

fn run(command: Command) -> Result<()> {
    signals::listen()?;
    kernel::check_environment().map_err(Error::input)?;
    if matches!(command, Command::Node(_) | Command::Serve(_) | Command::Verify(_) | Command::Pullback(_)) {
        kernel::threads::start().map_err(Error::failed)?;
    }
    match command {
        Command::Study(arguments) => study::run(arguments),
        Command::Node(arguments) => node::run(arguments, None),
        Command::Init(arguments) => init::run(arguments),
        Command::Train(arguments) => train::run(arguments),
        Command::Predict(arguments) => predict::run(arguments),
        Command::Evaluate(arguments) => evaluate::run(arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Export(arguments) => export::run(arguments),
        Command::Keygen(arguments) => keygen::run(arguments),
        Command::Verify(arguments) => verify::run(arguments),
        Command::Pullback(arguments) => pullback::run(arguments),
        Command::Image(arguments) => image::run(arguments),
        Command::Completions(arguments) => completions::run(arguments),
    }
}

fn conclude(result: Result<()>, statuses: Statuses) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    stderr::say(&format!("error: {error}").replace('\n', "\\n"));
    ExitCode::from(statuses.of(&error))
}

/// Writes a result to standard output. A reader that has left, as `head` does, is no error.
fn print(text: &str) -> Result<()> {
    let mut output = std::io::stdout();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only string keys") + "\n"
}

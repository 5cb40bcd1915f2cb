//! `cotangent completions`: a shell's completion script.

use base::error::Result;
use clap::CommandFactory;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent completions bash > ~/.local/share/bash-completion/completions/cotangent")]
pub(super) struct Arguments {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    // Through a buffer, since the generator panics if its reader leaves.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut super::Command::command(), "cotangent", &mut script);
    super::print(&String::from_utf8_lossy(&script))
}

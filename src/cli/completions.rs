//! `cotangent completions`: a shell's completion script.

use base::error::Result;

use super::output;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent completions bash > ~/.local/share/bash-completion/completions/cotangent")]
pub(super) struct Arguments {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub(super) fn run(arguments: Arguments, mut program: clap::Command) -> Result<()> {
    // Through a buffer, since the generator panics if its reader leaves.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut program, "cotangent", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}

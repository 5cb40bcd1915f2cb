//! `cotangent keygen`: a party's key for authenticated, encrypted links.

use std::path::PathBuf;

use base::error::Result;
use link::keys::SecretKey;

use super::output;

#[derive(clap::Args, Debug)]
#[group(multiple = false)]
#[command(after_help = "Example:\n  cotangent keygen bank.key")]
pub(super) struct Arguments {
    /// A new file for the secret key; a node looks for NAME.key beside the job [default: cotangent.key]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the public key of an existing secret key
    #[arg(long, value_name = "FILE")]
    show: Option<PathBuf>,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    if let Some(path) = arguments.show {
        return output::print(&format!("{}\n", SecretKey::read(&path)?.public()));
    }
    let path = arguments.file.or(arguments.out).unwrap_or_else(|| "cotangent.key".into());
    let public = SecretKey::create(&path)?.public();
    output::print(&format!("{public}\n"))?;
    tracing::info!("The secret key is in {}; keep it on this machine.", path.display());
    tracing::info!("Put this line in the job, under this party's [coordinator] or [[worker]]:\n  key = \"{public}\"");
    Ok(())
}

//! `cotangent relay`: a meeting place for nodes that can only dial out.

use base::context::RunContext;
use base::error::Result;
use base::stop::Pending;
use link::keys::PublicKey;
use link::relay::Relay;

use super::output;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent relay --listen 0.0.0.0:7700 --allow LENDERS_KEY BUREAUS_KEY")]
pub(super) struct Arguments {
    /// Where to listen. The one port takes both plain connections and WebSockets
    #[arg(long, value_name = "HOST:PORT")]
    listen: String,
    /// The public keys of the parties that it may join. It may repeat
    #[arg(long, value_name = "PUBLIC_KEY", required = true, num_args = 1.., value_delimiter = ',')]
    allow: Vec<PublicKey>,
}

/// Prints its address once it listens.
pub(super) fn run(Arguments { listen, allow }: Arguments, context: &RunContext) -> Result<()> {
    let relay = Relay::bind(&listen, allow)?;
    context.stop.set(Pending::Work, true);
    output::print(&format!("{}\n", relay.address()))?;
    relay.run(&context.stop);
    Ok(())
}

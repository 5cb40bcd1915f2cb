//! `cotangent image`: packs one guest.

use std::io::BufWriter;
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::guest::Image;

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent image guest-images/coordinator --files prepared/coordinator \\\n    \
    --init target/x86_64-unknown-linux-musl/release/cotangent --module e1000.ko --out coordinator.cpio")]
pub(crate) struct Arguments {
    /// The folder with the guest's manifest.toml and node.toml
    guest: PathBuf,
    /// The folder with the files that the manifest lists
    #[arg(long, value_name = "DIR")]
    files: PathBuf,
    /// The static cotangent binary that the guest boots into
    #[arg(long, value_name = "FILE")]
    init: PathBuf,
    /// An uncompressed kernel module; repeat it to load several, in order
    #[arg(long = "module", value_name = "FILE")]
    modules: Vec<PathBuf>,
    /// The initramfs to write, which must not exist yet
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let Arguments { guest, files, init, modules, out } = arguments;
    if out.exists() {
        return Err(Error::input(format!("{}: it already exists. Remove it or choose another --out.", out.display())));
    }
    let image = Image::gather(&guest, &files, &init, &modules)?;
    let file = std::fs::File::create_new(&out).map_err(|error| Error::writing(&out, error))?;
    image.write(BufWriter::new(file)).map_err(|error| {
        // Half an image would boot and then fail obscurely.
        let _ = std::fs::remove_file(&out);
        Error::writing(&out, error)
    })
}

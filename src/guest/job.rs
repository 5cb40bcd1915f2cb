//! A job as guests, one for each party.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::{Error, Result};
use base::files::{self, Access};
use base::node::NodeId;

use super::image::Image;
use super::layout::LEDGER;
use super::manifest::Manifest;
use crate::job::{Job, Site};

const PORT: u16 = 7700;
/// QEMU takes a page from the host only once it is used, so these can be generous.
const BASE_MIB: u64 = 512;
/// A party holds its table as text, as cells and as prepared columns.
const OWN_FACTOR: u64 = 32;
/// It also holds other parties' blinded ids.
const OTHERS_FACTOR: u64 = 8;

fn address(node: NodeId) -> Ipv4Addr {
    Ipv4Addr::new(192, 0, 2, 1 + node.index() as u8)
}

/// Writes `NODE.cpio` for each party, with its own of the `ledgers`, into the folder `out`, and `guests.txt` with a line `MIB/NAME` for each.
pub(crate) fn pack_job(
    job: &Job,
    init: &Path,
    modules: &[PathBuf],
    [ledgers, out]: [&Path; 2],
    context: &RunContext,
) -> Result<()> {
    let (roster, coordinator) = (job.training_roster(), format!("{}:{PORT}", address(NodeId::COORDINATOR)));
    let with_ledgers = |node| {
        let mut own = job.files_of(node, &coordinator, context)?;
        for ledger in Site::apart(ledgers, None).ledgers(job, node, &context.stop)? {
            let inside = |path: &Path| format!("{LEDGER}/{}", path.strip_prefix(ledgers).unwrap_or(path).display());
            own.files.extend(ledger.files().map(|path| (inside(path), path.to_owned())));
        }
        Ok(own)
    };
    let everyone = roster.ids().map(with_ledgers).collect::<Result<Vec<_>>>()?;
    let size =
        |(_, path): &(_, PathBuf)| Ok(path.metadata().map_err(|error| Error::reading_failed(path, error))?.len());
    let sizes =
        everyone.iter().map(|own_files| own_files.files.iter().map(size).sum()).collect::<Result<Vec<u64>>>()?;
    let (total, mut list) = (sizes.iter().sum::<u64>(), String::new());
    for (node, (own_files, own)) in roster.ids().zip(everyone.iter().zip(sizes)) {
        let party = roster.node(node);
        let manifest = Manifest::of_party(&party, address(node), own_files);
        Image::of_party(&manifest, own_files, init, modules)?.save(&out.join(format!("{}.cpio", node.index())))?;
        let memory_mib = BASE_MIB + (OWN_FACTOR * own + OTHERS_FACTOR * (total - own)) / (1 << 20);
        list += &format!("{memory_mib}/{}\n", party.name);
    }
    files::write_atomic(&out.join("guests.txt"), Access::Usual, list.as_bytes(), &context.stop)
}

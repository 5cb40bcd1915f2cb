//! What a guest is: its role, its address and the files that it may hold.

use std::net::Ipv4Addr;
use std::path::Path;

use base::error::{Error, Result};
use base::files;
use link::{Node, Role};
use serde::{Deserialize, Serialize};

use crate::job::PartyFiles;

const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    version: u32,
    pub(super) role: Role,
    /// Its party, if it trains a job. Such a guest hands back its results.
    pub(super) name: Option<String>,
    pub(super) address: Ipv4Addr,
    /// File names; a leading `*` stands for any text.
    pub(super) files: Vec<String>,
}

impl Manifest {
    pub(super) fn of_party(party: &Node, address: Ipv4Addr, own_files: &PartyFiles) -> Self {
        let files = own_files.files.iter().map(|(name, _)| name.clone()).collect();
        Self { version: VERSION, role: party.role, name: Some(party.name.clone()), address, files }
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let manifest: Self = files::read_toml(path)?;
        if manifest.version != VERSION {
            let problem = format!("`version` is {}, but this build reads version {VERSION}.", manifest.version);
            return Err(Error::input(problem).within(path.display()));
        }
        Ok(manifest)
    }
}

//! What one party takes to a machine of its own.

use std::path::PathBuf;
use table::Listing;

use base::context::RunContext;
use base::error::Result;
use base::files;
use base::node::NodeId;
use toml::{Table, Value};

use super::Job;

/// One party's copy of a job, and the only files that the party reads.
pub(crate) struct PartyFiles {
    /// The job file, with paths for the party's new folder.
    pub(crate) job: String,
    /// Each file's path in that folder, and where it is now.
    pub(crate) files: Vec<(String, PathBuf)>,
}

impl Job {
    /// The files of `node`, for a coordinator at `address` on a network that may carry plaintext.
    pub(crate) fn files_of(&self, node: NodeId, address: &str, context: &RunContext) -> Result<PartyFiles> {
        let (mut job, mut files): (Table, Vec<_>) = (files::read_toml(&self.path)?, Vec::new());
        let listing = self.table(node).map(|table| Listing::of(&table.path)).transpose()?;
        if let Some(Listing { root: Some(root), files: parts }) = &listing {
            set(party_table(&mut job, node), "data", "data");
            let inside = |part: &PathBuf| format!("data/{}", part.strip_prefix(root).unwrap_or(part).display());
            files.extend(parts.iter().map(|part| (inside(part), part.clone())));
        }
        // A file keeps its name, so that messages about it make sense. The folders keep equal names apart.
        let mut take = |table: Option<&mut Value>, key: &str, source: PathBuf| {
            let path = format!("{key}/{}", source.file_name().unwrap_or_default().display());
            set(table, key, &path);
            files.push((path, source));
        };
        if let Some(table) = self.table(node).filter(|_| listing.is_some_and(|it| it.root.is_none())) {
            take(party_table(&mut job, node), "data", table.path.clone());
        }
        if let Some(key) = self.links.keys.get(node.index()) {
            self.links.keys_of(node, None)?;
            take(party_table(&mut job, node), "secret_key", key.secret.clone());
        }
        if let Some(circuit) = job.get("model").and_then(|model| model.get("file")?.as_str()) {
            let circuit = files::folder_of(&self.path).join(circuit);
            take(job.get_mut("model"), "file", circuit);
        }
        if let Some(noise) = self.label_noise.as_ref().filter(|_| node.is_coordinator()) {
            // The secret is made now, since the party's machine may forget its own.
            take(job.get_mut("privacy"), "secret", noise.secret.create_if_absent()?.to_owned());
            noise.secret.read(context)?;
            if noise.secret.draws_path().exists() {
                take(None, "secret", noise.secret.draws_path());
            }
        }
        job.remove("relay");
        party_table(&mut job, NodeId::COORDINATOR).and_then(|own| own.as_table_mut()?.remove("relay"));
        set(party_table(&mut job, NodeId::COORDINATOR), "address", address);
        job.insert("plaintext".into(), self.links.keys.is_empty().into());
        Ok(PartyFiles { job: job.to_string(), files })
    }
}

pub(super) fn party_table(job: &mut Table, node: NodeId) -> Option<&mut Value> {
    match node.place() {
        None => job.get_mut("coordinator"),
        Some(worker) => job.get_mut("worker")?.get_mut(worker),
    }
}

fn set(table: Option<&mut Value>, key: &str, text: &str) {
    if let Some(Value::Table(table)) = table {
        table.insert(key.into(), text.into());
    }
}

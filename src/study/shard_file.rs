//! Shard files: the columns of one workload that one node may see.

use std::collections::BTreeMap;
use std::path::Path;

use base::cause::Cause;
use base::error::{Error, Result};
use base::files;
use base::node::NodeId;
use serde::{Deserialize, Serialize};

use super::definition::{NODES, Workload};
use super::{Definition, models};

const VERSION: u32 = 1;
const SIZE_LIMIT: u64 = 1 << 24;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ShardFile {
    version: u32,
    /// Row by row, as the dataset has them. The coordinator's one column is the class.
    values: Vec<f64>,
}

/// One node's shard files, by name.
pub(super) type Shards = BTreeMap<String, Vec<u8>>;

pub(super) fn file_name(workload: &Workload) -> String {
    format!("{}.shard", workload.name)
}

/// Cuts the embedded datasets into each node's shards, and records their checksums in the definition.
pub(super) fn cut(definition: &mut Definition) -> [Shards; 3] {
    let mut shards = [Shards::new(), Shards::new(), Shards::new()];
    definition.checksums.clear();
    for workload in &definition.workloads {
        let tables = workload.dataset.tables().iter();
        definition.checksums.extend(tables.map(|(name, text)| (name.to_string(), files::sha256(text.as_bytes()))));
        let rows = workload.dataset.split(definition.split_seed);
        for (node, shards) in NodeId::all(2).zip(&mut shards) {
            let values = match node.place() {
                None => rows.iter().map(|row| row.1 as f64).collect(),
                Some(worker) => {
                    rows.iter().flat_map(|row| &row.0[models::columns(workload, worker)]).copied().collect()
                }
            };
            let bytes = serde_json::to_vec(&ShardFile { version: VERSION, values }).expect("it holds only numbers");
            definition
                .checksums
                .insert(format!("{}/{}", NODES[node.index()], file_name(workload)), files::sha256(&bytes));
            shards.insert(file_name(workload), bytes);
        }
    }
    shards
}

/// Writes a folder for each node, with the study, that node's shards alone, and a config for loopback.
pub(crate) fn prepare(mut definition: Definition, folder: &Path) -> Result<()> {
    const CONFIG: &str = "[coordinator]\naddress = \"127.0.0.1:7700\"\n\n[study]\ndefinition = \"study.toml\"\n";
    let shards = cut(&mut definition);
    let study = toml::to_string(&definition).expect("a definition is a TOML table");
    for (node, mut contents) in NODES.into_iter().zip(shards) {
        contents.extend([("study.toml".into(), study.clone().into_bytes()), ("node.toml".into(), CONFIG.into())]);
        let folder = folder.join(node.to_string());
        files::create_folder(&folder).map_err(|error| Error::writing(&folder, error))?;
        for (name, bytes) in contents {
            std::fs::write(folder.join(&name), bytes).map_err(|error| Error::writing(&folder.join(&name), error))?;
        }
    }
    Ok(())
}

pub(super) fn read(definition: &Definition, folder: &Path) -> Result<Shards> {
    let read = |name: String| Ok((name.clone(), files::read_bytes(&folder.join(name), SIZE_LIMIT)?));
    definition.workloads.iter().map(file_name).map(read).collect()
}

/// The values in a node's shard, if it is the one that the study was prepared with.
pub(super) fn values(definition: &Definition, workload: &Workload, node: NodeId, shards: &Shards) -> Result<Vec<f64>> {
    let name = file_name(workload);
    let refuse = |problem: &str| {
        let message = format!("{name}: {problem}. Write the files again with `cotangent study --prepare`.");
        Error::new(Cause::WrongStudyFile, message)
    };
    if definition.checksums.get(&format!("{}/{name}", NODES[node.index()])) != Some(&files::sha256(&shards[&name])) {
        return Err(refuse(&format!(
            "its checksum is not the one that the study lists for the {}",
            NODES[node.index()]
        )));
    }
    let file: ShardFile = serde_json::from_slice(&shards[&name]).map_err(|error| refuse(&error.to_string()))?;
    if file.version != VERSION {
        return Err(refuse(&format!("its version is {}, and this program reads {VERSION}", file.version)));
    }
    let columns = node.place().map_or(1, |worker| models::columns(workload, worker).len());
    let is_class = |value: &f64| (0..workload.dataset.classes()).any(|class| class as f64 == *value);
    let rows: usize = workload.dataset.sizes().iter().sum();
    if file.values.len() != rows * columns || (node.is_coordinator() && !file.values.iter().all(is_class)) {
        return Err(refuse("it does not fit the workload"));
    }
    Ok(file.values)
}

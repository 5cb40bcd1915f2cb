//! The study as a task for three nodes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::error::Result;
use base::files;
use base::node::NodeId;
use link::Node;

use super::definition::NODES;
use super::shard_file::{self, Shards};
use super::{Definition, experiment, models};
use crate::family::network::shard::refusal;
use crate::family::network::worker::Worker;
use crate::runtime::{Roster, Session, Task};

pub(crate) struct Study {
    definition: Definition,
    store: Store,
}

enum Store {
    /// Holds this node's shard files.
    Folder(PathBuf),
    /// Every node's, for a replay.
    Memory([Shards; 3]),
}

impl Study {
    /// A prepared study. A node's shard files lie beside the definition.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Ok(Self { definition: Definition::read(path)?, store: Store::Folder(files::folder_of(path).to_owned()) })
    }

    /// The study that a log describes, with its shards cut afresh from the embedded datasets.
    pub(crate) fn logged(definition: &serde_json::Value) -> Result<Self> {
        let mut definition = super::outcomes::parse::<Definition>(definition)?.checked()?;
        Ok(Self { store: Store::Memory(shard_file::cut(&mut definition)), definition })
    }

    fn shards(&self, node: NodeId) -> Result<Shards> {
        match &self.store {
            Store::Folder(folder) => shard_file::read(&self.definition, folder),
            Store::Memory(shards) => Ok(shards[node.index()].clone()),
        }
    }
}

impl Task for Study {
    fn roster(&self) -> Roster {
        let definition = serde_json::to_value(&self.definition).expect("a definition has only string keys");
        let workers = NODES[1..].iter().map(|&role| Node { name: role.to_string(), role }).collect();
        Roster { task: "study", definition, workers, protect: None, consent: serde_json::Value::Null }
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        let node = session.node();
        let (definition, shards) = (&self.definition, self.shards(node)?);
        let checksums = shards.iter().map(|(name, bytes)| (name.clone(), files::sha256(bytes))).collect();
        session.log.write(&self.roster().start(node, checksums))?;
        let values =
            definition.workloads.iter().map(|workload| shard_file::values(definition, workload, node, &shards));
        let values = values.collect::<Result<Vec<_>>>()?;
        let Some(worker) = node.place() else {
            return experiment::run(session, definition, &values).await;
        };
        let inputs = definition.workloads.iter().zip(values);
        let inputs: Vec<_> =
            inputs.map(|(workload, values)| Arc::new(models::inputs(workload, worker, values))).collect();
        let mut worker = Worker::new(node, |begin| {
            let inputs = inputs.get(usize::from(begin.model));
            let inputs = inputs.ok_or_else(|| refusal(format!("the study has no workload {}", begin.model)))?;
            models::shard(definition, begin, node, Some(inputs))
        });
        let digest = session.serve(&mut worker).await?;
        session.leave(digest)
    }
}

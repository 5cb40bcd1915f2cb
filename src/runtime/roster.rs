//! Who takes part in a run, and in which.

use link::Way;
use std::collections::BTreeMap;
use std::path::Path;

use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;
use cotangent_verify::record::{Record, Start};
use link::{JobDigest, LinkConfig, Node, Recovery, Role, Settings};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::settings::{self, PROTECT, WORKERS};
use crate::protocol::LOGGED_VERSION;

pub(crate) const COORDINATOR_NAME: &str = "coordinator";

/// For a config that does not say where its nodes meet.
pub(crate) const NOWHERE: &str = "set `address = \"HOST:PORT\"` under [coordinator], or `relay`";

/// What all the nodes of a run agree on before it starts.
#[derive(Clone, Debug)]
pub(crate) struct Roster {
    pub(crate) task: &'static str,
    /// The run's identity: the task's settings, without paths, addresses or keys.
    pub(crate) definition: Value,
    pub(crate) workers: Vec<Node>,
    /// A job's level of protection. The nodes agree on it, but it is no part of the identity.
    pub(crate) protect: Option<&'static str>,
    /// Further settings that the nodes agree on, and that are no part of it either.
    pub(crate) consent: Value,
}

impl Roster {
    /// The digest by which the handshake tells one job from another.
    pub(crate) fn job(&self) -> JobDigest {
        let mut settings = self.named_settings();
        settings.insert(JobDigest::COMMAND.into(), self.task.into());
        let workers = Vec::from_iter(self.workers.iter().map(|worker| (&worker.name, worker.role)));
        *settings.entry(WORKERS.into()).or_default() += &serde_json::json!(workers).to_string();
        settings.extend(self.protect.map(|level| (PROTECT.into(), level.into())));
        JobDigest::new(&settings)
    }

    fn named_settings(&self) -> BTreeMap<String, String> {
        let all = [&self.definition, &self.consent].into_iter().filter(|settings| !settings.is_null());
        all.flat_map(|settings| settings::named(settings, &self.worker_names())).collect()
    }

    /// What the nodes agree on beside who takes part, in plain text.
    pub(crate) fn agreed_settings(&self) -> BTreeMap<String, String> {
        let settings = self.named_settings().into_iter().filter(|(name, _)| name != WORKERS && name != "`version`");
        let plain = |value: String| serde_json::from_str(&value).unwrap_or(value);
        settings.map(|(name, value)| (name.replace('`', ""), plain(value))).collect()
    }

    /// What a `node` needs to meet its peers, where the `links` say or else at this `address`. Its secret key is in the `key` file, if one is
    /// given.
    pub(crate) fn settings(
        &self,
        links: &LinkConfig,
        node: NodeId,
        address: Option<String>,
        key: Option<&Path>,
        context: &RunContext,
    ) -> Result<Settings> {
        let (keys, &LinkConfig { plaintext, timeouts, .. }) = (links.keys_of(node, key)?, links);
        let (job, workers, recovery) = (self.job(), self.workers.clone(), Recovery::Impossible);
        let way = Way {
            is_relayed: links.way.is_relayed && address.is_none(),
            serves: self.task == "serve",
            ..links.way.clone()
        };
        let address = address.or(links.address.clone()).ok_or_else(|| Error::input(NOWHERE))?;
        Ok(Settings {
            address,
            way,
            order: Default::default(),
            plaintext,
            keys,
            job,
            workers,
            recovery,
            timeouts,
            context: context.clone(),
        })
    }

    pub(crate) fn node(&self, id: NodeId) -> Node {
        match id.place() {
            Some(place) => self.workers[place].clone(),
            None => Node { name: COORDINATOR_NAME.into(), role: Role::Coordinator },
        }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = NodeId> + Clone + use<> {
        NodeId::all(self.workers.len())
    }

    pub(crate) fn worker_names(&self) -> Vec<String> {
        self.workers.iter().map(|worker| worker.name.clone()).collect()
    }

    /// The one node that has the `role` and the `name`, as far as they are given.
    pub(crate) fn find(&self, role: Option<Role>, name: Option<&str>) -> Result<NodeId> {
        let fits = |node: Node| {
            role.is_none_or(|role| role == node.role) && name.is_none_or(|name| name.nfc().eq(node.name.nfc()))
        };
        let found: Vec<NodeId> = self.ids().filter(|&id| fits(self.node(id))).collect();
        if let [id] = found[..] {
            return Ok(id);
        }
        let role = role.map_or("party".into(), |role| role.to_string());
        let problem = match name {
            Some(name) => format!("no {role} is named {name:?}"),
            None if found.is_empty() => format!("no party has the role {role}"),
            None => format!("several parties have the role {role}; choose one with --name"),
        };
        let parties = self.ids().map(|id| self.node(id)).map(|Node { name, role }| format!("{name} ({role})"));
        Err(Error::input(format!("{problem}. The parties are {}.", parties.collect::<Vec<_>>().join(", "))))
    }

    /// A node's first record. `data` holds the checksums of the public files that it read.
    pub(crate) fn start(&self, id: NodeId, data: BTreeMap<String, String>) -> Record {
        let Node { name, role } = self.node(id);
        Record::Start(Start {
            node: name,
            role: role.to_string(),
            workers: self.worker_names(),
            protocol: LOGGED_VERSION,
            task: self.task.into(),
            definition: self.definition.clone(),
            data,
        })
    }
}

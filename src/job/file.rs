//! The job file, which all parties share. docs/jobs.md describes it.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::{Error, Result};
use base::files;
use base::node::NodeId;
use link::{LinkConfig, Node, Timeouts};
use serde::Deserialize;
use table::Version;

use super::identity;
use super::idle::IdleSettings;
use super::parties::{self, PartyTable};
use super::settings::{Choice, Model, ModelTable, PrivacyTable, TrainTable};
use super::shard_file::ALONE;
use crate::family::{Participant, Protect, Scorer};
use crate::objective::{ClassWeights, Target};
use crate::privacy::LabelNoise;
use crate::runtime::Roster;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JobFile {
    version: Option<u32>,
    #[serde(default)]
    seed: u64,
    #[serde(default)]
    plaintext: bool,
    coordinator: PartyTable,
    #[serde(default)]
    worker: Vec<PartyTable>,
    #[serde(default)]
    model: ModelTable,
    #[serde(default)]
    train: TrainTable,
    #[serde(default)]
    privacy: PrivacyTable,
    #[serde(default)]
    timeouts: Timeouts,
}

/// A checked job.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub(super) path: PathBuf,
    pub(super) version: Version,
    pub(super) seed: u64,
    /// By node, what the file says of each party. Their paths are ready to open.
    pub(super) parties: Vec<PartyTable>,
    /// By node.
    pub(super) participants: Vec<Participant>,
    pub(super) model: Model,
    pub(super) protect: Protect,
    pub(super) class_weights: Option<ClassWeights>,
    pub(super) folds: Option<usize>,
    pub(super) label_noise: Option<LabelNoise>,
    pub(crate) links: LinkConfig,
    /// Whether the predictions give each row's line in the coordinator's table. The command line decides it.
    pub(crate) lists_lines: bool,
    idle: IdleSettings,
}

/// The workers' names and the coordinator's id columns, in a job that may be unfinished.
pub(super) fn outline(text: &str, path: &Path) -> Result<(Vec<String>, Vec<String>)> {
    let file: JobFile = files::parse_toml(text, path)?;
    Ok((
        file.worker.into_iter().filter_map(|worker| worker.name).collect(),
        file.coordinator.id.map(|id| id.names().to_vec()).unwrap_or_default(),
    ))
}

impl Job {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::check(files::read_toml(path)?, path).map_err(|error| error.within(path.display()))
    }

    fn check(file: JobFile, path: &Path) -> Result<Self> {
        let JobFile { version, seed, plaintext, coordinator, worker, model, train, privacy, timeouts } = file;
        let version = match version {
            None | Some(1) => Version::One,
            Some(2) => Version::Two,
            Some(other) => {
                return Err(Error::input(format!("`version` is {other}, and this program reads versions 1 and 2")));
            }
        };
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut parties: Vec<PartyTable> = [coordinator].into_iter().chain(worker).collect();
        let participants = parties::participants(&parties)?;
        let mut idle = IdleSettings::default();
        parties.iter().for_each(|party| party.find_idle(&mut idle));
        let terms = Vec::from_iter(parties.iter().map(PartyTable::terms));
        let model =
            Choice { version, model: &model, train: &train, participants: &participants, terms: &terms, seed, folder }
                .make(&mut idle)?;
        let protect = privacy.protect(&model, participants.len() - 1)?;
        let label_noise = privacy.label_noise(folder, &mut idle)?;
        let keys = parties::listed_keys(&parties, &participants, folder).map_err(Error::input)?;
        if !keys.is_empty() {
            idle.add(&[("plaintext", plaintext)], "when the parties have keys");
        }
        if let (Version::Two, Some(setting)) = (version, idle.0.first()) {
            return Err(Error::input(setting));
        }
        let address = parties[NodeId::COORDINATOR].address.clone();
        for party in &mut parties {
            party.data = party.data.as_ref().map(|data| folder.join(data));
        }
        Ok(Self {
            path: path.to_owned(),
            version,
            seed,
            parties,
            participants,
            model,
            protect,
            class_weights: train.class_weights(),
            folds: train.folds,
            label_noise,
            links: LinkConfig { address, plaintext, timeouts, keys },
            lists_lines: false,
            idle,
        })
    }

    /// From now on, the party `name` reads the table at `path`.
    pub(crate) fn replace_table(&mut self, name: &str, path: &Path) -> Result<()> {
        let node = self.scoring_roster().find(None, Some(name))?;
        if !self.participants[node].has_table {
            return Err(Error::input(format!("{name} has no table in the job")));
        }
        self.parties[node.index()].replace_table(path);
        Ok(())
    }

    pub(crate) fn warn_of_idle_settings(&self, context: &RunContext) {
        self.idle.0.iter().for_each(|setting| context.warn(format_args!("{}: {setting}", self.path.display())));
    }

    pub(crate) fn training_roster(&self) -> Roster {
        let protect = Some(self.protect.name());
        Roster { task: "train", definition: identity::of_training(self), workers: self.workers(), protect }
    }

    pub(crate) fn scoring_roster(&self) -> Roster {
        // Rows are scored in the same way at the other two levels.
        let protect = (self.protect == Protect::Both).then(|| self.protect.name());
        Roster { task: "predict", definition: identity::of_scoring(self), workers: self.workers(), protect }
    }

    pub(crate) fn serving_roster(&self) -> Roster {
        Roster { task: "serve", ..self.scoring_roster() }
    }

    fn workers(&self) -> Vec<Node> {
        self.participants[1..].iter().map(|worker| Node { name: worker.name.clone(), role: worker.role }).collect()
    }

    /// Tells a node's user what this level of protection gives away of that node's own.
    pub(super) fn warn_of_exposure(&self, node: NodeId, context: &RunContext) {
        let level = self.protect.name();
        if node.is_coordinator() && self.protect == Protect::None && self.label_noise.is_none() {
            let advice = if self.model.is_network() { "See `label_epsilon`, or use trees" } else { "Remove `protect`" };
            context.warn(format_args!(
                "the labels are not protected: workers can read them from their cotangents. {advice}."
            ));
        } else if self.exposes_table_of(node) {
            let what = match self.model {
                Model::Network(_) => "sees its output on every row",
                Model::Trees(_) => "can rebuild which bin each of its values is in",
                Model::Linear(_) => "can rebuild its standardised columns",
            };
            context.warn(format_args!(
                "its table is not protected: with `protect = \"{level}\"`, the coordinator {what}."
            ));
        }
    }

    /// Tells a worker's user if scoring with this model gives more away than it need.
    pub(super) fn warn_of_split_bits(&self, node: NodeId, scorer: &dyn Scorer, context: &RunContext) {
        if self.exposes_table_of(node) && scorer.has_split_bits() {
            context.warn(format_args!("its table is not protected: with `protect = \"{}\"`, the coordinator gets its splits' bit for each row.",
                self.protect.name()));
        }
    }

    fn exposes_table_of(&self, node: NodeId) -> bool {
        !node.is_coordinator() && self.participants[node].has_table && self.protect != Protect::Both
    }

    /// Whether training stores the label holder's own model. A worker may have taken its name.
    pub(super) fn keeps_own_model(&self) -> bool {
        self.participants.iter().all(|party| parties::file_form(&party.name) != ALONE)
    }

    /// Whether it is a job that the first release could train. Its shards then keep their bytes.
    pub(super) fn is_as_released(&self) -> bool {
        self.version == Version::One && self.model.is_network()
    }

    /// The place of the class that it calls `positive`, if it does.
    pub(super) fn positive(&self, target: &Target) -> Result<Option<usize>> {
        let found = self.parties[NodeId::COORDINATOR].positive().map(|name| target.find_positive(&name));
        found.transpose().map_err(|problem| Error::input(problem).within(self.path.display()))
    }

    pub(crate) fn name(&self, node: NodeId) -> &str {
        &self.participants[node].name
    }
}

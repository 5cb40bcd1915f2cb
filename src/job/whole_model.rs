//! Every shard of one run, opened together.

use std::path::Path;

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;

use super::shard_file::{self, Shard};
use crate::family::plain::PlainShard;
use crate::family::{self, Participant};
use crate::objective::Target;
use crate::runtime::COORDINATOR_NAME;

pub(crate) struct WholeModel {
    /// The digest of the run that trained it.
    pub(crate) run: String,
    pub(crate) kind: String,
    pub(crate) is_network: bool,
    pub(crate) target: Target,
    pub(crate) positive: Option<usize>,
    /// By node: its name, and its shard.
    pub(crate) parties: Vec<(String, PlainShard)>,
}

impl WholeModel {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let Shard { description, scorer, .. } = load(folder, COORDINATOR_NAME)?;
        let party = |(node, Participant { name, .. }): (usize, &Participant)| {
            let shard = load(folder, name)?;
            let within = |error: Error| error.within(shard_file::path(folder, name).display());
            if shard.description.run != description.run {
                let problem = "it is from another run than the coordinator's shard. Use the shards of one run.";
                return Err(within(Error::new(Cause::ShardOfOtherRun, problem)));
            }
            let plain = shard.scorer.plain(NodeId::at(node), &shard.description.encoding.unwrap_or_default());
            Ok((name.clone(), plain.map_err(within)?.ok_or_else(|| has_no_plain_form(folder))?))
        };
        let parties = scorer.participants().iter().enumerate().map(party).collect::<Result<_>>()?;
        let target = description.target.ok_or_else(family::bad_shard)?;
        let positive = description.reference.and_then(|it| it.positive).filter(|&class| class < target.classes().len());
        let (kind, is_network) = (scorer.kind().into(), scorer.is_network());
        Ok(Self { run: description.run, kind, is_network, target, positive, parties })
    }
}

fn load(folder: &Path, party: &str) -> Result<Shard> {
    let path = shard_file::path(folder, party);
    if !path.exists() {
        let problem = "there is no such file. An export needs every party's shard in this folder.";
        return Err(Error::input(problem).within(path.display()));
    }
    shard_file::load(folder, party)
}

fn has_no_plain_form(folder: &Path) -> Error {
    let advice = "Its weights are in the shards, which any safetensors reader opens.";
    let problem = format!("only trees, scorecards and linear models can be exported, and this is a network. {advice}");
    Error::input(problem).within(folder.display())
}

//! Every shard of one run, opened together.

use std::path::Path;

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;

use super::shard_file::{self, CoordinatorShard, Shard};
use crate::family::plain::PlainShard;
use crate::family::{FamilyKind, Participant};
use crate::objective::Target;
use crate::runtime::COORDINATOR_NAME;

pub(crate) struct WholeModel {
    /// The digest of the run that trained it.
    pub(crate) run: String,
    pub(crate) kind: String,
    pub(crate) family: FamilyKind,
    pub(crate) target: Target,
    pub(crate) positive: Option<usize>,
    /// By node: its name, and its shard.
    pub(crate) parties: Vec<(String, PlainShard)>,
}

impl WholeModel {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        check_present(folder, COORDINATOR_NAME)?;
        let CoordinatorShard { shard: Shard { run, scorer, .. }, target, reference, .. } =
            CoordinatorShard::load(folder, false)?;
        let party = |(node, Participant { name, .. }): (usize, &Participant)| {
            check_present(folder, name)?;
            let shard = Shard::load(folder, name)?;
            let within = |error: Error| error.within(shard.path.display());
            if shard.run != run {
                let problem = "it is from another run than the coordinator's shard. Use the shards of one run.";
                return Err(within(Error::new(Cause::ShardOfOtherRun, problem)));
            }
            let preprocessor = shard.reading.as_ref().map(|reading| reading.preprocessor.clone()).unwrap_or_default();
            let plain = shard.scorer.plain(NodeId::at(node), &preprocessor).map_err(within)?;
            Ok((name.clone(), plain.ok_or_else(|| has_no_plain_form(folder))?))
        };
        let parties = scorer.participants().iter().enumerate().map(party).collect::<Result<_>>()?;
        Ok(Self {
            run,
            kind: scorer.kind().into(),
            family: scorer.family(),
            target,
            positive: reference.positive,
            parties,
        })
    }
}

fn check_present(folder: &Path, party: &str) -> Result<()> {
    let path = shard_file::path(folder, party);
    let problem = "there is no such file. An export needs every party's shard in this folder.";
    if path.exists() { Ok(()) } else { Err(Error::input(problem).within(path.display())) }
}

fn has_no_plain_form(folder: &Path) -> Error {
    let advice = "Its weights are in the shards, which any safetensors reader opens.";
    let problem = format!("only trees, scorecards and linear models can be exported, and this is a network. {advice}");
    Error::input(problem).within(folder.display())
}

//! One node's part of a stored model, opened under that node's terms.

use crate::job::roles::TableFile;
use crate::job::terms::ScoredModel;
use crate::protocol::channels::Channels;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;
use table::Prepared;

use super::{Batch, NewRows};
use crate::align::Route;
use crate::family::{Inputs, Judging, KnownRows, Protect, Setup, Unguarded};
use crate::job::Job;
use crate::job::explanation::AppliedModel;
use crate::job::shard_file::Shard;
use crate::objective::{LabelTask, Loss};

#[derive(Clone)]
pub(in crate::job) struct ModelPart {
    pub(in crate::job) shard: Shard,
    pub(in crate::job) node: NodeId,
    protect: Protect,
    job: PathBuf,
}

impl ModelPart {
    /// A worker's part of the model in `folder`.
    pub(in crate::job) fn open(job: &Job, node: NodeId, folder: &Path, context: &RunContext) -> Result<Self> {
        let part = Self::of_party(job, node, Shard::load(folder, job.name(node))?)?;
        job.terms(node).warn_of_scoring(&*part.shard.scorer, context);
        Ok(part)
    }

    /// The job's own parties must have trained the `shard`, and the node's terms must allow its kind of model.
    pub(super) fn of_party(job: &Job, node: NodeId, shard: Shard) -> Result<Self> {
        let participants = shard.scorer.participants();
        if participants != job.participants {
            let parties = Vec::from_iter(participants.iter().map(|party| format!("{} ({})", party.name, party.role)));
            let advice = "The job must list the same parties, in that order.";
            let problem = format!("the model was trained by {}. {advice}", parties.join(", "));
            return Err(Error::new(Cause::ShardOfOtherParties, problem).within(shard.path.display()));
        }
        if shard.reading.is_some() != participants[node].has_table {
            return Err(shard.incomplete());
        }
        let terms = job.terms(node);
        let allowed = terms.check_level(shard.scorer.family(), participants.len() - 1);
        let of_shard = format!("{}: for the model in {}", job.path.display(), shard.path.display());
        allowed.and(job.check_ids(shard.scorer.family())).map_err(|error| error.within(of_shard))?;
        Ok(Self { shard, node, protect: terms.protect, job: job.path.clone() })
    }

    /// The label holder's own model, which has nobody to hide from.
    pub(super) fn alone(job: &Job, shard: Shard) -> Self {
        Self { shard, node: NodeId::COORDINATOR, protect: Protect::None, job: job.path.clone() }
    }

    /// Whether the workers are kept from knowing which ids are scored with it.
    pub(in crate::job) fn hides_ids(&self, job: &Job) -> bool {
        job.hides_ids(self.shard.scorer.family())
    }

    /// How many of its table's columns the model reads.
    pub(in crate::job) fn columns(&self) -> usize {
        self.shard.reading.as_ref().map_or(0, |reading| reading.preprocessor.kinds().count())
    }

    pub(in crate::job) fn for_terms(&self) -> ScoredModel<'_> {
        ScoredModel {
            digest: &self.shard.run,
            classes: self.shard.shape.outputs as u64,
            columns: self.columns() as u64,
        }
    }

    /// Reads the node's table by the shard's rules. None for a node without one.
    pub(in crate::job) fn read_rows(&self, file: Option<&TableFile>, context: &RunContext) -> Result<Option<NewRows>> {
        let Some((file, reading)) = file.zip(self.shard.reading.as_ref()) else { return Ok(None) };
        let table = file.read_for(&reading.preprocessor, Default::default(), context)?;
        Ok(Some(NewRows::new(table, &reading.preprocessor)))
    }

    /// How some `rows` of a `batch` differ from those of training, in sentences. None if the shard has no profile.
    pub(in crate::job) fn differences(&self, batch: &Batch, rows: &[u32]) -> Option<Vec<String>> {
        Some(self.shard.reading.as_ref()?.profile.as_ref()?.differences(&batch.values, rows))
    }

    /// At the coordinator, before it scores so many `rows`.
    pub(super) fn begin_scoring(&self, channels: &mut Channels<'_>, rows: usize) -> Result<()> {
        if rows == 0 { Ok(()) } else { self.shard.scorer.begin_scoring(channels, self.protect, rows) }
    }

    /// Readies it to score and explain the rows of `table`, in their order.
    pub(in crate::job) fn apply(&self, table: Option<Prepared>) -> Result<AppliedModel> {
        let Shard { scorer, shape, reading, .. } = &self.shard;
        let inputs = table.clone().map_or(Some(Inputs::NoTable), |table| scorer.inputs(table));
        let setup = Setup {
            node: self.node,
            shape: *shape,
            // Margins are added up in the same way under every loss.
            loss: Loss::usual(LabelTask::of_outputs(shape.outputs)),
            protect: self.protect,
            inputs: inputs.ok_or_else(|| self.shard.incomplete())?,
            training: Arc::default(),
            rows: KnownRows::default(),
            route: Route::Aligned,
            is_weighted: false,
            began_earlier: false,
            fingerprint: [0; 32],
            job: self.job.clone(),
            session: Default::default(),
            guard: Arc::new(Unguarded),
            judging: Judging::Scores,
        };
        let profile = reading.as_ref().and_then(|reading| reading.profile.clone());
        Ok(AppliedModel { scorer: scorer.clone(), setup, profile, table, in_id_order: None })
    }
}

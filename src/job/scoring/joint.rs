//! The coordinator's side of scoring a batch: with the workers, or with its own model where they cannot help.

use std::path::Path;

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::node::NodeId;

use super::{Batch, ModelPart};
use crate::family::{self, Judging, KeptSession};
use crate::job::description::{Reading, Reference};
use crate::job::explanation::{AppliedModel, Contributions, ScoredRows};
use crate::job::names::ALONE;
use crate::job::seen::SeenRows;
use crate::job::shard_file::{self, CoordinatorShard, Shard};
use crate::job::{Job, filing};
use crate::objective::tally::JudgedLabels;
use crate::objective::{Assessment, Target};
use crate::protocol::channels::Channels;
use crate::protocol::serving::Status;
use crate::protocol::session::Control;

/// The place of a row that the workers were not asked about.
const UNMATCHED: u32 = u32::MAX;

/// How the workers come to hold the rows of a batch.
pub(in crate::job) trait Matching<'a> {
    fn channels(&mut self) -> &mut Channels<'a>;

    /// Gives the rows of the batch that every party will score, ascending.
    async fn open(&mut self) -> Result<Vec<u32>>;

    /// Once those are scored, gives what the workers made of each.
    async fn close(&mut self) -> Result<Vec<Status>>;
}

/// The coordinator's part of the joint model, with its own model beside it.
#[derive(Clone)]
pub(in crate::job) struct JointModel {
    pub(in crate::job) part: ModelPart,
    alone: Option<ModelPart>,
    pub(in crate::job) reading: Reading,
    pub(in crate::job) target: Target,
    /// The class that scores speak of: the job's, or else that of training.
    pub(in crate::job) positive: Option<usize>,
    pub(in crate::job) reference: Reference,
    pub(in crate::job) seen: Option<SeenRows>,
}

/// What one of the two models made of a batch.
pub(in crate::job) struct ScoredBatch<'a> {
    pub(in crate::job) model: &'a JointModel,
    pub(in crate::job) applied: AppliedModel,
    /// By row.
    pub(in crate::job) statuses: Vec<Status>,
    /// By row: its place among those that were scored.
    places: Vec<u32>,
    /// Both go by place. The second has each class's probability, or the amount.
    outputs: Vec<f64>,
    pub(in crate::job) predictions: Vec<f64>,
}

/// None if the folder of the `joint` model does not hold it.
fn open_alone(job: &Job, folder: &Path, joint: &Shard) -> Result<Option<ModelPart>> {
    let path = shard_file::path(folder, ALONE);
    if !job.keeps_own_model() {
        tracing::info!("coordinator: a worker is named {ALONE}, so there is no model of its own to score rows with");
        return Ok(None);
    }
    if !path.exists() {
        tracing::info!("coordinator: there is no {}, so rows get no score of its own", path.display());
        return Ok(None);
    }
    let shard = Shard::load(folder, ALONE)?;
    if shard.run != joint.run {
        let problem = "it is from another run than the coordinator's shard. Use that run's, or remove it.";
        return Err(Error::new(Cause::ShardOfOtherRun, problem).within(path.display()));
    }
    // It scores the rows that the joint model's shard has read.
    Ok(Some(ModelPart::alone(job, Shard { shape: joint.shape, reading: joint.reading.clone(), ..shard })))
}

impl JointModel {
    pub(in crate::job) fn open(job: &Job, folder: &Path, context: &RunContext) -> Result<Self> {
        let CoordinatorShard { shard, reading, target, reference, seen } =
            CoordinatorShard::load(folder, job.class_weights.is_some())?;
        let part = ModelPart::of_party(job, NodeId::COORDINATOR, shard)?;
        if reference.is_reweighted {
            filing::warn_of_reweighting(context);
        }
        let positive = job.positive(&target)?.or(reference.positive);
        Ok(Self { alone: open_alone(job, folder, &part.shard)?, part, reading, target, positive, reference, seen })
    }

    /// Scores a batch with the workers.
    pub(in crate::job) async fn score(
        &self,
        batch: &Batch,
        matching: &mut impl Matching<'_>,
        session: &KeptSession,
    ) -> Result<ScoredBatch<'_>> {
        let matched = matching.open().await?;
        let mut scored = self.score_rows(&self.part, batch, &matched, matching.channels(), session).await?;
        scored.take_statuses(&matched, matching.close().await?);
        Ok(scored)
    }

    /// Matches a batch with the workers, and scores no row. The result is for a [tally](ScoredBatch::tally).
    pub(in crate::job) async fn match_only(
        &self,
        batch: &Batch,
        matching: &mut impl Matching<'_>,
    ) -> Result<ScoredBatch<'_>> {
        let matched = matching.open().await?;
        let mut unscored = self.place_rows(&self.part, batch, &matched)?;
        unscored.applied.setup.judging = Judging::Tally { has_second_part: false };
        unscored.take_statuses(&matched, matching.close().await?);
        Ok(unscored)
    }

    /// Scores a batch with the label holder's own model, if that is there.
    pub(in crate::job) async fn score_alone(
        &self,
        batch: &Batch,
        context: &RunContext,
    ) -> Result<Option<ScoredBatch<'_>>> {
        let Some(alone) = &self.alone else { return Ok(None) };
        let all = Vec::from_iter(0..batch.invalid.len() as u32);
        self.score_rows(alone, batch, &all, &mut Channels::alone(context), &Default::default()).await.map(Some)
    }

    async fn score_rows(
        &self,
        part: &ModelPart,
        batch: &Batch,
        matched: &[u32],
        channels: &mut Channels<'_>,
        session: &KeptSession,
    ) -> Result<ScoredBatch<'_>> {
        let mut scored = self.place_rows(part, batch, matched)?;
        let AppliedModel { scorer, setup, .. } = &mut scored.applied;
        setup.session = session.clone();
        if !matched.is_empty() {
            scored.outputs = scorer.score(channels, setup, matched.len()).await?;
        }
        scored.predictions = self.target.predictions(scored.outputs.clone());
        Ok(scored)
    }

    fn place_rows(&self, part: &ModelPart, batch: &Batch, matched: &[u32]) -> Result<ScoredBatch<'_>> {
        let applied = part.apply(Some(batch.values.select(matched)))?;
        let mut places = vec![UNMATCHED; batch.invalid.len()];
        matched.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
        let status = |(&is_invalid, &place)| match (is_invalid, place) {
            (true, _) => Status::Invalid,
            (false, UNMATCHED) => Status::Unmatched,
            (false, _) => Status::Ok,
        };
        let statuses = batch.invalid.iter().zip(&places).map(status).collect();

        Ok(ScoredBatch { model: self, applied, statuses, places, outputs: Vec::new(), predictions: Vec::new() })
    }
}

impl ScoredBatch<'_> {
    fn take_statuses(&mut self, matched: &[u32], of_workers: Vec<Status>) {
        for (&row, of_workers) in matched.iter().zip(of_workers) {
            let status = &mut self.statuses[row as usize];
            *status = of_workers.max(*status);
        }
    }

    /// Judges the model on some `rows`, which are `ok`. The `labels` go by row. The worker does not learn which rows count.
    pub(in crate::job) async fn tally(
        &self,
        channels: &mut Channels<'_>,
        labels: &[f64],
        rows: &[u32],
    ) -> Result<Assessment> {
        let matched = (0..).zip(&self.places).filter(|(_, place)| **place != UNMATCHED).map(|(row, _)| row);
        let known = JudgedLabels {
            target: &self.model.target,
            positive: self.model.positive,
            labels: matched.clone().map(|row: u32| labels[row as usize]).collect(),
            parts: matched.map(|row| rows.binary_search(&row).ok().map(|_| 0)).collect(),
        };
        channels.broadcast(&Control::Tally { reached: None })?;
        Ok(family::tally(&*self.applied.scorer, channels, &self.applied.setup, Some(&known)).await?.swap_remove(0))
    }

    /// Each class's probability, or the amount. Only a row that is `ok` has them.
    pub(in crate::job) fn prediction(&self, row: usize) -> Option<&[f64]> {
        let width = self.model.target.outputs();
        (self.statuses[row] == Status::Ok).then(|| &self.predictions[self.places[row] as usize * width..][..width])
    }

    /// The rows that are `ok`.
    pub(in crate::job) fn scored_rows(&self) -> Vec<u32> {
        (0..).zip(&self.statuses).filter(|(_, status)| **status == Status::Ok).map(|(row, _)| row).collect()
    }

    /// Asks the workers on the `channels` that scored the batch what they show. None if it cannot be explained.
    pub(in crate::job) async fn contributions(
        &self,
        job: &Job,
        channels: &mut Channels<'_>,
    ) -> Result<Option<Contributions<'_>>> {
        let JointModel { alone, target, positive, .. } = self.model;
        let alone = alone.as_ref().filter(|_| channels.peers().len() > 0);
        let alone = alone.map(|alone| alone.apply(self.applied.table.clone())).transpose()?;
        let rows = ScoredRows {
            joint: &self.applied,
            alone,
            target,
            positive: *positive,
            places: &self.places,
            outputs: &self.outputs,
        };
        Contributions::start(job, rows, channels).await
    }
}

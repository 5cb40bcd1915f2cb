//! What every party does with its own table once its ids are matched: prepare its columns.

use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use rayon::prelude::*;
use std::sync::Arc;
use table::{Ids, Prepared, Preprocessor, Profile};

use super::inputs::OwnTable;
use crate::family::{self, Inputs, Judging, ModelShape, Protect, Setup, StoredShard, Unguarded};
use crate::job::Job;
use crate::job::description::Description;
use crate::job::explanation::{AppliedModel, SAMPLE_ROWS};
use crate::objective::LabelTask;
use crate::runtime::Session;
use crate::runtime::checkpoint::{Checkpoints, Input};

/// A party's aligned rows, ready for a model.
pub(super) struct Columns {
    pub(super) ids: Ids,
    /// By id, if the predictions list them.
    pub(super) lines: Option<Vec<u64>>,
    /// Each aligned row's place among the ids.
    pub(super) aligned: Vec<u32>,
    pub(super) preprocessor: Preprocessor,
    profile: Profile,
    /// Some training rows, for the importance of columns.
    sample: Prepared,
    inputs: Inputs,
    /// Every aligned row, if folds will need them.
    for_folds: Option<Prepared>,
    /// At the coordinator, by aligned row: what it is known again by.
    pub(super) row_hashes: Vec<u64>,
    /// A hash of the training rows' values.
    fingerprint: [u8; 32],
}

impl Columns {
    /// Fits the columns' preprocessor on the `training` ones among the `aligned` rows, and says how each column was read.
    /// They then go to the job's family, for a model with so many `outputs`.
    pub(super) fn prepare(
        job: &Job,
        OwnTable { path, table, .. }: OwnTable<'_>,
        aligned: Vec<u32>,
        training: &[u32],
        outputs: usize,
        session: &Session<'_>,
        checkpoints: &mut Checkpoints<'_>,
    ) -> Result<Self> {
        session.context().activity.begin("preparing its columns");
        let name = session.name();
        let training_in_table: Vec<u32> = training.iter().map(|&row| aligned[row as usize]).collect();
        let preprocessor = Preprocessor::fit(&table, &training_in_table)?;
        let described = preprocessor.describe();
        if !described.is_empty() {
            tracing::info!(
                "{name}: read its columns as {} inputs:\n  {}",
                preprocessor.width(),
                described.join("\n  ")
            );
        }
        preprocessor.warnings().iter().for_each(|warning| session.context().warn(warning));
        if preprocessor.width() == 0 && !session.node().is_coordinator() {
            return Err(
                Error::new(Cause::NoUsableColumn, "it has no usable column beside its id").within(path.display())
            );
        }

        let lines = job.lists_lines.then(|| table.lines());
        let (ids, prepared) = table.prepare(&aligned, &preprocessor);
        let profile = Profile::of(&prepared, training);
        let mut everything = prepared.fingerprint(&Vec::from_iter(0..aligned.len() as u32));
        let party = job.settings(session.node());
        if party.bins.is_some() || !party.monotone.is_empty() {
            let own = serde_json::json!([party.bins, party.monotone]).to_string();
            everything = blake3::keyed_hash(&everything, own.as_bytes()).into();
        }
        let what = format!("{}: a value, or how a column is read, has", path.display());
        checkpoints.pin(Input::Features, everything, what)?;
        let (fingerprint, sample) = (prepared.fingerprint(training), prepared.sample(training, SAMPLE_ROWS));
        let hashed = if session.node().is_coordinator() { &aligned[..] } else { &[] };
        let row_hashes = hashed
            .par_iter()
            .enumerate()
            .map(|(at, &row)| prepared.row_hash(ids.get(row as usize), at as u32))
            .collect();
        let for_folds = job.folds.map(|_| prepared.clone());
        let inputs = job.model.inputs(session.node(), prepared, training, job.loss_for(LabelTask::of_outputs(outputs)));
        inputs.warnings().iter().for_each(|warning| session.context().warn(warning));
        Ok(Self { ids, lines, aligned, preprocessor, profile, sample, fingerprint, inputs, for_folds, row_hashes })
    }

    pub(super) fn has_features(&self) -> bool {
        self.preprocessor.width() > 0
    }
}

/// Describes a `party`'s shard from the run with this `digest`. The coordinator adds what the outputs mean.
pub(super) fn description(
    digest: &str,
    party: &str,
    shape: ModelShape,
    shard: &StoredShard,
    columns: Option<&Columns>,
) -> Description {
    Description {
        run: digest.into(),
        party: party.into(),
        architecture: shard.architecture.clone(),
        shape,
        preprocessor: columns.map(|columns| columns.preprocessor.clone()),
        profile: columns.map(|columns| columns.profile.clone()),
        target: None,
        decision_weights: Vec::new(),
        reference: None,
    }
}

/// A model that has just been trained, applied to a sample of its rows.
pub(super) fn apply_to_sample(shard: StoredShard, setup: Setup, columns: Option<&Columns>) -> Result<AppliedModel> {
    let scorer = family::scorer(shard).map_err(|_| family::bad_shard())?.into();
    Ok(AppliedModel { scorer, setup, profile: None, table: columns.map(|columns| columns.sample.clone()) })
}

/// What a node brings to the model. A worker without a table has no `columns`.
pub(super) fn setup(
    job: &Job,
    protect: Protect,
    node: NodeId,
    shape: ModelShape,
    columns: Option<&Columns>,
    training: &[u32],
) -> Setup {
    Setup {
        node,
        shape,
        loss: job.loss_for(LabelTask::of_outputs(shape.outputs)),
        protect,
        inputs: columns.map(|columns| columns.inputs.clone()).unwrap_or_default(),
        training: training.into(),
        is_weighted: false,
        began_earlier: false,
        fingerprint: columns.map_or([0; 32], |columns| columns.fingerprint),
        job: job.path.clone(),
        session: Default::default(),
        guard: Arc::new(Unguarded),
        judging: Judging::Scores,
    }
}

/// The same for a fold with these `training` rows. Bins are cut afresh, and the preprocessor stays.
pub(super) fn fold_setup(job: &Job, whole: &Setup, columns: Option<&Columns>, training: &[u32]) -> Setup {
    let inputs = |table: &Prepared| job.model.inputs(whole.node, table.clone(), training, whole.loss);
    let inputs = columns.and_then(|columns| columns.for_folds.as_ref()).map(inputs).unwrap_or_default();
    Setup { inputs, training: training.into(), ..whole.clone() }
}

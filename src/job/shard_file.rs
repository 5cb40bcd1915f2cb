//! A party's shard of a trained model of any family, as a safetensors file.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use autodiff::tensor::{Precision, Tensor};
use base::cause::Cause;
use base::error::{Error, Result};
use base::files::{self, Access};
use base::node::NodeId;
use base::stop::Stop;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use table::{Prepared, Preprocessor, Profile};

use super::Job;
use crate::family::{self, Inputs, ModelShape, Protect, Scorer, Setup, StoredShard};
use crate::objective::{Bands, CLASS_LIMIT, Target};

const VERSION: u32 = 1;
/// The only metadata key, since several would be written in a random order.
const KEY: &str = "cotangent";
/// The party that the label holder's own model is stored as.
pub(super) const ALONE: &str = "alone";
const SIZE_LIMIT: u64 = 1 << 32;
const EMPTY_SIDE_LIMIT: usize = 1 << 16;

/// What scoring needs beside the family's own part.
pub(super) struct Description {
    /// The digest of the run that trained it.
    pub(super) run: String,
    pub(super) party: String,
    pub(super) shape: ModelShape,
    pub(super) encoding: Option<Preprocessor>,
    /// In version 2 only.
    pub(super) profile: Option<Profile>,
    /// At the coordinator only.
    pub(super) target: Option<Target>,
    pub(super) reference: Option<Reference>,
}

/// What the coordinator's shard keeps of its training, to judge and report later rows by.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Reference {
    pub(super) positive: Option<usize>,
    /// Of the validation rows' scores.
    pub(super) bands: Option<Bands>,
    /// Whether weights moved the probabilities away from the classes' true shares.
    pub(super) is_reweighted: bool,
    pub(super) settings: BTreeMap<String, String>,
}

/// A description and the family's architecture, under the names that the format gives them.
#[derive(Serialize, Deserialize)]
struct StoredDescription {
    run: String,
    party: String,
    architecture: Box<RawValue>,
    #[serde(rename = "head")]
    shape: ModelShape,
    encoding: Option<Preprocessor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    profile: Option<Profile>,
    #[serde(rename = "meaning")]
    target: Option<Target>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reference: Option<Reference>,
}

#[derive(Serialize, Deserialize)]
struct Metadata {
    version: u32,
    /// BLAKE3 of the description, then of each tensor's name and bytes.
    checksum: String,
    #[serde(rename = "card")]
    description: Box<RawValue>,
}

impl Description {
    /// What the parties compare, to see that their shards come from one run.
    pub(super) fn run_hash(&self) -> [u8; 32] {
        blake3::hash(self.run.as_bytes()).into()
    }

    /// For scoring rows with these `inputs`.
    pub(super) fn setup(&self, job: &Job, node: NodeId, inputs: Inputs) -> Setup {
        let (shape, protect, job) = (self.shape, job.protect, job.path.clone());
        Setup { node, shape, protect, inputs, training: Arc::default(), is_weighted: false, fingerprint: [0; 32], job }
    }

    /// For scoring a `table` with the label holder's `own` model, which has nobody to hide from.
    pub(super) fn setup_alone(&self, job: &Job, own: &dyn Scorer, table: &Prepared) -> Result<Setup> {
        let inputs = own.inputs(table.clone()).ok_or_else(family::bad_shard)?;
        Ok(Setup { protect: Protect::None, ..self.setup(job, NodeId::COORDINATOR, inputs) })
    }

    /// A shard without a reference leaves that to the job.
    pub(super) fn is_reweighted(&self, job: &Job) -> bool {
        self.reference.as_ref().map_or(job.class_weights.is_some(), |reference| reference.is_reweighted)
    }

    /// The class that scores speak of: the job's, or else that of training.
    pub(super) fn positive(&self, job: &Job, target: &Target) -> Result<Option<usize>> {
        let stored = self.reference.as_ref().and_then(|reference| reference.positive);
        Ok(job.positive(target)?.or(stored.filter(|&class| class < target.classes().len())))
    }
}

pub(crate) fn path(folder: &Path, party: &str) -> PathBuf {
    folder.join(format!("{party}.safetensors"))
}

pub(crate) fn checksum(description: &RawValue, tensors: &BTreeMap<String, TensorView<'_>>) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(description.get().as_bytes());
    for (name, view) in tensors {
        hasher.update(name.as_bytes()).update(view.data());
    }
    hasher.finalize().to_string()
}

pub(super) fn save(folder: &Path, description: Description, shard: StoredShard, stop: &Stop) -> Result<()> {
    let path = path(folder, &description.party);
    let views = shard.tensors.iter().map(|(name, tensor)| {
        let dtype = if tensor.precision() == Precision::F32 { Dtype::F32 } else { Dtype::F64 };
        let view = TensorView::new(dtype, vec![tensor.rows(), tensor.columns()], tensor.bytes());
        (name.clone(), view.expect("the shape is its own"))
    });
    let views = views.collect();

    let Description { run, party, shape, encoding, profile, target, reference } = description;
    let stored =
        StoredDescription { run, party, architecture: shard.architecture, shape, encoding, profile, target, reference };
    let description = serde_json::value::to_raw_value(&stored).expect("a description has only string keys");
    let metadata = Metadata { version: VERSION, checksum: checksum(&description, &views), description };
    let metadata = [(KEY.to_owned(), serde_json::to_string(&metadata).expect("so has this"))].into_iter().collect();
    let file = safetensors::serialize(views, Some(metadata));
    files::write_atomic(
        &path,
        Access::Private,
        &file.map_err(|error| Error::writing(&path, std::io::Error::other(error)))?,
        stop,
    )
}

/// A shard as it was read.
pub(super) struct Shard {
    pub(super) description: Description,
    pub(super) scorer: Box<dyn Scorer>,
    /// A hash of the whole file, which no other party can know.
    pub(super) secret: [u8; 32],
}

pub(super) fn load(folder: &Path, party: &str) -> Result<Shard> {
    let path = path(folder, party);
    let refuse = |problem: String| Error::new(Cause::BadShard, problem).within(path.display());
    let bytes = files::read_bytes(&path, SIZE_LIMIT)?;
    let (description, shard) = parse(&bytes).map_err(refuse)?;
    if description.party != party {
        return Err(refuse(format!("this is the shard of {:?}", description.party)));
    }
    let scorer = family::scorer(shard).map_err(|error| refuse(damaged(error)))?;
    Ok(Shard { description, scorer, secret: blake3::derive_key("cotangent secret of a shard 1", &bytes) })
}

/// A node's shard, which the job's own parties must have trained.
pub(super) fn load_for(job: &Job, folder: &Path, node: NodeId) -> Result<Shard> {
    let shard = load(folder, job.name(node))?;
    let participants = shard.scorer.participants();
    if participants != job.participants {
        let parties = Vec::from_iter(participants.iter().map(|party| format!("{} ({})", party.name, party.role)));
        let advice = "The job must list the same parties, in that order.";
        let problem = format!("the model was trained by {}. {advice}", parties.join(", "));
        return Err(Error::new(Cause::ShardOfOtherParties, problem).within(path(folder, job.name(node)).display()));
    }
    Ok(shard)
}

/// The label holder's own model. None if the folder of the `joint` model does not hold it.
pub(super) fn load_alone(job: &Job, folder: &Path, joint: &Description) -> Result<Option<Box<dyn Scorer>>> {
    let path = path(folder, ALONE);
    if !job.keeps_own_model() {
        tracing::info!("coordinator: a worker is named {ALONE}, so there is no model of its own to score rows with");
        return Ok(None);
    }
    if !path.exists() {
        tracing::info!("coordinator: there is no {}, so rows get no score of its own", path.display());
        return Ok(None);
    }
    let shard = load(folder, ALONE)?;
    if shard.description.run != joint.run {
        let problem = "it is from another run than the coordinator's shard. Use that run's, or remove it.";
        return Err(Error::new(Cause::ShardOfOtherRun, problem).within(path.display()));
    }
    Ok(Some(shard.scorer))
}

fn damaged(problem: impl Display) -> String {
    format!("it is not a whole model shard ({problem}). Copy it from the run again.")
}

fn parse(bytes: &[u8]) -> std::result::Result<(Description, StoredShard), String> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let metadata = header.metadata().as_ref().and_then(|entries| entries.get(KEY));
    let metadata = metadata.ok_or_else(|| damaged("it has no description"))?;
    let Metadata { version, checksum: stated, description } = serde_json::from_str(metadata).map_err(damaged)?;
    if version != VERSION {
        return Err(format!("its version is {version}, and this program reads {VERSION}. Update cotangent."));
    }
    let views: BTreeMap<_, _> = SafeTensors::deserialize(bytes).map_err(damaged)?.tensors().into_iter().collect();
    if checksum(&description, &views) != stated {
        return Err(damaged("its checksum is wrong"));
    }
    let StoredDescription { run, party, architecture, shape, encoding, profile, target, reference } =
        serde_json::from_str(description.get()).map_err(damaged)?;
    let fits_target = target.as_ref().is_none_or(|target| target.outputs() == shape.outputs);
    if !(1..=CLASS_LIMIT).contains(&shape.outputs) || !fits_target {
        return Err(damaged("its number of outputs is wrong"));
    }
    let bands = reference.iter().flat_map(|reference| &reference.bands);
    if bands.flat_map(|bands| &bands.rows).any(|&rows| u32::try_from(rows).is_err()) {
        return Err(damaged("it counts more rows than a table has"));
    }
    let tensors = views.into_iter().map(|(name, view)| Some((name, tensor(&view)?))).collect::<Option<_>>();
    let tensors = tensors.ok_or_else(|| damaged("a tensor has the wrong form"))?;
    Ok((Description { run, party, shape, encoding, profile, target, reference }, StoredShard { architecture, tensors }))
}

fn tensor(view: &TensorView<'_>) -> Option<Tensor> {
    let precision = match view.dtype() {
        Dtype::F32 => Precision::F32,
        Dtype::F64 => Precision::F64,
        _ => return None,
    };
    let &[rows, columns] = view.shape() else { return None };
    // The file's size bounds the shape only if there are values.
    let is_bounded = !view.data().is_empty() || rows.max(columns) <= EMPTY_SIDE_LIMIT;
    Tensor::from_bytes(precision, rows, columns, view.data()).filter(|_| is_bounded)
}

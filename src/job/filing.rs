//! What a job hands over for a report that can be filed. None of it reaches a digest.

use super::explanation::AppliedModel;
pub(crate) use super::explanation::Explained;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use table::Listing;

use base::context::RunContext;
use base::error::Result;
use base::files::{self, Access};
use base::node::NodeId;
use cotangent_verify::record::RunDigest;
use serde_json::Value;
use table::Preprocessor;

use super::summary::{Evaluated, Summary};
use super::{Job, identity, shard_file};
use crate::family::{FamilyKind, Judging, Protect};
use crate::objective::{Assessment, Bands, Target};
use crate::protocol::traffic::Traffic;
use crate::runtime::Session;

/// Makes a report's HTML.
pub(crate) type Report = fn(&Filing<'_>) -> String;

pub(crate) struct Filing<'a> {
    pub(crate) findings: ReportContent<'a>,
    pub(crate) files: Vec<SourceFile>,
    pub(crate) settings: BTreeMap<String, String>,
    /// How each of this node's columns is read.
    pub(crate) columns: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// What the run spent of this node's terms and what is left, in sentences.
    pub(crate) terms: Vec<String>,
}

pub(crate) enum ReportContent<'a> {
    Training(&'a Summary, Models<'a>),
    Evaluation(&'a Evaluated, Models<'a>),
    Screening(&'a super::summary::Screening),
    Worker(&'a WorkerAccount),
}

/// The two models on the rows that are judged.
#[derive(Clone, Copy)]
pub(crate) struct Models<'a> {
    pub(crate) target: &'a Target,
    pub(crate) joint: &'a Assessment,
    pub(crate) alone: Option<&'a Assessment>,
    /// Of the joint model's scores on the validation rows.
    pub(crate) bands: Option<&'a Bands>,
}

/// A worker's part in a run, as it saw it.
pub(crate) struct WorkerAccount {
    /// The worker that held the shares, if others followed it.
    pub(crate) lead: Option<String>,
    pub(crate) has_keys: bool,
    pub(crate) name: String,
    pub(crate) digest: String,
    pub(crate) kind: String,
    pub(crate) family: FamilyKind,
    pub(crate) protect: Protect,
    /// The rows of its table, and those that are shared. None without a table.
    pub(crate) rows: Option<[usize; 2]>,
    /// The second count is then only a bound.
    pub(crate) hides_ids: bool,
    /// None when scoring.
    pub(crate) training_rows: Option<usize>,
    pub(crate) folds: usize,
    /// Whether the model was judged by a tally, so that no row's score was given.
    pub(crate) was_tallied: bool,
    pub(crate) traffic: Traffic,
    pub(crate) explained: Explained,
}

impl WorkerAccount {
    /// That of a worker which has neither a table nor trained.
    pub(super) fn new(
        job: &Job,
        model: &AppliedModel,
        digest: RunDigest,
        explained: Explained,
        session: &Session<'_>,
    ) -> Self {
        Self {
            lead: job.lead().map(String::from),
            has_keys: !job.links.keys.is_empty(),
            name: session.name().into(),
            digest: digest.hex(),
            kind: model.scorer.kind().into(),
            family: model.scorer.family(),
            protect: job.terms(session.node()).protect,
            rows: None,
            hides_ids: model.setup.route.is_hidden(),
            training_rows: None,
            folds: 0,
            was_tallied: model.setup.judging != Judging::Scores,
            traffic: session.channels.traffic,
            explained,
        }
    }
}

pub(crate) struct SourceFile {
    pub(crate) role: &'static str,
    pub(crate) path: PathBuf,
    sha256: Arc<OnceLock<Option<String>>>,
}

/// That of a file, or for several that of their digests, each on a line.
fn sha256_of(path: &Path) -> Option<String> {
    let Listing { root, files } = Listing::of(path).ok()?;
    let digests = files.iter().map(|file| file.is_file().then(|| files::sha256_of(file).ok()).flatten());
    let mut digests = digests.collect::<Option<Vec<_>>>()?;
    if root.is_none() { digests.pop() } else { Some(files::sha256((digests.join("\n") + "\n").as_bytes())) }
}

impl SourceFile {
    /// The file is hashed on a thread of its own, while the run goes on.
    fn new(role: &'static str, path: &Path) -> Self {
        let file = Self { role, path: path.into(), sha256: Arc::default() };
        let (path, sha256) = (file.path.clone(), file.sha256.clone());
        let hash = move || sha256.set(sha256_of(&path));
        if std::thread::Builder::new().spawn(hash).is_err() {
            let _ = file.sha256.set(None);
        }
        file
    }

    /// None if the file could not be read again.
    pub(crate) fn sha256(&self) -> Option<&str> {
        self.sha256.wait().as_deref()
    }
}

/// A node's report in the making.
pub(super) struct ReportDraft<'a> {
    job: &'a Job,
    node: NodeId,
    report: Report,
    files: Vec<SourceFile>,
    context: RunContext,
    terms: Vec<String>,
}

impl<'a> ReportDraft<'a> {
    /// It comes just before the node reads its table, so that the checksum is of what was read.
    pub(super) fn begin(job: &'a Job, node: NodeId, report: Report, context: &RunContext) -> Self {
        let table = job.table(node).map(|table| SourceFile::new("table", &table.path));
        Self {
            job,
            node,
            report,
            context: context.clone(),
            terms: Vec::new(),
            files: [SourceFile::new("job", &job.path)].into_iter().chain(table).collect(),
        }
    }

    pub(super) fn with_terms(self, terms: Vec<String>) -> Self {
        Self { terms, ..self }
    }

    pub(super) fn write_for_worker(
        self,
        folders: [&Path; 2],
        account: &WorkerAccount,
        preprocessor: Option<&Preprocessor>,
    ) -> Result<()> {
        let settings = party_settings(self.job, self.node);
        self.write(folders, ReportContent::Worker(account), settings, preprocessor)
    }

    /// Writes it in `out`. The node's shard is in the folder `model`.
    pub(super) fn write(
        mut self,
        [out, model]: [&Path; 2],
        findings: ReportContent<'_>,
        settings: BTreeMap<String, String>,
        preprocessor: Option<&Preprocessor>,
    ) -> Result<()> {
        self.files.push(SourceFile::new("model shard", &shard_file::path(model, self.job.name(self.node))));
        self.write_without_model(out, findings, settings, preprocessor)
    }

    pub(super) fn write_without_model(
        self,
        out: &Path,
        findings: ReportContent<'_>,
        mut settings: BTreeMap<String, String>,
        preprocessor: Option<&Preprocessor>,
    ) -> Result<()> {
        let Self { job, node, report, files, context, terms } = self;
        add_settings(&mut settings, &format!("{}: ", job.name(node)), &job.terms(node).written());
        let columns = preprocessor.map(Preprocessor::describe).unwrap_or_default();
        let page = report(&Filing { findings, files, settings, columns, warnings: context.warnings(), terms });
        let name = if node.is_coordinator() { "report.html".into() } else { format!("{}.report.html", job.name(node)) };
        files::write_atomic(&out.join(name), Access::Private, page.as_bytes(), &context.stop)
    }
}

pub(super) fn warn_of_reweighting(context: &RunContext) {
    context.warn(
        "the model is trained with weights that change the classes' shares, so its probabilities are \
         not calibrated. Use them to rank rows, and not as chances",
    );
}

/// Adds an object's values that are set, and those of the objects inside it.
fn add_settings(settings: &mut BTreeMap<String, String>, prefix: &str, object: &Value) {
    for (key, value) in object.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            (_, Value::Null) | ("parties" | "own_hidden", _) => {}
            ("landmarks", count) if count == 0 => {}
            ("model" | "train" | "privacy", table) => add_settings(settings, prefix, table),
            (_, value) => {
                _ = settings
                    .insert(format!("{prefix}{key}"), value.as_str().map_or_else(|| value.to_string(), String::from))
            }
        }
    }
}

/// The settings that shaped a model, by key. Those of the `learner` include its defaults.
pub(super) fn training_settings(job: &Job, learner: &Value) -> BTreeMap<String, String> {
    let (mut settings, own) = (BTreeMap::new(), &job.coordinator);
    let keys = serde_json::json!({

        "crowd": job.crowd, "label": own.label, "split": own.split,
        "time": own.time,
        "weight": own.weight,
        "exposure": own.exposure,
        "class_weights": job.class_weights.as_ref().map(|weights| weights.text()),
    });
    [&identity::of_training(job), learner, &keys]
        .into_iter()
        .for_each(|object| add_settings(&mut settings, "", object));
    settings.remove("min_leaf");
    NodeId::all(job.participants.len() - 1).for_each(|node| settings.extend(party_settings(job, node)));
    settings
}

/// The keys in a party's section that shape its part of the model.
fn party_settings(job: &Job, node: NodeId) -> BTreeMap<String, String> {
    let (mut settings, party) = (BTreeMap::new(), job.settings(node));
    let monotone = Some(&party.monotone).filter(|monotone| !monotone.is_empty());
    let edges = Some(&party.edges).filter(|edges| !edges.is_empty());
    let keys = serde_json::json!({
        "bins": party.bins, "edges": edges, "hidden": party.hidden, "min_leaf": party.min_leaf, "monotone": monotone,
    });
    add_settings(&mut settings, &format!("{}: ", job.name(node)), &keys);
    settings
}

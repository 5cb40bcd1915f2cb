//! Small trained models of every family, and the ways to score with them.

use crate::job::Site;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Mutex;

use base::error::{Error, Result};
use base::node::NodeId;
use link::memory;
use tempfile::TempDir;

use super::verdict::Verdict;
use crate::job::filing::Report;
use crate::job::serving::{HeldModels, SentIds, ServedModel, ServedShard, Usage, answer_requests};
use crate::job::{Job, Predict, Purpose};
use crate::protocol::channels::Channels;
use crate::wiretap::{self, Tap, Tapped};

pub(super) const REPORT: Report = crate::report::job_page::page;
const ROWS: usize = 40;
const KINDS: [&str; 5] = [
    "kind = 'trees'\ndepth = 2\n[train]",
    "kind = 'linear'\n[train]",
    "kind = 'scorecard'\n[train]",
    "kind = 'mlp'\nhidden = [2]\ntop = [2]\n[train]",
    "kind = 'rbf'\nlandmarks = 3\n[train]",
];
/// Two classes, three classes, and amounts.
const LABELS: usize = 3;

pub(super) fn write_tables(folder: &Path, label: usize) {
    let write = |name: &str, header: &str, cells: &dyn Fn(usize) -> String| {
        let lines = String::from_iter((0..ROWS).map(|row| format!("r{row},{}\n", cells(row))));
        fs::write(folder.join(name), format!("id,{header}\n{lines}")).unwrap();
    };
    let label = |row: usize| match label % LABELS {
        0 => format!("c{}", row % 2),
        1 => format!("c{}", row % 3),
        _ => format!("{}.5", row % 2 * 9 + row % 3),
    };
    write("labels.csv", "y,x,k,d", &|row| {
        format!("{},{}.5,k{},2024-01-{}", label(row), row % 3 + row % 7, row % 4, 10 + row % 9)
    });
    write("bank.csv", "a,b,c", &|row| format!("{}.5,k{},{}", row % 2 * 4 + row % 5, row % 3, ["", "1", "4"][row % 3]));
}

/// The `settings` go under `[model]`.
pub(super) fn write_job(folder: &Path, settings: &str, level: &str) -> PathBuf {
    let parties = "[coordinator]\ndata = 'labels.csv'\nid = 'id'\nlabel = 'y'\n\
                   [[worker]]\nname = 'bank'\nrole = 'worker-feature'\ndata = 'bank.csv'\nid = 'id'\nexplain = true\n";
    let path = folder.join("job.toml");
    fs::write(&path, format!("{parties}[model]\n{settings}\n[privacy]\nprotect = '{level}'\n")).unwrap();
    path
}

/// A folder with the tables and every shard.
pub(super) struct Model {
    folder: TempDir,
    kind: usize,
}

impl Model {
    /// Each is trained when it is first asked for.
    pub(super) fn trained(number: u8) -> Rc<Self> {
        thread_local!(static TRAINED: RefCell<BTreeMap<usize, Rc<Model>>> = RefCell::default());
        let number = usize::from(number) % (KINDS.len() * LABELS);
        let train = || {
            let model = Self { folder: tempfile::tempdir().unwrap(), kind: number % KINDS.len() };
            write_tables(model.folder(), number / KINDS.len());
            wiretap::train(&model.write_job(0), model.folder(), &mut |_, _| {}).unwrap();
            Rc::new(model)
        };
        TRAINED.with_borrow_mut(|trained| trained.entry(number).or_insert_with(train).clone())
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn job(&self, level: u8) -> Job {
        Job::read(&self.write_job(level)).unwrap()
    }

    /// A network has only the first level.
    fn write_job(&self, level: u8) -> PathBuf {
        let level = if self.kind < 3 { ["none", "labels", "both"][usize::from(level) % 3] } else { "none" };
        write_job(self.folder(), &format!("{}\nsteps = 3", KINDS[self.kind]), level)
    }
}

pub(super) fn predict(job: &Job, model: &Path, out: &Path, purpose: Purpose, tap: &mut Tap<'_>) -> Verdict {
    Ok(wiretap::run(&Predict::new(job, model, out, purpose, REPORT, Site::replay(true)), tap)?)
}

async fn ask_twice(job: &Job, model: &Path, channels: &mut Channels<'_>) -> Result<()> {
    let model = ServedModel::load(job, model, &Default::default())?;
    channels.takes_notices = true;
    channels.await_notice(NodeId::worker(0), "name its models").await?;
    let links = &mut Default::default();
    let sent = &SentIds::open(job, &Site::together(), &Default::default())?;
    for wants_reasons in [false, true] {
        let row = model.read(&"r1".into(), None, wants_reasons).map_err(Error::input)?;
        model.answer(job, channels, (links, sent), &[&row, &model.blank_row()]).await?;
    }
    Ok(())
}

/// Serves a batch without reasons, and one with them.
pub(super) fn serve(job: &Job, model: &Path, out: &Path, tap: &mut Tap<'_>) -> Verdict {
    let worker = NodeId::at(1);
    let models = &Mutex::new(HeldModels::new(ServedShard::load(job, worker, model, &Default::default())?, 1));
    let usage = &Mutex::new(Usage::open(job, worker, &Site::together_with_counts(out), out, &Default::default())?);
    let (tap, is_answered) = (&RefCell::new(tap), &Cell::new(false));
    let ended = memory::run(1, 0, |node, inner| {
        Box::pin(async move {
            let mut transport = Tapped { inner, node, tap };
            let channels =
                &mut Channels::new(&mut transport, node, &job.serving_roster().worker_names(), &Default::default());
            if node == worker {
                return answer_requests((models, usage), 0, channels, || false).await;
            }
            ask_twice(job, model, channels).await.map(|()| is_answered.set(true))
        })
    });
    // The worker waits on for more, which ends the run as a deadlock.
    if is_answered.get() { Ok(()) } else { Ok(ended.map(drop)?) }
}

/// An HTTP body, for a coordinator whose worker is away. The first byte picks the model. If the second is odd, the body
/// is an inference request, whose binary part follows its first zero byte.
pub(super) fn request(input: &[u8], _: &Path) -> Verdict {
    let (&[model, route], body) = input.split_first_chunk().ok_or("too short")?;
    let model = Model::trained(model);
    let job = model.job(0);
    let joint = ServedModel::load(&job, model.folder(), &Default::default())?;
    let (json, binary) = body.split_at(body.iter().position(|&byte| byte == 0).unwrap_or(body.len()));
    let inference = (route & 1 == 1).then(|| binary.get(1..).unwrap_or_default());
    Ok(crate::serve::respond_alone(job, joint, json, inference)?)
}

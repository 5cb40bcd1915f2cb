//! All that a worker receives for two disjoint sets of customers of one size.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::disk;
use super::views::looks_uniform;
use crate::job::{Job, Predict, Purpose, Site, Train};
use crate::protocol::alignment::Alignment;
use crate::protocol::product::Product;
use crate::protocol::session::Control;
use crate::protocol::shares::Shares;
use crate::protocol::{Message, encoding, linear, trees};
use crate::runtime::checkpoint::NoCheckpoints;
use crate::wiretap;

const WORKER_ROWS: usize = 600;

/// The worker's table never changes. Each `set` has a third of its ids, and about 40 that it lacks.
fn write_job(folder: &Path, set: usize, settings: &str) -> Job {
    let noise = |row: usize, salt: u8| blake3::hash(&[&row.to_le_bytes()[..], &[salt]].concat()).as_bytes()[0];
    let theirs = (0..WORKER_ROWS).map(|row| format!("r{row},{},{}\n", noise(row, 0) % 12, noise(row, 1) % 7));
    fs::write(folder.join("bank.csv"), format!("id,a,b\n{}", String::from_iter(theirs))).unwrap();
    // The overlaps differ, within what the padding hides.
    let customers = (0..WORKER_ROWS).filter(|row| row % 3 == set).skip(5 * set).chain(1000 * (set + 1)..).take(240);
    // The label follows the worker's column, so that every split is the worker's own.
    let ours = customers.map(|row| format!("r{row},{}\n", noise(row, 0) % 12 + noise(row, 2) % 4 > 7));
    fs::write(folder.join("labels.csv"), format!("id,y\n{}", String::from_iter(ours))).unwrap();
    let parties = "[coordinator]\ndata = 'labels.csv'\nid = 'id'\nlabel = 'y'\n\
                   [[worker]]\nname = 'bank'\nrole = 'worker-feature'\ndata = 'bank.csv'\nid = 'id'\n";
    fs::write(folder.join("job.toml"), format!("{parties}{settings}")).unwrap();
    Job::read(&folder.join("job.toml")).unwrap()
}

/// Every message that the worker receives in training, and then in scoring with the `model` in a folder, or else its own.
fn received(set: usize, settings: &str, model: Option<&Path>) -> Vec<Vec<u8>> {
    let (folder, mut messages) = (disk::folder(), Vec::new());
    let (job, out) = (write_job(folder.path(), set, settings), folder.path());
    let tap = &mut |to: base::node::NodeId, message: &mut Vec<u8>| {
        messages.extend((!to.is_coordinator()).then(|| message.clone()))
    };
    let site = Site::replay(true);
    match model {
        None => wiretap::run(&Train::new(&job, out, &NoCheckpoints, |_| String::new(), site), tap),
        Some(model) => wiretap::run(&Predict::new(&job, model, out, Purpose::Score, |_| String::new(), site), tap),
    }
    .unwrap();
    messages
}

fn name(bytes: &[u8]) -> String {
    fn of<M: Message + std::fmt::Debug>(bytes: &[u8]) -> Option<String> {
        let (message, _) = encoding::decode::<M>(bytes).ok()?;
        Some(format!("{message:?}").chars().take_while(char::is_ascii_alphabetic).collect())
    }
    let readers =
        [of::<Control>, of::<Alignment>, of::<Product>, of::<Shares>, of::<trees::Request>, of::<linear::Request>];
    readers.iter().find_map(|read| read(bytes)).unwrap_or_else(|| format!("{:?}", &bytes[..2]))
}

/// The kinds of message that tell the two sets apart. Those that are drawn afresh in each run must look uniform instead.
fn differences(settings: &str, model: Option<&Path>) -> String {
    let [first, again, second] = [0, 0, 1].map(|set| received(set, settings, model));
    let mut telling = BTreeSet::new();
    for (at, ours) in first.iter().enumerate() {
        let (again, theirs) = (&again[at], &second[at]);
        if (name(ours), ours.len()) != (name(theirs), theirs.len()) {
            return format!("the size of {}", name(ours));
        }
        if ours == again && ours != theirs {
            telling.insert(name(ours));
        }
        // The tests of `align` show that a placement is random. The others here are points, or words that are partly filled.
        if ours != again && ours.len() > 5000 && !["Positions", "Revealed"].contains(&&name(ours)[..]) {
            assert!(looks_uniform(&ours[32..]) && looks_uniform(&theirs[32..]), "{}", name(ours));
        }
    }
    assert_eq!(first.len(), second.len());
    Vec::from_iter(telling).join(" ")
}

const TREES: &str = "[model]\ndepth = 1\n[train]\nsteps = 3\n";

#[test]
fn in_training_they_differ_only_in_the_workers_own_part_of_the_model() {
    // `Finish` has the digest.
    assert_eq!(differences(TREES, None), "Finish");
    assert_eq!(differences("[model]\nkind = 'linear'\n[train]\nsteps = 3\npenalty = 1", None), "Finish");
    assert_eq!(differences(&format!("{TREES}[privacy]\nids = 'shared'"), None), "Finish Outcome");
    assert_eq!(differences(&format!("{TREES}[privacy]\ncrowd = 2"), None), "the size of Positions");
}

#[test]
fn in_scoring_they_differ_only_in_the_digest() {
    for settings in [TREES, "[model]\nkind = 'scorecard'\n[train]\nsteps = 3\n"] {
        let model = disk::folder();
        write_job(model.path(), 2, settings);
        wiretap::train(&model.path().join("job.toml"), model.path(), &mut |_, _| {}).unwrap();
        for level in ["none", "labels", "both"] {
            assert_eq!(
                differences(&format!("{settings}[privacy]\nprotect = '{level}'"), Some(model.path())),
                "Finish",
                "{level}"
            );
        }
    }
}

//! Runs in which one message is changed on its way.

use crate::job::Site;
use std::path::Path;

use base::node::NodeId;

use super::models::{self, Model};
use super::sample::Sample;
use super::verdict::Verdict;
use crate::job::{Job, Purpose, Train};
use crate::runtime::checkpoint::NoCheckpoints;
use crate::wiretap;

/// A tap for message `number`. That loses `cut` bytes, and then the `change` is added to it bit by bit.
fn changing(number: usize, cut: u8, change: &[u8]) -> impl FnMut(NodeId, &mut Vec<u8>) {
    let mut numbers = 0_usize..;
    move |_, message| {
        if numbers.next() == Some(number) {
            message.resize(message.len().saturating_sub(cut.into()).max(change.len()), 0);
            message.iter_mut().zip(change).for_each(|(byte, bits)| *byte ^= bits);
        }
    }
}

/// A run of trees or of a linear model, in which one message is changed. The first byte's low bits pick the model, the
/// level, how ids are matched and whether rows are held out. Its top three and the second byte pick the message, and
/// the third how many bytes that loses. The rest is added to its bytes, bit by bit.
pub(super) fn peer(input: &[u8], folder: &Path) -> Verdict {
    let (&[mode, number, cut], change) = input.split_first_chunk().ok_or("too short")?;
    let kind = ["trees", "linear"][usize::from(mode & 1)];
    let level = if mode & 8 == 0 { ["none", "labels"][usize::from(mode >> 1 & 1)] } else { "both" };
    let settings = format!("[model]\nkind = '{kind}'\n[train]\nsteps = 2\n[privacy]\nprotect = '{level}'\n");
    let sample = Sample { held_out: usize::from(mode >> 3 & 2), ..Sample::of(if mode & 4 == 0 { 24 } else { 201 }) };
    let number = usize::from(mode >> 5) << 8 | usize::from(number);
    Ok(sample.train(folder, &settings, &mut changing(number, cut, change))?)
}

/// Training in the clear, in which a message of any kind is changed. The first byte picks the settings and the label,
/// the second the message, and the third how many bytes that loses. The rest is added to its bytes.
pub(super) fn training(input: &[u8], folder: &Path) -> Verdict {
    const SETTINGS: [&str; 7] = [
        "kind = 'mlp'\nhidden = [2]\ntop = [2]\n[train]",
        "kind = 'mlp'\nhidden = [2]\ntop = [2]\n[[worker]]\nname = 'upper'\nrole = 'worker-model'\n[train]\noptimizer = 'sgd'",
        "kind = 'rbf'\nlandmarks = 3\n[train]\noptimizer = 'genetic'",
        "kind = 'linear'\n[train]\noptimizer = 'entropy-boost'",
        "kind = 'trees'\ndepth = 2\n[train]\nfolds = 2",
        "kind = 'scorecard'\n[train]",
        "kind = 'linear'\n[train]\nfolds = 2",
    ];
    let (&[mode, number, cut], change) = input.split_first_chunk().ok_or("too short")?;
    let (settings, label) = (SETTINGS[usize::from(mode & 15) % SETTINGS.len()], usize::from(mode >> 4));
    models::write_tables(folder, label);
    let job = Job::read(&models::write_job(folder, &format!("{settings}\nsteps = 2"), "none"))?;
    let task = Train::new(&job, folder, &NoCheckpoints, models::REPORT, Site::together());
    Ok(wiretap::run(&task, &mut changing(number.into(), cut, change))?)
}

/// The same while rows are explained, evaluated or served. The first byte picks the model, and the second the level and
/// the task.
pub(super) fn scoring(input: &[u8], folder: &Path) -> Verdict {
    let (&[model, mode, number, cut], change) = input.split_first_chunk().ok_or("too short")?;
    let (model, tap) = (Model::trained(model), &mut changing(number.into(), cut, change));
    let job = model.job(mode & 3);
    match mode >> 2 & 3 {
        0 => models::predict(&job, model.folder(), folder, Purpose::Explain, tap),
        1 => models::predict(&job, model.folder(), folder, Purpose::Evaluate, tap),
        _ => models::serve(&job, model.folder(), folder, tap),
    }
}

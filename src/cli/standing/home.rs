//! A standing worker's folder: `runs/` has a folder for each run, and `models/` a link to each model by its digest.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use base::cause::Cause;
use base::error::{Error, Result};
use base::files;
use base::stop::Stop;

use crate::job::order::{self, Errand, Order};
use crate::job::{shard_file, tune};

const ORDER_NAME: &str = "order.json";

pub(super) struct Home {
    folder: PathBuf,
    party: String,
    _lock: File,
}

/// The folders in a `folder`, in the order of their names.
fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    BTreeSet::from_iter(entries.map(|entry| entry.path()).filter(|path| path.is_dir())).into_iter().collect()
}

/// The number that a run's folder starts with.
fn number_of(folder: &Path) -> Option<u64> {
    folder.file_name()?.to_str()?.split('-').next()?.parse().ok()
}

pub(super) fn order_file(folder: &Path) -> PathBuf {
    folder.join(ORDER_NAME)
}

impl Home {
    pub(super) fn open(folder: &Path, party: &str) -> Result<Self> {
        let failed = |error| Error::writing(folder, error);
        ["runs", "models"].iter().try_for_each(|name| files::create_folder(&folder.join(name))).map_err(failed)?;
        let lock = File::create(folder.join("standing.lock")).map_err(failed)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(
                Error::input("another standing worker is using it. Give each its own --out").within(folder.display())
            );
        }
        Ok(Self { folder: folder.into(), party: party.into(), _lock: lock })
    }

    /// Newest first.
    fn runs(&self) -> Vec<PathBuf> {
        let mut runs = folders_in(&self.folder.join("runs"));
        runs.sort_by_key(|folder| std::cmp::Reverse(number_of(folder)));
        runs
    }

    /// The folder of a training run that this `order` goes on with.
    fn begun(&self, order: &Order) -> Option<PathBuf> {
        let Errand::Train { run, resumes } = &order.errand else { return None };
        let is_same = |stored: Order| {
            stored.id == order.id
                || *resumes && matches!(&stored.errand, Errand::Train { run: other, .. } if other == run)
        };
        self.runs().into_iter().find(|folder| files::read_json(&order_file(folder)).is_ok_and(is_same))
    }

    /// Gives the folder for an `order`, with the order in it, and says whether its run has begun there.
    pub(super) fn folder_for(&self, order: &Order, stop: &Stop) -> Result<(PathBuf, bool)> {
        let begun = self.begun(order);
        let folder = begun.clone().map_or_else(|| self.new_run(order.errand.name()), Ok)?;
        files::write_json(&order_file(&folder), order, stop).map(|()| (folder, begun.is_some()))
    }

    fn new_run(&self, work: &str) -> Result<PathBuf> {
        loop {
            let last = self.runs().first().and_then(|folder| number_of(folder)).unwrap_or(0);
            let folder = self.folder.join(format!("runs/{:04}-{work}", last + 1));
            match fs::create_dir(&folder) {
                // Another desk was first.
                Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => {}
                made => {
                    let made = made.and_then(|()| files::sync_folder(&self.folder.join("runs")));
                    return made.map(|()| folder.clone()).map_err(|error| Error::writing(&folder, error));
                }
            }
        }
    }

    /// Links each shard under `runs/` that has no link yet. A folder that its user has put there counts too.
    pub(super) fn list_models(&self) {
        let models = self.folder.join("models");
        let listed = BTreeSet::from_iter(folders_in(&models).iter().filter_map(|link| link.read_link().ok()));
        for run in self.runs() {
            // The top of a search's folder changes as it goes, and each of its runs has a folder that does not.
            let of_search = folders_in(&tune::runs_folder(&run));
            for folder in if of_search.is_empty() { vec![run] } else { of_search } {
                let target = Path::new("..").join(folder.strip_prefix(&self.folder).unwrap_or(&folder));
                if listed.contains(&target) || !shard_file::path(&folder, &self.party).exists() {
                    continue;
                }
                // A shard that cannot be read or linked is one that it does not hold.
                if let Some(digest) =
                    order::digest_of(&folder, Some(&self.party)).ok().filter(|it| order::is_digest(it))
                {
                    let link = models.join(digest);
                    let _ = if link.exists() { Ok(()) } else { files::replace_link(&target, &link) };
                }
            }
        }
    }

    pub(super) fn model(&self, digest: &str) -> Result<PathBuf> {
        let link = self.folder.join("models").join(digest);
        if !link.exists() {
            self.list_models();
        }
        let unknown = || Error::new(Cause::NoSuchModel, format!("it holds no shard of the model {digest}"));
        link.exists().then_some(link).ok_or_else(unknown)
    }

    /// Gives the folder of the node that serves the coordinator at a `place`, and a link in it that now leads to this model.
    pub(super) fn serve(&self, place: usize, digest: &str) -> Result<[PathBuf; 2]> {
        self.model(digest)?;
        let folder = self.folder.join(format!("serving-{}", place + 1));
        let link = folder.join("model");
        let made = files::create_folder(&folder)
            .and_then(|()| files::replace_link(&Path::new("../models").join(digest), &link));
        made.map(|()| [folder.clone(), link]).map_err(|error| Error::writing(&folder, error))
    }
}

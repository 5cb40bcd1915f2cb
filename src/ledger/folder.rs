//! Where ledgers are kept: a folder for each party, and in that a folder for each of its peers.

use std::fs;
use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use base::files::{self, Access};
use base::secret;
use base::stop::Stop;
use jiff::Timestamp;
use jiff::civil::Date;

use super::chain;
use super::entries::{Entry, Event, Holder};

/// So many characters of a peer's key are in its folder's name.
const KEY_CHARACTERS: usize = 32;
const NEEDS_FOLDER: &str = "the ledger needs a lasting folder, which --ledger can give";

/// That of a node which is given no `--ledger`.
pub(crate) fn usual_folder() -> Result<PathBuf> {
    let given = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state = given.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let nowhere =
        || Error::input("there is no home folder to keep the ledger in. Give a lasting one with --ledger DIR.");
    Ok(state.ok_or_else(nowhere)?.join("cotangent/ledger"))
}

pub(super) fn main_file(folder: &Path) -> PathBuf {
    folder.join("runs.ledger")
}

pub(super) fn day_file(folder: &Path, date: Date) -> PathBuf {
    folder.join(format!("{date}.ledger"))
}

/// That of a `holder`'s ledger under the `root`.
fn folder_of(root: &Path, holder: &Holder) -> Result<PathBuf> {
    if [&holder.party, &holder.peer].iter().any(|name| name.is_empty() || name.starts_with('.') || name.contains('/')) {
        return Err(Error::input(format!("{:?} and {:?} are not the names of two parties", holder.party, holder.peer)));
    }
    let key = holder.key.as_ref().map(|key| format!("+{}", &files::sha256(key.as_bytes())[..KEY_CHARACTERS]));
    Ok(root.join(&holder.party).join(format!("{}{}", holder.peer, key.unwrap_or_default())))
}

/// Has a ledger follow its peer to a new key. The peer is the same if the same `job` file gives the same name another key. The
/// new key's folder is then a link to the old one's.
pub(super) fn follow_key(root: &Path, holder: &Holder, job: &Path) -> Result<()> {
    let (folder, parent) = (folder_of(root, holder)?, root.join(&holder.party));
    let job = std::path::absolute(job).map_err(|error| Error::reading_failed(job, error))?;
    let mark = files::sha256(job.join(&holder.peer).as_os_str().as_encoded_bytes());
    // It leads to the ledger that this job last had for this peer.
    let pointer = parent.join(format!(".job-{}", &mark[..KEY_CHARACTERS]));
    let name = Path::new(folder.file_name().unwrap_or_default());
    let failed = |error| Error::writing(&parent, error).within(NEEDS_FOLDER);
    match pointer.read_link() {
        Ok(earlier) if earlier == name => return Ok(()),
        Ok(earlier) if holder.key.is_some() && pointer.exists() && !folder.exists() => {
            files::replace_link(&earlier, &folder).map_err(failed)?;
        }
        _ => files::create_folder(&parent).map_err(failed)?,
    }
    files::replace_link(name, &pointer).map_err(failed)
}

/// Gives the folder of a `holder`'s ledger under the `root`. A new one appears whole, so one without its main file is
/// damaged.
pub(super) fn find_or_make(root: &Path, holder: &Holder, stop: &Stop) -> Result<PathBuf> {
    let (folder, parent) = (folder_of(root, holder)?, root.join(&holder.party));
    if folder.exists() {
        return Ok(folder);
    }
    let failed = |error| Error::writing(&parent, error).within(NEEDS_FOLDER);
    files::create_folder(&parent).map_err(failed)?;
    let draft = tempfile::Builder::new().prefix(".new-").tempdir_in(&parent).map_err(failed)?;
    let secret = hex::encode(secret::random_bytes::<32>()?);
    let first = Entry { at: Timestamp::UNIX_EPOCH, event: Event::Created { holder: holder.clone(), secret } };
    files::write_atomic(&main_file(draft.path()), Access::Private, &chain::new_file(&[first]), stop)?;
    match fs::rename(draft.path(), &folder) {
        // Another process was first.
        Err(_) if folder.exists() => Ok(folder),
        renamed => renamed.and_then(|()| files::sync_folder(&parent)).map(|()| folder).map_err(failed),
    }
}

/// The folders of all ledgers under a `root`.
pub(crate) fn all_in(root: &Path) -> Result<Vec<PathBuf>> {
    let inner = |folder: &Path| -> Result<Vec<PathBuf>> {
        let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(|error| Error::reading_failed(folder, error))?;
        let is_other = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".") || name == "lost+found";
        // A link beside the ledgers is a peer's later key.
        let is_alias = |path: &Path| path.read_link().is_ok_and(|target| target.parent() == Some(Path::new("")));
        paths.retain(|path| path.is_dir() && !is_alias(path) && !path.file_name().is_some_and(is_other));
        paths.sort();
        Ok(paths)
    };
    Ok(inner(root)?.iter().map(|party| inner(party)).collect::<Result<Vec<_>>>()?.concat())
}

//! Reading the files that people type, and writing files that are whole or absent.

use std::fs::File;
use std::io::{BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::error::{Error, Result};
use super::stop::{Stop, Unfinished};

/// The most bytes in a config file.
pub const CONFIG_LIMIT: u64 = 1 << 20;

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let too_long = || Error::input(format!("{}: it is longer than the limit of {limit} bytes", path.display()));
    File::open(path)
        .and_then(|file| read_within(file, limit))
        .map_err(|error| Error::reading_failed(path, error))?
        .ok_or_else(too_long)
}

/// None if the file is longer than `limit`. Even for a pipe or a device, no more than that is ever reserved.
fn read_within(file: File, limit: u64) -> std::io::Result<Option<Vec<u8>>> {
    let (mut bytes, stated) = (Vec::new(), file.metadata()?.len());
    if stated > limit {
        return Ok(None);
    }
    loop {
        let held = bytes.len() as u64;
        let step = held.max(stated + 1).max(4096).min(limit - held);
        if step == 0 {
            return Ok((std::io::copy(&mut (&file).take(1), &mut std::io::sink())? == 0).then_some(bytes));
        }
        bytes.try_reserve_exact(step as usize)?;
        if ((&file).take(step).read_to_end(&mut bytes)? as u64) < step {
            return Ok(Some(bytes));
        }
    }
}

/// UTF-8 text, without a byte order mark, and with its line ends made `\n`.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let text = String::from_utf8(read_bytes(path, limit)?).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        Error::input(format!("{}:{line}: this is not UTF-8. Save the file as UTF-8.", path.display()))
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_toml(&read_text(path, CONFIG_LIMIT)?, path)
}

/// An error names the line and quotes it, so it shows the key as well as what was expected.
pub fn parse_toml<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let number = before.matches('\n').count();
        let line: String = text.lines().nth(number).unwrap_or_default().trim().chars().take(120).collect();
        let hint = match &line {
            // These mend only faults of syntax.
            _ if text.parse::<toml::Table>().is_ok() => "",
            line if line.contains(['“', '”', '‘', '’']) => ". Use straight quotes (\").",
            line if line.contains('\u{a0}') => ". Replace its no-break spaces with plain ones.",
            line if line.contains('\\') => ". Put a path with backslashes in single quotes.",
            _ => "",
        };
        // An error about the file as a whole, such as a missing table, has an empty span at its start.
        let quoted =
            if error.span().is_some_and(|span| span.end > 0) { format!("in `{line}`: ") } else { String::new() };
        Error::input(format!(
            "{}:{}: {quoted}{}{hint}",
            path.display(),
            number + 1,
            error.message().trim().replace('\n', "\\n")
        ))
    })
}

/// Reads a JSON file that this program wrote.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&read_bytes(path, 1 << 34)?).map_err(|error| Error::reading(path, error))
}

/// Who may read a file that this program writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Whoever the umask allows.
    Usual,
    /// Only its owner: it tells of a party's rows.
    Private,
}

pub fn write_json(path: &Path, value: &impl serde::Serialize, stop: &Stop) -> Result<()> {
    let text = serde_json::to_string_pretty(value).expect("it has only string keys") + "\n";
    write_atomic(path, Access::Usual, text.as_bytes(), stop)
}

/// Writes a file durably. A crash leaves the old file or the new one, never a part.
pub fn write_atomic(path: &Path, access: Access, bytes: &[u8], stop: &Stop) -> Result<()> {
    write_atomic_with(path, access, stop, |file| file.write_all(bytes))
}

/// Like [`write_atomic`], for contents that are streamed.
pub fn write_atomic_with(
    path: &Path,
    access: Access,
    stop: &Stop,
    fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    let mut draft = Draft::begin(path, access, stop)?;
    draft.append(fill)?;
    draft.finish()
}

/// A file that is written in several goes, and takes its name only when it is finished.
pub struct Draft {
    path: PathBuf,
    partial: PathBuf,
    file: BufWriter<File>,
    _unfinished: Unfinished,
}

impl Draft {
    pub fn begin(path: &Path, access: Access, stop: &Stop) -> Result<Self> {
        // A fixed name, so that what a crash leaves is used up by the next attempt.
        let partial = path.with_added_extension("partial");
        let _unfinished = stop.guard(&partial);
        let file = create_folder(folder_of(path)).and_then(|()| create(&partial, access));
        let file = BufWriter::with_capacity(1 << 16, file.map_err(|error| Error::writing(path, error))?);
        Ok(Self { path: path.into(), partial, file, _unfinished })
    }

    pub fn append(&mut self, fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
        fill(&mut self.file).map_err(|error| Error::writing(&self.path, error))
    }

    pub fn finish(mut self) -> Result<()> {
        let mut finish = || {
            self.file.flush()?;
            self.file.get_ref().sync_all()?;
            std::fs::rename(&self.partial, &self.path)?;
            sync_folder(folder_of(&self.path))
        };
        finish().map_err(|error| Error::writing(&self.path, error))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.partial);
    }
}

fn create(path: &Path, access: Access) -> std::io::Result<File> {
    if access == Access::Usual {
        return File::create(path);
    }
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    // A file that a crash left keeps its mode. Some shared drives have no modes to set, which is no reason to fail.
    if file.metadata()?.is_file() {
        let _ = file.set_permissions(PermissionsExt::from_mode(0o600));
    }
    Ok(file)
}

/// Makes a folder and any that it lacks above it, so that they outlast a power cut.
pub fn create_folder(folder: &Path) -> std::io::Result<()> {
    create_folder_with(folder, sync_folder)
}

/// A folder's name is an entry of its parent, so `sync` is given the parent of each new one.
fn create_folder_with(folder: &Path, sync: impl FnMut(&Path) -> std::io::Result<()>) -> std::io::Result<()> {
    let is_new = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
    let new = Vec::from_iter(folder.ancestors().take_while(is_new));
    std::fs::create_dir_all(folder)?;
    new.into_iter().map(folder_of).try_for_each(sync)
}

/// Makes a folder's new entries durable. Some file systems cannot, and nor can a user who may write in the folder but
/// not list it.
pub fn sync_folder(folder: &Path) -> std::io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | Unsupported | PermissionDenied) => Ok(()),
        result => result,
    }
}

/// The folder that a file's relative paths start from.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// The same for a file of any size.
pub fn sha256_of(path: &Path) -> std::io::Result<String> {
    use sha2::Digest;
    let (mut file, mut hasher, mut block) = (File::open(path)?, sha2::Sha256::new(), vec![0; 1 << 16]);
    while let count @ 1.. = file.read(&mut block)? {
        hasher.update(&block[..count]);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// Makes a symbolic `link` lead to a `target`, durably. There is no moment without the old link or the new one.
pub fn replace_link(target: &Path, link: &Path) -> std::io::Result<()> {
    let make = |path: &Path| std::os::unix::fs::symlink(target, path);
    tempfile::Builder::new().prefix(".new-").make_in(folder_of(link), make)?.persist(link)?;
    sync_folder(folder_of(link))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_parent_of_every_new_folder_is_synced() {
        let root = tempfile::tempdir().unwrap();
        let synced_for = |folder: &str| {
            let mut synced = Vec::new();
            let record = |parent: &std::path::Path| {
                assert!(root.path().join(folder).is_dir(), "it was synced too early");
                synced.push(parent.strip_prefix(&root).unwrap().display().to_string());
                Ok(())
            };
            super::create_folder_with(&root.path().join(folder), record).unwrap();
            synced
        };
        assert_eq!(synced_for("a/b/c"), ["a/b", "a", ""]);
        assert_eq!(synced_for("a/d/"), ["a"]);
        assert!(synced_for("a/b").is_empty());
    }

    /// The process file system refuses to sync a folder, as some network file systems do.
    #[test]
    fn a_folder_that_cannot_be_synced_is_no_failure() {
        assert!(std::fs::File::open("/proc").unwrap().sync_all().is_err());
        super::sync_folder("/proc".as_ref()).unwrap();
        super::sync_folder("/proc/absent".as_ref()).unwrap_err();
    }
}

//! The one source of secret randomness, and the one writer and checker of secret files.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::error::{Error, Result};
use super::files;

/// Bytes from the operating system's generator.
pub fn random_bytes<const COUNT: usize>() -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    #[expect(clippy::disallowed_methods, reason = "this is the one place that asks")]
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::failed(format!("the system gives no random numbers: {error}")))?;
    Ok(bytes)
}

/// Whether [`create_file`] wrote its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Created {
    New,
    AlreadyThere,
}

/// Writes a file that no other user can read at any moment. It appears whole, and never replaces another.
pub fn create_file(path: &Path, text: &str) -> Result<Created> {
    let folder = files::folder_of(path);
    let write = || {
        files::create_folder(folder)?;
        let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o600)).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Ok(_) => files::sync_folder(folder).map(|()| Created::New),
            Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => Ok(Created::AlreadyThere),
            Err(refusal) => Err(refusal.error),
        }
    };
    write().map_err(|error| Error::writing(path, error))
}

/// The command that closes a secret's file, if others have access to it. Its group may read one that is read-only,
/// since Kubernetes and systemd mount secrets that way.
pub fn remedy_if_open(path: &Path) -> Result<Option<String>> {
    let mode = path.metadata().map_err(|error| Error::reading_failed(path, error))?.permissions().mode();
    let quoted = path.display().to_string().replace('\'', r"'\''");
    let is_open = mode & 0o077 != 0 && mode & 0o777 != 0o440;
    Ok(is_open.then(|| format!("chmod 600 '{quoted}'")))
}

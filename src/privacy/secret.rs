//! The coordinator's label secret, and the list of the draws that were made with it.

use std::path::{Path, PathBuf};

use base::context::RunContext;
use base::error::{Error, Result};
use base::files::{self, Access};
use base::secret::{self, Created};

/// These start the two files. Their digits are the formats' versions.
const PREFIX: &str = "cotangent-label-secret/1 ";
const DRAWS_HEADING: &str = "cotangent-label-draws/1\n";

#[derive(Clone, Debug)]
pub(crate) struct LabelSecret {
    pub(crate) path: PathBuf,
}

impl LabelSecret {
    /// The file that lists the draws, a keyed hash on each line. It serves only to warn.
    pub(crate) fn draws_path(&self) -> PathBuf {
        self.path.with_added_extension("draws")
    }

    /// Makes the secret unless it exists. Of two first runs, both use the one that arrives first.
    pub(crate) fn create_if_absent(&self) -> Result<&Path> {
        if self.path.exists() {
            return Ok(&self.path);
        }
        let text = format!("{PREFIX}{}\n", hex::encode(secret::random_bytes::<32>()?));
        if secret::create_file(&self.path, &text)? == Created::New {
            let path = self.path.display();
            tracing::info!("coordinator: made {path}. Keep it private, and keep it: a new one spends more privacy.");
            // A list that an earlier secret left stays, and so warns of this one.
            secret::create_file(&self.draws_path(), DRAWS_HEADING)?;
        }
        Ok(&self.path)
    }

    pub(crate) fn read(&self, context: &RunContext) -> Result<[u8; 32]> {
        let path = self.path.display();
        if !self.path.exists() {
            return Err(Error::reading(&self.path, "this run's label secret is missing. Put it back."));
        }
        let text = files::read_text(&self.path, 4096)?;
        let secret = text.trim().strip_prefix(PREFIX).and_then(|digits| hex::FromHex::from_hex(digits).ok());
        let damaged =
            || Error::input(format!("{path}: it is not a label secret of version 1. Restore it from a backup."));
        let secret = secret.ok_or_else(damaged)?;
        if let Some(remedy) = secret::remedy_if_open(&self.path)? {
            context.warn(format_args!("other users have access to {path}, which undoes the noise. Run: {remedy}"));
        }
        Ok(secret)
    }

    /// Lists a draw, and warns if it is a new one after others.
    pub(super) fn note_draw(&self, name: &str, epsilon: f64, context: &RunContext) {
        let (list, path) = (self.draws_path(), self.path.display());
        let known = files::read_text(&list, files::CONFIG_LIMIT).ok().filter(|text| text.starts_with(DRAWS_HEADING));
        match known.as_deref() {
            Some(known) if known.lines().any(|line| line == name) => return,
            Some(DRAWS_HEADING) => {}
            Some(_) => context.warn(format_args!(
                "an earlier run had another ε, label column, set of classes or secret, so this one \
                 draws its label noise afresh and spends ε = {epsilon} again"
            )),
            None => context.warn(format_args!(
                "{path} has no list of its draws. If it was used with version 0.1.0 or with other \
                 settings, this run draws its label noise afresh and spends ε = {epsilon} again"
            )),
        }
        let text = format!("{}{name}\n", known.as_deref().unwrap_or(DRAWS_HEADING));
        // Where the folder is read-only, the only cost is that the warning comes again.
        let _ = files::write_atomic(&list, Access::Private, text.as_bytes(), &context.stop);
    }
}

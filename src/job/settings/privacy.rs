//! The job file's table `[privacy]`.

use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use serde::Deserialize;

use crate::family::Protect;
use crate::job::idle::refuse_idle;
use crate::privacy::{LabelNoise, LabelSecret};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::job) struct PrivacyTable {
    protect: Option<Protect>,
    label_epsilon: Option<f64>,
    secret: Option<PathBuf>,
}

impl PrivacyTable {
    pub(in crate::job) fn protect(&self) -> Protect {
        self.protect.unwrap_or(Protect::Both)
    }

    /// `folder` is the job's.
    pub(in crate::job) fn label_noise(&self, folder: &Path) -> Result<Option<LabelNoise>> {
        let Some(epsilon) = self.label_epsilon else {
            refuse_idle(&[("secret", self.secret.is_some())], "without `label_epsilon`")?;
            return Ok(None);
        };
        if !(0.01..=30.0).contains(&epsilon) {
            return Err(Error::input(format!("[privacy]: `label_epsilon` is {epsilon}; it must be from 0.01 to 30")));
        }
        let secret = LabelSecret { path: folder.join(self.secret.as_deref().unwrap_or("labels.secret".as_ref())) };
        Ok(Some(LabelNoise { epsilon, secret }))
    }
}

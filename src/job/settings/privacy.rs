//! The job file's table `[privacy]`.

use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use serde::Deserialize;

use crate::align::BUCKET_LIMIT;
use crate::family::Protect;
use crate::job::idle::refuse_idle;
use crate::privacy::{LabelNoise, LabelSecret};

/// A served id's bucket may be twice as large as its crowd, by chance or by rounding, and still be within the limit.
const CROWD_LIMIT: usize = BUCKET_LIMIT / 4;

/// A job's `ids`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::job) enum IdPrivacy {
    Hidden,
    Shared,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::job) struct PrivacyTable {
    protect: Option<Protect>,
    pub(in crate::job) ids: Option<IdPrivacy>,
    crowd: Option<usize>,
    label_epsilon: Option<f64>,
    secret: Option<PathBuf>,
}

impl PrivacyTable {
    pub(in crate::job) fn protect(&self) -> Protect {
        self.protect.unwrap_or(Protect::Both)
    }

    pub(in crate::job) fn crowd(&self) -> Result<Option<usize>> {
        refuse_idle(
            &[("crowd", self.crowd.is_some() && self.ids == Some(IdPrivacy::Shared))],
            "with `ids = \"shared\"`",
        )?;
        match self.crowd {
            Some(crowd) if !(2..=CROWD_LIMIT).contains(&crowd) => {
                Err(Error::input(format!("[privacy]: `crowd` is {crowd}; it must be from 2 to {CROWD_LIMIT}")))
            }
            crowd => Ok(crowd),
        }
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

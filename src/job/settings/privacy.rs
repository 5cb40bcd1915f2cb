//! The job file's table `[privacy]`.

use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use serde::Deserialize;

use super::Model;
use crate::family::Protect;
use crate::job::idle::IdleSettings;
use crate::privacy::{LabelNoise, LabelSecret};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::job) struct PrivacyTable {
    protect: Option<Protect>,
    label_epsilon: Option<f64>,
    secret: Option<PathBuf>,
}

impl PrivacyTable {
    /// The level that the job asks for, or else the strongest that it allows.
    pub(in crate::job) fn protect(&self, model: &Model, workers: usize) -> Result<Protect> {
        let (strongest, need) = match workers {
            _ if model.is_network() => {
                (Protect::None, "trees, a scorecard or L-BFGS. A network has only \"none\"".into())
            }
            1 => (Protect::Both, String::new()),
            _ => (Protect::Labels, format!("one worker, and this job has {workers}. Use \"labels\"")),
        };
        match self.protect {
            Some(level) if level > strongest => {
                Err(Error::input(format!("[privacy]: `protect = \"{}\"` needs {need}", level.name())))
            }
            level => Ok(level.unwrap_or(strongest)),
        }
    }

    /// `folder` is the job's.
    pub(in crate::job) fn label_noise(&self, folder: &Path, idle: &mut IdleSettings) -> Result<Option<LabelNoise>> {
        let Some(epsilon) = self.label_epsilon else {
            idle.add(&[("secret", self.secret.is_some())], "without `label_epsilon`");
            return Ok(None);
        };
        if !(0.01..=30.0).contains(&epsilon) {
            return Err(Error::input(format!("[privacy]: `label_epsilon` is {epsilon}; it must be from 0.01 to 30")));
        }
        let secret = LabelSecret { path: folder.join(self.secret.as_deref().unwrap_or("labels.secret".as_ref())) };
        Ok(Some(LabelNoise { epsilon, secret }))
    }
}

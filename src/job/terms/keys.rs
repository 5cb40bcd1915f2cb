//! One node's terms, as its own copy of the job gives them.

use base::context::RunContext;
use base::error::{Error, Result};
use jiff::civil::Date;

use crate::family::{FamilyKind, Protect, Scorer};

#[derive(Clone, Copy, Debug)]
pub(in crate::job) struct Terms {
    /// The level that this node runs at.
    pub(in crate::job) protect: Protect,
    /// Where the job has them.
    pub(in crate::job) section: &'static str,
    /// Whether it names its columns, and takes part in explaining rows by column.
    pub(in crate::job) explain: bool,
    /// These are as they are written. `limits` has their defaults.
    pub(in crate::job) sums: Option<u64>,
    pub(in crate::job) max_inputs: Option<u64>,
    pub(in crate::job) min_overlap: Option<u64>,
    pub(in crate::job) runs: Option<u64>,
    pub(in crate::job) until: Option<Date>,
    pub(in crate::job) max_classes: Option<u64>,
    pub(in crate::job) max_models: Option<u64>,
    pub(in crate::job) max_ids: Option<u64>,
    pub(in crate::job) quota: Option<u64>,
    pub(in crate::job) repeats: Option<u64>,
}

impl Terms {
    /// Those that are written, by key.
    pub(in crate::job) fn written(&self) -> serde_json::Value {
        let Self {
            explain,
            sums,
            max_inputs,
            min_overlap,
            runs,
            until,
            max_classes,
            max_models,
            max_ids,
            quota,
            repeats,
            ..
        } = self;
        serde_json::json!({
            "explain": explain.then_some(true), "sums": sums, "max_inputs": max_inputs, "min_overlap": min_overlap, "runs": runs,
            "until": until, "max_classes": max_classes, "max_models": max_models, "max_ids": max_ids, "quota": quota,
            "repeats": repeats,
        })
    }

    /// Refuses a model that cannot have this node's level with so many `workers`. No level is ever lowered unasked.
    pub(in crate::job) fn check_level(&self, family: FamilyKind, workers: usize) -> Result<()> {
        let (level, exposure) = (self.protect.name(), family.exposure());
        if family.can_protect() || self.protect == Protect::None || workers == 0 {
            return Ok(());
        }
        Err(Error::input(format!(
            "this model is a network, and a network cannot run with `protect = \"{level}\"`. Train another kind, or write \
             `protect = \"none\"` under [privacy]. Workers can then read the labels, and the coordinator {exposure}."
        )))
    }

    /// Tells the coordinator's user if training gives the labels away.
    pub(in crate::job) fn warn_of_labels(&self, family: FamilyKind, context: &RunContext) {
        if self.protect == Protect::None {
            let advice = if family.can_protect() { "Remove `protect`" } else { "See `label_epsilon`, or use trees" };
            context.warn(format_args!(
                "the labels are not protected: workers can read them from their cotangents, and see which rows have one. {advice}."
            ));
        }
    }

    /// Tells a worker's user if training gives its table away.
    pub(in crate::job) fn warn_of_training(&self, family: FamilyKind, context: &RunContext) {
        self.warn_of_table(family.exposure(), context);
    }

    /// Tells a worker's user if scoring with this model gives more away than it need.
    pub(in crate::job) fn warn_of_scoring(&self, scorer: &dyn Scorer, context: &RunContext) {
        if let Some(bits) = scorer.bits_of_rows() {
            self.warn_of_table(&format!("gets {bits} for each row"), context);
        }
    }

    fn warn_of_table(&self, exposure: &str, context: &RunContext) {
        if self.protect != Protect::Both {
            let level = self.protect.name();
            let idle = if self.sums.or(self.max_inputs).is_some() {
                " Its `sums` and `max_inputs` bound nothing."
            } else {
                ""
            };
            context.warn(format_args!(
                "its table is not protected: with `protect = \"{level}\"`, the coordinator {exposure}.{idle}"
            ));
        }
    }
}

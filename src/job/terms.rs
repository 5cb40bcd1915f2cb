//! All that one node allows. Its own copy of the job decides, and it asks here before it sends anything of its own.

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};

use crate::family::{FamilyKind, Protect, Scorer};

#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    /// The level that this node runs at.
    pub(super) protect: Protect,
    pub(super) min_overlap: Option<usize>,
    /// Whether it names its columns, and takes part in explaining rows by column.
    pub(super) explain: bool,
    /// How many rows it serves in a day, in all and of one id.
    pub(super) quota: u64,
    pub(super) repeats: u32,
}

impl Terms {
    /// Those of a party that sets none of its own.
    pub(super) fn usual(protect: Protect) -> Self {
        Self { protect, min_overlap: None, explain: false, quota: u64::MAX, repeats: 10 }
    }

    /// Refuses a model that cannot have this node's level with so many `workers`. No level is ever lowered unasked.
    pub(super) fn check_level(&self, family: FamilyKind, workers: usize) -> Result<()> {
        let (level, exposure) = (self.protect.name(), family.exposure());
        let problem = if !family.can_protect() && self.protect != Protect::None {
            format!(
                "this model is a network, and a network cannot run with `protect = \"{level}\"`. Train another kind, or write \
                 `protect = \"none\"` under [privacy]. Workers can then read the labels, and the coordinator {exposure}."
            )
        } else if workers > 1 && self.protect == Protect::Both {
            format!(
                "`protect = \"both\"` needs one worker, and this job has {workers}. To go on, write \
                 `protect = \"labels\"` under [privacy]. The labels then stay hidden, but the coordinator {exposure}."
            )
        } else {
            return Ok(());
        };
        Err(Error::input(problem))
    }

    /// Refuses to work on too few `shared` rows, out of this node's `total`. `advice` ends the message.
    pub(super) fn check_overlap(&self, shared: usize, total: usize, advice: impl Fn() -> String) -> Result<()> {
        let Some(least) = self.min_overlap.filter(|&least| shared < least) else { return Ok(()) };
        let problem = format!("only {shared} of its {total} rows are shared, and its `min_overlap` is {least}");
        Err(Error::new(Cause::TooFewShared, format!("{problem}. {}", advice())))
    }

    /// Whether it may serve an id once more, after so many rows `in_all` today, and so many `of_id`.
    pub(super) fn may_serve(&self, in_all: u64, of_id: u32) -> bool {
        in_all < self.quota && of_id < self.repeats
    }

    /// Tells the coordinator's user if training gives the labels away.
    pub(super) fn warn_of_labels(&self, family: FamilyKind, context: &RunContext) {
        if self.protect == Protect::None {
            let advice = if family.can_protect() { "Remove `protect`" } else { "See `label_epsilon`, or use trees" };
            context.warn(format_args!(
                "the labels are not protected: workers can read them from their cotangents. {advice}."
            ));
        }
    }

    /// Tells a worker's user if training gives its table away.
    pub(super) fn warn_of_training(&self, family: FamilyKind, context: &RunContext) {
        self.warn_of_table(family.exposure(), context);
    }

    /// Tells a worker's user if scoring with this model gives more away than it need.
    pub(super) fn warn_of_scoring(&self, scorer: &dyn Scorer, context: &RunContext) {
        if scorer.has_split_bits() {
            self.warn_of_table("gets its splits' bit for each row", context);
        }
    }

    fn warn_of_table(&self, exposure: &str, context: &RunContext) {
        if self.protect != Protect::Both {
            let level = self.protect.name();
            context.warn(format_args!(
                "its table is not protected: with `protect = \"{level}\"`, the coordinator {exposure}."
            ));
        }
    }
}

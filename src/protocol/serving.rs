//! The messages that frame each batch of served rows. Between them, the model's family has its usual conversation.

use base::cause::Term;
use bincode::{Decode, Encode};

use super::encoding::{Bulk, List};
use super::{Message, kind};

/// The most rows in one batch.
pub(crate) const BATCH_ROWS: usize = 256;

/// A hash of the digest of the run that trained a model.
pub(crate) type RunHash = [u8; 32];

/// The requests that follow are about these rows, which they number from zero. Answered by `Found`.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Ask {
    pub(crate) model: RunHash,
    /// In UTF-8. An empty one asks for a blank row. A worker without a table is sent none.
    pub(crate) ids: List<Bulk<u8>>,
}

/// What became of a row that was to be scored. Unless a served one is `Ok`, a worker goes on with a blank row in its
/// place. Of several parties' answers, the last in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(crate) enum Status {
    Ok,
    /// A worker is away, or cannot keep its count just now.
    Unavailable,
    OverQuota,
    Invalid,
    Unmatched,
}

impl Status {
    pub(crate) const ALL: [Self; 5] = [Self::Ok, Self::Unavailable, Self::OverQuota, Self::Invalid, Self::Unmatched];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unavailable => "unavailable",
            Self::OverQuota => "over-quota",
            Self::Invalid => "invalid",
            Self::Unmatched => "unmatched",
        }
    }
}

/// From a worker. It may come before any other message, so the coordinator need not wait for it before it goes on.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Notice {
    /// The models that it can serve. This is its first message, and comes again whenever they change.
    Holding(List<RunHash>),
    Found {
        rows: List<Status>,
        has_drifted: bool,
        /// The term that has refused some of the rows.
        refusing: Option<Term>,
    },
}

/// What a worker's latest notices said.
#[derive(Default)]
pub(crate) struct Notices {
    pub(crate) models: Option<Vec<RunHash>>,
    pub(crate) found: Option<Vec<Status>>,
    /// Whether the rows that it served lately are unlike those of training.
    pub(crate) has_drifted: bool,
    /// The term by which it last refused rows, and those that the coordinator's user has been told of.
    refusing: Option<Term>,
    told: Vec<Term>,
}

impl Notices {
    /// Gives each term that refuses rows once.
    pub(crate) fn take_new_refusal(&mut self) -> Option<Term> {
        self.refusing.take().filter(|term| !self.told.contains(term)).inspect(|&term| self.told.push(term))
    }

    pub(super) fn take_in(&mut self, notice: Notice) {
        match notice {
            Notice::Holding(List(models)) => self.models = Some(models),
            Notice::Found { rows, has_drifted, refusing } => {
                self.found = Some(rows.0);
                self.has_drifted = has_drifted;
                self.refusing = refusing;
            }
        }
    }
}

impl Message for Ask {
    const PREFIX: &[u8] = &[kind::SERVING];
}

impl Message for Notice {
    const PREFIX: &[u8] = &[kind::SERVING];
}

//! Where a node runs, which decides whether its terms bind and whether it keeps a ledger.

use std::path::{Path, PathBuf};

use base::error::Result;
use base::node::NodeId;
use base::stop::Stop;

use crate::job::Job;
use crate::ledger::{Holder, Ledger, Mirror};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stance {
    /// Its peers are other people's.
    Apart,
    /// One command runs every party, and so holds every table. It says what two sites would refuse.
    Together,
    /// The same in silence, for a run that had its figures from sums or from rows.
    Replay { from_sums: bool },
}

#[derive(Clone)]
pub(crate) struct Site {
    pub(super) stance: Stance,
    /// The folder that ledgers are kept under.
    root: Option<PathBuf>,
    mirror: Option<Mirror>,
}

impl Site {
    /// A party's own machine.
    pub(crate) fn apart(ledger: &Path, mirror: Option<Mirror>) -> Self {
        Self { stance: Stance::Apart, root: Some(ledger.into()), mirror }
    }

    pub(crate) fn together() -> Self {
        Self { stance: Stance::Together, root: None, mirror: None }
    }

    /// For a party that serves beside the others. It still holds callers to `quota` and `repeats`.
    pub(crate) fn together_with_counts(out: &Path) -> Self {
        Self { root: Some(out.join("counts")), ..Self::together() }
    }

    pub(crate) fn replay(from_sums: bool) -> Self {
        Self { stance: Stance::Replay { from_sums }, ..Self::together() }
    }

    /// Whether its terms refuse work, and do not only say so.
    pub(in crate::job) fn binds(&self) -> bool {
        self.stance == Stance::Apart
    }

    /// Whether a worker under `both` keeps rows' scores out of training and evaluation.
    pub(super) fn opens_only_sums(&self) -> bool {
        matches!(self.stance, Stance::Apart | Stance::Replay { from_sums: true })
    }

    /// A `node`'s ledger for each of its peers, if it keeps any.
    pub(crate) fn ledgers(&self, job: &Job, node: NodeId, stop: &Stop) -> Result<Vec<Ledger>> {
        let peers = job.scoring_roster().ids().filter(|peer| peer.is_coordinator() != node.is_coordinator());
        let open = |(root, peer): (&PathBuf, NodeId)| {
            let key = job.links.keys.get(peer.index()).map(|key| key.public.to_string());
            let holder = Holder { party: job.name(node).into(), peer: job.name(peer).into(), key };
            let mut ledger = Ledger::open_for_job(root, &holder, &job.path, stop)?;
            ledger.mirror.clone_from(&self.mirror);
            Ok(ledger)
        };
        self.root.iter().cycle().zip(peers).map(open).collect()
    }
}

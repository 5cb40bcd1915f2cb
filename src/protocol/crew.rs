//! The parts that workers play in computing on shares.

use base::node::NodeId;
use table::Workers;

/// The coordinator and the *lead* hold the shares. Every other worker with a table is a *follower*, which lends its columns to them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crew {
    pub(crate) lead: NodeId,
    pub(crate) followers: Workers,
}

impl Default for Crew {
    fn default() -> Self {
        Self { lead: NodeId::worker(0), followers: 0 }
    }
}

/// Those in a set of `workers`, in the job's order.
pub(crate) fn members(workers: Workers) -> impl Iterator<Item = NodeId> + Clone {
    NodeId::all(Workers::BITS as usize).filter(move |node| workers & node.bit() != 0)
}

impl Crew {
    pub(crate) fn has_followers(self) -> bool {
        self.followers != 0
    }

    pub(crate) fn is_follower(self, node: NodeId) -> bool {
        self.followers & node.bit() != 0
    }

    /// The lead and the followers.
    pub(crate) fn workers(self) -> Workers {
        self.lead.bit() | self.followers
    }
}

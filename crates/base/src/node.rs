//! Which node of a run.

use std::ops::{Index, IndexMut};

use bincode::{Decode, Encode};

/// The coordinator, or one of the workers in the order that the job lists them.
///
/// A list "by node" starts with the coordinator's entry, and can be indexed with this type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct NodeId(u8);

impl NodeId {
    pub const COORDINATOR: Self = Self(0);

    /// The node at `index` of a list by node.
    pub const fn at(index: usize) -> Self {
        assert!(index <= u8::MAX as usize, "a run has far fewer than 256 nodes");
        Self(index as u8)
    }

    /// The worker at `place` among the workers, counted from zero.
    pub const fn worker(place: usize) -> Self {
        Self::at(place + 1)
    }

    /// The coordinator, then each of `workers` workers.
    pub fn all(workers: usize) -> impl Iterator<Item = Self> + Clone {
        (0..=workers).map(Self::at)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Its place among the workers. The coordinator has none.
    pub fn place(self) -> Option<usize> {
        self.index().checked_sub(1)
    }

    /// A worker's bit in a set of workers. The coordinator has none.
    pub fn bit(self) -> u16 {
        self.place().map_or(0, |place| 1 << place)
    }

    pub fn is_coordinator(self) -> bool {
        self == Self::COORDINATOR
    }
}

impl<T> Index<NodeId> for [T] {
    type Output = T;

    fn index(&self, node: NodeId) -> &T {
        &self[node.index()]
    }
}

impl<T> Index<NodeId> for Vec<T> {
    type Output = T;

    fn index(&self, node: NodeId) -> &T {
        &self[node.index()]
    }
}

impl<T> IndexMut<NodeId> for Vec<T> {
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        &mut self[node.index()]
    }
}

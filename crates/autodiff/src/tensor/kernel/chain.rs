//! What a kernel is asked to compute.

/// Which factor of a product is stored transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `a` is m×k and `b` is k×n.
    Plain,
    /// `a` is k×m and `b` is k×n.
    TransposeLeft,
    /// `a` is m×k and `b` is n×k.
    TransposeRight,
}

/// A computation whose m×n outputs are each one chain of k fused multiply-adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Chain {
    Product(Layout),
    /// Its factors are stored as for `Layout::TransposeRight`.
    SquaredDistance,
}

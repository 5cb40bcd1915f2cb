//! The families, for code outside them that must say what each one discloses.

/// A job's `kind` names a model within its family.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum FamilyKind {
    #[default]
    Trees,
    /// Linear models and scorecards, fitted by L-BFGS.
    Linear,
    Network,
}

impl FamilyKind {
    /// Whether it has any level of protection but `none`, at which workers can read the labels and the scores.
    pub(crate) fn can_protect(self) -> bool {
        match self {
            Self::Trees | Self::Linear => true,
            Self::Network => false,
        }
    }

    /// What training below `both` shows of a worker's table. It completes "the coordinator ...".
    pub(crate) fn exposure(self) -> &'static str {
        match self {
            Self::Trees => "can rebuild which bin each of a worker's values is in",
            Self::Linear => "can rebuild a worker's standardised columns",
            Self::Network => "sees a worker's output on every row",
        }
    }
}

//! A job's `version`.

/// It fixes a job's defaults, how its files are read, and the form of its identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    One,
    #[default]
    Two,
}

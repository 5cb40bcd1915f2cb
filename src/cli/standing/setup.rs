//! What a standing worker is started with.

use std::ffi::OsString;
use std::path::Path;

use base::error::Result;
use base::node::NodeId;
use link::Settings;

use crate::job::Job;

/// It takes the place of `--proxy`.
pub(in crate::cli) const PROXY_VARIABLE: &str = "COTANGENT_PROXY";

/// The worker's job as its file now stands, and the settings of its links to each place.
pub(in crate::cli) struct Joined {
    pub(in crate::cli) job: Job,
    pub(in crate::cli) node: NodeId,
    pub(in crate::cli) links: Vec<Settings>,
}

pub(in crate::cli) struct Standing<'a> {
    pub(in crate::cli) config: &'a Path,
    pub(in crate::cli) join: &'a (dyn Fn() -> Result<Joined> + Sync),
    /// What each of its nodes is given, and what one that serves is given too.
    pub(in crate::cli) options: Vec<OsString>,
    pub(in crate::cli) serving_options: Vec<OsString>,
    /// It may hold a password, so it is kept off command lines.
    pub(in crate::cli) proxy: Option<&'a str>,
}

//! The layout of an image, from its root.

pub(super) const INIT: &str = "init";
pub(super) const MANIFEST: &str = "cotangent-guest.toml";
pub(super) const MODULES: &str = "modules";
pub(super) const NODE_FOLDER: &str = "node";
pub(super) const NODE_CONFIG: &str = "node.toml";
/// Where a job's node leaves its results, within its folder.
pub(super) const RESULTS: &str = "results";
/// Where it finds its ledger there.
pub(super) const LEDGER: &str = "ledger";

//! How much memory this process could ever have, and keeping its large lists on disk when they would take too much of that.

mod allocator;
mod limit;
mod spill;
mod trim;

pub use self::allocator::{Spilling, on_disk};
pub use self::limit::{describe, limit};
pub use self::spill::{budget, release, set_budget, start};
pub use self::trim::trim;

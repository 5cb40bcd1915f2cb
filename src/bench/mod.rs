//! What the benchmarks use that is not part of the library's interface. Nothing here is promised to last.

pub(crate) mod wiretap;

use std::io::{self, Write};
use std::path::Path;

use base::node::NodeId;
pub use mpc::measure_silent_ots as silent_transfers;
use table::{Layout, Table};

/// Trains a job into `out`, and writes all that its parties receive of protected messages and of matching ids. Each
/// message follows a byte for the node that it went to, and its length in four.
pub fn record_views(job: &Path, out: &Path, views: &mut impl Write) -> io::Result<()> {
    let mut written = Ok(());
    let mut record = |to: NodeId, message: &mut Vec<u8>| {
        if written.is_ok() {
            written =
                views.write_all(&[&[to.index() as u8][..], &(message.len() as u32).to_le_bytes(), message].concat());
        }
    };
    wiretap::train(job, out, &mut record).map_err(|error| io::Error::other(error.to_string()))?;
    written
}

/// Reads a table whose id is `id`, as a job of version 2 would, and gives how many rows it has.
pub fn load_table(path: &Path) -> io::Result<usize> {
    let layout = Layout { id: vec!["id".into()], ..Layout::default() };
    let table =
        Table::read(path, &layout, None, &Default::default()).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(table.ids().len())
}

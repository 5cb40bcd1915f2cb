//! Prints the seconds that reading one table takes, and its rows. `benches/loading.py` runs it.

use std::time::Instant;

use base::memory::{self, Spilling};
use dlmalloc::GlobalDlmalloc;
use table::{Layout, Table};

/// The program's own.
#[global_allocator]
static ALLOCATOR: Spilling<GlobalDlmalloc> = Spilling::new(GlobalDlmalloc);

fn main() -> base::error::Result<()> {
    let path = std::env::args().nth(1).expect("the first argument is a table");
    memory::start(|error| panic!("{error}"));
    let started = Instant::now();
    let layout = Layout { id: vec!["id".into()], ..Layout::default() };
    let rows = Table::read(path.as_ref(), &layout, None, &Default::default())?.ids().len();
    println!("{} {rows}", started.elapsed().as_secs_f64());
    Ok(())
}

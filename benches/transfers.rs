//! Random oblivious transfers a second, and bits for each, with one thread on each side. Setting up is included.

use std::time::Instant;

/// The program's own.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

const BATCH: usize = 1 << 14;

fn main() {
    println!("| Transfers | Millions a second | Bits each |\n|---:|---:|---:|");
    for batches in [640, 6400, 64_000] {
        let started = Instant::now();
        let (bytes, count) = (mpc::measure_silent_ots(batches, BATCH), (batches * BATCH) as f64);
        let rate = count / started.elapsed().as_secs_f64();
        println!("| {:.0} million | {:.0} | {:.2} |", count / 1e6, rate / 1e6, 8.0 * bytes as f64 / count);
    }
}

//! How many threads share the work. Each takes whole rows of a product, so their number changes no bit.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub const VARIABLE: &str = "COTANGENT_THREADS";
/// A thread is woken only for this many multiply-adds.
const LEAST_WORK: usize = 1 << 22;
/// The height of most tiles.
const ROW_UNIT: usize = 8;
/// How long a thread that has done its band stays awake for the others.
const SPIN: Duration = Duration::from_micros(200);

pub(super) fn from_environment() -> &'static Result<usize, String> {
    static CHOICE: LazyLock<Result<usize, String>> =
        LazyLock::new(|| match std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) {
            None => Ok(std::thread::available_parallelism().map_or(1, usize::from)),
            Some(text) => (text.to_str().and_then(|text| text.parse().ok()).filter(|count| (1..=1024).contains(count)))
                .ok_or_else(|| format!("{VARIABLE} is {text:?}. Unset it, or use a number from 1 to 1024.")),
        });
    &CHOICE
}

/// Starts the one pool of threads, which all parallel work shares, at the size that the environment allows.
pub fn start() -> Result<(), String> {
    let count = from_environment().clone()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build_global();
    pool.map_err(|error| format!("cannot start {count} threads: {error}. Set {VARIABLE} to fewer."))
}

/// Has `solve` fill bands of the result `out`, which has so many `rows`. Each row costs `work` multiply-adds.
pub(super) fn by_rows<T: Send>(out: &mut [T], rows: usize, work: usize, solve: impl Fn(Range<usize>, &mut [T]) + Sync) {
    let worthwhile = rows.saturating_mul(work) / LEAST_WORK;
    let threads = if worthwhile < 2 { 1 } else { worthwhile.min(*from_environment().as_ref().unwrap_or(&1)) };
    if threads == 1 {
        return solve(0..rows, out);
    }
    let (share, width) = (rows.div_ceil(threads).next_multiple_of(ROW_UNIT), out.len() / rows);
    let unfinished = AtomicUsize::new(rows.div_ceil(share));
    let fill = &|(band, first): (&mut [T], usize)| {
        solve(first..first + band.len() / width, band);
        unfinished.fetch_sub(1, Relaxed);
        // The others are about to finish, and another product may follow at once. Waking this thread would take longer.
        let since = Instant::now();
        while unfinished.load(Relaxed) > 0 && since.elapsed() < SPIN {
            std::thread::yield_now();
        }
    };
    let mut bands = out.chunks_mut(share * width).zip((0..).step_by(share));
    let own = bands.next();
    rayon::in_place_scope(|scope| {
        bands.for_each(|band| scope.spawn(move |_| fill(band)));
        own.into_iter().for_each(fill);
    });
}

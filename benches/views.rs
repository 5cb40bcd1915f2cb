//! Records what each party of a job receives, for `curious.py`: `views JOB OUT` prints the messages.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

fn main() -> io::Result<()> {
    let [job, out] = &Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from))[..] else {
        return io::stderr().write_all(b"Nothing is timed here. Use `benches/run curious`.\n");
    };
    let mut views = BufWriter::new(io::stdout().lock());
    cotangent::wiretap::record_views(job, out, &mut views).and_then(|()| views.flush())
}

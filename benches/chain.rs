//! Time and peak memory of a pullback along a chain, by its length. Linux only, for the memory.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use cotangent::{Builder, Op, Tensor};

const REPEATS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, length] = &arguments[..]
        && flag == "--length"
    {
        return measure(length.parse()?);
    }
    println!("| Operations | Build, ms | Pullback, ms | Both, ns an operation | Peak, MiB | Bytes an operation |");
    println!("|---:|---:|---:|---:|---:|---:|");
    // A process for each length, since a peak never falls.
    for length in ["10000", "100000", "1000000"] {
        if !Command::new(std::env::current_exe()?).args(["--length", length]).status()?.success() {
            return Err(format!("the chain of {length} operations failed").into());
        }
    }
    Ok(())
}

fn measure(length: usize) -> Result<(), Box<dyn Error>> {
    let idle_bytes = peak_bytes()?;
    let mut runs = vec![run(length)?];
    let bytes = peak_bytes()? - idle_bytes;
    for _ in 1..REPEATS {
        runs.push(run(length)?);
    }
    runs.sort_by(|a, b| (a[0] + a[1]).total_cmp(&(b[0] + b[1])));
    let [build_ms, pullback_ms] = runs[REPEATS / 2];
    let (each_ns, each_bytes) = ((build_ms + pullback_ms) * 1e6 / length as f64, bytes / length);
    let peak_mib = bytes as f64 / f64::from(1 << 20);
    println!("| {length} | {build_ms:.1} | {pullback_ms:.1} | {each_ns:.0} | {peak_mib:.1} | {each_bytes} |");
    Ok(())
}

/// Milliseconds to build and check a chain of `tanh` on one f64, and to pull it back.
fn run(length: usize) -> Result<[f64; 2], Box<dyn Error>> {
    let one = [Tensor::new(1, 1, vec![1.0])?];
    let started = Instant::now();
    let mut builder = Builder::new();
    let input = builder.input("x", 1, 1);
    let output = (0..length).fold(input, |wire, at| builder.apply(format!("y{at}"), Op::Tanh, &[wire]));
    let circuit = builder.finish(&[output])?;
    let built = Instant::now();
    std::hint::black_box(circuit.pull_back(&one, &one)?);
    Ok([built - started, built.elapsed()].map(|time| time.as_secs_f64() * 1e3))
}

/// The most memory that has been resident.
fn peak_bytes() -> Result<usize, Box<dyn Error>> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("/proc/self/status has no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<usize>()? * 1024)
}

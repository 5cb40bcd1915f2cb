//! What the machine, the control group and the process's own limits allow.

use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

/// The files with the limits of this process's control group and of those above it, under version 2 and version 1.
fn group_files() -> Vec<PathBuf> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let of_version = |(controller, file): (&str, &str)| {
        let own = groups.lines().find_map(|line| line.split_once(&format!(":{controller}:/"))).map_or("", |it| it.1);
        let root = Path::new("/sys/fs/cgroup").join(controller);
        Vec::from_iter(Path::new(own).ancestors().map(|group| root.join(group).join(file)))
    };
    [("", "memory.max"), ("memory", "memory.limit_in_bytes")].into_iter().flat_map(of_version).collect()
}

fn least(counts_swap: bool) -> u64 {
    let system = rustix::system::sysinfo();
    let [memory, swap] = [system.totalram, system.totalswap].map(|units| units * u64::from(system.mem_unit));
    let of_group = |path: PathBuf| std::fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    let memory = group_files().into_iter().filter_map(of_group).fold(memory, u64::min);
    let own = [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current);
    own.fold(memory + if counts_swap { swap } else { 0 }, u64::min)
}

/// In bytes: the least of the machine's memory with its swap, the control group's limit and the process's own.
pub fn limit() -> u64 {
    least(true)
}

/// The same without the swap.
pub(super) fn without_swap() -> u64 {
    least(false)
}

/// An amount of memory, for messages.
pub fn describe(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

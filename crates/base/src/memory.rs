//! How much memory this process could ever have.

use rustix::process::{Resource, getrlimit};

/// Where a container finds its limit, under version 2 and version 1 of control groups.
const GROUP_LIMITS: [&str; 2] = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

/// In bytes: the least of the machine's memory with its swap, the container's limit and the process's own.
pub fn limit() -> u64 {
    let system = rustix::system::sysinfo();
    let [memory, swap] = [system.totalram, system.totalswap].map(|units| units * u64::from(system.mem_unit));
    let of_group = |path: &&str| std::fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
    let memory = GROUP_LIMITS.iter().filter_map(of_group).fold(memory, u64::min);
    let own = [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current);
    own.fold(memory + swap, u64::min)
}

/// An amount of memory, for messages.
pub fn describe(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

//! The `cotangent` program.

use base::memory::Spilling;
use dlmalloc::GlobalDlmalloc;

/// musl's allocator hands freed pages back to the kernel at once, so every training step would fault them in again.
#[global_allocator]
static ALLOCATOR: Spilling<GlobalDlmalloc> = Spilling::new(GlobalDlmalloc);

fn main() -> std::process::ExitCode {
    cotangent::main()
}

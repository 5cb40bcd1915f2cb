//! The `cotangent` program.

/// musl's allocator hands freed pages back to the kernel at once, so every training step would fault them in again.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    cotangent::main()
}

//! The `cotangent` program.

fn main() -> std::process::ExitCode {
    cotangent::main()
}

//! The `cotangent` binary.

fn main() {}

//! The program, used as people use it.

mod program;
mod pullback;
mod report;
mod study;
mod verify;

//! The program, used as people use it.

mod init;
mod jobs;
mod program;
mod pullback;
mod report;
mod study;
mod tables;
mod tutorial;
mod verify;

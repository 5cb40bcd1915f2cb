//! The program, used as people use it.

mod init;
mod jobs;
mod links;
mod privacy;
mod program;
mod pullback;
mod relay;
mod report;
mod study;
mod tables;
mod tutorial;
mod verify;

//! Every check, made to fail on a small run.

mod damage;
mod forgery;
mod sample;
mod two_runs;

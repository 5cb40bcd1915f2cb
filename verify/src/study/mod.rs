//! The checks on a study, from its logged definition and the documented protocol alone.
//!
//! They rely on the generic checks: the nodes share one definition, and both ends of a link give the same account.

mod checksums;
mod definition;
mod sequence;
mod traffic;

use definition::Definition;
pub(crate) use sequence::{Cell, Findings};

use crate::fault::Fault;
use crate::run::Run;

pub(crate) const CHECKS: [&str; 5] = [
    "each node's data and the tables have the checksums of the definition and of the published datasets",
    "segments and outcomes come in the order that the definition gives, with one test for each selection",
    "every budget was kept: each link's requests, rows, tapes, messages and bytes follow from definition and protocol",
    "rates follow the grid, and each test is of the configuration with the lowest final validation loss",
    "the table is the mean of the tests",
];

pub(crate) fn check(run: &Run) -> Result<Findings, Fault> {
    let log = run.coordinator();
    let definition = Definition::of(log.start()).map_err(|what| log.fault(log.first_line(), what))?;
    checksums::check(run, &definition)?;
    sequence::check(log, &definition)
}

//! Finds the first place where two runs differ.

use crate::difference::Difference;
use crate::fault::Fault;
use crate::log::{Entry, Log};
use crate::protected;
use crate::record::Record;
use crate::run::{COORDINATOR, Run};

impl Run {
    /// Checks that two runs agree on every computation record of every node. It does not [`check`](Self::check) either.
    pub fn compare(&self, other: &Run) -> Result<(), Fault> {
        logs(self.coordinator(), other.coordinator())?;
        for log in &self.logs()[1..] {
            logs(log, counterpart(log, other)?)?;
        }
        other.logs()[1..].iter().try_for_each(|log| counterpart(log, self).map(drop))?;
        protected::compare(self, other)
    }
}

fn counterpart<'a>(log: &Log, other: &'a Run) -> Result<&'a Log, Fault> {
    other.logs().iter().find(|theirs| theirs.path.file_name() == log.path.file_name()).ok_or_else(|| {
        let beside = other.coordinator().path.display();
        log.fault(log.first_line(), format!("the runs differ: this node has no log beside {beside}"))
    })
}

fn logs(ours: &Log, theirs: &Log) -> Result<(), Fault> {
    let unmatched = |long: &Log, line, short: &Log| {
        let end = short.place(short.last_line());
        long.fault(line, format!("the runs differ: the other log ends at {end}, without this record"))
    };
    let (mut left, mut right) = (ours.computation(), theirs.computation());
    loop {
        match (left.next(), right.next()) {
            (None, None) => return Ok(()),
            (Some(entry), None) => return Err(unmatched(ours, entry.line, theirs)),
            (None, Some(entry)) => return Err(unmatched(theirs, entry.line, ours)),
            // A worker's digest may be salted. The coordinators' have been compared.
            (Some(Entry { record: Record::End(_), .. }), Some(Entry { record: Record::End(_), .. }))
                if ours.start().node != COORDINATOR => {}
            (Some(here), Some(there)) => {
                if let Some(found) = Difference::between(&here.record, &there.record) {
                    let place = theirs.place(there.line);
                    return Err(ours.fault(here.line, format!("the runs differ: {found} at {place}")));
                }
            }
        }
    }
}

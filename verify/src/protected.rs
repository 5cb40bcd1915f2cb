//! Protected messages: the two ends of a link must agree on their bytes, and two runs only on their sizes.

use std::collections::BTreeMap;

use serde_json::json;

use crate::difference::Difference;
use crate::fault::{Fault, MIXED};
use crate::log::Log;
use crate::record::{Flow, Protected, Record};
use crate::run::Run;

const CHECK: &str = "both ends of each link give the same account of its protected messages";

/// By segment and attempt, each with its line.
fn records(log: &Log) -> BTreeMap<(u32, &str), (u64, &Protected)> {
    let protected = log.entries.iter().filter_map(|entry| match &entry.record {
        Record::Protected(record) => Some(((record.segment, record.attempt.as_str()), (entry.line, record))),
        _ => None,
    });
    protected.collect()
}

fn was_resumed(run: &Run) -> bool {
    run.logs().iter().flat_map(Log::records).any(|record| matches!(record, Record::Resumed { .. }))
}

fn was_tallied(run: &Run) -> bool {
    run.coordinator().records().any(|record| matches!(record, Record::Tallied))
}

/// Gives the check's name, unless the run sent no protected messages.
pub(crate) fn check(run: &Run) -> Result<Option<&'static str>, Fault> {
    let (coordinator, ours) = (run.coordinator(), records(run.coordinator()));
    for worker in &run.logs()[1..] {
        let (name, theirs) = (&worker.start().node, records(worker));
        // A node that crashed may not have logged its attempt's last segments.
        if !was_resumed(run) && !ours.keys().eq(theirs.keys()) {
            let problem = format!("its protected messages are not those of the coordinator's run. {MIXED}");
            return Err(worker.fault(theirs.values().next().map_or(worker.last_line(), |(line, _)| *line), problem));
        }
        for (&(line, here), &(our_line, there)) in theirs.iter().filter_map(|(key, here)| Some((here, ours.get(key)?)))
        {
            let [here, there] =
                [here, there].map(|record| json!({"protect": record.protect, "link": record.links.get(name)}));
            if let Some(found) = Difference::between(&here, &there) {
                let place = coordinator.place(our_line);
                return Err(worker
                    .fault(line, format!("the link's two ends disagree on protected messages: {found} at {place}")));
            }
        }
    }
    Ok((!ours.is_empty()).then_some(CHECK))
}

/// Unbroken runs at one level of protection send messages of the same number and size, if they judge their models alike.
pub(crate) fn compare(ours: &Run, theirs: &Run) -> Result<(), Fault> {
    if was_resumed(ours) || was_resumed(theirs) || was_tallied(ours) != was_tallied(theirs) {
        return Ok(());
    }
    let [here, there] = [ours, theirs].map(|run| records(run.coordinator()).into_values());
    for ((line, here), (their_line, there)) in
        here.zip(there).filter(|((_, here), (_, there))| here.protect == there.protect)
    {
        let size = |flow: &Flow| json!({"messages": flow.messages, "bytes": flow.bytes});
        let sizes = |record: &Protected| {
            let links = record.links.iter();
            BTreeMap::from_iter(
                links.map(|(name, it)| (name.clone(), json!({"down": size(&it.down), "up": size(&it.up)}))),
            )
        };
        if let Some(found) = Difference::between(&sizes(here), &sizes(there)) {
            let place = theirs.coordinator().place(their_line);
            return Err(ours
                .coordinator()
                .fault(line, format!("the runs differ in the sizes of protected messages: {found} at {place}")));
        }
    }
    Ok(())
}

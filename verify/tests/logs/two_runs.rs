//! Comparing runs.

use cotangent_verify::{Fault, Run};
use serde_json::json;

use crate::sample::{Sample, fails};

fn compare(ours: &Sample, theirs: &Sample) -> Result<(), Fault> {
    Run::read(ours.write().path())?.compare(&Run::read(theirs.write().path())?)
}

#[test]
fn connection_and_alignment_records_may_differ() {
    let other = Sample::new()
        .insert("coordinator", 3, json!({"record": "time", "segment": 0, "seconds": 1.5}))
        .insert("a", 5, json!({"record": "frames", "sent": 7, "received": 8}))
        .insert("b", 2, json!({"record": "aligned", "rows": 9, "matched": 8}))
        .sealed();
    assert_eq!(other.check().unwrap(), Sample::new().check().unwrap());
    compare(&Sample::new(), &other).unwrap();
}

#[test]
fn a_consistent_forgery_passes_alone_and_is_placed_by_a_second_run() {
    let forged = Sample::new()
        .set("coordinator", 4, "/values/nll/1", json!(-0.0))
        .insert("coordinator", 3, json!({"record": "time", "segment": 0, "seconds": 1.5}))
        .sealed();
    forged.check().unwrap();
    let result = compare(&Sample::new(), &forged);
    fails(result.clone(), "coordinator.log:4", "values.nll[1] is 0.0 here and -0.0 at ");
    assert!(result.unwrap_err().to_string().ends_with("/coordinator.log:5"));
}

#[test]
fn workers_records_are_compared_too() {
    let other = Sample::new().set("b", 1, "/data", json!({"iris": "ff"}));
    fails(compare(&Sample::new(), &other), "b.log:1", "data.iris is absent here and \"ff\"");
}

#[test]
fn a_record_or_node_that_one_run_lacks_is_named_either_way_round() {
    let (whole, mut cut, mut fewer) = (Sample::new(), Sample::new(), Sample::new());
    cut.log("a").pop();
    fewer.0.remove("b");
    for (other, place, what) in [(cut, "a.log:4", "without this record"), (fewer, "b.log:1", "has no log")] {
        fails(compare(&whole, &other), place, what);
        fails(compare(&other, &whole), place, what);
    }
}

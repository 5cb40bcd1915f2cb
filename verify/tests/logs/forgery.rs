//! Logs whose chains are intact and whose content is wrong.

use serde_json::json;

use crate::sample::{Sample, fails};

#[test]
fn nodes_must_agree_on_the_job_and_the_digest() {
    for (line, pointer, value, what) in [
        (1, "/workers", json!(["b", "a"]), "workers[0]"),
        (1, "/protocol", json!(2), "protocol is 2 here and 1"),
        (1, "/task", json!("train"), "task"),
        (1, "/definition/seeds/1", json!(3), "definition.seeds[1] is 3 here and 2"),
        (1, "/role", json!("coordinator"), "role"),
        (4, "/digest", json!("00"), "digest is \"00\" here"),
    ] {
        fails(Sample::new().set("b", line, pointer, value).check(), &format!("b.log:{line}"), what);
    }
    let twice = Sample::new().set("coordinator", 1, "/workers", json!(["a", "a"]));
    fails(twice.check(), "coordinator.log:1", "two nodes");
}

#[test]
fn records_must_stand_in_their_places() {
    let mut run = Sample::new();
    let (start, outcome) = (run.log("a").remove(0), run.log("coordinator")[3].clone());
    fails(run.check(), "a.log:1", "not `start`");
    fails(Sample::new().insert("a", 2, start).check(), "a.log:2", "second `start`");
    fails(Sample::new().insert("a", 3, outcome.clone()).check(), "a.log:3", "only the coordinator");
    fails(Sample::new().insert("coordinator", 6, outcome).check(), "coordinator.log:6", "follows `end`");
}

#[test]
fn segments_must_be_consecutive_and_complete() {
    fails(Sample::new().set("a", 3, "/index", json!(2)).check(), "a.log:3", "segment 2 where 1");
    fails(Sample::new().set("a", 4, "/segments", json!(3)).check(), "a.log:4", "counts 3 segments");
    fails(Sample::new().set("a", 2, "/links", json!({})).check(), "a.log:2", "lists the links");
    fails(Sample::new().set("coordinator", 2, "/links", json!({})).check(), "coordinator.log:2", "lists the links");

    let mut short = Sample::new().set("coordinator", 5, "/segments", json!(1));
    short.log("coordinator").remove(2);
    fails(short.sealed().check(), "a.log:4", "segments is 2 here and 1");
}

#[test]
fn both_ends_of_a_link_must_agree() {
    for (field, value) in [
        ("down/bytes", json!(9)),
        ("down/messages", json!(9)),
        ("up/digest", json!("cd")),
        ("requests/forward", json!(9)),
        ("rows", json!(9)),
        ("tapes/released", json!([])),
    ] {
        let run = Sample::new().set("coordinator", 3, &format!("/links/b/{field}"), value).sealed();
        fails(run.check(), "b.log:3", &format!("disagree on segment 1: {}", field.replace('/', ".")));
    }
}

#[test]
fn a_log_from_another_run_of_the_same_job_fails() {
    let other = Sample::new().set_link(2, "up/digest", json!("cd"));
    other.check().unwrap();
    fails(Sample::new().check_with("a.log", other.text("a")), "a.log:2", "different runs");
    fails(Sample::new().check_with("b.log", other.text("b")), "b.log:4", "different runs");
}

#[test]
fn a_changed_outcome_breaks_the_digest() {
    let run = Sample::new().set("coordinator", 4, "/values/nll/0", json!(0.01));
    fails(run.check(), "coordinator.log:5", "the records before it give");
}

#[test]
fn every_tape_is_made_in_turn_and_ends_exactly_once() {
    for (line, field, value, place, what) in [
        (3, "tapes/made", json!([[5, 6]]), 3, "tape 5 is made where tape 4"),
        (3, "tapes/made", json!([[3, 6]]), 3, "tape 3 is made where tape 4"),
        (2, "tapes/made", json!([[4, 0]]), 2, "names no tape"),
        (2, "tapes/consumed", json!([[4, 5]]), 2, "tape 4 is consumed before it was made"),
        (2, "tapes/released", json!([[3, 5]]), 2, "tape 4 is released before it was made"),
        (3, "tapes/consumed", json!([[0, 3]]), 3, "tape 1 is consumed after"),
        (2, "tapes/released", json!([[1, 2]]), 2, "tape 1 is released after"),
        (3, "tapes/released", json!([[2, 3]]), 4, "tape 5 is left"),
        (3, "requests/reverse", json!(3), 3, "3 tapes are consumed by 3 reverse and 1 boost"),
        (3, "requests/boost", json!(u64::MAX), 3, "3 tapes are consumed by 2 reverse"),
    ] {
        fails(Sample::new().set_link(line, field, value).check(), &format!("a.log:{place}"), what);
    }
}

#[test]
fn four_billion_tapes_are_followed_as_ranges() {
    let run = Sample::new().set_link(3, "tapes/made", json!([[4, u32::MAX]]));
    let released = |end| json!([[2, 3], [5, end]]);
    let run = run.set_link(3, "tapes/released", released(u32::MAX));
    run.check().unwrap();
    fails(run.set_link(3, "tapes/released", released(u32::MAX - 1)).check(), "a.log:4", "tape 4294967294 is left");
}

#[test]
fn a_total_that_overflows_is_a_fault() {
    for field in ["up/bytes", "down/bytes", "requests/forward"] {
        fails(Sample::new().set_link(2, field, json!(u64::MAX)).check(), "a.log:3", "overflows");
    }
}

#[test]
fn a_summary_of_any_task_must_have_the_logs_digest() {
    let run = Sample::new();
    let summary = |digest: &str| format!("{{\n\"steps\": 3,\n\"digest\": \"{digest}\"\n}}");
    let report = run.check_with("summary.json", summary(&run.check().unwrap().digest)).unwrap();
    assert_eq!(report.checks.last().unwrap(), "summary.json has the logs' digest");
    fails(run.check_with("summary.json", summary("00")), "summary.json:3", "digest is \"00\" here");
    fails(run.check_with("summary.json", [0xff, 0xfe, b'{', 0]), "summary.json:1", "UTF-8");
}

#[test]
fn a_study_must_have_the_known_protocol_and_workers() {
    for (protocol, what) in [(9, "protocol 9"), (1, "a study's workers")] {
        let run = ["coordinator", "a", "b"].into_iter().fold(Sample::new(), |run, node| {
            let run = run.set(node, 1, "/task", json!("study")).set(node, 1, "/protocol", json!(protocol));
            run.set(node, 1, "/definition", json!({"version": 1}))
        });
        fails(run.sealed().check(), "coordinator.log:1", what);
    }
}

//! What can happen to a log between its node and the verifier.

use cotangent_verify::Run;
use serde_json::json;

use crate::sample::{Sample, fails};

#[test]
fn a_whole_run_passes_with_each_workers_totals() {
    let report = Sample::new().check().unwrap();
    assert_eq!((report.task.as_str(), report.segments, report.workers.len()), ("pullback", 2, 2));
    let totals = json!({"requests": {"boost": 1, "forward": 6, "reverse": 3}, "bytes_down": 200, "bytes_up": 140});
    assert_eq!(json!(report)["workers"]["b"], totals);
    assert!(report.to_string().contains("a: 200 bytes down, 140 up, 1 boost, 6 forward, 3 reverse"));
}

#[test]
fn kernel_chatter_and_crlf_pass() {
    let run = Sample::new();
    let mut bytes = b"\xff\xfe\0 noise root@cotangent/init\r\n".to_vec();
    for line in run.text("a").lines() {
        bytes.extend([b"[ 0.1] e1000: up\r\n[ 0.2] \xc3\x28", line.as_bytes(), b"\r\r\n"].concat());
    }
    bytes.extend(b"reboot: Power down");
    assert_eq!(run.check_with("a.log", bytes).unwrap(), run.check().unwrap());
}

#[test]
fn a_prefix_is_found_after_chatter_of_any_length() {
    let run = Sample::new();
    for length in (65_520..65_540).chain([17 << 20]) {
        run.check_with("a.log", "x".repeat(length) + &run.text("a")).unwrap();
    }
}

#[test]
fn a_log_resaved_by_an_editor_passes() {
    let run = Sample::new();
    for text in [run.text("a"), format!("\u{feff}{}", run.text("a").trim_end())] {
        run.check_with("a.log", &text).unwrap();
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            run.check_with("a.log", text.encode_utf16().flat_map(order).collect::<Vec<_>>()).unwrap();
        }
    }
}

#[test]
fn every_changed_digit_fails_on_its_line() {
    let run = Sample::new();
    let text = run.text("a");
    for (at, _) in text.match_indices(|c: char| c.is_ascii_digit()) {
        let mut bytes = text.clone().into_bytes();
        bytes[at] ^= 1;
        fails(run.check_with("a.log", bytes), &format!("a.log:{}", text[..at].matches('\n').count() + 1), "");
    }
}

#[test]
fn a_lost_doubled_or_reordered_record_fails() {
    let run = Sample::new();
    let text = run.text("a");
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let check = |order: &[usize]| {
        run.check_with("a.log", order.iter().fold("chatter\n".to_owned(), |text, &at| text + lines[at]))
    };
    fails(check(&[1, 2, 3]), "a.log:2", "lost");
    fails(check(&[0, 1, 1, 2, 3]), "a.log:4", "doubled");
    fails(check(&[0, 2, 1, 3]), "a.log:3", "out of order");
    fails(check(&[0, 1, 2]), "a.log:4", "without `end`");
}

#[test]
fn a_log_cut_anywhere_fails() {
    let run = Sample::new();
    let text = run.text("a");
    for length in (0..text.len() - 1).rev().step_by(7) {
        let fault = run.check_with("a.log", &text.as_bytes()[..length]).unwrap_err().to_string();
        assert!(fault.contains("/a.log:") && (fault.contains("cut") || fault.contains("empty")), "{fault}");
    }
}

#[test]
fn an_empty_log_fails_only_if_it_is_a_nodes() {
    let run = Sample::new();
    fails(run.check_with("a.log", ""), "a.log:1", "empty");
    fails(run.check_with("coordinator.log", "Kernel panic\n"), "coordinator.log:1", "empty");
    run.check_with("qemu.log", b"warning \xff\n").unwrap();
}

#[test]
fn a_newer_format_is_named() {
    let run = Sample::new();
    fails(run.check_with("a.log", "@cotangent/12 anything\n"), "a.log:1", "format is @cotangent/12");
}

#[test]
fn a_record_over_the_line_limit_is_refused() {
    let text = format!("\n@cotangent/1 {}", "x".repeat(16 << 20));
    fails(Sample::new().check_with("a.log", text), "a.log:2", "limit of 16 MiB");
}

#[test]
fn a_missing_or_extra_node_fails() {
    for (node, witness) in [("b", "coordinator.log:1"), ("coordinator", "a.log:1")] {
        let mut run = Sample::new();
        run.0.remove(node);
        fails(run.check(), witness, &format!("{node}.log is missing"));
    }
    let run = Sample::new();
    fails(run.check_with("copy.log", run.text("a")), "copy.log:1", "the log of \"a\"");
    let stranger = Sample::new().set("a", 1, "/node", json!("c")).text("a");
    fails(run.check_with("c.log", stranger), "c.log:1", "not among the workers");
}

#[test]
fn a_failed_run_gives_its_cause_as_plain_text() {
    for line in [1, 3] {
        let mut run = Sample::new().insert("b", line, json!({"record": "failed", "cause": "peer\u{1b}[2J left"}));
        run.0.remove("a");
        fails(run.check(), &format!("b.log:{line}"), r"the run failed: peer\u{1b}[2J left");
    }
}

#[test]
fn only_an_unreadable_folder_is_bad_input() {
    let dir = tempfile::tempdir().unwrap();
    assert!(Run::read(&dir.path().join("absent")).unwrap_err().is_input());
    assert!(!Run::read(dir.path()).unwrap_err().is_input());
}

#[test]
fn a_fault_serializes_as_file_line_and_message() {
    let fault = Sample::new().check_with("a.log", "").unwrap_err();
    let value = json!(fault);
    assert_eq!(value.as_object().unwrap().len(), 3);
    let (file, message) = (value["file"].as_str().unwrap(), value["message"].as_str().unwrap());
    assert_eq!(fault.to_string(), format!("{file}:{}: {message}", value["line"]));
}

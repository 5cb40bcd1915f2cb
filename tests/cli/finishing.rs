//! The end of a run: the joint model comes first, and each node can take up what is left by itself.

use std::fs;

use rustix::process::Signal;

use crate::program::{Background, Folder, eventually, free_address};
use crate::tables::{BRIEF, amount, job, rewrite, two_classes};

/// No node waits out these times, so a test that would have to never ends.
const FOR_EVER: &str = "[timeouts]\nstartup = 100000\npatience = 100000\n";

fn node(folder: &Folder, role: &str, address: &str) -> Background {
    folder.start(&format!("node --role {role} --config job.toml --address {address} --out run --resume"))
}

#[test]
fn a_baseline_that_fails_costs_only_the_comparison() {
    // The linear model that stands in for a circuit diverges at this rate, and the circuit does not.
    const CIRCUIT: &str = "inputs = [{ name = 'a', shape = ['batch', 1], on = 'w1' }, { name = 'w', shape = [1, 1] }]\n\
                           nodes = [{ name = 'small', op = 'scale', by = 0.1, args = ['a'] }, \
                           { name = 'amount', op = 'matmul', args = ['small', 'w'] }]\n\
                           outputs = [{ wire = 'amount' }]\n";
    let settings =
        format!("[model]\nkind = 'circuit'\nfile = 'model.toml'\n{BRIEF}optimizer = 'sgd'\nlearning_rate = 10\n");
    let folder = job(1, amount, &settings);
    folder.write("model.toml", CIRCUIT);
    let ended = folder.run("train job.toml --out run").succeeded();
    assert!(ended.stderr.contains("the model on its own columns failed") && ended.stdout.contains("RMSE"));
    assert!(folder.read("run/report.html").contains("could not be trained"));
    folder.run("predict job.toml --model run --out scores").succeeded();
    folder.run("verify run --replay --job job.toml").succeeded();
}

#[test]
fn a_coordinator_that_is_cut_off_after_the_workers_have_left_finishes_alone() {
    for signal in [Signal::KILL, Signal::TERM] {
        let folder = job(1, two_classes, &format!("{BRIEF}{FOR_EVER}[privacy]\nlabel_epsilon = 2\n"));
        folder.run("train job.toml --out whole").succeeded();
        folder.pipe("run/report.html.partial");
        let address = free_address();
        let coordinator = node(&folder, "coordinator", &address);
        node(&folder, "worker-feature", &address).wait().succeeded();
        eventually(|| folder.path("run/predictions.csv").exists());
        coordinator.signal(signal);
        assert_ne!(coordinator.wait().code, Some(0));
        let _ = fs::remove_file(folder.path("run/report.html.partial"));

        let ended = node(&folder, "coordinator", &address).wait().succeeded();
        assert!(ended.stderr.contains("finishes without the workers"), "{}", ended.stderr);
        for file in ["predictions.csv", "summary.json"] {
            assert_eq!(folder.read(&format!("run/{file}")), folder.read(&format!("whole/{file}")), "{file}");
        }
        // Around the findings stand the date, the warnings and the paths.
        let findings = |run: &str| {
            let page = folder.read(&format!("{run}/report.html"));
            page[page.find("Does the partners").unwrap()..page.find("What it spent").unwrap()].to_owned()
        };
        assert_eq!(findings("run"), findings("whole"));
        folder.run("verify run whole").succeeded();
    }
}

#[test]
fn a_finished_worker_says_so_without_waiting() {
    let folder = job(1, two_classes, &format!("{BRIEF}{FOR_EVER}"));
    folder.run("train job.toml --out run").succeeded();
    let ended = node(&folder, "worker-feature", &free_address()).wait().succeeded();
    assert!(ended.stderr.contains("had already finished"), "{}", ended.stderr);
}

#[test]
fn a_finished_run_is_not_passed_off_as_one_of_a_changed_table() {
    let folder = job(1, two_classes, BRIEF);
    folder.run("train job.toml --out run").succeeded();
    for entry in fs::read_dir(folder.path("run")).unwrap().map(|entry| entry.unwrap().path()) {
        if entry.extension().is_some_and(|end| end == "checkpoint") {
            fs::remove_file(entry).unwrap();
        }
    }
    let refused = |file: &str, change: &dyn Fn()| {
        let before = folder.read(file);
        change();
        folder.run("train job.toml --out run --resume").failed(2, &[file, "changed since this run began"]);
        folder.write(file, before);
    };
    refused("w1.csv", &|| rewrite(&folder, "w1.csv", |rows| rows[5][1] = "0.5".into()));
    refused("w1.csv", &|| rewrite(&folder, "w1.csv", |rows| drop(rows.pop())));
    refused("labels.csv", &|| folder.edit("labels.csv", "yes", "no"));
    refused("job.toml", &|| folder.edit("job.toml", "steps", "class_weights = 'balanced'\nsteps"));
    // The same rows, saved another way, are the same table.
    rewrite(&folder, "w1.csv", |rows| rows[1..].reverse());
    folder.run("train job.toml --out run --resume").succeeded();
    folder.run("verify run --replay --job job.toml").succeeded();
}

#[test]
fn a_baseline_that_has_twice_ended_the_process_is_left_out() {
    let folder = job(1, two_classes, BRIEF);
    folder.write("run/baseline.attempts", "..");
    assert!(folder.run("train job.toml --out run --resume").succeeded().stderr.contains("ended the process twice"));
    assert!(!folder.path("run/baseline.attempts").exists());
    assert!(folder.run("verify run --replay --job job.toml").succeeded().stdout.contains("own model, which it lacks"));
}

#[test]
fn a_worker_fails_with_a_coordinator_that_cannot_store_its_shard_and_both_resume() {
    let (folder, address) = (job(1, two_classes, &format!("{BRIEF}{FOR_EVER}")), free_address());
    let start = || ["coordinator", "worker-feature"].map(|role| node(&folder, role, &address));
    fs::create_dir_all(folder.path("run/coordinator.safetensors.partial")).unwrap();
    start().into_iter().for_each(|node| drop(node.wait().failed(1, &["cannot write"])));
    fs::remove_dir(folder.path("run/coordinator.safetensors.partial")).unwrap();
    start().into_iter().for_each(|node| drop(node.wait().succeeded()));
    folder.run("verify run --replay --job job.toml").succeeded();

    fs::remove_file(folder.path("run/w1.log")).unwrap();
    folder.run("train job.toml --out run --resume").failed(2, &["w1", "Put its files back"]);
}

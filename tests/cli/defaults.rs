//! There is one set of defaults, and no slip in a job lowers its protection.

use crate::program::free_address;
use crate::tables::{BRIEF, bare, job, two_classes};

#[test]
fn the_version_selects_nothing() {
    let folder = bare(1, two_classes, "[train]\nsteps = 2\n");
    let (text, first) = (folder.read("job.toml"), folder.json("train job.toml"));
    assert_eq!([&first["kind"], &first["protect"]], ["trees", "both"]);
    for version in [1, 2] {
        folder.write("job.toml", format!("version = {version}\n{text}"));
        assert_eq!(folder.json("train job.toml"), first);
    }
    folder.write("job.toml", format!("version = 3\n{text}"));
    folder.run("train job.toml").failed(2, &["`version` is 3"]);
}

#[test]
fn the_kind_alone_picks_the_family_and_a_key_of_another_is_refused() {
    let linear = bare(1, two_classes, "[model]\nkind = 'linear'\n[train]\nsteps = 1").json("train job.toml");
    assert_eq!([&linear["kind"], &linear["protect"]], ["linear", "both"]);
    let refused = [
        ("[train]\nepochs = 3", "`epochs` has no effect on trees"),
        ("[train]\nbatch = 8", "`batch` has no effect on trees"),
        ("[train]\noptimizer = 'sgd'", "`optimizer` has no effect on trees"),
        ("[model]\nhidden = [3]", "`hidden` has no effect unless `kind` is \"mlp\""),
        ("[model]\nkind = 'linear'\n[train]\nlearning_rate = 0.1", "`learning_rate` has no effect on L-BFGS"),
        ("[model]\nkind = 'linear'\n[train]\nepochs = 3", "`epochs` has no effect on L-BFGS"),
        ("[model]\nkind = 'linear'\nbins = 8", "`bins` has no effect"),
        ("[model]\nkind = 'scorecard'\n[train]\noptimizer = 'adam'", "lbfgs"),
        ("[model]\nkind = 'mlp'\n[train]\noptimizer = 'lbfgs'", "needs `kind"),
        ("[model]\nloss = 'hinge'", "expected one of \"logistic\", \"squared\""),
        ("[model]\nloss = 'squared'", "is not a number"),
        ("[model]\ndepth = 11", "from 1 to 10"),
        ("[model]\nbins = 1", "`bins` is 1"),
    ];
    for (settings, saying) in refused {
        bare(1, two_classes, settings).run("train job.toml").failed(2, &[saying]);
    }
}

#[test]
fn a_job_that_cannot_hide_both_sides_is_told_the_line_to_write_and_its_cost() {
    let cases = [
        (1, "[model]\nkind = 'mlp'", ["protect = \"none\"", "read the labels"]),
        (1, "[model]\nkind = 'linear'\n[train]\noptimizer = 'adam'", ["protect = \"none\"", "read the labels"]),
        (1, "[model]\nkind = 'rbf'\n[privacy]\nprotect = 'labels'", ["protect = \"none\"", "read the labels"]),
    ];
    for (workers, settings, saying) in cases {
        let folder = bare(workers, two_classes, settings);
        folder.run("train job.toml --out run").failed(2, &saying);
        assert!(!folder.path("run").exists(), "{settings}");
    }
}

#[test]
fn a_stored_network_scores_only_where_a_nodes_own_copy_allows_it() {
    let folder = job(1, two_classes, BRIEF);
    folder.run("train job.toml --out run").succeeded();
    folder.write("usual.toml", bare(1, two_classes, "").read("job.toml"));
    let address = free_address();
    let node = |name, task| format!("node --name {name} --config usual.toml --address {address} {task} run --out new");
    let lines = [
        "predict usual.toml --model run".into(),
        "serve usual.toml --model run --listen 127.0.0.1:0".into(),
        node("w1", "--predict"),
        node("w1", "--serve"),
    ];
    for line in lines {
        folder.run(&line).failed(2, &["usual.toml", "a network cannot run with `protect = \"both\"`"]);
    }
}

#[test]
fn a_worker_keeps_its_own_level_whatever_the_coordinators_copy_says() {
    let (folder, address) = (bare(1, two_classes, BRIEF), free_address());
    folder.run("train job.toml --out model").succeeded();
    folder.write("lower.toml", folder.read("job.toml") + "[privacy]\nprotect = 'labels'\n");
    for (task, out) in [("", "trained"), ("--predict model", "scored")] {
        let line =
            |name, config| format!("node --name {name} --config {config} --address {address} --out {out} {task}");
        let _coordinator = folder.start(&line("coordinator", "lower.toml"));
        folder.run(&line("w1", "job.toml")).failed(2, &["privacy.protect"]);
    }
}

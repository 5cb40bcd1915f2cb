//! `protect = "both"` through every command.

use std::fs;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::Value;

use crate::program::{Folder, free_address};
use crate::tables::{Rule, amount, cells, many_classes, rewrite, strongest, tensor, two_classes};

const TREES: &str = "[model]\ndepth = 2\nbins = 4\n[train]\n";

fn with_level(folder: &Folder, level: &str) {
    folder.write(&format!("{level}.toml"), format!("{}[privacy]\nprotect = '{level}'\n", folder.read("job.toml")));
}

/// A party's cell: a number, a number that is often missing, a category, or a few whole numbers.
fn cell(kind: usize, value: f64, draws: &mut Rng) -> String {
    match kind {
        1 if draws.u8(..5) == 0 => String::new(),
        0 | 1 => format!("{value:.3}"),
        2 => format!("k{}", (value * 4.0) as u8),
        _ => format!("{}", (value * 3.0) as u8),
    }
}

/// Tables `labels.csv` and `w1.csv`, the same with other rows in `new`, and a job with drawn settings.
fn drawn_job(seed: u64) -> Folder {
    let (folder, draws) = (Folder::new(), &mut Rng::with_seed(seed));
    let (kind, classes) = (["trees", "linear", "scorecard", "trees"][seed as usize % 4], [2, 0, 3][seed as usize % 3]);
    let kinds = [draws.usize(..3), draws.usize(1..4)].map(|count| Vec::from_iter((0..count).map(|_| draws.usize(..4))));
    for (prefix, rows) in [("", draws.usize(60..260)), ("new-", 37)] {
        let header = |kinds: &Vec<usize>| String::from_iter((0..kinds.len()).map(|at| format!(",x{at}")));
        let mut texts = [format!("id,y{}\n", header(&kinds[0])), format!("id{}\n", header(&kinds[1]))];
        for row in 0..rows {
            let values = kinds.each_ref().map(|kinds| Vec::from_iter(kinds.iter().map(|_| draws.f64())));
            let sum = values.concat().iter().sum::<f64>() + draws.f64();
            let label = if classes == 0 { format!("{sum:.4}") } else { format!("c{}", (sum * 2.0) as usize % classes) };
            for (party, start) in [format!("r{row},{label}"), format!("r{row}")].into_iter().enumerate() {
                let cells = kinds[party].iter().zip(&values[party]).map(|(&kind, &value)| cell(kind, value, draws));
                texts[party] += &(Vec::from_iter([start].into_iter().chain(cells)).join(",") + "\n");
            }
        }
        ["labels.csv", "w1.csv"]
            .iter()
            .zip(texts)
            .for_each(|(name, text)| folder.write(&format!("{prefix}{name}"), text));
    }
    let mut maybe = |text: String| if draws.bool() { text + "\n" } else { String::new() };
    let searches = [
        "parallel_trees = 3\n",
        "thresholds = 'all'\n",
        "",
        "parallel_trees = 2\nthresholds = 1\n",
        "parallel_trees = 3\nthresholds = 2\n",
    ];
    let (floor, model) = match kind {
        "trees" => (
            maybe("min_leaf = 4".into()),
            format!(
                "depth = {}\nbins = {}\n{}{}",
                1 + (seed + 1) % 5 % 4,
                3 + seed % 7,
                maybe("columns = 2".into()),
                searches[seed as usize % 5]
            ),
        ),
        _ => Default::default(),
    };
    // Without `steps`, training stops by itself, which a high rate brings about soon.
    let train = [
        if seed % 8 < 3 && classes < 3 { String::new() } else { "steps = 6\n".into() },
        if kind == "trees" { "learning_rate = 0.33\n".into() } else { String::new() },
        maybe("penalty = 3".into()),
        if classes > 0 { maybe("class_weights = { c1 = 3 }".into()) } else { String::new() },
    ];
    let parties = "[coordinator]\ndata = 'labels.csv'\nid = 'id'\nlabel = 'y'\n\
                   [[worker]]\nname = 'w1'\nrole = 'worker-feature'\ndata = 'w1.csv'\nid = 'id'\n";
    let text = format!("seed = {seed}\n{parties}{floor}[model]\nkind = '{kind}'\n{model}[train]\n{}", train.concat());
    folder.write("job.toml", text);
    folder
}

#[test]
fn drawn_jobs_give_the_digest_shards_and_predictions_of_none() {
    let count = std::env::var("COTANGENT_JOBS").map_or(12, |text| text.parse().unwrap());
    for seed in 0..count {
        let folder = drawn_job(seed);
        let [plain, shared] = ["none", "both"].map(|level| {
            with_level(&folder, level);
            folder.write("new.toml", folder.read(&format!("{level}.toml")).replace("data = '", "data = 'new-"));
            let summary = folder.json(&format!("train {level}.toml --out {level}"));
            folder.run(&format!("predict new.toml --model {level} --out new-{level}")).succeeded();
            summary
        });
        assert_eq!(shared["protect"], "both");
        ["digest", "curve", "test"].iter().for_each(|field| assert_eq!(plain[field], shared[field], "seed {seed}"));
        for file in ["{}/coordinator.safetensors", "{}/w1.safetensors", "new-{}/predictions.csv", "new-{}/summary.json"]
        {
            let [plain, shared] =
                ["none", "both"].map(|level| fs::read(folder.path(&file.replace("{}", level))).unwrap());
            assert!(plain == shared, "seed {seed}: {file}");
        }
        let mut expected = cells(&folder, "none/predictions.csv");
        let split = expected[0].iter().position(|heading| heading == "split").unwrap();
        expected.iter_mut().filter(|row| row[split] == "train").for_each(|row| row[1..split].fill(String::new()));
        assert_eq!(cells(&folder, "both/predictions.csv"), expected, "seed {seed}");
        folder.run("verify both none --replay --job job.toml").succeeded();
    }
}

#[test]
fn it_is_the_default_for_one_worker_and_says_what_each_side_learned() {
    let folder = strongest(1, two_classes, &format!("{TREES}steps = 5\n"));
    let ended = folder.run("train job.toml --out run").succeeded();
    assert!(!ended.stderr.contains("warning") && !ended.stdout.contains("Warning"), "{}", ended.stderr);
    let report = folder.read("run/report.html");
    for text in
        ["Both sides were protected", "w1 learned the shapes of the trees of 5 steps", "scores of 120 validation"]
    {
        assert!(report.contains(text) && ended.stdout.contains(text), "{text}");
    }
    folder.edit("job.toml", "depth = 2", "depth = 4");
    let ended = folder.run("train job.toml --out deep").succeeded();
    assert!(ended.stdout.contains("Warning: the training rows are too few to hide"));
    assert!(
        ["coordinator", "w1"]
            .iter()
            .all(|node| ended.stderr.contains(&format!("{node}: warning: the training rows are too few")))
    );
}

/// The figure before `unit` in the last place that has one.
fn figure_before(line: &str, unit: &str) -> Option<f64> {
    line.rsplit_once(unit)?.0.rsplit(' ').next()?.replace(',', "").parse().ok()
}

#[test]
fn each_node_foretells_the_traffic() {
    let cases: [(&str, Rule, &str); 9] = [
        ("trees", many_classes, "both"),
        ("linear", amount, "both"),
        ("scorecard", two_classes, "labels"),
        ("linear", two_classes, "labels"),
        ("trees", amount, "none"),
        ("trees", two_classes, "both"),
        ("trees", amount, "both"),
        ("linear", two_classes, "both"),
        ("trees", two_classes, "labels"),
    ];
    for (kind, rule, level) in cases {
        let size = if kind == "trees" { "depth = 3\nbins = 16" } else { "" };
        let folder = strongest(
            1,
            rule,
            &format!("[model]\nkind = '{kind}'\n{size}\n[train]\nsteps = 15\n[privacy]\nprotect = '{level}'"),
        );
        let said = folder.run("train job.toml --out run").succeeded().stderr;
        assert!(kind != "trees" || said.contains(" left"), "{said}");
        let traffic = &serde_json::from_str::<Value>(&folder.read("run/summary.json")).unwrap()["traffic"];
        for node in ["coordinator", "w1"] {
            let line = said.lines().find(|line| line.starts_with(&format!("{node}: expect"))).unwrap();
            let line = line.split_once(" a step").unwrap().1;
            let bytes =
                figure_before(line, " MB").map_or_else(|| figure_before(line, " kB").unwrap() * 1e3, |it| it * 1e6);
            let foretold = [bytes, figure_before(line, " round trips").unwrap()];
            for (foretold, spent) in
                foretold.into_iter().zip(["bytes", "round_trips"].map(|key| traffic[key].as_f64().unwrap()))
            {
                assert!((0.9..1.1).contains(&(foretold / spent)), "{line}: {traffic}");
            }
        }
    }
}

#[test]
fn a_stopped_run_resumes_to_the_same_bits() {
    let folder = strongest(1, amount, &format!("{TREES}steps = 40\n"));
    with_level(&folder, "none");
    let whole = folder.json("train none.toml --out whole");
    let launcher = folder.start("train job.toml --out run");
    folder.await_text("run/coordinator.log", "\"checkpoint\"");
    launcher.signal(Signal::TERM);
    launcher.wait().failed(1, &["--resume"]);
    assert_eq!(folder.json("train job.toml --out run --resume")["digest"], whole["digest"]);
    assert!(folder.json("verify run whole")["runs"][0]["resumed"][0].as_u64().unwrap() > 0);
}

#[test]
fn a_worker_scores_below_both_only_if_its_own_job_says_so() {
    let (folder, address) = (strongest(1, two_classes, &format!("{TREES}steps = 2\n")), free_address());
    with_level(&folder, "labels");
    folder.run("train labels.toml --out run").succeeded();
    let line =
        |role, config| format!("node --role {role} --config {config} --address {address} --predict run --out new");
    let coordinator = folder.start(&line("coordinator", "labels.toml"));
    folder.run(&line("worker-feature", "job.toml")).failed(2, &["`privacy.protect`"]);
    assert!(
        folder.run(&line("worker-feature", "labels.toml")).succeeded().stderr.contains("its table is not protected")
    );
    coordinator.wait().succeeded();
}

/// Workers are told which rows train, and know the seed.
#[test]
fn the_drawn_split_says_nothing_of_the_labels() {
    for kind in ["trees", "linear", "scorecard"] {
        let folder = strongest(2, two_classes, &format!("[model]\nkind = '{kind}'\n[train]\nsteps = 1"));
        let parts = |run: &str| {
            folder.run(&format!("train job.toml --out {run}")).succeeded();
            Vec::from_iter(cells(&folder, &format!("{run}/predictions.csv")).into_iter().map(|mut row| row.pop()))
        };
        let first = parts("first");
        rewrite(&folder, "labels.csv", |rows| rows[1..99].iter_mut().for_each(|row| row[2] = "no".into()));
        assert_eq!(parts("second"), first, "{kind}");
    }
}

#[test]
fn a_guessed_score_cannot_be_checked_against_a_predictions_log() {
    for (model, is_checkable) in [("kind = 'trees'", false), ("kind = 'linear'", false), ("kind = 'mlp'", true)] {
        let folder = strongest(2, amount, &format!("[model]\n{model}\n[train]\nsteps = 1"));
        folder.run("train job.toml --out run").succeeded();
        rewrite(&folder, "labels.csv", |rows| rows.truncate(2));
        folder.run("predict job.toml --model run --out new").succeeded();
        let score: f64 = cells(&folder, "new/predictions.csv")[1][1].parse().unwrap();
        let guess = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(score.to_le_bytes()));
        assert_eq!(folder.read("new/coordinator.log").contains(&guess), is_checkable, "{model}");
    }
}

#[test]
fn a_workers_floor_holds_for_every_node_below_its_splits() {
    let folder = strongest(1, amount, "min_leaf = 30\n[model]\ndepth = 4\nbins = 8\n[train]\nsteps = 5");
    folder.run("train job.toml --out run").succeeded();
    // A row of this tensor is a node: its tree, its split's owner, and last its number of rows. Trees go level by
    // level.
    let nodes = tensor(&folder, "run/coordinator.safetensors", "nodes");
    let mut below_own_splits = 0;
    for tree in nodes.as_chunks::<7>().0.chunk_by(|a, b| a[0] == b[0]) {
        for (place, node) in tree.iter().enumerate().skip(1).filter(|(_, node)| node[6] > 0.0) {
            let above = std::iter::successors(Some(place), |place| Some(place.checked_sub(1)? / 2)).skip(1);
            let owners = Vec::from_iter(above.map(|place| tree[place][1]));
            assert!(!owners.contains(&1.0) || node[6] >= 30.0, "{node:?}");
            below_own_splits += usize::from(owners[0] == 0.0 && owners.contains(&1.0));
        }
    }
    assert!(below_own_splits > 5);
}

#[test]
fn a_workers_floor_holds_for_no_other_node() {
    let folder = strongest(1, two_classes, "min_leaf = 1000\n[train]\nsteps = 5\n[privacy]\nprotect = 'none'");
    let summary = folder.json("train job.toml");
    assert_eq!(summary["test"], summary["alone"]);
    assert!(summary["test"]["auc"].as_f64().unwrap() > 0.7);
    strongest(1, two_classes, "min_leaf = -1").run("train job.toml").failed(2, &["`min_leaf` is -1"]);
    strongest(1, two_classes, "min_leaf = 1\n[model]\nkind = 'linear'")
        .run("train job.toml")
        .failed(2, &["`min_leaf` has no effect"]);
}

#[test]
fn a_worker_without_a_table_needs_no_shares() {
    for kind in ["trees", "linear"] {
        let worker = "[[worker]]\nname = 'idle'\nrole = 'worker-model'";
        let folder = strongest(0, two_classes, &format!("{worker}\n[model]\nkind = '{kind}'\n[train]\nsteps = 5"));
        assert!(folder.json("train job.toml --out run")["traffic"]["bytes"].as_u64().unwrap() < 100_000);
        folder.run("predict job.toml --model run --out new").succeeded();
    }
}

#[test]
fn ten_classes_take_the_round_trips_of_two() {
    let tenths: Rule = |values| format!("c{}", (values.iter().sum::<f64>() * 5.0).rem_euclid(10.0) as u8);
    let [two, ten] = [two_classes, tenths].map(|rule| {
        strongest(1, rule, &format!("{TREES}steps = 8\n")).json("train job.toml --out run")["traffic"]["round_trips"]
            .as_u64()
            .unwrap()
    });
    assert!(two == ten && two < 80, "{two} and {ten}");
}

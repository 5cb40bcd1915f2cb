//! Several partners under `both`: a lead, and its followers.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::program::{Background, Ended, Folder, eventually, free_address};
use crate::server::{Server, expected};
use crate::tables::{bare, cells, predicted, rewrite, two_classes};

const KINDS: [&str; 3] = ["trees", "scorecard", "linear"];

/// Two to four partners, each of which lacks some rows. Some have no column that a linear model can use, and some jobs have a worker with no table.
fn drawn_job(seed: u64) -> Folder {
    let (folder, draws) = (Folder::new(), &mut Rng::with_seed(seed));
    let (kind, classes) = (["trees", "linear", "trees", "scorecard"][seed as usize % 4], [2, 0, 3][seed as usize % 3]);
    let workers = draws.usize(2..5);
    let widths =
        Vec::from_iter((0..=workers).map(|party| if seed % 5 == party as u64 { 0 } else { draws.usize(1..3) }));
    for (prefix, rows) in [("", draws.usize(120..240)), ("new-", 41)] {
        let values = Vec::from_iter((0..rows).map(|_| Vec::from_iter((0..2 * widths.len()).map(|_| draws.f64()))));
        for (party, &width) in widths.iter().enumerate() {
            let header = String::from_iter((0..width).map(|at| format!(",x{at}")));
            let mut text = format!("id,mail,{}{header}\n", if party == 0 { "y" } else { "same" });
            for (row, values) in values.iter().enumerate().filter(|_| party == 0 || draws.u8(..6) > 0) {
                let sum: f64 =
                    widths.iter().enumerate().map(|(it, &width)| values[2 * it..][..width].iter().sum::<f64>()).sum();
                let first = match classes {
                    _ if party > 0 => if row % 18 == 0 { "rare" } else { "usual" }.into(),
                    0 => format!("{sum:.4}"),
                    _ => format!("c{}", (sum * 1.5) as usize % classes),
                };
                // The last partner knows some customers by their mail alone.
                let id = if party == workers && row % 4 == 0 { format!("old{row}") } else { format!("r{row}") };
                let cells =
                    [format!(",{:.3}", values[2 * party]), format!(",k{}", (values[2 * party + 1] * 4.0) as u8)];
                text += &format!("{prefix}{id},{prefix}{row}@example.com,{first}{}\n", cells[..width].concat());
            }
            folder.write(&format!("{prefix}w{party}.csv"), text);
        }
    }

    let ids = if seed % 3 == 1 { "other_ids = { mail = 'email' }" } else { "ignore = ['mail']" };
    let mut text = format!("seed = {seed}\n[coordinator]\ndata = 'w0.csv'\nid = 'id'\nlabel = 'y'\n{ids}\n");
    text += if seed % 4 == 2 { "[[worker]]\nname = 'idle'\nrole = 'worker-model'\n" } else { "" };
    let (lead, explains) = (draws.usize(..=workers), draws.usize(..=workers));
    for party in 1..=workers {
        text += &format!(
            "[[worker]]\nname = 'w{party}'\nrole = 'worker-feature'\ndata = 'w{party}.csv'\nid = 'id'\n{ids}\n"
        );
        text += &format!("explain = {}\n", kind == "trees" || party != explains);
        text += if party == lead { "lead = true\n" } else { "" };
        text +=
            &if kind == "trees" && draws.bool() { format!("min_leaf = {}\n", draws.u8(1..4)) } else { String::new() };
    }
    let size =
        if kind == "trees" { format!("depth = {}\nbins = 5\nparallel_trees = 3", 2 + seed % 3) } else { String::new() };
    let ids = if draws.bool() { "hidden" } else { "shared" };
    folder.write(
        "job.toml",
        format!("{text}[model]\nkind = '{kind}'\n{size}\n[train]\nsteps = 5\n[privacy]\nids = '{ids}'\n"),
    );
    folder
}

#[test]
fn drawn_jobs_give_the_digest_shards_predictions_and_reasons_of_none() {
    for seed in 0..std::env::var("COTANGENT_JOBS").map_or(10, |text| text.parse().unwrap()) {
        let folder = drawn_job(seed);
        let [plain, shared] = ["none", "both"].map(|level| {
            let job = format!("{}protect = '{level}'", folder.read("job.toml"));
            folder.write("level.toml", &job);
            folder.write("new.toml", job.replace("data = '", "data = 'new-"));
            let summary = folder.json(&format!("train level.toml --out {level}"));
            folder.run(&format!("predict new.toml --model {level} --explain --out new-{level}")).succeeded();
            summary
        });
        ["digest", "curve", "test"].iter().for_each(|field| assert_eq!(plain[field], shared[field], "seed {seed}"));
        let shards = ["coordinator", "w1", "w2"].map(|party| format!("@/{party}.safetensors"));
        for file in shards.into_iter().chain(["new-@/predictions.csv".into(), "new-@/contributions.csv".into()]) {
            let [plain, shared] =
                ["none", "both"].map(|level| fs::read(folder.path(&file.replace('@', level))).unwrap());
            assert!(plain == shared, "seed {seed}: {file}");
        }
        folder.run("verify both none").succeeded();
    }
}

/// Three partners, which hold every row.
fn three(kind: &str, privacy: &str) -> Folder {
    let size = if kind == "trees" { "depth = 3\nbins = 8" } else { "" };
    bare(3, two_classes, &format!("[model]\nkind = '{kind}'\n{size}\n[train]\nsteps = 16\n[privacy]\n{privacy}\n"))
}

/// Adds `lines` to a worker's section.
fn set(folder: &Folder, worker: &str, lines: &str) {
    folder.edit("job.toml", &format!("name = '{worker}'"), &format!("name = '{worker}'\n{lines}"));
}

fn drop_rows(folder: &Folder, table: &str, rows: std::ops::Range<usize>) {
    rewrite(folder, table, |all| drop(all.drain(rows.start + 1..rows.end + 1)));
}

fn column(folder: &Folder, run: &str, name: &str) -> Vec<String> {
    let rows = cells(folder, &format!("{run}/predictions.csv"));
    let place = rows[0].iter().position(|heading| heading == name).unwrap();
    rows[1..].iter().map(|row| row[place].clone()).collect()
}

#[test]
fn a_row_that_some_partners_hold_gets_the_benefit_of_those() {
    for kind in KINDS {
        let folder = three(kind, "");
        assert_eq!(folder.json("train job.toml --out run")["lead"], "w1");
        // No partner lacked a row in training.
        drop_rows(&folder, "w1.csv", 0..200);
        drop_rows(&folder, "w3.csv", 0..10);
        drop_rows(&folder, "w2.csv", 0..5);
        folder.run("predict job.toml --model run --explain --out new").succeeded();
        let missing = column(&folder, "new", "missing_from");
        assert_eq!([0, 7, 100, 300].map(|row| &missing[row]), ["w1|w2|w3", "w1|w3", "w1", ""]);

        let (joint, alone) = (predicted(&folder, "new", "p_yes"), predicted(&folder, "new", "alone_p_yes"));
        assert_eq!(joint[..5], alone[..5]);
        let labels = cells(&folder, "labels.csv");
        let brier = |chances: &[f64]| {
            (10..200)
                .map(|row| chances[row] - f64::from(labels[row + 1][2] == "yes"))
                .map(|error| error * error)
                .sum::<f64>()
        };
        assert!(brier(&joint) < 0.85 * brier(&alone), "{kind}: {} and {}", brier(&joint), brier(&alone));
        let heading = cells(&folder, "new/contributions.csv").swap_remove(0).join(",");
        assert!(
            heading.ends_with(if kind == "trees" { "coordinator.x0,partners" } else { "coordinator.x0,w1,w2,w3" }),
            "{heading}"
        );
    }
}

#[test]
fn one_worker_with_a_table_leads() {
    let refused = |lines: &[(&str, &str)], saying| {
        let folder = three("trees", "");
        lines.iter().for_each(|(worker, line)| set(&folder, worker, line));
        folder.run("train job.toml").failed(2, &[saying]);
    };
    refused(&[("w1", "lead = true"), ("w3", "lead = true")], "w1 and w3 both have `lead = true`");
    refused(&["w1", "w2", "w3"].map(|worker| (worker, "lead = false")), "one must lead");
    bare(2, two_classes, "[[worker]]\nname = 'idle'\nrole = 'worker-model'\nlead = true")
        .run("train job.toml")
        .failed(2, &["`lead` has no effect on idle"]);

    let folder = three("linear", "");
    set(&folder, "w1", "lead = false");
    assert_eq!(folder.json("train job.toml")["lead"], "w2");
}

const PARTIES: [&str; 4] = ["coordinator", "w1", "w2", "w3"];

fn give_keys(folder: &Folder) {
    for party in PARTIES {
        let key = format!("key = '{}'", folder.run(&format!("keygen {party}.key")).succeeded().stdout.trim());
        if party == "coordinator" {
            folder.edit("job.toml", "label = ", &format!("{key}\nlabel = "))
        } else {
            set(folder, party, &key)
        }
    }
}

fn node(folder: &Folder, party: &str, address: &str, options: &str) -> Background {
    let config = if folder.path(&format!("{party}.toml")).exists() { party } else { "job" };
    folder.start(&format!(
        "node --name {party} --config {config}.toml --address {address} --ledger ledger-{party} {options}"
    ))
}

fn run_apart(folder: &Folder, options: &str) -> [Ended; 4] {
    let address = free_address();
    PARTIES.map(|party| node(folder, party, &address, options)).map(Background::wait)
}

fn ledger(folder: &Folder, party: &str) -> Value {
    folder.json(&format!("ledger --ledger ledger-{party}"))["ledgers"].take()
}

#[test]
fn between_sites_a_model_is_judged_by_a_tally_and_each_report_names_who_must_not_collude() {
    for (kind, privacy) in [("trees", ""), ("scorecard", ""), ("linear", "ids = 'shared'"), ("trees", "ids = 'shared'")]
    {
        let folder = three(kind, privacy);
        set(&folder, "w2", "lead = true");
        set(&folder, "w3", "explain = true");
        folder.edit("job.toml", "label = ", "evaluate = 'all'\nlabel = ");
        drop_rows(&folder, "w3.csv", 0..50);
        let has_keys = privacy.is_empty();
        if has_keys {
            give_keys(&folder);
        }
        for (party, ended) in PARTIES.into_iter().zip(run_apart(&folder, "--out run")) {
            let warns = party != "coordinator" && !has_keys;
            assert_eq!(ended.succeeded().stderr.contains("the job has no keys"), warns, "{party}");
        }
        drop(run_apart(&folder, "--evaluate run --out judged").map(Ended::succeeded));
        let exact =
            [folder.json("train job.toml --out local"), folder.json("evaluate job.toml --model local --out exact")];
        for (out, exact, part) in [("run", &exact[0], "test"), ("judged", &exact[1], "scores")] {
            let summed: Value = folder.read(&format!("{out}/summary.json")).parse().unwrap();
            let [summed_loss, exact_loss] = [&summed, exact].map(|it| it[part]["nll"].as_f64().unwrap());
            assert!(
                summed["from_sums"] == true && (summed_loss - exact_loss).abs() < 0.01,
                "{kind}: {summed_loss} {exact_loss}"
            );
        }
        folder.run("verify run local --replay --job job.toml").succeeded();

        assert!(
            folder.read("run/report.html").contains("The label holder and w2 held the shares, and must not collude")
        );
        assert!(folder.read("run/w2.report.html").contains("It held the shares with the label holder"));
        let report = folder.read("run/w1.report.html");
        assert!(report.contains("The label holder and w2 held the shares, and must not collude"));
        assert_eq!(report.contains("The job has no keys"), !has_keys);
        let spent = ["w1", "w2", "w3"].map(|worker| ledger(&folder, worker)[0]["sums"].as_u64().unwrap());
        assert!(spent.iter().all(|&sums| sums > 100), "{spent:?}");
        assert_eq!(ledger(&folder, "coordinator").as_array().unwrap().len(), 3);
    }
}

#[test]
fn each_workers_own_terms_hold_whether_it_leads_or_follows() {
    for (kind, worker) in [("trees", "w1"), ("trees", "w3"), ("linear", "w2")] {
        let place = PARTIES.iter().position(|&party| party == worker).unwrap();
        for (term, value) in [("sums", 10), ("max_inputs", 2), ("min_overlap", 401)] {
            let folder = three(kind, "");
            let own = folder
                .read("job.toml")
                .replace(&format!("name = '{worker}'"), &format!("name = '{worker}'\n{term} = {value}"));
            folder.write(&format!("{worker}.toml"), own);
            for (at, ended) in run_apart(&folder, "--out run").into_iter().enumerate() {
                if at == place {
                    ended.failed(2, &[&format!("write `{term} = ")])
                } else {
                    ended.failed(1, &[worker, &format!("its `{term}`")])
                };
            }
        }
    }

    // A follower's `sums` ends training early, and its ledger stays within it.
    let folder = three("trees", "");
    folder.edit("job.toml", "steps = 16", "steps = 200");
    set(&folder, "w3", "sums = 1500");
    let [coordinator, .., follower] = run_apart(&folder, "--out run").map(Ended::succeeded);
    assert!(coordinator.stderr.contains("it has reached what w3 allows") && follower.stderr.contains("write `sums = "));
    assert!((1000..=1500).contains(&ledger(&folder, "w3")[0]["sums"].as_u64().unwrap()));
}

#[test]
fn a_worker_joins_only_if_its_own_copy_names_the_same_lead() {
    let (folder, address) = (three("trees", ""), free_address());
    folder.write("w3.toml", folder.read("job.toml"));
    set(&folder, "w2", "lead = true");
    let _coordinator = node(&folder, "coordinator", &address, "--out run");
    node(&folder, "w3", &address, "--out run").wait().failed(2, &["the jobs differ", "lead"]);
}

/// What serving should answer for a row if some `workers` add nothing to it, for a reason with this `status`.
fn without(folder: &Folder, row: usize, workers: &[&str], status: &str) -> Value {
    let tables =
        Vec::from_iter(workers.iter().map(|worker| (format!("{worker}.csv"), folder.read(&format!("{worker}.csv")))));
    tables.iter().for_each(|(name, _)| rewrite(folder, name, |rows| rows.retain(|it| it[0] != format!("r{row:03}"))));
    let mut answer = expected(folder, "run").swap_remove(row);
    tables.iter().for_each(|(name, text)| folder.write(name, text));
    answer["status"] = status.into();
    answer
}

#[test]
fn serving_goes_on_without_a_follower_that_is_down_or_over_its_terms_but_not_without_the_lead() {
    let cases = [
        ("trees", ""),
        ("scorecard", ""),
        ("trees", "ids = 'shared'"),
        ("linear", "ids = 'shared'"),
        ("trees", "protect = 'labels'"),
    ];
    for (kind, privacy) in cases {
        let (folder, address) = (three(kind, privacy), free_address());
        drop_rows(&folder, "w2.csv", 300..400);
        ["w1", "w2"].iter().for_each(|worker| set(&folder, worker, "repeats = 100000\nexplain = true"));
        set(&folder, "w3", "repeats = 3\nexplain = true");
        give_keys(&folder);
        folder.run("train job.toml --out run").succeeded();
        let whole = expected(&folder, "run");
        let [down, both_down] = [&["w3"][..], &["w2", "w3"]].map(|workers| without(&folder, 1, workers, "unavailable"));
        let refused = without(&folder, 2, &["w3"], "over-quota");
        let lead_down = without(&folder, 3, &["w1"], "unavailable");

        let start = |party: &str| node(&folder, party, &address, &format!("--serve run --out counts-{party}"));
        let server =
            Server::of(node(&folder, "coordinator", &address, "--serve run --deadline-ms 10000 --listen 127.0.0.1:0"));
        let answer = |row: usize| server.score(&json!({"id": format!("r{row:03}")}));
        let lead = start("w1");
        eventually(|| answer(1) == both_down);
        let _second = start("w2");
        eventually(|| answer(1) == down);
        assert_eq!(
            ["w2", "w3"].map(|it| server.metric(&format!("cotangent_partner_up{{partner=\"{it}\"}}"))),
            [Some(1.0), Some(0.0)]
        );
        let explained = server.score(&json!({"id": "r001", "explain": true}));
        assert!(explained["reasons_from"] == "joint" && explained["contributions"]["w2.x2"] != 0.0, "{explained}");

        let third = start("w3");
        server.await_partners(true);
        assert_eq!([answer(1), answer(350)], [whole[1].clone(), whole[350].clone()]);
        assert_eq!([(); 4].map(|()| answer(2)), [whole[2].clone(), whole[2].clone(), whole[2].clone(), refused]);
        drop(third);
        eventually(|| answer(1) == down);

        let _third = start("w3");
        drop(lead);
        if privacy.contains("labels") {
            eventually(|| {
                server.metric("cotangent_partner_up{partner=\"w3\"}") == Some(1.0)
                    && server.metric("cotangent_partner_up{partner=\"w1\"}") == Some(0.0)
            });
            assert_eq!(answer(3), lead_down);
        } else {
            server.await_partners(false);
            let alone = answer(3);
            assert!(
                alone["status"] == "unavailable"
                    && alone["probabilities"]["yes"] == predicted(&folder, "expected", "alone_p_yes")[3]
            );
        }
    }
}

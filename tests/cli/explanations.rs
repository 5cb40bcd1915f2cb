//! Importance, and `predict --explain`. tests/oracles holds TreeSHAP against XGBoost's.

use serde_json::Value;

use crate::loans::{KINDS, PAY, change, levels, loans, protect, set, train};
use crate::program::{Folder, free_address};
use crate::tables::{BRIEF, amount, cells, job, many_classes, predicted, rewrite, strongest, two_classes};

const COLUMNS: [&str; 5] = ["coordinator.years", "shop.debt", "shop.pay", "shop.owner", "shop.tier"];

/// The headings from `base` on, and each row's numbers under them.
fn explain(folder: &Folder, out: &str) -> (Vec<String>, Vec<Vec<f64>>) {
    folder.run(&format!("predict job.toml --model run --explain --out {out}")).succeeded();
    let rows = cells(folder, &format!("{out}/contributions.csv"));
    let base = rows[0].iter().position(|name| name == "base").unwrap();
    let numbers = |row: &Vec<String>| row[base..].iter().map(|cell| cell.parse().unwrap()).collect();
    (rows[0][base..].to_vec(), rows[1..].iter().map(numbers).collect())
}

fn logits(folder: &Folder, out: &str, prefix: &str) -> Vec<f64> {
    let [yes, no] = ["yes", "no"].map(|class| predicted(folder, out, &format!("{prefix}p_{class}")));
    yes.into_iter().zip(no).map(|(yes, no)| libm::log(yes / no)).collect()
}

#[track_caller]
fn assert_sums(rows: &[Vec<f64>], parts: usize, wanted: &[f64]) {
    assert_eq!(rows.len(), wanted.len());
    for (row, wanted) in rows.iter().zip(wanted) {
        let sum: f64 = row[..parts].iter().sum();
        assert!((sum - wanted).abs() < 1e-5 * (1.0 + wanted.abs()), "{row:?} add up to {sum}, not {wanted}");
    }
}

fn share(entry: &Value) -> f64 {
    entry["share"].as_f64().unwrap()
}

#[test]
fn contributions_add_up_to_the_logit_and_are_the_same_at_every_level() {
    for kind in KINDS {
        let folder = loans(kind);
        set(&folder, "explain = true");
        train(&folder);
        let (names, rows) = explain(&folder, "first");
        assert_eq!(names[1..], *if kind == "mlp" { &["coordinator", "shop"][..] } else { &COLUMNS });
        assert_sums(&rows, names.len(), &logits(&folder, "first", ""));
        folder.run("verify first --replay --job job.toml --model run").succeeded();

        let lines = cells(&folder, "first/predictions.csv");
        let first = lines[0].iter().position(|name| name == "reason_1").unwrap();
        for (line, row) in lines[1..].iter().zip(&rows) {
            let mut against = Vec::from_iter((1..row.len()).filter(|&player| row[player] > 0.0));
            against.sort_by(|&a, &b| row[b].total_cmp(&row[a]));
            let due =
                (0..4).map(|at| against.get(at).map_or(("", None), |&player| (&names[player][..], Some(row[player]))));
            assert!((0..4).map(|at| (&line[first + at][..], line[first + 4 + at].parse().ok())).eq(due), "{line:?}");
            assert_eq!(line[first + 8], "joint");
        }
        for level in &levels(kind)[1..] {
            protect(&folder, level);
            assert_eq!(explain(&folder, level).1, rows, "{kind} {level}");
        }
    }
}

#[test]
fn without_explain_the_partner_is_one_number_and_no_column_of_its_is_named() {
    for kind in KINDS {
        let folder = loans(kind);
        protect(&folder, levels(kind).last().unwrap());
        assert!(train(&folder).summary["importance"][1]["columns"].is_null());
        let (names, rows) = explain(&folder, "new");
        assert_eq!(names, ["base", if kind == "mlp" { "coordinator" } else { COLUMNS[0] }, "shop"]);
        let is_joint = ["linear", "scorecard"].contains(&kind);
        assert_eq!(cells(&folder, "new/predictions.csv")[1][16], if is_joint { "joint" } else { "alone" });
        if !is_joint {
            assert_sums(&rows, 2, &logits(&folder, "new", "alone_"));
        }
        assert_sums(&rows, 3, &logits(&folder, "new", ""));
        for file in ["run/summary.json", "run/report.html", "new/predictions.csv", "new/coordinator.log"] {
            assert!(!folder.read(file).contains("debt"), "{kind}: {file}");
        }
    }
}

#[test]
fn a_workers_own_copy_of_the_job_decides() {
    let folder = loans("trees");
    protect(&folder, "both");
    train(&folder);
    folder.edit("job.toml", "[coordinator]", &format!("[coordinator]\naddress = '{}'", free_address()));
    folder.write("willing.toml", folder.read("job.toml") + "explain = true\n");
    for (ours, theirs, out, shows) in [("willing", "job", "a", false), ("job", "willing", "b", true)] {
        let node =
            |job: &str, rest: &str| folder.start(&format!("node --config {job}.toml --predict run --out {out} {rest}"));
        let nodes = [node(ours, "--role coordinator --explain"), node(theirs, "--role worker-feature --name shop")];
        nodes.into_iter().for_each(|node| drop(node.wait().succeeded()));
        assert_eq!(folder.read(&format!("{out}/contributions.csv")).contains("shop.debt"), shows);
        assert_eq!(folder.read(&format!("{out}/shop.report.html")).contains("which column the split uses"), shows);
    }
}

#[test]
fn a_linear_term_moves_with_its_own_column_alone() {
    let folder = loans("linear");
    set(&folder, "explain = true");
    train(&folder);
    let (_, before) = explain(&folder, "before");
    change(&folder, "shop.csv", PAY, |_, pay| (pay.parse::<u32>().unwrap() + 500).to_string());
    let (_, after) = explain(&folder, "after");
    let fall = before[0][3] - after[0][3];
    for (before, after) in before.iter().zip(&after) {
        assert!(fall > 0.3 && (before[3] - after[3] - fall).abs() < 0.02);
        assert_eq!((&before[..3], &before[4..]), (&after[..3], &after[4..]));
    }
}

#[test]
fn each_of_several_partners_has_its_share_of_an_amount() {
    for kind in KINDS {
        let folder = strongest(
            3,
            |values| amount(&[values[0], 3.0 * values[1], values[2]]),
            &format!("[model]\nkind = '{kind}'\n{}", if kind == "trees" { "[train]\nsteps = 48" } else { "" }),
        );
        folder.edit("job.toml", "name = 'w1'", "name = 'w1'\nexplain = true");
        let importance = folder.json("train job.toml --out run")["importance"].clone();
        let shares = Vec::from_iter(importance.as_array().unwrap().iter().map(share));
        assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-9);
        assert!(shares[1] > 2.0 * shares[2] && shares[2] > 2.0 * shares[3], "{kind}: {shares:?}");
        assert_eq!(importance[1]["columns"][0]["column"], "x1");
        assert!(share(&importance[1]["columns"][0]) == shares[1] && importance[2]["columns"].is_null());

        let (names, rows) = explain(&folder, "new");
        assert_eq!(names[2..], [if kind == "mlp" { "w1" } else { "w1.x1" }, "w2", "w3"]);
        assert_sums(&rows, 5, &predicted(&folder, "new", "prediction"));
    }
}

#[test]
fn among_several_classes_the_predicted_one_is_explained_for_unmatched_rows_too() {
    for kind in KINDS {
        let folder = strongest(2, many_classes, &format!("[model]\nkind = '{kind}'\n[train]\nsteps = 30"));
        folder.run("train job.toml --out run").succeeded();
        rewrite(&folder, "w1.csv", |rows| rows.truncate(301));
        let (_, rows) = explain(&folder, "new");
        let [ours, lines] = ["contributions", "predictions"].map(|name| cells(&folder, &format!("new/{name}.csv")));
        assert_eq!((rows.len(), &ours[0][1][..]), (400, "class"));
        assert!(ours.iter().zip(&lines).skip(1).all(|(ours, line)| ours[..2] == line[..2]));
        let reason = lines[0].iter().position(|heading| heading == "reason_1").unwrap();
        assert!(lines[301..].iter().all(|line| !line[reason].starts_with("w1") && line[line.len() - 1] == "w1"));
    }
}

#[test]
fn a_party_is_not_mistaken_for_the_base() {
    let folder = job(1, two_classes, BRIEF);
    folder.edit("job.toml", "name = 'w1'", "name = 'base'");
    folder.run("train job.toml --out run").succeeded();

    assert_eq!(explain(&folder, "new").0, ["base", "coordinator", "base.*"]);
}

#[test]
fn a_columns_name_stays_text() {
    let folder = strongest(1, two_classes, "explain = true\n[model]\nkind = 'linear'");
    rewrite(&folder, "w1.csv", |rows| rows[0][1] = "a,\"b\";=1+x".into());
    folder.run("train job.toml --out run").succeeded();
    assert_eq!(explain(&folder, "new").0[2], "w1.a,\"b\";'=1+x");
    assert!(cells(&folder, "new/predictions.csv").concat().contains(&"w1.a,\"b\";'=1+x".into()));
}

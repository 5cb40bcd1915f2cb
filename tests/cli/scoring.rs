//! New rows that are bad, unmatched, or unlike those of training.

use std::fs;

use serde_json::json;

use crate::loans::{DEBT, KINDS, OWNER, Outcome, PAY, TIER, change, loans, scatter, set, train};
use crate::program::Folder;
use crate::tables::{cells, rewrite};

/// Scores the tables as `spoil` leaves them, and puts them back. Also gives the cells of the predictions.
#[track_caller]
fn score(folder: &Folder, spoil: impl FnOnce()) -> (Outcome, Vec<Vec<String>>) {
    let tables = ["bank.csv", "shop.csv"].map(|name| (name, folder.read(name)));
    let _ = fs::remove_dir_all(folder.path("new"));
    spoil();
    let outcome = Outcome::of(folder.run("predict job.toml --model run --out new --json"));
    tables.into_iter().for_each(|(name, text)| folder.write(name, text));
    (outcome, cells(folder, "new/predictions.csv"))
}

#[test]
fn a_changed_column_is_named_by_its_owner() {
    type Respell = fn(&str) -> String;
    let cases: [(usize, Respell, [&str; 2]); 5] = [
        (PAY, |pay| format!("{pay}00"), ["\"pay\"", "100% of its cells are outside"]),
        (DEBT, |_| String::new(), ["\"debt\"", "100% of its cells are missing"]),
        (TIER, |tier| format!("tier {tier}"), ["\"tier\"", "unseen"]),
        (TIER, |tier| tier.replace('b', "a"), ["\"tier\"", "stability index"]),
        (PAY, |pay| (pay.parse::<u32>().unwrap() / 2 + 1100).to_string(), ["\"pay\"", "stability index"]),
    ];
    for kind in KINDS {
        let folder = loans(kind);
        train(&folder);
        assert_eq!(score(&folder, || {}).0.summary["warnings"], json!([]));
        for (column, respell, [name, how]) in cases {
            let (outcome, _) = score(&folder, || change(&folder, "shop.csv", column, |_, old| respell(old)));
            assert_eq!(outcome.summary["warnings"], json!(["shop"]));
            let outcome = outcome.warning(&["shop: warning", name, how]).warning(&["coordinator: warning", "shop"]);
            assert!(!outcome.warns(&["coordinator", name]));
        }
    }
}

#[test]
fn tables_can_be_named_in_place_of_the_jobs() {
    let folder = loans("linear");
    train(&folder);
    let (_, expected) = score(&folder, || {});
    for name in ["bank.csv", "shop.csv"] {
        fs::rename(folder.path(name), folder.path(&format!("a={name}"))).unwrap();
    }
    // This was a setting of the table that is replaced.
    set(&folder, "sheet = 'Export'");
    let predict = |data: &str| folder.run(&format!("predict job.toml --model run --out other --data {data}"));
    predict("a.csv").failed(2, &["--data a.csv", "PARTY=FILE"]);
    predict("bank=a=bank.csv").failed(2, &["no party is named \"bank\"", "coordinator", "shop"]);
    predict("coordinator=a=bank.csv --data shop=a=shop.csv").succeeded();
    assert!(cells(&folder, "other/predictions.csv") == expected);
}

#[test]
fn lines_lead_from_each_prediction_back_to_its_row() {
    let folder = loans("linear");
    folder.run("train job.toml --out run --lines").succeeded();
    folder.run("predict job.toml --model run --out scores --lines").succeeded();
    let table = cells(&folder, "bank.csv");
    for file in ["run/predictions.csv", "scores/predictions.csv"] {
        let rows = cells(&folder, file);
        assert_eq!((rows[0].last().unwrap().as_str(), rows.len()), ("line", table.len()));
        for row in &rows[1..] {
            assert_eq!(table[row.last().unwrap().parse::<usize>().unwrap() - 1][0], row[0]);
        }
    }
}

#[test]
fn markers_are_kept_from_training_and_a_new_one_is_named() {
    let folder = loans("linear");
    set(&folder, "missing = [-5]");
    train(&folder);
    folder.edit("job.toml", "missing = [-5]", "");
    let with = |text| score(&folder, || scatter(&folder, "shop.csv", PAY, 100, text));
    assert!(with("-5").1 == with("").1);
    with("999999").0.warning(&["\"pay\"", "6 of 600 cells are far outside"]);
}

#[test]
fn a_new_currency_is_read_but_no_other_unit() {
    let folder = loans("linear");
    train(&folder);
    let with = |form: &str| score(&folder, || change(&folder, "shop.csv", PAY, |_, pay| form.replace('#', pay)));
    assert!(with("$#").1 == with("#").1 && with("CHF #").1 == with("#").1);
    for form in ["#k", "#%"] {
        assert_eq!(with(form).0.summary["invalid"], 600, "{form}");
    }
}

#[test]
fn small_batches_do_not_cry_wolf() {
    let folder = loans("linear");
    train(&folder);
    for (first, count) in (0..20).map(|at| (at * 5, [1, 2, 5, 10, 30][at % 5])) {
        let held_out =
            |rows: &[Vec<String>]| Vec::from_iter(rows[1..].iter().skip(4).step_by(5).skip(first).take(count).cloned());
        let (outcome, _) = score(&folder, || {
            rewrite(&folder, "bank.csv", |rows| *rows = [rows[..1].to_vec(), held_out(rows)].concat())
        });
        assert_eq!(outcome.summary["warnings"], json!([]), "{first}, {count}");
    }
}

#[test]
fn yes_and_no_may_be_spelled_otherwise() {
    let spell = |folder: &Folder, [no, yes]: [&str; 2]| {
        change(folder, "shop.csv", OWNER, |_, old| if ["True", "1"].contains(&old) { yes } else { no }.into());
    };
    for trained in [["False", "True"], ["0", "1"]] {
        let folder = loans("linear");
        spell(&folder, trained);
        train(&folder);
        let clean = score(&folder, || {}).1;
        for spelling in [["0", "1"], ["FALSE", "TRUE"], ["N", "Y"], ["0.0", "1.0"]] {
            assert!(score(&folder, || spell(&folder, spelling)).1 == clean, "{trained:?} as {spelling:?}");
        }
    }
}

#[test]
fn a_bad_row_is_marked_and_an_unmatched_one_gets_the_label_holders_own_score() {
    for kind in KINDS {
        let folder = loans(kind);
        let trained = train(&folder).summary;
        let mut expected = score(&folder, || {}).1;
        assert_eq!(
            expected[0].join(","),
            "id,prediction,p_no,p_yes,status,alone_prediction,alone_p_no,alone_p_yes,missing_from"
        );
        // The stored model is the one that the report compares with.
        let (labels, tests) = (cells(&folder, "bank.csv"), (5..=600).step_by(5));
        let right = tests.filter(|&line| expected[line][5] == labels[line][1]).count();
        assert_eq!(json!(right as f64 / 120.0), trained["alone"]["accuracy"], "{kind}");

        let (outcome, rows) = score(&folder, || {
            scatter(&folder, "bank.csv", 3, 1000, "forty");
            change(&folder, "shop.csv", PAY, |row, old| if row == 2 { "lots" } else { old }.into());
            folder.edit("shop.csv", "L003", "M003");
        });
        expected[2][5..].fill(String::new());
        for (line, status) in [(2, "invalid"), (3, "invalid"), (4, "unmatched")] {
            let own = expected[line][5..8].to_vec();
            expected[line][1..4].clone_from_slice(&own);
            expected[line][4] = status.into();
        }
        expected[4][8] = "shop".into();
        assert!(rows == expected, "{kind}: {:?}", &rows[..5]);
        let summary = outcome.warning(&["bank.csv:3", "forty"]).warning(&["shop.csv:4", "lots"]).summary;
        assert_eq!([&summary["scored"], &summary["invalid"], &summary["unmatched"]], [597, 2, 1]);

        let (outcome, rows) = score(&folder, || change(&folder, "shop.csv", 0, |_, id| format!("x{id}")));
        outcome.warning(&["coordinator", "no id is shared"]);
        assert!(
            rows[3..].iter().zip(&expected[3..]).all(|(row, clean)| row[4] == "unmatched" && row[5..8] == clean[5..8])
        );
    }
}

#[test]
fn a_label_holder_without_columns_falls_back_on_its_share_of_each_class() {
    let folder = loans("linear");
    rewrite(&folder, "bank.csv", |rows| rows.iter_mut().for_each(|row| row.truncate(3)));
    train(&folder);
    let late = cells(&folder, "bank.csv").iter().filter(|row| row[1..] == ["yes", "train"]).count();
    let rows = score(&folder, || {}).1;
    assert!((rows[9][7].parse::<f64>().unwrap() - late as f64 / 360.0).abs() < 1e-12);
    fs::remove_file(folder.path("run/alone.safetensors")).unwrap();
    assert_eq!(score(&folder, || {}).1[0][4..], ["status", "missing_from"]);
}

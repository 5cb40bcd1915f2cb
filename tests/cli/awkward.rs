//! Cells and columns that would spoil a model in silence.

use serde_json::json;

use crate::loans::{DEBT, KINDS, PAY, TIER, change, loans, scatter, set, train};
use crate::program::Folder;
use crate::server::Server;
use crate::tables::{BRIEF, add_column, cells, strongest, two_classes};

#[test]
fn outliers_markers_infinities_and_rounding_errors_cost_little() {
    type Spoil = fn(&Folder);
    let cases: [(Spoil, &[&str]); 8] = [
        (|folder| scatter(folder, "shop.csv", PAY, 1000, "7e11"), &[]),
        (|folder| scatter(folder, "shop.csv", PAY, 59, "-9999"), &["\"pay\"", "-9999", "`missing`"]),
        (|folder| scatter(folder, "shop.csv", PAY, 59, "-1"), &["\"pay\"", "has -1", "`missing`"]),
        (|folder| scatter(folder, "bank.csv", 3, 59, "-1"), &["\"years\"", "has -1", "`missing`"]),
        (
            |folder| {
                change(folder, "shop.csv", PAY, |row, pay| format!("{pay}{}", if row % 49 == 1 { "00" } else { "" }))
            },
            &["\"pay\"", "a group of values far"],
        ),
        (|folder| scatter(folder, "shop.csv", DEBT, 97, "-Infinity"), &["\"debt\"", "infinite in 7 rows"]),
        (|folder| scatter(folder, "shop.csv", DEBT, 97, "#DIV/0!"), &["\"debt\"", "infinite"]),
        (
            |folder| {
                // With hidden ids, the shop would read the test rows too.
                folder.edit("job.toml", "[privacy]", "[privacy]\nids = 'shared'");
                add_column(folder, "shop.csv", "rate", |row| {
                    ["0.3", "0.30000000000000004", "0.3", "0.3", "9"][row % 5].into()
                })
            },
            &["\"rate\" is constant"],
        ),
    ];
    for kind in KINDS {
        let clean = train(&loans(kind)).auc();
        assert!(clean > 0.8, "{kind}: {clean}");
        for (number, (spoil, warning)) in cases.into_iter().enumerate() {
            let folder = loans(kind);
            spoil(&folder);
            let auc = train(&folder).warning(warning).auc();
            assert!(auc > clean - if kind == "linear" { 0.01 } else { 0.03 }, "{kind} {number}: {auc}, {clean}");
        }
    }
}

#[test]
fn a_heavy_tail_costs_a_linear_model_little() {
    let folder = loans("linear");
    let clean = train(&folder).auc();
    change(&folder, "shop.csv", PAY, |_, pay| format!("{:.4}", libm::exp(pay.parse::<f64>().unwrap() / 250.0 - 8.0)));
    let robust = train(&folder).auc();
    assert!(robust > clean - 0.1, "{clean} {robust}");
}

#[test]
fn a_named_marker_is_an_empty_cell_in_any_spelling() {
    let folder = loans("linear");
    let spell = |pays: [&'static str; 3], tier: &str| {
        change(&folder, "shop.csv", PAY, |row, old| if row % 9 == 0 { pays[row / 9 % 3] } else { old }.into());
        scatter(&folder, "shop.csv", TIER, 11, tier);
    };
    spell([""; 3], "");
    let empty = train(&folder);
    spell(["-1", "-1.00", "Refused"], "REFUSED.");
    set(&folder, "missing = [-1, 'refused']");
    assert_eq!(train(&folder).summary["digest"], empty.summary["digest"]);
}

#[test]
fn codes_that_look_like_numbers_are_categories() {
    let clean = train(&loans("linear")).auc();
    for codes in [["0020", "0310", "4000"], ["1", "2", "3+"], ["<1", "2", "3"], ["1", "2", "3B"]] {
        let folder = loans("linear");
        change(&folder, "shop.csv", TIER, |_, tier| codes[usize::from(tier.as_bytes()[0] - b'a')].into());
        assert!((train(&folder).auc() - clean).abs() < 0.002, "{codes:?}");
    }
    let folder = loans("linear");
    change(&folder, "shop.csv", PAY, |_, pay| format!("00{pay}"));
    assert_eq!(train(&folder).warning(&["\"pay\"", "read as numbers"]).auc(), clean);
}

#[test]
fn serial_numbers_are_left_out_but_one_slip_is_refused() {
    let folder = loans("linear");
    let clean = train(&folder).auc();
    add_column(&folder, "shop.csv", "serial", |row| format!("{}{}", if row % 6 == 0 { "A/" } else { "" }, row * 613));
    assert_eq!(train(&folder).warning(&["\"serial\"", "free text"]).auc(), clean);
    scatter(&folder, "shop.csv", PAY, 1000, "3O00");
    folder.run("train job.toml").failed(2, &["shop.csv:3", "3O00"]);
}

#[test]
fn an_accountants_dash_is_zero() {
    let clean = train(&loans("linear"));
    for (zero, is_mostly_zero) in
        [("$ -", false), ("-  €", false), ("$-", true), ("R$ -", false), ("CHF -", true), ("- zł", false)]
    {
        let folder = loans("linear");
        change(&folder, "shop.csv", DEBT, |row, debt| if is_mostly_zero && row % 3 > 0 { "0" } else { debt }.into());
        let plain = if is_mostly_zero { train(&folder).summary } else { clean.summary.clone() };
        change(&folder, "shop.csv", DEBT, |_, debt| if debt == "0" { zero.into() } else { zero.replace('-', debt) });
        assert_eq!(train(&folder).summary["digest"], plain["digest"], "{zero}");
    }
}

#[test]
fn a_dash_alone_among_amounts_is_zero_unless_the_job_says_missing() {
    let folder = loans("linear");
    let zero = train(&folder).summary;
    change(&folder, "shop.csv", DEBT, |_, debt| if debt == "0" { "-".into() } else { format!("${debt}") });
    assert_eq!(train(&folder).warning(&["\"debt\"", "read as 0"]).summary["digest"], zero["digest"]);
    set(&folder, "missing = ['-']");
    let missing = train(&folder).summary;
    change(&folder, "shop.csv", DEBT, |_, debt| debt.replace('-', ""));
    assert_eq!(train(&folder).summary["digest"], missing["digest"]);
    assert_ne!(missing["digest"], zero["digest"]);
}

#[test]
fn true_values_are_not_taken_for_special_codes() {
    let folder = loans("trees");
    add_column(&folder, "shop.csv", "plan", |row| ["5", "10", "100", "120"][row % 4].into());
    add_column(&folder, "shop.csv", "answer", |row| ["1", "2", "3", "97", "98", "99"][row % 6].into());
    assert!(!train(&folder).warning(&["\"answer\"", "has 99, 98, 97"]).warns(&["\"plan\""]));
    set(&folder, "numeric = ['answer']");
    assert!(!train(&folder).warns(&["special code"]));
}

#[test]
fn a_few_lost_leading_zeros_are_named() {
    let folder = loans("linear");
    change(&folder, "bank.csv", 0, |row, _| format!("{:04}", 950 + row));
    change(&folder, "shop.csv", 0, |row, _| (950 + row).to_string());
    train(&folder).warning(&["coordinator", "none of its 50 ids with leading zeros"]);
}

#[test]
fn a_databases_null_is_no_label() {
    for null in ["\\N", "<NA>", "(null)"] {
        let folder = loans("trees");
        scatter(&folder, "bank.csv", 1, 50, null);
        folder.run("train job.toml").failed(2, &["bank.csv:3", "is missing"]);
    }
}

#[test]
fn a_class_without_training_rows_is_named() {
    for kind in KINDS {
        let folder = loans(kind);
        change(&folder, "bank.csv", 1, |row, old| if row % 50 == 4 { "void" } else { old }.into());
        train(&folder).warning(&["no training row has the class \"void\""]);
    }
}

#[test]
fn a_column_that_is_the_label_in_other_words_is_named() {
    let folder = loans("linear");
    let is_late = Vec::from_iter(cells(&folder, "bank.csv")[1..].iter().map(|row| row[1] == "yes"));
    add_column(&folder, "bank.csv", "letter", |row| ["kept", "posted"][usize::from(is_late[row])].into());
    add_column(&folder, "bank.csv", "days", |row| (row + 1000 * usize::from(is_late[row])).to_string());
    add_column(&folder, "bank.csv", "fine", |row| if is_late[row] { row.to_string() } else { String::new() });
    add_column(&folder, "bank.csv", "noise", |row| (row * 7919 % 601).to_string());
    let warned = |names: [&str; 5]| {
        let outcome = train(&folder);
        names.map(|name| outcome.warns(&[&format!("{name:?} alone gives")]))
    };
    assert_eq!(warned(["letter", "days", "fine", "noise", "years"]), [true, true, true, false, false]);
    change(&folder, "bank.csv", 1, |row, _| format!("{}.5", row * 7919 % 601 * 3));
    assert_eq!(warned(["letter", "days", "fine", "noise", "years"]), [false, false, false, true, false]);
}

#[test]
fn a_marker_that_is_a_number_blanks_no_date() {
    // That is 9,999 days after 1970 began.
    let folder = strongest(1, two_classes, BRIEF);
    add_column(&folder, "w1.csv", "born", |row| format!("1997-05-{}", 16 + row % 5));
    let digest = folder.json("train job.toml")["digest"].clone();
    folder.edit("job.toml", "data = 'w1.csv'", "data = 'w1.csv'\nmissing = ['9999']");
    let ended = folder.run("train job.toml --json").succeeded();
    assert!(ended.stdout.contains(digest.as_str().unwrap()) && !ended.stderr.contains("missing"), "{}", ended.stderr);
}

#[test]
fn one_column_never_stands_for_two_whose_names_are_alike() {
    let folder = strongest(1, two_classes, BRIEF);
    add_column(&folder, "labels.csv", "pay_1_12", |row| (row % 7).to_string());
    add_column(&folder, "labels.csv", "pay_11_2", |row| (row % 11).to_string());
    folder.run("train job.toml --out run").succeeded();
    let server = Server::local(&folder);
    for name in ["pay_1_12", "PAY112"] {
        let (code, answer) = server.post(&json!({"id": "r001", "columns": {"x0": 0.5, name: 3}}));
        assert!(code == 422 && answer["error"].as_str().unwrap().contains("is missing"), "{answer}");
    }
    server.stop();
    folder.edit("job.toml", "label = 'label'", "label = 'label'\nmonotone = { PAY112 = 1 }");
    folder.run("train job.toml").failed(2, &["`monotone` names \"PAY112\""]);
    folder.edit("labels.csv", "pay_11_2", "other");
    folder.run("predict job.toml --model run").failed(2, &["there is no column \"pay_11_2\""]);
}

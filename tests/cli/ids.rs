//! Ids in their forms, other ids, and ids that are hidden from the partner.

use serde_json::{Value, json};

use crate::loans::{Outcome, change, levels, loans, protect, set, set_own, train};
use crate::program::{Folder, eventually, free_address};
use crate::server::Server;
use crate::sites::{BANK, HOLDER, Lines, Sites, id};
use crate::tables::{add_column, cells, predicted, rewrite};

fn predict(folder: &Folder) -> (Outcome, Vec<Vec<String>>) {
    let _ = std::fs::remove_dir_all(folder.path("new"));
    let outcome = Outcome::of(folder.run("predict job.toml --model run --out new --json"));
    (outcome, cells(folder, "new/predictions.csv"))
}

fn mobile(row: usize) -> String {
    format!("7400 1{row:05}")
}

type Spelling = fn(usize) -> String;

/// A form, and the two parties' ways to write an id of it.
const FORMS: [(&str, Spelling, Spelling); 4] = [
    ("caseless", |row| format!("Straße-{row:03}"), |row| format!("STRASSE-{row:03}")),
    ("email", |row| format!("Ann.{row:03}@Example.COM"), |row| format!("Ann <ann.{row:03}@example.com>")),
    ("phone:GB", |row| format!("0{}", mobile(row)), |row| format!("+44 (0){}", mobile(row).replace(' ', "-"))),
    ("number", |row| format!("00{}", 1000 + row), |row| format!("{}.0", 1000 + row)),
];

#[test]
fn each_form_matches_all_spellings_in_every_command() {
    for (form, ours, theirs) in FORMS {
        let folder = loans("linear");
        change(&folder, "bank.csv", 0, |row, _| ours(row));
        change(&folder, "shop.csv", 0, |row, _| theirs(row));
        folder.run("train job.toml").failed(2, &["no id", "`id_form`"]);
        set_own(&folder, &format!("id_form = '{form}'"));
        set(&folder, &format!("id_form = '{form}'"));
        assert!(train(&folder).auc() > 0.8, "{form}");

        let (outcome, rows) = predict(&folder);
        assert_eq!((&outcome.summary["scored"], &rows[8][0]), (&json!(600), &ours(7)), "{form}");
        assert_eq!(folder.json("evaluate job.toml --model run")["rows"], 120, "{form}");
        for ids in ["hidden", "shared"] {
            folder.write(
                "serve.toml",
                folder.read("job.toml").replace("[privacy]", &format!("[privacy]\nids = '{ids}'")),
            );
            let server = Server::start(&folder, "serve serve.toml --model run --deadline-ms 10000");
            let answer = server.score(&json!({"id": theirs(7)}));
            assert_eq!([&answer["id"], &answer["status"]], [&theirs(7), "ok"], "{form} {ids}");
            assert_eq!(answer["probabilities"]["yes"], rows[8][3].parse::<f64>().unwrap());
        }
    }
}

fn with_emails(kind: &str) -> Folder {
    let folder = loans(kind);
    for table in ["bank.csv", "shop.csv"] {
        change(&folder, table, 0, |_, id| format!("{id}@example.com"));
    }
    set_own(&folder, "id_form = 'email'");
    set(&folder, "id_form = 'email'");
    folder
}

#[test]
fn an_id_that_does_not_fit_is_shown_and_its_row_stays() {
    let folder = with_emails("linear");
    for table in ["bank.csv", "shop.csv"] {
        change(&folder, table, 0, |row, id| if [3, 9].contains(&row) { "none given" } else { id }.into());
    }
    train(&folder)
        .warning(&["bank.csv", "2 ids that are not an email address", "\"none given\" on line 5"])
        .warning(&["shop.csv", "2 ids"]);
    let (outcome, rows) = predict(&folder);
    assert_eq!([&outcome.summary["unmatched"], &json!(rows.len())], [2, 601]);
    assert!(rows.iter().filter(|row| row[0] == "none given").all(|row| row[4] == "unmatched" && !row[1].is_empty()));

    let server = Server::local(&folder);
    let answer = server.score(&json!({"id": "none given", "columns": {"years": 30}}));
    assert!(answer["status"] == "unmatched" && answer["error"].as_str().unwrap().contains("email"), "{answer}");
    assert_eq!(server.metric("cotangent_misfit_ids_total"), Some(1.0));
}

#[test]
fn two_rows_that_become_one_id_are_refused_with_both_lines() {
    for table in ["bank.csv", "shop.csv"] {
        let folder = with_emails("linear");
        folder.edit(table, "L020@example.com", "l004@EXAMPLE.com");
        folder.run("train job.toml").failed(2, &[&format!("{table}:22"), "line 6", "`id_form`"]);
    }
    let folder = loans("linear");
    set_own(&folder, "id_form = 'phone'");
    folder.run("train job.toml").failed(2, &["job.toml", "phone:GB"]);
}

#[test]
fn other_ids_match_the_rest_and_each_person_at_most_once() {
    let whole = with_emails("trees");
    let auc = train(&whole).auc();

    let folder = with_emails("trees");
    add_column(&folder, "bank.csv", "mobile", |row| format!("0{}", mobile(row)));
    // The shop's row 0 has the telephone of row 1, which has only that. The match by email goes first.
    add_column(
        &folder,
        "shop.csv",
        "tel",
        |row| if row == 1 { String::new() } else { format!("+44{}", mobile(row.max(1))) },
    );
    change(&folder, "shop.csv", 0, |row, id| if row % 2 == 1 { format!("old.{id}") } else { id.into() });
    set_own(&folder, "other_ids = { mobile = 'phone:GB' }");
    set(&folder, "other_ids = { tel = 'phone:GB' }");
    assert!((train(&folder).auc() - auc).abs() < 0.03);

    let mut all = Vec::new();
    for (level, ids) in levels("trees").iter().flat_map(|level| [(level, "hidden"), (level, "shared")]) {
        protect(&folder, level);
        let job = folder.read("job.toml");
        folder.edit("job.toml", "[privacy]", &format!("[privacy]\nids = '{ids}'"));
        all.push(predict(&folder).1);
        folder.write("job.toml", job);
    }
    all.dedup();
    assert_eq!(all.len(), 1);
    assert!(all[0][1..].iter().filter(|row| row[4] != "ok").map(|row| &row[0]).eq(["L001@example.com"]));

    // Two buckets for one person would give that person away.
    folder.run("serve job.toml --model run --listen 127.0.0.1:0").failed(2, &["other_ids", "ids = \"shared\""]);
    folder.write("crowd.toml", folder.read("job.toml").replace("[privacy]", "[privacy]\ncrowd = 4"));
    folder.run("predict crowd.toml --model run").failed(2, &["other_ids", "crowd"]);
    folder.edit("job.toml", "[privacy]", "[privacy]\nids = 'shared'");
    let server = Server::local(&folder);
    let request = json!({"id": "L003@example.com", "columns": {"years": cells(&folder, "bank.csv")[4][3], "mobile": format!("0{}", mobile(3))}});
    for request in [request, json!({"id": "L003@example.com"})] {
        assert_eq!(server.score(&request)["probabilities"]["yes"], all[0][4][3].parse::<f64>().unwrap(), "{request}");
    }
}

#[test]
fn a_crowd_takes_only_some_of_a_larger_table_and_gives_the_same_scores() {
    let folder = loans("trees");
    rewrite(&folder, "shop.csv", |rows| {
        let others = (0..20_000).map(|at| [vec![format!("X{at}")], rows[1 + at % 600][1..].to_vec()].concat());
        rows.extend(Vec::from_iter(others));
    });
    let whole = train(&folder);
    assert_eq!(whole.summary["slots"], 20_675);
    predict(&folder);
    let scores = predicted(&folder, "new", "p_yes");

    folder.edit("job.toml", "[privacy]", "[privacy]\ncrowd = 4");
    protect(&folder, "both");
    predict(&folder);
    assert_eq!(predicted(&folder, "new", "p_yes"), scores);
    let crowded = train(&folder);
    let shop = &crowded.summary["partners"]["shop"];
    assert!(shop["rows"] == 20_600 && (2000..5000).contains(&shop["in_buckets"].as_u64().unwrap()), "{shop}");
    assert!((crowded.auc() - whole.auc()).abs() < 0.02);
}

#[test]
fn ids_are_shared_only_if_both_copies_of_the_job_say_so() {
    let sites = Sites::new(200, 2);
    let hidden = Lines { rest: "[train]\nsteps = 2", ..Lines::default() };
    sites.agree(hidden);
    sites.succeed("--out @/model");
    for (site, other) in [(HOLDER, BANK), (BANK, HOLDER)] {
        sites.write_job(site, Lines { rest: "[train]\nsteps = 2\n[privacy]\nids = 'shared'", ..hidden });
        sites.write_job(other, hidden);
        for work in [format!("--out @/a{site}"), format!("--predict @/model --out @/b{site}"), "--serve @/model".into()]
        {
            let listen = if work.contains("serve") { "--listen 127.0.0.1:0" } else { "" };
            let _holder = sites.start(HOLDER, &format!("{work} {listen}"));
            sites.start(BANK, &work).wait().failed(2, &["`privacy.ids`"]);
        }
    }
}

#[test]
fn with_hidden_ids_a_worker_caps_requests_and_the_coordinator_keeps_repeats() {
    let sites = Sites::new(300, 2);
    let lines = Lines { rest: "[train]\nsteps = 4", ..Lines::default() };
    sites.agree(lines);
    sites.succeed("--out @/model");
    sites.write_job(BANK, Lines { worker: "quota = 305\nrepeats = 2", ..lines });
    let _bank = sites.start(BANK, "--serve @/model --out @/counts");
    let server = Server::start(&sites.folder, &Sites::line(HOLDER, "--serve @/model --deadline-ms 10000"));
    server.await_partners(true);
    assert_eq!([0, 0, 0].map(|row| server.status(&id(row))), ["ok", "ok", "over-quota"]);

    sites.succeed(&format!("--predict @/model --out @/scores --address {}", free_address()));
    let scores = cells(&sites.folder, "holder/scores/predictions.csv");
    assert_eq!([&scores[1][4], &scores[2][4]], ["over-quota", "ok"]);
    assert_eq!(server.score(&json!({"id": "stranger", "columns": {"a": 1}}))["status"], "unmatched");
    assert_eq!([5, 6].map(|row| server.status(&id(row))), ["ok", "over-quota"]);

    eventually(|| sites.opened()[1] == 305);
    let kept: Value = sites.ledger(BANK);
    let listed = sites.folder.run("ledger --ledger bank/ledger --ids").succeeded().stdout;
    assert!(!listed.contains("C00") && !kept.to_string().contains("C00"));
}

//! What `serve` answers.

use std::io::Write;

use serde_json::{Map, Value, json};

use crate::loans::{KINDS, PAY, change, levels, loans, protect, set, set_own, train};
use crate::program::{Folder, eventually};
use crate::server::{Server, by_id, expected};
use crate::tables::{add_column, amount, cells, many_classes, rewrite, strongest};

#[track_caller]
fn assert_same(answers: &Value, expected: &[Value]) {
    assert_eq!(answers.as_array().unwrap().len(), expected.len());
    answers.as_array().unwrap().iter().zip(expected).for_each(|(answer, expected)| assert_eq!(answer, expected));
}

/// Checks every row in one list and some by themselves, and that each batch took so many `round_trips` in all.
#[track_caller]
fn check_against_predict(folder: &Folder, round_trips: f64) {
    let (expected, server) = (expected(folder, "run"), Server::local(folder));
    assert_same(&server.score(&by_id(&expected)), &expected);
    expected.iter().step_by(37).for_each(|row| assert_eq!(&server.score(&json!({"id": row["id"]})), row));
    let batches = server.metric("cotangent_batches_total").unwrap();
    assert_eq!(
        server.metric("cotangent_round_trips_total"),
        Some(round_trips * batches),
        "{}",
        folder.read("job.toml")
    );
    server.stop();
}

#[test]
fn a_served_score_is_that_of_predict_in_every_family_and_level() {
    for kind in KINDS {
        let folder = loans(kind);
        // The joint model scores an unmatched row only if it has trained on some.
        if kind != "linear" {
            rewrite(&folder, "shop.csv", |rows| rows.truncate(540));
        }
        train(&folder);
        rewrite(&folder, "shop.csv", |rows| drop(rows.drain(30..80)));
        for level in levels(kind) {
            protect(&folder, level);
            // Below `both`, a row's bins come with the answer to its look-up.
            let is_direct = ["linear", "scorecard"].contains(&kind) && *level != "both";
            check_against_predict(&folder, if is_direct { 1.0 } else { 2.0 });
        }
        // The first round trip is saved if ids are shared, and the model need not know who lacks a row.
        folder.edit("job.toml", "[privacy]", "[privacy]\nids = 'shared'");
        check_against_predict(&folder, if kind == "linear" { 1.0 } else { 2.0 });
    }
}

#[test]
fn so_it_is_for_amounts_many_classes_and_several_workers() {
    let top = "[[worker]]\nname = 'top'\nrole = 'worker-model'\n[model]\nkind = 'mlp'";
    for (workers, rule, settings) in [(1, amount as crate::tables::Rule, ""), (2, many_classes, ""), (2, amount, top)] {
        let folder = strongest(workers, rule, &format!("{settings}\n[train]\nsteps = 5"));
        folder.run("train job.toml --out run").succeeded();
        rewrite(&folder, "w1.csv", |rows| rows.truncate(380));
        check_against_predict(&folder, 2.0);
    }
    let folder = strongest(1, |values| format!("c{}", (values[0] + values[1] + 2.0) as u8), "[train]\nsteps = 2");
    assert_eq!(folder.json("train job.toml --out run")["protect"], "both");
    check_against_predict(&folder, 2.0);
}

#[test]
fn columns_in_a_request_are_read_as_they_are_in_a_table() {
    for kind in KINDS {
        let folder = loans(kind);
        add_column(&folder, "bank.csv", "Home Town", |row| {
            ["Oslo", "OSLO ", "Bergen", "", "3", "True"][row % 6].into()
        });
        add_column(&folder, "bank.csv", "since", |row| format!("2020-{:02}-{:02}", 1 + row % 12, 1 + row % 28));
        add_column(&folder, "bank.csv", "owed", |row| match row % 9 {
            0 => "99999999".into(),
            1 => "-7".into(),
            2 => "n/a".into(),
            _ => format!("$1,{:03}.50", row),
        });
        set_own(&folder, "missing = [-7]");
        train(&folder);
        change(&folder, "bank.csv", 4, |row, town| if row % 7 == 0 { "Narvik" } else { town }.into());
        let (expected, table) = (expected(&folder, "run"), cells(&folder, "bank.csv"));
        std::fs::remove_file(folder.path("bank.csv")).unwrap();
        let server = Server::local(&folder);
        let typed =
            |cell: &str| cell.to_lowercase().parse().unwrap_or(if cell.is_empty() { Value::Null } else { json!(cell) });
        for is_typed in [false, true] {
            let field = |(name, cell): (&String, &String)| match is_typed {
                true => (name.to_lowercase().replace(' ', "_"), typed(cell)),
                false => (name.clone(), json!(cell)),
            };
            let request = |row: &Vec<String>| json!({"id": row[0], "columns": Map::from_iter(table[0].iter().zip(row).map(field))});
            assert_same(&server.score(&table[1..].iter().map(request).collect()), &expected);
        }
    }
}

#[test]
fn text_keeps_the_conventions_of_training_and_an_id_may_have_several_cells() {
    let folder = loans("linear");
    change(&folder, "bank.csv", 3, |_, years| format!("{years},5"));
    for table in ["bank.csv", "shop.csv"] {
        add_column(&folder, table, "office", |_| "a|b".into());
        folder.edit("job.toml", "id = 'id'", "id = ['office', 'number']");
        rewrite(&folder, table, |rows| rows[0][0] = "number".into());
    }
    rewrite(&folder, "bank.csv", |rows| rows[0][3] = "id".into());
    train(&folder);
    let server = Server::local(&folder);
    let ask = |years: Value| server.post(&json!({"id": ["a|b", "L001"], "columns": {"id": years}}));
    let (code, answer) = ask(json!(40.25));
    assert_eq!((code, &answer["status"]), (200, &json!("ok")));
    assert_eq!(ask(json!("40,25")).1, answer);
    assert!(ask(json!("40.25")).1["error"].as_str().unwrap().contains("decimal comma"));
    assert_eq!(server.status("a\\|b|L001"), "ok");

    assert!(server.send("GET /v2/models/cotangent", "", "").1.contains("\"_id\""));
    let id = json!({"name": "id", "shape": [1, 2], "datatype": "BYTES", "data": [["a|b", "L001"]]});
    let inputs = json!({"inputs": [id, {"name": "_id", "shape": [1], "datatype": "FP64", "data": [40.25]}]});
    let outputs: Value = server.send("POST /v2/models/cotangent/infer", "", &inputs.to_string()).1.parse().unwrap();
    assert_eq!(outputs["outputs"][2]["data"][1], answer["probabilities"]["yes"]);
    let too_large = inputs.to_string().replace("FP64", "FP32").replace("40.25", "1e300");
    for body in [too_large, format!("{inputs} and more")] {
        assert_eq!(server.send("POST /v2/models/cotangent/infer", "", &body).0, 400, "{body}");
    }
}

#[test]
fn reasons_are_those_of_predict_with_or_without_the_partner() {
    for (kind, terms) in KINDS.into_iter().flat_map(|kind| [(kind, ""), (kind, "explain = true")]) {
        let folder = loans(kind);
        set(&folder, terms);
        train(&folder);
        protect(&folder, levels(kind).last().unwrap());
        rewrite(&folder, "shop.csv", |rows| rows.truncate(21));
        folder.run("predict job.toml --model run --explain --out new").succeeded();
        let (rows, server) = (cells(&folder, "new/contributions.csv"), Server::local(&folder));
        let answers =
            server.score(&(0..22).map(|row| json!({"id": format!("L{row:03}"), "explain": row != 3})).collect());
        assert!(answers[3]["status"] == "ok" && answers[3]["reasons"].is_null());
        for (row, answer) in rows[1..].iter().zip(answers.as_array().unwrap()).filter(|(row, _)| row[0] != "L003") {
            let values = Vec::from_iter(row[1..].iter().map(|cell| json!(cell.parse::<f64>().unwrap())));
            assert_eq!(answer["base"], values[0], "{kind} {terms}");
            // The own model has no place for the partner, where a table has zeros.
            let mut expected = Map::from_iter(rows[0][2..].iter().cloned().zip(values[1..].iter().cloned()));
            expected.retain(|name, value| answer["status"] == "ok" || !name.starts_with("shop") || *value != 0.0);
            assert_eq!(answer["contributions"], Value::Object(expected));
            let reasons = answer["reasons"].as_array().unwrap();
            assert_eq!(reasons.len(), values[1..].iter().filter(|value| value.as_f64().unwrap() > 0.0).count().min(4));
            assert!(reasons.iter().all(|it| it["effect"] == answer["contributions"][it["name"].as_str().unwrap()]));
        }
        assert_eq!(answers[21]["status"], "unmatched");
        assert_eq!(answers[21]["reasons_from"], "alone");
    }
}

#[test]
fn a_bad_request_names_its_field_and_spoils_no_other() {
    let folder = loans("trees");
    train(&folder);
    change(&folder, "shop.csv", PAY, |row, pay| if row == 5 { "lots" } else { pay }.into());
    let server = Server::local(&folder);
    let cases = [
        (json!({"id": "L001", "columns": {"years": "secret"}}), "\"years\""),
        (json!({"id": "L001", "columns": {"years": 1e300}}), "\"years\""),
        (json!({"id": "L001", "columns": {"years": [4]}}), "\"years\""),
        (json!({"id": "L001", "columns": {"yeers": 40}}), "\"years\""),
        (json!({"id": "L001", "columns": [40]}), "`columns`"),
        (json!({"id": "L001", "colums": {}}), "colums"),
        (json!({"id": "L001", "explain": "yes"}), "`explain`"),
        (json!({"id": "secret"}), "`columns`"),
        (json!({"id": " "}), "`id`"),
        (json!({"id": 1.5}), "`id`"),
        (json!({"id": "L".repeat(1025)}), "`id`"),
        (json!({}), "`id`"),
        (json!(7), "object"),
    ];
    for (request, field) in cases {
        let (code, answer) = server.post(&request);
        assert_eq!((code, &answer["status"]), (422, &json!("invalid")), "{request}");
        assert!(answer["error"].as_str().unwrap().contains(field) && answer["prediction"].is_null(), "{answer}");
        let both = server.score(&json!([request, {"id": "nobody", "columns": {"years": null}}]));
        assert!(both[0] == answer && both[1]["status"] == "unmatched" && both[1]["prediction"].is_string());
    }
    let unread = server.score(&json!({"id": "L005"}));
    assert!(unread["status"] == "invalid" && unread["prediction"].is_string());
    assert_eq!(server.score(&json!([])), json!([]));
    assert_eq!(server.metric("cotangent_rows_total{status=\"invalid\"}"), Some(27.0));
    let said =
        server.send("GET /metrics", "", "").1 + &server.stop().stderr + &folder.read("runs/serve/shop.usage.json");
    assert!(["secret", "nobody", "L00"].iter().all(|private| !said.contains(private)), "{said}");
}

#[test]
fn a_model_without_the_own_one_gives_a_status_and_no_prediction() {
    let folder = loans("mlp");

    train(&folder);
    std::fs::remove_file(folder.path("run/alone.safetensors")).unwrap();
    let server = Server::local(&folder);
    let answers = server.score(&json!([{"id": "L001"}, {"id": 17, "columns": {"years": 40}}]));
    assert!(answers[0]["status"] == "ok");
    assert_eq!(
        (&answers[1]["status"], &answers[1]["prediction"], &answers[1]["id"]),
        (&json!("unmatched"), &Value::Null, &json!(17))
    );
}

#[test]
fn drift_shows_in_scores_own_columns_and_the_partners_flag() {
    let folder = loans("linear");
    train(&folder);
    for has_moved in [false, true] {
        change(&folder, "shop.csv", PAY, |_, pay| if has_moved { "5900" } else { pay }.into());
        let server = Server::local(&folder);
        let request =
            |row: usize| json!({"id": format!("L{row:03}"), "columns": has_moved.then(|| json!({"years": 69}))});
        (0..4).for_each(|_| _ = server.score(&(0..600).map(request).collect()));
        for series in ["score_drift", "column_drift{column=\"years\"}", "partner_drift{partner=\"shop\"}"] {
            assert_eq!(server.metric(&format!("cotangent_{series}")).unwrap() > 0.25, has_moved, "{series}");
        }
        assert_eq!(server.stop().stderr.contains("column \"pay\" is not as it was"), has_moved);
    }
}

#[test]
fn a_number_that_is_not_finite_is_read_as_in_a_table_and_no_tensor_holds_null() {
    let folder = loans("trees");
    change(&folder, "bank.csv", 3, |row, years| if row % 4 == 1 { "" } else { years }.into());
    train(&folder);
    let cases = [("NaN", ""), ("\"NaN\"", ""), ("Infinity", "inf"), ("-Infinity", "-inf")].map(|(word, cell)| {
        change(&folder, "bank.csv", 3, |row, years| if row == 1 { cell } else { years }.into());
        (word, expected(&folder, "run").swap_remove(1))
    });
    let server = Server::local(&folder);
    let post = |route: &str, body: String| {
        let (code, text) = server.send(&format!("POST {route}"), "", &body);
        assert_eq!(code, 200, "{text}");
        text.parse::<Value>().unwrap()
    };
    for (word, expected) in cases {
        assert_eq!(post("/score", format!(r#"{{"id": "L001", "columns": {{"years": {word}}}}}"#)), expected);
        let ids = r#"{"name": "id", "shape": [2], "datatype": "BYTES", "data": ["L001", ""]}"#;
        let years = format!(r#"{{"name": "years", "shape": [2, 1], "datatype": "FP64", "data": [[{word}], [1]]}}"#);
        let answer = post("/v2/models/cotangent/infer", format!(r#"{{"inputs": [{ids}, {years}]}}"#));
        let known = &expected["probabilities"];
        assert_eq!(answer["outputs"][2]["data"], json!([known["no"], known["yes"], "NaN", "NaN"]));
    }

    let folder = strongest(1, amount, "[train]\nsteps = 2");
    folder.run("train job.toml --out run").succeeded();
    let ids = json!({"inputs": [{"name": "id", "shape": [2], "datatype": "BYTES", "data": ["r001", "nobody"]}]});
    let (_, text) = Server::local(&folder).send("POST /v2/models/cotangent/infer", "", &ids.to_string());
    let amounts = &text.parse::<Value>().unwrap()["outputs"][1]["data"];
    assert!(amounts[0].is_f64() && amounts[1] == "NaN", "{text}");
}

#[test]
fn a_table_is_not_loaded_until_its_writer_has_closed_it() {
    let folder = loans("linear");
    set(&folder, "repeats = 100000");
    train(&folder);
    let line = "serve job.toml --model run --deadline-ms 10000 --listen 127.0.0.1:0";
    let server = Server::of(folder.start_after("exec 2>said", line));
    let table = folder.read("shop.csv").replace("L598", "gone");
    let (first, second) = table.split_at(table.find("L300").unwrap());
    let mut file = std::fs::File::create(folder.path("shop.csv")).unwrap();
    file.write_all(first.as_bytes()).unwrap();
    folder.await_text("said", "shop.csv is being written");
    // The coordinator looks at its files as often, so two of its loads outlast the worker's next look.
    for rows in [599, 598] {
        rewrite(&folder, "bank.csv", |all| drop(all.remove(1)));
        folder.await_text("said", &format!("coordinator: holds {rows} rows"));
    }
    assert_eq!(server.status("L599"), "ok");
    file.write_all(second.as_bytes()).unwrap();
    drop(file);
    eventually(|| server.status("L598") == "unmatched");
    assert_eq!(server.status("L599"), "ok");
}

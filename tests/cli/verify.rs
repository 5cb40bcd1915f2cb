//! `verify` on a real study, damaged or forged. A forgery has every chain and digest recomputed.

use std::fs;
use std::sync::LazyLock;

use cotangent_verify::chain::Chain;
use cotangent_verify::record::{Record, RunDigest};
use serde_json::{Value, json};

use crate::program::Folder;

const FILES: [&str; 4] = ["coordinator.log", "worker-model.log", "worker-feature.log", "summary.json"];

/// The text of each of `FILES`, from one run that all tests share.
static QUICK: LazyLock<[String; 4]> = LazyLock::new(|| {
    let folder = Folder::new();
    folder.run("study --quick --out run").succeeded();
    FILES.map(|file| folder.read(&format!("run/{file}")))
});

fn honest() -> Folder {
    let folder = Folder::new();
    FILES.iter().zip(&*QUICK).for_each(|(file, text)| folder.write(&format!("run/{file}"), text));
    folder
}

/// Each node's records, the coordinator's first.
struct Forgery([Vec<Value>; 3]);

impl Forgery {
    fn new() -> Self {
        let record = |line: &str| line.splitn(4, ' ').nth(3).unwrap().parse().unwrap();
        Self([0, 1, 2].map(|node| QUICK[node].lines().map(record).collect()))
    }

    /// The line of the coordinator's first outcome of this name, for this optimizer if one is given.
    fn line(&self, name: &str, optimizer: &str) -> usize {
        let fits = |record: &Value| optimizer.is_empty() || record["values"]["optimizer"] == optimizer;
        1 + self.0[0].iter().position(|record| record["name"] == name && fits(record)).unwrap()
    }

    fn values(&mut self, line: usize) -> &mut Value {
        &mut self.0[0][line - 1]["values"]
    }

    fn define(mut self, pointer: &str, value: Value) -> Self {
        self.0.iter_mut().for_each(|log| *log[0]["definition"].pointer_mut(pointer).unwrap() = value.clone());
        self
    }

    /// Changes both ends of one link in the segment that the outcome on `line` is about. Gives the segment's line.
    fn link(&mut self, line: usize, change: impl Fn(&mut Value)) -> usize {
        let at = self.0[0][..line].iter().rposition(|record| record["record"] == "segment").unwrap();
        let index = self.0[0][at]["index"].clone();
        let ends = self.0[..2].iter_mut().flatten().filter(|record| record["index"] == index);
        ends.for_each(|segment| change(&mut segment["links"]["worker-model"]));
        at + 1
    }

    /// The logs alone, in `run`.
    fn write(mut self) -> Folder {
        let record = |value: &Value| serde_json::from_value::<Record>(value.clone()).unwrap();
        let (folder, mut digest) = (Folder::new(), RunDigest::default());
        self.0[0].iter().for_each(|value| digest.update(&record(value)));
        for (file, log) in FILES.iter().zip(&mut self.0) {
            log.last_mut().unwrap()["digest"] = digest.hex().into();
            let mut chain = Chain::default();
            let text: String = log.iter().map(|value| chain.append(&record(value))).collect();
            folder.write(&format!("run/{file}"), text);
        }
        folder
    }

    #[track_caller]
    fn fails(self, line: usize, saying: &[&str]) {
        self.write().run("verify run").failed(1, saying).failed(1, &[&format!("run/coordinator.log:{line}: ")]);
    }
}

#[test]
fn the_report_lists_the_checks_that_were_made() {
    let checks = |folder: Folder| folder.json("verify run")["runs"][0]["checks"].to_string();
    let (whole, logs_alone) = (checks(honest()), checks(Forgery::new().write()));
    for check in ["checksums", "one test for each selection", "budget", "grid", "mean of the tests"] {
        assert!(whole.contains(check) && logs_alone.contains(check), "{check}");
    }
    assert!(whole.contains("summary.json") && !logs_alone.contains("summary.json"));
}

#[test]
fn kernel_chatter_and_crlf_pass() {
    let folder = honest();
    for (file, text) in FILES[..3].iter().zip(&*QUICK) {
        folder.write(&format!("run/{file}"), text.replace('\n', "\r\n[    2.1] e1000: link is up\r\n[    2.2] "));
    }
    folder.write("run/summary.json", format!("\u{feff}{}", QUICK[3].replace('\n', "\r\n")));
    assert_eq!(folder.json("verify run"), honest().json("verify run"));
}

#[test]
fn a_missing_node_is_named() {
    let folder = honest();
    fs::remove_file(folder.path("run/worker-feature.log")).unwrap();
    folder.run("verify run").failed(1, &["coordinator.log:1: ", "worker-feature.log is missing"]);
}

#[test]
fn another_study_verifies_alone_and_not_mixed_with_this_one() {
    let folder = honest();
    folder.write(
        "mine.toml",
        "version = 1\nseeds = [9, 4]\nsplit_seed = 2\nqueries = 24\nbatch = 5\nvalidate_every = 8\nchunk = 10\n\
         decay = 9\npenalty = 0\nchecks = 0\n\
         [grid]\ngenetic = [1, 1]\nentropy-boost = [{ rate = 1, temperature = 1 }, { rate = 0.1, temperature = 1 }]\n\
         [[workload]]\nname = 'w'\ndataset = 'iris'\nmodel = 'mlp'\nwidth = 3\nstandardize = true\n\
         optimizers = ['entropy-boost', 'genetic', 'uniform-boost']\n",
    );
    folder.run("study --config mine.toml --out other").succeeded();
    folder.run("verify other").succeeded();
    folder.write("run/summary.json", folder.read("other/summary.json"));
    folder.run("verify run").failed(1, &["summary.json:3: ", "digest is"]);
    folder.write("run/worker-model.log", folder.read("other/worker-model.log"));
    folder.run("verify run").failed(1, &["worker-model.log:1: ", "different runs"]);
}

#[test]
fn traffic_that_both_ends_agree_on_must_still_keep_to_the_budget() {
    let fields =
        ["requests.forward", "requests.update", "rows", "down.messages", "down.bytes", "up.messages", "up.bytes"];
    for field in fields {
        let mut run = Forgery::new();
        let line = run.link(run.line("train", "sgd"), |link| {
            let count = field.split('.').fold(link, |value, key| &mut value[key]);
            *count = (count.as_u64().unwrap() + 1).into();
        });
        run.fails(line, &["budget for training iris-rbf, seed 1", "worker-model", &format!("{field} is")]);
    }
    let run = Forgery::new().define("/queries", json!(8));
    let line = run.line("train", "sgd") - 2;
    run.fails(line, &["budget", "requests.forward is 18 here and 9"]);

    let mut run = Forgery::new();
    let line = run.link(run.line("train", "sgd"), |link| link["tapes"]["consumed"] = json!([[3, 18], [2, 3]]));
    run.fails(line, &["budget", "tapes.consumed[0][0] is 3 here and 2"]);
}

#[test]
fn the_test_split_is_used_once_for_a_selection() {
    let mut run = Forgery::new();
    let line = run.link(run.line("test", "sgd"), |link| link["rows"] = 60.into());
    run.fails(line, &["budget for testing", "rows is 60 here and 30"]);

    let mut run = Forgery::new();
    let line = run.line("test", "sgd");
    let again = run.0[0][line - 1].clone();
    run.0[0].insert(line, again);
    run.fails(line + 1, &["found the outcome `test` where the definition calls for the segment"]);
}

#[test]
fn no_outcome_may_be_dropped_added_or_cut() {
    for (name, optimizer) in [("check", ""), ("train", "genetic"), ("test", "genetic"), ("table", "")] {
        let mut run = Forgery::new();
        let line = run.line(name, optimizer);
        run.0[0].remove(line - 1);
        run.fails(line, &[&format!("calls for the outcome `{name}`")]);
    }
    let mut run = Forgery::new();
    let line = run.line("table", "");
    run.0[0].insert(line, json!({"record": "outcome", "name": "table", "values": []}));
    run.fails(line + 1, &["calls for `end`"]);

    for (name, key, value, saying) in [
        ("check", "checks", json!([]), "0 derivative checks"),
        ("train", "validation", json!([0.1]), "1 validation losses"),
        ("train", "seed", json!(2), "seed is 2 here and 1"),
        ("test", "nll", json!("low"), "malformed"),
    ] {
        let mut run = Forgery::new();
        let line = run.line(name, "");
        run.values(line)[key] = value;
        run.fails(line, &[saying]);
    }
}

#[test]
fn rates_follow_the_grid_and_uniform_boosting_has_the_selected_one() {
    let mut run = Forgery::new();
    let line = run.line("train", "sgd");
    run.values(line)["rate"] = 1.0.into();
    run.fails(line, &["rate is 1.0 here and 0.3"]);

    let mut run = Forgery::new();
    let line = run.line("train", "uniform-boost");
    let other = if run.values(line)["rate"] == 0.5 { 0.25 } else { 0.5 };
    run.values(line)["rate"] = other.into();
    run.fails(line, &[&format!("rate is {other} here")]);
}

#[test]
fn the_first_configuration_with_the_lowest_final_validation_loss_is_tested() {
    let selecting = |configuration: usize| {
        let mut run = Forgery::new();
        let (train, test) = (run.line("train", "sgd"), run.line("test", "sgd"));
        for (at, losses) in [[0.1, 0.6], [0.9, 0.5], [0.2, 0.5]].into_iter().enumerate() {
            run.values(train + 3 * at)["validation"] = json!(losses);
        }
        run.values(test)["configuration"] = configuration.into();
        (run, test)
    };
    selecting(1).0.write().run("verify run").succeeded();
    for (run, line) in [0, 2, usize::MAX].map(selecting) {
        run.fails(line, &["but 1 is the first with the lowest final validation loss"]);
    }
}

#[test]
fn the_table_is_the_mean_of_the_tests() {
    for key in ["accuracy", "nll"] {
        let mut run = Forgery::new();
        let line = run.line("table", "");
        run.values(line)[1][key] = 0.123.into();
        run.fails(line, &["not the mean of the tests", &format!("[1].{key} is 0.123")]);
    }
}

#[test]
fn data_must_have_the_defined_and_the_published_checksums() {
    Forgery::new().define("/checksums/digits.csv", json!("00")).fails(1, &["digits.csv is 00", "published"]);
    Forgery::new().define("/checksums", json!({})).fails(1, &["no checksum of iris.csv"]);
    for (node, file) in FILES[..3].iter().enumerate() {
        let mut run = Forgery::new();
        run.0[node][0]["data"]["digits-mlp.shard"] = "00".into();
        run.write().run("verify run").failed(1, &[&format!("{file}:1: "), "digits-mlp.shard is \"00\""]);
    }
}

#[test]
fn a_hostile_definition_is_refused() {
    for key in ["queries", "batch", "validate_every", "chunk", "checks"] {
        Forgery::new().define(&format!("/{key}"), json!(u64::MAX)).fails(1, &[&format!("`{key}` is")]);
    }
    for (pointer, value, saying) in [
        ("", json!(null), "definition version null"),
        ("/version", json!(2), "definition version 2"),
        ("/chunk", json!(0), "`chunk` is 0"),
        ("/validate_every", json!(0), "`validate_every` is 0"),
        ("/validate_every", json!(4), "one generation"),
        ("/queries", json!(17), "multiple of `validate_every`"),
        ("/batch", json!(-1), "not that of a study"),
        ("/seeds", json!([]), "`seeds` is 0"),
        ("/seeds", json!([1, 1]), "must not repeat"),
        ("/grid/sgd", json!([]), "`grid` is 0"),
        ("/workload/0/width", json!(u64::MAX), "`width` is"),
        ("/workload/0/optimizers", json!(["uniform-boost"]), "entropy-boost before"),
    ] {
        Forgery::new().define(pointer, value).fails(1, &[saying]);
    }
    let largest = [("/queries", 10_000_000), ("/batch", 8192), ("/chunk", 1)].into_iter();
    let run = largest.fold(Forgery::new().define("/checks", json!(0)), |run, (key, most)| run.define(key, json!(most)));
    run.fails(4, &["budget"]);
}

#[test]
fn a_summary_must_follow_from_the_logs_until_it_is_collected_again() {
    let folder = honest();
    for key in ["digest", "max_derivative_error", "accuracy", "nll", "bytes", "forward", "reverse", "boost"] {
        let mut lines: Vec<String> = QUICK[3].lines().map(str::to_owned).collect();
        let at = lines.iter().rposition(|line| line.contains(&format!("\"{key}\":"))).unwrap();
        lines[at] = format!("\"{key}\": 7{}", if lines[at].ends_with(',') { "," } else { "" });
        folder.write("run/summary.json", lines.join("\n"));
        folder.run("verify run").failed(1, &[&format!("summary.json:{}: ", at + 1), &format!("{key} is 7 here")]);
    }
    let mut short: Value = QUICK[3].parse().unwrap();
    short["results"].as_array_mut().unwrap().pop();
    for (text, saying) in [(&*short.to_string(), "not a list of 17"), ("{}", "no `digest`"), ("", "not JSON")] {
        folder.write("run/summary.json", text);
        folder.run("verify run").failed(1, &["summary.json:1: ", saying]);
    }
    folder.run("study --collect run").succeeded();
    folder.run("verify run").succeeded();
}

#[test]
fn a_consistent_forgery_passes_until_it_is_replayed() {
    let mut run = Forgery::new();
    let (test, table) = (run.line("test", "sgd"), run.line("table", ""));
    run.values(test)["nll"] = 0.001.into();
    run.values(table)[0]["nll"] = 0.001.into();
    let folder = run.write();
    assert_eq!(folder.json("study --collect run")["results"][0]["nll"], 0.001);
    folder.run("verify run").succeeded();
    folder.run("verify run --replay").failed(1, &[&format!("run/coordinator.log:{test}: "), "nll is 0.001 here"]);
    honest().run("verify run --replay").succeeded();
}

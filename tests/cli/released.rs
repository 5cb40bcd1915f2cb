//! What release 0.2.0 computed from jobs of version 2, and release 0.1.0 from the study.
//!
//! Every literal here came from that release's binary, on the tables of `tables.rs`. A change that alters one changes
//! users' results, so it must be meant, and the changelog must say so.

use std::fs;

use crate::program::Folder;
use crate::tables::{Rule, add_column, amount, job, many_classes, rewrite, split, two_classes, xor};

const CIRCUIT: &str = r#"
inputs = [
    { name = "a", shape = ["batch", 1], on = "w1" },
    { name = "b", shape = ["batch", 1], on = "w2" },
    { name = "drawn", shape = [1, 3], on = "w1" },
    { name = "given", shape = [1, 3], on = "w2", value = [0.5, -1.0, 0.25] },
    { name = "top", shape = [3, 2] },
]
nodes = [
    { name = "left", op = "matmul", args = ["a", "drawn"] },
    { name = "right", op = "matmul", args = ["b", "given"] },
    { name = "product", op = "mul", args = ["left", "right"] },
    { name = "hidden", op = "tanh", args = ["product"] },
    { name = "logits", op = "matmul", args = ["hidden", "top"] },
]
outputs = [{ wire = "logits" }]
"#;

/// A job, and its results.
struct Case {
    name: &'static str,
    workers: usize,
    rule: Rule,
    settings: &'static str,
    /// Changes the tables or the parties that `tables::job` wrote.
    change: fn(&Folder),
    digest: &'static str,
    /// BLAKE3 of `predictions.csv` and then the shards, in order of name.
    files: &'static str,
    /// The digest of `predict` on the same tables.
    predict: Option<&'static str>,
}

const CASES: &[Case] = &[
    Case {
        name: "no settings",
        workers: 2,
        rule: two_classes,
        settings: "",
        change: unchanged,
        digest: "d65f1036516ae2fe2373da1343c9781fb342d15ba2d277b3befe89f4a0164567",
        files: "9ed109d2badd819454dc3243c0896c8f4fd751d47abb2916b2047eb779bd6f81",
        predict: Some("9a9368125863f15b640837555b9037f5d35736fdd29d2d05723ba2cf646f8ac0"),
    },
    Case {
        name: "text, dates, gaps and unmatched rows",
        workers: 2,
        rule: two_classes,
        settings: "[train]\nsteps = 40",
        change: mix_the_columns,
        digest: "14023a3ff952e089d03724fffc3883fe3a4fbdf3d17deaae8c58eb8039e43a61",
        files: "3152e6cf21b035b93c33be51abf6d6d305e0eedaf642eff1ee0ad72e28cb19b5",
        predict: Some("bfeadd5199694442cfdab58bf4616dd93cbf0a21697af4374f91b63b41f3670f"),
    },
    Case {
        name: "linear, stopping early",
        workers: 2,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'sgd'\nbatch = 64",
        change: set_seed,
        digest: "511bf1c072fcc4789cb63082f07c6dd2fd7a3d256633ebd46302768880b619a3",
        files: "8daf2820f2ab457517a361004d0d18e2a2a8f204adc7fd832185659cb5c887dc",
        predict: None,
    },
    Case {
        name: "linear under top layers, with balanced classes",
        workers: 2,
        rule: many_classes,
        settings: "[model]\nkind = 'linear'\ntop = [5]\n[train]\nsteps = 40\nclass_weights = 'balanced'",
        change: unchanged,
        digest: "613b62ac468f9ccdfd8fb95269fd70c78cb4f23cca6f3981c58570850ae1caaf",
        files: "0249ca4016be11774a521b2c2f79f6480c1cc4b6129c7be28bf0bbbdca98bf12",
        predict: None,
    },
    Case {
        name: "rbf with its default landmarks, for some epochs",
        workers: 2,
        rule: many_classes,
        settings: "[model]\nkind = 'rbf'\n[train]\nepochs = 7",
        change: unchanged,
        digest: "6a19ef34b451c0474b0ae8c2aa5e007df76f21f847255204a23841a8cef5eab9",
        files: "75531a595bb78fddaa0ccd3935ffd5d07586481be168f1d5b6006c694060a899",
        predict: Some("9e432d35aa660a85de70495333b37c737774ea9693587bae7074c7ce6a414875"),
    },
    Case {
        name: "a circuit with a rate and a penalty",
        workers: 2,
        rule: xor,
        settings: "[model]\nkind = 'circuit'\nfile = 'model.toml'\n\
                   [train]\nsteps = 40\nlearning_rate = 0.02\npenalty = 0.01",
        change: write_circuit,
        digest: "0d8f52a6125a975bc83500559b6cfcbf58c1267fdb903a3b11c948fe3cc8601a",
        files: "5948ee26a7f0f1e35e7afa72eadf9ba9dd14a01d16a34dd194d36a12e8858f06",
        predict: Some("6c28d68a395ab025e32578d541a8013a54e8c4884ceb54f2357a84d8355d716f"),
    },
    Case {
        name: "f32 regression with deep layers",
        workers: 2,
        rule: amount,
        settings: "[model]\nprecision = 'f32'\nactivation = 'tanh'\nhidden = [6, 3]\ntop = [5, 4]\n\
                   [train]\nsteps = 40",
        change: unchanged,
        digest: "7ba4e70e31426da187b85171aa7224ec8ea362ffbcbbe256f6273ac9fe5ec753",
        files: "fade806347e1c14c7ff20305d52d62f0fbe8c10783d5f727c03e425a9b46e463",
        predict: Some("0937f61f1d88986308d174c1c08f7558442b2d4d6c714ab7eacbb0932b30a531"),
    },
    Case {
        name: "sgd with given class weights and a split column",
        workers: 2,
        rule: two_classes,
        settings: "[train]\noptimizer = 'sgd'\nsteps = 40\nclass_weights = { yes = 2.5 }",
        change: add_a_split_column,
        digest: "35a67845acd0dca8abec681382c98bd1b6ab4f004a16521192dee3b6b6e4af10",
        files: "9b7a22515c9bbbc7314c3eb1e5c3c26a2ee48a8bdb817965f566681e07af477b",
        predict: None,
    },
    Case {
        name: "genetic",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nhidden = [4]\ntop = [3]\n[train]\noptimizer = 'genetic'\nsteps = 40",
        change: unchanged,
        digest: "be237197df1a7083783d894bcc9a16aaf7d73ffc384d9d414ba3504a09df5a27",
        files: "a53323c266e7cd27e16b011312fa7728146f779b6ec1b719ea04474e615fe2d3",
        predict: None,
    },
    Case {
        name: "entropy-boost with its default temperature",
        workers: 2,
        rule: many_classes,
        settings: "[train]\noptimizer = 'entropy-boost'\nsteps = 40",
        change: unchanged,
        digest: "57cc1c5eb9cb5695a47d0cf0e0ad871388f4a2f60a0bdad0aec0093ca7dfb773",
        files: "5b7c14097b8931d4fd1314183bc6ad8395880d7bd60dd7a315582220b94892f3",
        predict: None,
    },
    Case {
        name: "entropy-boost with a temperature, on rbf in f32",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'rbf'\nlandmarks = 8\nprecision = 'f32'\n\
                   [train]\noptimizer = 'entropy-boost'\nsteps = 40\ntemperature = 0.5",
        change: unchanged,
        digest: "2936d547e07beaafe7db62613d0d4b47c8b0bfbaf989aaf42535c68d7b05c8b7",
        files: "c230bea699918be71f46e3493cb2afaca175124e39f2f7c494e46a1a8359d331",
        predict: None,
    },
    Case {
        name: "uniform-boost",
        workers: 2,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'uniform-boost'\nsteps = 40",
        change: unchanged,
        digest: "b5a8420466737c671ae0c69f6e39773a354ebf35eaa2d3a3e740487e6a5f3d6e",
        files: "e266a9510f8430abd63118ec2ac28265d3af14eb45857c6c631c923440b94bc4",
        predict: None,
    },
    Case {
        name: "a worker-model with a table",
        workers: 2,
        rule: xor,
        settings: "[train]\nsteps = 40",
        change: give_w2_the_top_layers,
        digest: "054b10ca4232974063be8e6b4f771f2f93d0bc6cf678735e102716dca1d3c52e",
        files: "398c1a3b3a27845f01bf17dc804d3f39c228f670f9bdeb85be3ceba77e999c7e",
        predict: None,
    },
    Case {
        name: "a worker-model without a table",
        workers: 2,
        rule: many_classes,
        settings: "[train]\nsteps = 40",
        change: add_a_worker_without_a_table,
        digest: "416216ba15143ceec309e18be6b923412455b127ae7fc257b1d0b12e9248d653",
        files: "b49ddf6dbd63f1ed3bdb32fe4d20c0c99452480010a60e1a246cbbd92d43b2ef",
        predict: Some("c7da38620439867459eae77988b8c41a34ffe50a300916b0eab7ee4fa8763328"),
    },
    Case {
        name: "a coordinator without features",
        workers: 2,
        rule: xor,
        settings: "[train]\nsteps = 40",
        change: drop_the_coordinators_feature,
        digest: "d0937f73fddb3493e57588102effc9bc5d4c3b02dcd892ab7a97d289b411945b",
        files: "b2bee827ae5a5327bdf560d811688edf0914dcf0caca0255495e94f25c5e2f06",
        predict: None,
    },
    Case {
        name: "trees: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: mix_the_columns,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "trees: many classes",
        workers: 1,
        rule: many_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: unchanged,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "trees: amount, with weights",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: add_weights,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "trees: amount",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: unchanged,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "trees: two classes, with weights",
        workers: 1,
        rule: two_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: add_weights,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "scorecard: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'scorecard'\n[train]\nsteps = 6",
        change: mix_the_columns,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "linear: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: mix_the_columns,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "linear: many classes",
        workers: 1,
        rule: many_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: unchanged,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "linear: amount, with weights",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: add_weights,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "linear: amount",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: unchanged,
        digest: "",
        files: "",
        predict: Some(""),
    },
    Case {
        name: "linear: two classes, with weights",
        workers: 1,
        rule: two_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: add_weights,
        digest: "",
        files: "",
        predict: Some(""),
    },
];

fn unchanged(_: &Folder) {}

fn add_weights(folder: &Folder) {
    add_column(folder, "labels.csv", "share", |row| format!("{}.5", row % 4));
    folder.edit("job.toml", "label = 'label'", "label = 'label'\nweight = 'share'");
}

fn write_circuit(folder: &Folder) {
    folder.write("model.toml", CIRCUIT);
}

fn set_seed(folder: &Folder) {
    folder.write("job.toml", format!("seed = 7\n{}", folder.read("job.toml")));
}

fn give_w2_the_top_layers(folder: &Folder) {
    folder.edit("job.toml", "'w2'\nrole = 'worker-feature'", "'w2'\nrole = 'worker-model'");
}

fn add_a_worker_without_a_table(folder: &Folder) {
    folder.write("job.toml", folder.read("job.toml") + "\n[[worker]]\nname = 'top'\nrole = 'worker-model'\n");
}

fn drop_the_coordinators_feature(folder: &Folder) {
    rewrite(folder, "labels.csv", |rows| rows.iter_mut().for_each(|row| drop(row.remove(1))));
}

fn add_a_split_column(folder: &Folder) {
    split(folder, |row| ["train", "test", "Training", "dev", "train"][row % 5]);
}

/// Adds text with rare values, dates and gaps, and takes some rows from one worker.
fn mix_the_columns(folder: &Folder) {
    let town = |row: usize| match row % 97 {
        0 => format!("hamlet {row}"),
        _ => ["Zürich", "Oslo", "oslo", "", "San José", "Lyon, Rhône", "NA"][row % 7].to_owned(),
    };
    let date = |row: usize| match row % 11 {
        0 => String::new(),
        _ => format!("{:02}/{:02}/{}", 1 + row % 28, 1 + row % 12, 2019 + row % 5),
    };
    add_column(folder, "w1.csv", "town", town);
    add_column(folder, "w2.csv", "since", date);
    add_column(folder, "labels.csv", "plan", |row| ["basic", "plus", "?"][row % 3].into());
    rewrite(folder, "w1.csv", |rows| rows[1..].iter_mut().step_by(13).for_each(|row| row[1] = "N/A".into()));
    rewrite(folder, "w2.csv", |rows| drop(rows.drain(50..70)));
}

fn hash_of_files(folder: &Folder) -> String {
    let written = folder.path("run").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut shards: Vec<_> = written.filter(|path| path.extension().is_some_and(|end| end == "safetensors")).collect();

    shards.sort();
    let mut hasher = blake3::Hasher::new();
    for path in [folder.path("run/predictions.csv")].into_iter().chain(shards) {
        hasher.update(&fs::read(path).unwrap());
    }
    hasher.finalize().to_string()
}

fn digest(folder: &Folder, line: &str) -> String {
    folder.json(line)["digest"].as_str().unwrap().to_owned()
}

#[test]
fn the_quick_study_has_the_released_digest() {
    assert_eq!(
        digest(&Folder::new(), "study --quick --out run"),
        "b3e61ef487b2a0a6331612bbfe6551921572c3bdedfaa1d37732af963e89a94e"
    );
}

#[test]
fn jobs_give_the_released_digests_predictions_and_shards() {
    // Every case runs, since which of them differ points to the cause.
    let mut differences = Vec::new();
    for case in CASES {
        let mut compare = |what: &str, got: String, released: &str| {
            if got != released {
                differences.push(format!("{}: {what} is {got}, not {released}", case.name));
            }
        };
        let folder = job(case.workers, case.rule, case.settings);
        (case.change)(&folder);
        folder.write("job.toml", "version = 2\n".to_owned() + &folder.read("job.toml"));
        compare("the digest", digest(&folder, "train job.toml --out run"), case.digest);
        compare("the hash of the files", hash_of_files(&folder), case.files);
        if let Some(released) = case.predict {
            compare("predict's digest", digest(&folder, "predict job.toml --model run --out scores"), released);
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

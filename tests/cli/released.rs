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
        digest: "3431ddff3a14d78e62b7cae9d8d6bdd663707faa285e06f4e99274a09b920ca0",
        files: "a881f967c693bfb974a2c66efccfafa05830ec41148ac618e1fad3f119e8da73",
        predict: Some("3e812976cd0e430e59311dbe1689669e3573eba5323674919ab05fd4580b20b3"),
    },
    Case {
        name: "text, dates, gaps and unmatched rows",
        workers: 2,
        rule: two_classes,
        settings: "[train]\nsteps = 40",
        change: mix_the_columns,
        digest: "d8c37bb9b4f36a0dccde71d93ca40a314e2e8593888c625b389c0b8f7ce369df",
        files: "e3df204ed7254f7c463b0f6f0142d9106e3bbc3c3e2a0090d74d7e3e1ee9eb9f",
        predict: Some("18de255557f48d8fb61c325da4de8ea7b2a2ddfbdfe07262d7df661e9122f005"),
    },
    Case {
        name: "linear, stopping early",
        workers: 2,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'sgd'\nbatch = 64",
        change: set_seed,
        digest: "e0f43ff31aab4ac58eb4f7185df044bf155934a6d0b0bf11a8855407ae52b1f7",
        files: "06390ce5e683fe21d1d39d1ae9015919536ced129645de8cb8ee9e0ec7b56a17",
        predict: None,
    },
    Case {
        name: "linear under top layers, with balanced classes",
        workers: 2,
        rule: many_classes,
        settings: "[model]\nkind = 'linear'\ntop = [5]\n[train]\nsteps = 40\nclass_weights = 'balanced'",
        change: unchanged,
        digest: "bbe55904acf8f46fd474d0a5503889f982efb64aa458cf240884372abcc10a8a",
        files: "86d97e60f8a1e3cee3996e55c5ca5fc6847b427e63e4a847cfa8cc5f87262efa",
        predict: None,
    },
    Case {
        name: "rbf with its default landmarks, for some epochs",
        workers: 2,
        rule: many_classes,
        settings: "[model]\nkind = 'rbf'\n[train]\nepochs = 7",
        change: unchanged,
        digest: "2884443c92a52857fe8153818521f62679f358f6437f9d13cad6e4f3ebbf844a",
        files: "e8b109cfce46e3d3185f38e8ab615171e015b4a405ec57d2bfc9b51ca8f990c9",
        predict: Some("1c3bffe7a51c5735f9e10437f5963a59ffffdc26c010082a627a3c76ca16ae48"),
    },
    Case {
        name: "a circuit with a rate and a penalty",
        workers: 2,
        rule: xor,
        settings: "[model]\nkind = 'circuit'\nfile = 'model.toml'\n\
                   [train]\nsteps = 40\nlearning_rate = 0.02\npenalty = 0.01",
        change: write_circuit,
        digest: "5decf1fdef282105a6b2a0a64d2dcb280393187b53204e46c568386a18f39fc4",
        files: "caa81f1d7e5393acec7b7b567190d5c72d614c2949b91af41fa8af11c486bf35",
        predict: Some("7d7f41d50cbe2aa76d1a98f40d1de54cdeb2f4e12c76c223d24f0c000d91ef34"),
    },
    Case {
        name: "f32 regression with deep layers",
        workers: 2,
        rule: amount,
        settings: "[model]\nprecision = 'f32'\nactivation = 'tanh'\nhidden = [6, 3]\ntop = [5, 4]\n\
                   [train]\nsteps = 40",
        change: unchanged,
        digest: "49b5d4d24b77f7691677e20727ac34e8ab5cdc35f858634b7d3459cf5559f0b6",
        files: "816b82052987a032fff0d700506c9adf261d1f0dc0a0754b1b33fad886325ac6",
        predict: Some("4f5da082a4ffd5eb2ef02ae99b9a1e2f80cf950cb7a6e2a559ab619c710d6f77"),
    },
    Case {
        name: "sgd with given class weights and a split column",
        workers: 2,
        rule: two_classes,
        settings: "[train]\noptimizer = 'sgd'\nsteps = 40\nclass_weights = { yes = 2.5 }",
        change: add_a_split_column,
        digest: "7e4e7605511478a764cae765ac7bd1d2e3083402e05a7725aefb8f1dd67c05cd",
        files: "f68e09ce2077ebefc9fbc74bc34f31e2c0667779eab7c4f84188c67bad3fbf90",
        predict: None,
    },
    Case {
        name: "genetic",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nhidden = [4]\ntop = [3]\n[train]\noptimizer = 'genetic'\nsteps = 40",
        change: unchanged,
        digest: "7fff40568755fa36080421bee9227cbbf4da393669dcc92337ae5403bdaba392",
        files: "4006156432e55ce24a44b3ff07f9eb74064a27cd0a0058c9fa45c607db0d89e5",
        predict: None,
    },
    Case {
        name: "entropy-boost with its default temperature",
        workers: 2,
        rule: many_classes,
        settings: "[train]\noptimizer = 'entropy-boost'\nsteps = 40",
        change: unchanged,
        digest: "d0f6a9c7f39a7020c0842aa68144749b9df62435675ac77dcb80159642d55b87",
        files: "170019f7f420970f543600acb6fab3c5e1196c659d19402ba10c2c7f0e33136f",
        predict: None,
    },
    Case {
        name: "entropy-boost with a temperature, on rbf in f32",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'rbf'\nlandmarks = 8\nprecision = 'f32'\n\
                   [train]\noptimizer = 'entropy-boost'\nsteps = 40\ntemperature = 0.5",
        change: unchanged,
        digest: "04d34bc04ca717fe5d4c9270b3c69ed3010d54aa584d2020372ec4f4ca462ffb",
        files: "82857c3699fe9aa17613b0f7e9825688ff133861e591fcda4ffa24797c6cf6c7",
        predict: None,
    },
    Case {
        name: "uniform-boost",
        workers: 2,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'uniform-boost'\nsteps = 40",
        change: unchanged,
        digest: "3b278b9ef5d8450ff9de4604eadb94ebe26760a0a9047ce9e374b5cb942df128",
        files: "bc83c54534735d2ed9525dd7a013908f79cdd8bfe17f7e86029ff11810be0017",
        predict: None,
    },
    Case {
        name: "a worker-model with a table",
        workers: 2,
        rule: xor,
        settings: "[train]\nsteps = 40",
        change: give_w2_the_top_layers,
        digest: "86c0ea061f86a11f35246a7524048b070881e9fa35ed47cb23c8056074f5dfce",
        files: "1b0c013ea0db466c8f2ba8135bd18894a40d74f23d10b235d2e8581d1ec5f6c5",
        predict: None,
    },
    Case {
        name: "a worker-model without a table",
        workers: 2,
        rule: many_classes,
        settings: "[train]\nsteps = 40",
        change: add_a_worker_without_a_table,
        digest: "ae21131a47e5b97e7c75c0bef75dbbe0ddbf4f608f27f8e781a481b323dd23e6",
        files: "8721ccfa7d9c8fc07da385cb0faf3734af971a1609447e9467b6a9a186b822d1",
        predict: Some("db54055f106a5a47e9882647f900a67dd096aca30e52de34416d57c1b7948318"),
    },
    Case {
        name: "a coordinator without features",
        workers: 2,
        rule: xor,
        settings: "[train]\nsteps = 40",
        change: drop_the_coordinators_feature,
        digest: "c80dacaaa8f76b1fc82cac0bab528b60eee7c553a6334b22c9c9de62faa346af",
        files: "9433349067f94940aeb7d2bda36eabd2b42fb93e287f8049a9ed66090d09cbab",
        predict: None,
    },
    Case {
        name: "trees: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: mix_the_columns,
        digest: "5139d8ddef1cbe539319e22824b2a50f45b3b823c6e03eb1efc6cce773c82100",
        files: "7bf98a6bb7c550b0f926624650b9727236e0126d666ae012a2ed10a0b8d69c03",
        predict: Some("ee58ddada8c71bd7ba0d050e9f09ee961241e6bb1ed4be469af07f2bbd2d3f0c"),
    },
    Case {
        name: "trees: many classes",
        workers: 1,
        rule: many_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: unchanged,
        digest: "a85d1afdc829d0bd4ffd04148eb8f231d49ed2c08a6f3d881a5a102b02e40497",
        files: "5b52ae1bc9b71bf993234241bcbfc9d5e72368eae04ba14b4c7fac24d81cee92",
        predict: Some("103d1c754cce44b7020b68c6c5918b914e6e3f41b1d8cf3b5a6025928e33cdd0"),
    },
    Case {
        name: "trees: amount, with weights",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: add_weights,
        digest: "354c02743a812ece1d12b7b321f46e3d7f780d23f0b4a2feaae85da088906808",
        files: "2e4c4265c359ace9cc9fe4103985ccf37ee1264611b8095445a3ed789e98239a",
        predict: Some("7a244bf6cab877423e35f329ee1869425d1fa5d63975ca754c245611da1dc28a"),
    },
    Case {
        name: "trees: amount",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: unchanged,
        digest: "e852d3d1a7856de21bcffac3fba17c4afcc06662d8ca652976d19c67f43509eb",
        files: "01912f7df0895b37f86bd752de1dc577afffdfb6bc7b144400a42e09c6998a1c",
        predict: Some("ed7a8013e47019bc69e849569ab553e9c485afeeee42e1a38b0e145e655899b0"),
    },
    Case {
        name: "trees: two classes, with weights",
        workers: 1,
        rule: two_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: add_weights,
        digest: "43ce2f444fbdc3773da5bebf9d5e815937022931d252077e1897c775164253a9",
        files: "7168d2741076298a6d23f418719a8b6be0cfc62a564b2b03d4c7d39f019e0d09",
        predict: Some("64738f8a41870fddba7fdbadb0bbc20a5c979a69231fdafaabcce36cba8cf651"),
    },
    Case {
        name: "scorecard: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'scorecard'\n[train]\nsteps = 6",
        change: mix_the_columns,
        digest: "df08974f06c1b9a495447a97a883f15e5db387c24de028d2df95644c6b17d40f",
        files: "3181421bc96d0f38ec2dd89a88f7331a9358eecab9316d75988b755d1feb35f0",
        predict: Some("1a1407006c3be2f0999453ef2bfa50d4453f67339bbf2e214203e263c0b71c38"),
    },
    Case {
        name: "linear: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: mix_the_columns,
        digest: "e5e672bf4ae65252dcdb511069db2da53bfc70cdff3a55651e52cb97fa9c1120",
        files: "1bc80e87e1d5959d397e54329086453f108c05c5d38145fdd418893e834a793f",
        predict: Some("9200dfec8b73e81113b6ac140974ef4d9924497ad384b617b234f627bd4e7c0c"),
    },
    Case {
        name: "linear: many classes",
        workers: 1,
        rule: many_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: unchanged,
        digest: "f55854900e39f2720028ff045f607558ae56edb9b6e84f7a9ec718430959fb46",
        files: "eff5f83c03f5b87d9eaa158cd4b49b4bdaeb88492ea2ee375ef5556a890116b4",
        predict: Some("336c254f1c1ebfe1975d93c00035a6cbcd1ce97b3d76a1ea79b24513d43fc623"),
    },
    Case {
        name: "linear: amount, with weights",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: add_weights,
        digest: "686e4ec83d24691a5197e009da4b0d4deb5495c6982a03e2496f4ee2c8d7719a",
        files: "998aceb63571628da11740a5b2e3608cd26ef6dbae98e40d3878b9de71b779f1",
        predict: Some("886c074c074baef0a16884a364f2a96b4fdc65f6b61a3583b473cdfc09173592"),
    },
    Case {
        name: "linear: amount",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: unchanged,
        digest: "64565f0f25168c7109567c01e0c284a20ceddbec99d2ef9fbb5ffb29df08a482",
        files: "c4376efe29caef432eb428fd20c6a9fef04b6198bd92e6a8b07bbde6bca66d11",
        predict: Some("1ae433bac9da58864ca27292c3cc4c49b5613d1f87f124640c7a58757ad58d3e"),
    },
    Case {
        name: "linear: two classes, with weights",
        workers: 1,
        rule: two_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: add_weights,
        digest: "4d9c9ddcbf1caa74bee770441e29e9b5983dd141b9d4a168f1a951e5c369bb69",
        files: "27577c19bc011f6c333f25c84dbafc422e797127edbcb03226cea80091c44e61",
        predict: Some("818622d7a0d81e306ec3ac91cb54c2e1901aa86f98a0cf11b514defe784ca48b"),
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

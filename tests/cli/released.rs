//! The bits of many kinds of job, and of the study.
//!
//! Each literal is what the last release computed, on the tables of `tables.rs`, unless the changelog says that such a
//! job's results have changed. A change that alters one changes users' results, so it must be meant, and be in there too.

use crate::program::Folder;
use crate::tables::{Rule, add_column, amount, job, many_classes, released_columns, rewrite, split, two_classes, xor};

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
    /// BLAKE3 of `predictions.csv` from training, and then from `predict` on the same tables.
    files: &'static str,
}

const CASES: &[Case] = &[
    Case {
        name: "no settings",
        workers: 2,
        rule: two_classes,
        settings: "",
        change: unchanged,
        digest: "3431ddff3a14d78e62b7cae9d8d6bdd663707faa285e06f4e99274a09b920ca0",
        files: "3391e02f8d215092040e884992f6705fdba8de15c21b03bd5ca220180d95d696",
    },
    Case {
        name: "text, dates, gaps and unmatched rows",
        workers: 2,
        rule: two_classes,
        settings: "[train]\nsteps = 40",
        change: mix_the_columns,
        digest: "d8c37bb9b4f36a0dccde71d93ca40a314e2e8593888c625b389c0b8f7ce369df",
        files: "81170d9f083c8f4b972eacd6f8753184a11b3eb13ce1d4151bc374c52dde858a",
    },
    Case {
        name: "linear, stopping early",
        workers: 2,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'sgd'\nbatch = 64",
        change: set_seed,
        digest: "e0f43ff31aab4ac58eb4f7185df044bf155934a6d0b0bf11a8855407ae52b1f7",
        files: "65bf2710233a89d6e51ec5b6cdee3669295dd6620600490de050a9705aceeb9a",
    },
    Case {
        name: "linear under top layers, with balanced classes",
        workers: 2,
        rule: many_classes,
        settings: "[model]\nkind = 'linear'\ntop = [5]\n[train]\nsteps = 40\nclass_weights = 'balanced'",
        change: unchanged,
        digest: "bd73c69e29f88b56898712a785a08d7f09c8050c960ccd13f64bc6e877d10a72",
        files: "6d3b730c78d2b18453a7d5676fd4da799dc7f8107f7680f9ef5657ccbd03eaab",
    },
    Case {
        name: "rbf with its default landmarks, for some epochs",
        workers: 2,
        rule: many_classes,
        settings: "[model]\nkind = 'rbf'\n[train]\nepochs = 7",
        change: unchanged,
        digest: "2884443c92a52857fe8153818521f62679f358f6437f9d13cad6e4f3ebbf844a",
        files: "17430467c9506671619cae4191c6df0f38fb16fbb37ca41d957ac2c6c2e07ffd",
    },
    Case {
        name: "a circuit with a rate and a penalty",
        workers: 2,
        rule: xor,
        settings: "[model]\nkind = 'circuit'\nfile = 'model.toml'\n\
                   [train]\nsteps = 40\nlearning_rate = 0.02\npenalty = 0.01",
        change: write_circuit,
        digest: "5decf1fdef282105a6b2a0a64d2dcb280393187b53204e46c568386a18f39fc4",
        files: "cf888a1aa3c5b13f3d1649304305d93deb93dcdc6ce36ed31fae3ac71e72cec2",
    },
    Case {
        name: "f32 regression with deep layers",
        workers: 2,
        rule: amount,
        settings: "[model]\nprecision = 'f32'\nactivation = 'tanh'\nhidden = [6, 3]\ntop = [5, 4]\n\
                   [train]\nsteps = 40",
        change: unchanged,
        digest: "49b5d4d24b77f7691677e20727ac34e8ab5cdc35f858634b7d3459cf5559f0b6",
        files: "9a046b396fc5d60f9b78c410dda84b9201c3cd4100bc1f09844b4656c3f72646",
    },
    Case {
        name: "sgd with given class weights and a split column",
        workers: 2,
        rule: two_classes,
        settings: "[train]\noptimizer = 'sgd'\nsteps = 40\nclass_weights = { yes = 2.5 }",
        change: add_a_split_column,
        digest: "df6ce5f64effe9bceaa3d4ae0ebed7d1eeb9ae8ed24a28fb6a33d9d064dca969",
        files: "8a47d822549d695108ebf2b8f77037d12532888033acface683f1d6ab84f8221",
    },
    Case {
        name: "genetic",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nhidden = [4]\ntop = [3]\n[train]\noptimizer = 'genetic'\nsteps = 40",
        change: unchanged,
        digest: "7fff40568755fa36080421bee9227cbbf4da393669dcc92337ae5403bdaba392",
        files: "1035805422aefd7b06f14664a17e78ba5f3358d2ba1b28ac9ae95e2c95017ee5",
    },
    Case {
        name: "entropy-boost with its default temperature",
        workers: 2,
        rule: many_classes,
        settings: "[train]\noptimizer = 'entropy-boost'\nsteps = 40",
        change: unchanged,
        digest: "d0f6a9c7f39a7020c0842aa68144749b9df62435675ac77dcb80159642d55b87",
        files: "db89556c8516066596d44f7d2a41180475287b5a10714e63147868c3781d4aa0",
    },
    Case {
        name: "entropy-boost with a temperature, on rbf in f32",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'rbf'\nlandmarks = 8\nprecision = 'f32'\n\
                   [train]\noptimizer = 'entropy-boost'\nsteps = 40\ntemperature = 0.5",
        change: unchanged,
        digest: "04d34bc04ca717fe5d4c9270b3c69ed3010d54aa584d2020372ec4f4ca462ffb",
        files: "d209485d307e30dc4d565d638e016102707dbe41710c677b028bacdd97598109",
    },
    Case {
        name: "uniform-boost",
        workers: 2,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'uniform-boost'\nsteps = 40",
        change: unchanged,
        digest: "3b278b9ef5d8450ff9de4604eadb94ebe26760a0a9047ce9e374b5cb942df128",
        files: "afe2ea648c9f7163d2f11625f045fafd3bd9a1fa5a3a9f6776ac37875d7039bb",
    },
    Case {
        name: "a worker-model with a table",
        workers: 2,
        rule: xor,
        settings: "[train]\nsteps = 40",
        change: give_w2_the_top_layers,
        digest: "86c0ea061f86a11f35246a7524048b070881e9fa35ed47cb23c8056074f5dfce",
        files: "da8373b6937038f992022bf4ba64c8680c3bb90e67caee69cb10651e0747b7fe",
    },
    Case {
        name: "a worker-model without a table",
        workers: 2,
        rule: many_classes,
        settings: "[train]\nsteps = 40",
        change: add_a_worker_without_a_table,
        digest: "ae21131a47e5b97e7c75c0bef75dbbe0ddbf4f608f27f8e781a481b323dd23e6",
        files: "7ae694cc8b13f04db13c4aecf5c3e713d21c38ac0e2946fc54f948fc65cc8a65",
    },
    Case {
        name: "a coordinator without features",
        workers: 2,
        rule: xor,
        settings: "[train]\nsteps = 40",
        change: drop_the_coordinators_feature,
        digest: "c80dacaaa8f76b1fc82cac0bab528b60eee7c553a6334b22c9c9de62faa346af",
        files: "1f25247a3edec7d554552af84ef93878b4383243e38612b23c6f9e1e6a255240",
    },
    Case {
        name: "trees: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: mix_the_columns,
        digest: "67e4b31a17ac14984754e431e0d79575fc58eb59cc8f6b7b1d6a1bb763f4ad46",
        files: "2accdff7efcf1564812b6f673a37b6dd2f0dbd10976be034183b17460c482a71",
    },
    Case {
        name: "trees: many classes",
        workers: 1,
        rule: many_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: unchanged,
        digest: "60bf4627337fdd2c89c27430bdff3d67c08aa1d62339042b9757d4e9c259fabf",
        files: "f4e6439bd97288cbfa6aaf2e1853fc03bdcc1c3e4f49bcaee8bbc1608f326ae4",
    },
    Case {
        name: "trees: amount, with weights",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: add_weights,
        digest: "8d8b1b78d4eef2ec981fc9eb0eac81199951426f387ba8619944eec1a659776a",
        files: "473c1a5687e0e7a76f8f49d47dfc584f9789137878a224672511664317af8c76",
    },
    Case {
        name: "trees: amount",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: unchanged,
        digest: "8489e12b09274e31708c79fbedbed79c8e015cdbadde3b4ed5d9480551660110",
        files: "e5a3cec91b9f692696313892cd1e2045cd0d7415d64e0e680ef5fb2ac6a65029",
    },
    Case {
        name: "trees: two classes, with weights",
        workers: 1,
        rule: two_classes,
        settings: "[model]\nkind = 'trees'\n[train]\nsteps = 4",
        change: add_weights,
        digest: "82904d5059abd612d2b0171741b624c34eee2814048119a045c7416f4347232c",
        files: "0414193a69c938cd12b55117cf95c666edd2e091cd9f0675a1251d7080a3aa87",
    },
    Case {
        name: "scorecard: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'scorecard'\n[train]\nsteps = 6",
        change: mix_the_columns,
        digest: "cc0cc7b2415e49c7d475842651780115cd3c859e6b22ac1ea667868295168483",
        files: "580b087b0d7a6e65033dec20651cbbd8099eeee371b239821a2e763e5e99a82a",
    },
    Case {
        name: "linear: two classes, with mixed columns",
        workers: 2,
        rule: two_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: mix_the_columns,
        digest: "ace97343f56ce75075e402c2c9ecef82d87140832b3bf3701c33786f85435f69",
        files: "88aecea3b90e46d13f5256a131fb665a5b0d42d4471c04aa5dfadfe1eb4d469a",
    },
    Case {
        name: "linear: many classes",
        workers: 1,
        rule: many_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: unchanged,
        digest: "0deb7ce916124a11bf283c0211a51d3b817a4ce098eed1a34b0951763ccf2e75",
        files: "f635fa7f7bb381587167b3ccb5c2be59215fde5f3e693655284b731198555978",
    },
    Case {
        name: "linear: amount, with weights",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: add_weights,
        digest: "5e1c14cc723c6b3a91000f88fe57ffd3d8121855c2d1e646bdb0bfa7a7593b34",
        files: "0d20bf1cc1c7955875228856657ad3380e107ca1f0e149d54e23688e69756752",
    },
    Case {
        name: "linear: amount",
        workers: 1,
        rule: amount,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: unchanged,
        digest: "2a64b142ec4838bb9a360eddbbb8585d87d9fbaaca7c3c13acd412370dfdcf65",
        files: "ccc5a0574c164ff5e89a04cbec11c1a60b8f967ca402045b7ddcba2adf362dec",
    },
    Case {
        name: "linear: two classes, with weights",
        workers: 1,
        rule: two_classes,
        settings: "[model]\nkind = 'linear'\n[train]\noptimizer = 'lbfgs'\nsteps = 6",
        change: add_weights,
        digest: "4ce23b07444a326e764bf93a34c6103d67a26dcb239dce28d6f6e776db42f0fa",
        files: "726b25aeaf46a157cdd4e638dfee27ddb0a313f945a285db9237b1d48e4f0705",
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
    folder.run("predict job.toml --model run --out scores").succeeded();
    let predictions = ["run", "scores"].map(|run| released_columns(folder, run));
    blake3::hash(predictions.concat().as_bytes()).to_string()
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
fn jobs_give_the_released_digests_and_predictions() {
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
        // These lines are the changelog's for aligning rows as that release did.
        let text = folder.read("job.toml").replace("[coordinator]", "[coordinator]\nrows = 'matched'");
        let text = if text.contains("[privacy]") { text } else { text + "\n[privacy]" };
        folder.write("job.toml", "version = 2\n".to_owned() + &text.replace("[privacy]", "[privacy]\nids = 'shared'"));
        compare("the digest", digest(&folder, "train job.toml --out run"), case.digest);
        compare("the hash of the files", hash_of_files(&folder), case.files);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

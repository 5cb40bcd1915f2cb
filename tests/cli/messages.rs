//! What people are told, and that their text stays text.

use crate::loans::{loans, set, train};
use crate::program::{Folder, free_address};
use crate::relay::Relay;
use crate::tables::{BRIEF, cells, job, rewrite, two_classes};

#[test]
fn a_setting_without_effect_is_refused() {
    let cases = [
        ("[model]\nkind = 'linear'\nlandmarks = 8\n[train]", "`landmarks`"),
        ("[model]\nkind = 'rbf'\nhidden = [4]\n[train]", "`hidden`"),
        ("[model]\nkind = 'linear'\nactivation = 'relu'\n[train]", "`activation`"),
        ("[privacy]\nsecret = 'mine'\n[train]", "`secret`"),
        ("[[worker]]\nname = 'top'\nrole = 'worker-model'\nignore = ['x']\n[train]", "`ignore`"),
        ("[train]\ntemperature = 2", "`temperature`"),
        ("[train]\noptimizer = 'genetic'\npenalty = 1", "`penalty`"),
    ];
    for (settings, key) in cases {
        let (folder, saying) =
            (job(1, two_classes, &format!("{settings}\nsteps = 2\n")), format!("{key} has no effect"));

        folder.run("train job.toml").failed(2, &[&saying]);
    }
}

#[test]
fn jobs_that_differ_name_the_setting_and_the_coordinator_prints_its_results() {
    let (folder, address) = (job(1, two_classes, BRIEF), free_address());
    let line = |role, config| format!("node --role {role} --config {config} --address {address}");
    let coordinator = folder.start(&line("coordinator", "job.toml"));
    let text = folder.read("job.toml");
    let others = [
        (text.replace("steps = 20", "steps = 21"), "differ in `train.steps`."),
        (format!("seed = 1\n{text}batch = 8\n"), "differ in `seed`, `train.batch`."),
        (format!("{text}[[worker]]\nname = 'top'\nrole = 'worker-model'\n"), "differ in `[[worker]]`."),
    ];
    for (other, saying) in others {
        folder.write("other.toml", other);
        folder.run(&line("worker-feature", "other.toml")).failed(2, &[saying]);
    }
    assert_eq!(folder.run(&line("worker-feature", "job.toml")).succeeded().stdout, "");
    let ended = coordinator.wait().succeeded();
    assert!(ended.stderr.contains("differ in `train.steps`") && ended.stdout.contains("AUC"));

    let predict = |role| folder.start(&format!("{} --predict run --out scores", line(role, "job.toml")));
    let [coordinator, _worker] = ["coordinator", "worker-feature"].map(predict);
    assert!(coordinator.wait().succeeded().stdout.contains("Scored 400 rows"));
}

#[test]
fn a_refusal_names_each_key_as_a_job_has_it() {
    let cases = [
        ("trees", "name = 'shop'", "min_leaf = 9", "`min_leaf` under the worker shop"),
        ("trees", "[model]", "depth = 2\nbins = 9\ncolumns = 2", "`model.bins`, `model.columns`, `model.depth`"),
        ("trees", "[model]", "loss = 'logistic'", "`model.loss`"),
        ("trees", "[train]", "folds = 2\nlearning_rate = 0.5", "`train.folds`, `train.learning_rate`"),
        ("trees", "[privacy]", "label_epsilon = 3", "`privacy.label_epsilon`"),
        ("linear", "[train]", "penalty = 3", "`train.penalty`"),
        ("linear", "[train]", "optimizer = 'adam'", "`train.optimizer`"),
        ("mlp", "name = 'shop'", "hidden = [3]", "`hidden` under the worker shop"),
        ("mlp", "[model]", "hidden = [3]\ntop = [3]", "`model.hidden`, `model.top`"),
        ("mlp", "[model]", "activation = 'tanh'\nprecision = 'f32'", "`model.activation`, `model.precision`"),
    ];
    for (kind, place, line, named) in cases {
        let (folder, address) = (loans(kind), free_address());
        let node = |name, config| format!("node --name {name} --config {config} --address {address}");
        let _coordinator = folder.start(&node("coordinator", "job.toml"));
        folder.write("other.toml", folder.read("job.toml").replace(place, &format!("{place}\n{line}")));
        folder.run(&node("shop", "other.toml")).failed(2, &[&format!("the jobs differ in {named}. Give")]);
    }
}

#[test]
fn a_refusal_is_the_coordinators_last_word_and_resuming_names_the_same_key() {
    let (folder, address) = (loans("trees"), free_address());
    folder.run("train job.toml --out model").succeeded();
    folder.write("own.toml", folder.read("job.toml") + "[timeouts]\nstartup = 8\n");
    set(&folder, "min_leaf = 9");
    let key = "`min_leaf` under the worker shop";
    folder.run("train job.toml --out model --resume").failed(2, &[&format!("{key} differs")]);

    let coordinator = folder.start(&format!("node --name coordinator --config own.toml --address {address}"));
    let worker = format!("node --name shop --config job.toml --address {address}");
    folder.run(&format!("{worker} --predict model")).failed(2, &["differ in what the nodes were started to do"]);
    folder.run(&worker).failed(2, &[key]);
    let said = coordinator.wait().failed(1, &[]).stderr;
    assert!(said.lines().last().unwrap().contains(&format!("shop was refused: the jobs differ in {key}.")), "{said}");
}

#[test]
fn a_bidirectional_control_in_a_name_reorders_nothing() {
    let folder = loans("linear");
    folder.edit("bank.csv", "years", "ye\u{202e}ars");
    assert!(train(&folder).summary.to_string().contains("ye\u{202e}ars"), "JSON keeps the name");
    let page = folder.read("run/report.html");
    assert!(page.contains("ye\u{2068}\u{202e}\u{2069}ars"));
    assert_eq!(page.matches('\u{202e}').count(), page.matches("\u{2068}\u{202e}\u{2069}").count());
    for line in ["train job.toml --json --out a\u{202e}", "verify a\u{202e}", "train b\u{202e}.toml"] {
        let ended = folder.run(line);
        let said = ended.stdout + &ended.stderr;
        assert!(said.contains("202e") && !said.contains('\u{202e}'), "{said}");
    }
}

fn relayed_pair(folder: &Folder, relay: impl FnOnce(&str) -> Relay) -> (Relay, [crate::program::Background; 2]) {
    let address = free_address();
    let relay = relay(&address);
    let start = |role, address| {
        folder.start_after(
            &format!("exec 2>{role}"),
            &format!("node --role {role} --config job.toml --address {address}"),
        )
    };
    let nodes = [start("coordinator", &address), start("worker-feature", &relay.address)];
    (relay, nodes)
}

#[test]
fn over_a_slow_link_both_nodes_show_the_step() {
    let folder = job(1, two_classes, "[train]\nsteps = 100000\n");
    let delay = |_, _: &mut Vec<u8>| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        true
    };
    let _running = relayed_pair(&folder, |address| Relay::new(address, Box::new(delay)));
    folder.await_text("coordinator", "coordinator: training, step");
    folder.await_text("worker-feature", "w1: training, step");
    assert!(!folder.read("run/coordinator.log").contains("segment"), "it was silent until the first validation");
}

#[test]
fn many_reconnections_print_few_lines() {
    let folder = job(1, two_classes, "[train]\nsteps = 300\n");
    let (_relay, nodes) = relayed_pair(&folder, |address| Relay::new(address, Box::new(|frame, _| frame < 6)));
    nodes.into_iter().for_each(|node| drop(node.wait().succeeded()));
    for said in ["coordinator", "worker-feature"].map(|name| folder.read(name)) {
        assert!(said.contains("That makes 3 losses") && said.matches("reconnect").count() < 12, "{said}");
    }
}

#[test]
fn a_name_may_have_combining_marks() {
    let folder = job(2, two_classes, BRIEF);
    for (old, new) in [("w1.csv", "Cre\u{301}dit.csv"), ("w2.csv", "வங்கி.csv")] {
        std::fs::rename(folder.path(old), folder.path(new)).unwrap();
    }
    folder.run("init labels.csv Cre\u{301}dit.csv வங்கி.csv --job new.toml").succeeded();
    folder.edit("new.toml", "# protect", "protect");
    assert_eq!(folder.json("train new.toml --out run")["workers"], serde_json::json!(["Cre\u{301}dit", "வங்கி"]));
    folder.run("verify run").succeeded();
    folder.run("init --add வங்கி.csv --name Crédit --job new.toml").failed(2, &["already named"]);
}

#[test]
fn no_separator_turns_a_cell_of_the_predictions_into_a_formula() {
    let folder = job(1, two_classes, BRIEF);
    for table in ["labels.csv", "w1.csv"] {
        rewrite(&folder, table, |rows| (rows[1][0], rows[2][0]) = ("a;=1+1".into(), "b\t@SUM(1)".into()));
    }
    folder.write("labels.csv", folder.read("labels.csv").replace("yes", "yes;=2+2;"));
    folder.run("train job.toml --out run").succeeded();
    let rows = cells(&folder, "run/predictions.csv");
    assert_eq!([&rows[1][0], &rows[2][0]], ["a;=1+1", "b\t@SUM(1)"]);
    for separator in *b";\t," {
        let mut reader = csv::ReaderBuilder::new();
        let reader =
            reader.delimiter(separator).has_headers(false).flexible(true).from_path(folder.path("run/predictions.csv"));
        for row in reader.unwrap().records().map(Result::unwrap) {
            assert!(!row.iter().any(|cell| cell.starts_with(['=', '@'])), "{row:?}");
        }
    }
}

#[test]
fn a_line_break_in_a_job_file_cannot_forge_a_message() {
    for forged in [
        "\"a\\nerror: forged\" = 1\n",
        "[model]\nkind = \"a\\n  error: forged\"\n",
        "[model]\nkind = 'circuit'\nfile = \"a\\nb\\u001b\"\n",
    ] {
        let ended = job(1, two_classes, forged).run("train job.toml").failed(2, &["\\n"]);
        assert!(ended.stderr.lines().count() == 1 && !ended.stderr.contains('\u{1b}'), "{}", ended.stderr);
    }
}

#[test]
fn advice_fits_the_fault() {
    let folder = job(1, two_classes, "[model]\ntop = []\n");
    folder.write("typed.toml", "seed = “3”\n");
    folder.run("train typed.toml").failed(2, &["Use straight quotes"]);
    folder.write("typed.toml", "sed = 3 # the bank’s seed\n");
    assert!(!folder.run("train typed.toml").failed(2, &["sed"]).stderr.contains("quotes"));
    let circuit = |value: &str, op: &str| {
        let inputs = format!("inputs = [{{ name = 'x', shape = [1, 1], value = [{value}] }}]");
        folder.write(
            "c.toml",
            format!("{inputs}\nnodes = [{{ name = 'y', op = '{op}', args = ['x'] }}]\noutputs = [{{ wire = 'y' }}]"),
        );
        folder.run("pullback c.toml")
    };
    circuit("inf", "neg").failed(2, &["its `value` is not all finite numbers"]);
    circuit("1", "invariant").failed(2, &["unknown operation `invariant`"]);
    folder.edit("job.toml", "name = 'w1'", "name = 'w1'\nhidden = [8192, 8192, 8192]");
    folder.run("train job.toml").failed(2, &["Shrink `hidden` of the worker w1"]);
}

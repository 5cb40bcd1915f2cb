//! `compare`.

use crate::loans::{loans, set, train};
use crate::tables::{amount, strongest};

#[test]
fn two_models_are_judged_on_the_rows_that_are_new_to_both() {
    let folder = loans("scorecard");
    let strong = train(&folder).summary;
    let job = folder.read("job.toml");
    set(&folder, "ignore = ['pay', 'debt']");
    let weak = folder.json("train job.toml --out weak");
    folder.write("job.toml", job);

    let found = folder.json("compare job.toml --model weak --model run");
    assert_eq!([&found["rows"], &found["seen"]], [120, 480]);
    assert_eq!([&found["models"][0]["scores"], &found["models"][1]["scores"]], [&weak["test"], &strong["test"]]);
    let [low, value, high] = ["low", "value", "high"].map(|key| found["difference"][key].as_f64().unwrap());
    assert_eq!(value, strong["test"]["auc"].as_f64().unwrap() - weak["test"]["auc"].as_f64().unwrap());
    assert!(0.0 < low && low < value && value < high);
    let said = folder.run("compare job.toml --model run --model weak").succeeded().stdout;
    assert!(said.contains("The second model is worse") && said.contains("weak (scorecard)"), "{said}");
    folder.run("compare job.toml --model run").failed(2, &["twice"]);
}

#[test]
fn models_of_other_labels_or_without_new_rows_are_refused() {
    let folder = strongest(1, amount, "[model]\nkind = 'linear'");
    folder.run("train job.toml --out first").succeeded();
    crate::tables::split(&folder, |_| "train");
    folder.run("train job.toml --out all").succeeded();
    folder.run("compare job.toml --model first --model all").failed(2, &["new to both"]);
    crate::tables::add_column(&folder, "labels.csv", "class", |row| (row % 2).to_string());
    folder.edit("job.toml", "label = 'label'", "label = 'class'\nignore = ['label']");
    folder.run("train job.toml --out classes").succeeded();
    folder.run("compare job.toml --model first --model classes").failed(2, &["cannot be compared"]);
}

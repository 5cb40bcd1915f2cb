//! The reports that each party can file, and a worker's own terms.

use sha2::{Digest, Sha256};

use crate::loans::{TIER, change, loans, set, train};
use crate::program::Folder;
use crate::tables::{add_column, rewrite, tensor};

fn sha256(folder: &Folder, name: &str) -> String {
    Sha256::digest(std::fs::read(folder.path(name)).unwrap()).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[track_caller]
fn assert_says(page: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(page.contains(part), "the page has no {part:?}"));
}

#[test]
fn each_party_files_its_own_sources_and_warnings() {
    let folder = loans("trees");
    add_column(&folder, "bank.csv", "flat", |_| "1".into());
    add_column(&folder, "shop.csv", "level", |_| "1".into());
    rewrite(&folder, "bank.csv", |rows| rows.truncate(551));
    let digest = train(&folder).summary["digest"].as_str().unwrap().to_owned();
    folder.run("evaluate job.toml --model run --out new").succeeded();
    let [job, bank, shop] = ["job.toml", "bank.csv", "shop.csv"].map(|name| sha256(&folder, name));
    for out in ["run", "new"] {
        let [ours, theirs] = ["report", "shop.report"].map(|name| folder.read(&format!("{out}/{name}.html")));
        assert_says(&ours, &[&job, &bank, &digest, &sha256(&folder, "run/coordinator.safetensors"), " UTC"]);
        assert_says(&ours, &[env!("CARGO_PKG_VERSION"), "years: numbers", "learning_rate", "Deciles", "Thresholds"]);
        assert_says(&theirs, &[&job, &shop, "550 of its 600 matched", "pay: numbers", "round trips", "disclosed"]);
        assert!(!ours.contains(&shop) && !ours.contains("pay") && !theirs.contains(&bank) && !theirs.contains("years"));
    }
    assert_says(&folder.read("run/report.html"), &["&quot;flat&quot; is constant"]);
    assert_says(&folder.read("run/shop.report.html"), &["&quot;level&quot; is constant"]);
}

#[test]
fn a_users_text_stays_text_and_no_path_reaches_the_digest() {
    let (folder, markup) = (loans("scorecard"), "<script src=x></svg>");
    set(&folder, "explain = true");
    change(&folder, "bank.csv", 1, |_, label| format!("{label}{markup}"));
    change(&folder, "shop.csv", TIER, |_, tier| format!("{tier}{markup}"));
    rewrite(&folder, "shop.csv", |rows| rows[0][TIER] = markup.into());
    let digest = train(&folder).summary["digest"].clone();
    std::fs::rename(folder.path("shop.csv"), folder.path("<script>.csv")).unwrap();
    folder.edit("job.toml", "shop.csv", "<script>.csv");
    assert_eq!(train(&folder).summary["digest"], digest);
    for page in ["run/report.html", "run/shop.report.html"].map(|name| folder.read(name)) {
        assert!(page.contains("&lt;script") && !page.contains("<script") && !page.contains("NaN"));
    }
}

#[test]
fn a_workers_bins_and_layers_are_its_own() {
    let folder = loans("scorecard");
    set(&folder, "bins = 2");
    train(&folder);
    let inputs =
        ["workers.0.weights", "weights"].map(|name| tensor(&folder, "run/coordinator.safetensors", name).len());
    assert_eq!(inputs, [3 * 2 + 3, 12 + 1], "the three tiers keep their bins");

    let folder = loans("mlp");
    set(&folder, "hidden = [3]");
    assert!(train(&folder).auc() > 0.8);
    let width =
        |party: &str| tensor(&folder, &format!("run/{party}.safetensors"), &format!("{party}/layer1.bias")).len();
    assert_eq!(["shop", "coordinator"].map(width), [3, 32]);
    folder.run("predict job.toml --model run").succeeded();
}

#[test]
fn a_term_that_the_model_has_no_use_for_is_refused() {
    for (kind, line, key) in [
        ("trees", "hidden = [3]", "`hidden`"),
        ("mlp", "bins = 4", "`bins`"),
        ("mlp", "monotone = { pay = 1 }", "`monotone`"),
        ("linear", "edges = { pay = [1] }", "`edges`"),
    ] {
        let folder = loans(kind);
        set(&folder, line);
        folder.run("train job.toml").failed(2, &[key]);
    }
}

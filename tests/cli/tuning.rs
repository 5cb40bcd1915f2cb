//! `tune`: many runs on one matching.

use crate::sites::{BANK, HOLDER, Lines, Sites};
use crate::tables::{bare, cells, split, two_classes};

#[test]
fn the_best_run_by_validation_is_kept_and_its_job_trains_it_again() {
    let folder = bare(1, two_classes, "[model]\ndepth = 3\n[privacy]\nprotect = 'none'\n");
    let said = folder.run("tune job.toml --runs 7 --out tuned").succeeded().stderr;
    assert_eq!(said.matches("rows matched").count(), 1, "{said}");
    let rows = cells(&folder, "tuned/runs.csv");
    assert_eq!(rows[0], ["run", "validation_loss", "thresholds", "learning_rate", "penalty", "steps", "digest"]);
    assert_eq!((rows.len(), &rows[1][2..5]), (8, &["default"; 3].map(String::from)[..]));
    assert_eq!(std::collections::BTreeSet::from_iter(rows.iter().map(|row| &row[2..5])).len(), 8);
    let best = rows[1..].iter().min_by(|a, b| a[1].parse::<f64>().unwrap().total_cmp(&b[1].parse().unwrap())).unwrap();
    assert_ne!(best[0], "1");
    assert_eq!(folder.json("train tuned/best.toml --out again")["digest"], best[6]);
    assert_eq!(folder.json("predict job.toml --model tuned")["model"], best[6]);
    folder.run("verify tuned").succeeded();
    assert_eq!(folder.json("tune job.toml --runs 7 --out repeated")["best"].to_string(), best[0]);
    assert_eq!(folder.read("repeated/runs.csv"), folder.read("tuned/runs.csv"));
}

#[test]
fn every_kind_is_searched_and_a_job_with_nothing_to_search_is_refused() {
    for (model, keys) in [
        ("scorecard'", "bins,penalty"),
        ("linear'", "penalty"),
        ("mlp'\n[train]\nsteps = 20", "learning_rate,penalty,batch"),
    ] {
        let folder = bare(2, two_classes, &format!("[privacy]\nprotect = 'none'\n[model]\nkind = '{model}\n"));
        folder.run("tune job.toml --runs 3 --out tuned").succeeded();
        assert!(folder.read("tuned/runs.csv").starts_with(&format!("run,validation_loss,{keys},steps")));
    }
    let folder = bare(1, two_classes, "[model]\nkind = 'linear'\n[train]\npenalty = 1\n");
    folder.run("tune job.toml").failed(2, &["every key"]);
    folder.edit("job.toml", "penalty = 1", "steps = 2");
    split(&folder, |row| if row < 300 { "train" } else { "test" });
    folder.run("tune job.toml").failed(2, &["no validation rows"]);
}

#[test]
fn two_sites_hear_first_what_it_will_spend_and_it_stops_within_their_terms() {
    let sites = Sites::new(600, 2);
    let rest = "[model]\ndepth = 2\n[train]\nsteps = 4";
    sites.agree(Lines { worker: "runs = 3", rest, ..Lines::default() });
    let [holder, _] = sites.succeed("--tune --runs 5 --out @/tuned");
    let first = holder.stderr.lines().find(|line| !line.starts_with("waiting")).unwrap();
    assert!(first.contains("up to 5 of bank's `runs`") && first.contains("3 `runs` left"), "{}", holder.stderr);
    assert!(holder.stderr.contains("stops after 3 runs: another run would pass bank's `runs`"), "{}", holder.stderr);
    assert_eq!(sites.ledger(BANK)["runs"].as_array().unwrap().len(), 3);
    assert!(sites.ledger(BANK)["refusals"].as_array().unwrap().is_empty());

    let sums = sites.opened()[0];
    let worker = &format!("sums = {}", sums + sums / 2);
    sites.agree(Lines { worker, rest, ..Lines::default() });
    let [holder, _] = sites.succeed("--tune --out @/more");
    assert!(holder.stderr.contains("stops after 1 runs: another run would pass bank's `sums`"), "{}", holder.stderr);
    sites.succeed("--predict @/tuned --out @/scores");
    assert!(sites.folder.path(&format!("{HOLDER}/scores/predictions.csv")).exists());
}

//! What `study` reports: the terminal's table, the claims and the page.

use serde_json::Value;

use crate::program::Folder;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn claim<'a>(summary: &'a Value, id: &str) -> &'a Value {
    list(&summary["claims"]).iter().find(|claim| claim["id"] == id).unwrap()
}

#[test]
fn the_claims_follow_the_run_and_the_page_is_self_contained() {
    let folder = Folder::new();
    let text = folder.run("study --quick --out run").succeeded().stdout;
    let (summary, page) = (folder.read("run/summary.json").parse::<Value>().unwrap(), folder.read("run/report.html"));
    for (id, key, sign, winner, rival, workloads) in [
        ("sgd-lowest-loss", "nll", 1.0, "sgd", None, 4),
        ("entropy-raises-loss", "nll", 1.0, "uniform-boost", Some("entropy-boost"), 4),
        ("sgd-beats-frozen", "accuracy", -1.0, "sgd", Some("frozen-sgd"), 1),
        ("genetic-fewest-bytes", "bytes", 1.0, "genetic", None, 4),
        ("genetic-shortest-time", "seconds", 1.0, "genetic", None, 4),
    ] {
        let (claim, mut all) = (claim(&summary, id), true);
        let verdict = |held| if held { "held" } else { "not-held" };
        assert_eq!(list(&claim["evidence"]).len(), workloads);
        for part in list(&claim["evidence"]) {
            let cells = list(&summary["results"]).iter().filter(|cell| cell["workload"] == part["subject"]);
            let (own, others): (Vec<_>, Vec<_>) = cells.partition(|cell| cell["optimizer"] == winner);
            let figure = |cell: &Value| sign * cell[key].as_f64().unwrap();
            let mut rivals = others.iter().filter(|cell| rival.is_none_or(|rival| cell["optimizer"] == rival));
            let held = rivals.all(|cell| figure(own[0]) < figure(cell));
            assert_eq!(part["verdict"], verdict(held), "{id}: {part}");
            let detail = part["detail"].as_str().unwrap();
            assert!(text.contains(detail) && page.contains(detail), "{detail}");
            all &= held;
        }
        assert_eq!(claim["verdict"], verdict(all), "{id}");
    }
    assert_eq!(claim(&summary, "derivative-error")["verdict"], "held");
    assert_eq!(claim(&summary, "request-counts")["verdict"], "not-tested");
    assert!(text.contains("not the paper's budget") && page.contains("not the paper&#39;s budget"));
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");

    assert!(page.contains(summary["digest"].as_str().unwrap()) && page.contains("<polyline"));
    for unwanted in ["<script", "<link", "src=", "href=", "url(", "@import", "://", "NaN"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}

#[test]
fn a_changed_study_is_compared_with_the_paper_only_where_it_can_be() {
    let folder = Folder::new();
    folder.write("mine.toml", folder.run("study --print-config").stdout);
    folder.edit("mine.toml", "width = 24", "width = 12");
    folder.edit("mine.toml", "checks = 2", "checks = 0");
    folder.edit("mine.toml", ", \"frozen-sgd\"]", "]");
    // Steps this small leave SGD where it started.
    folder.edit("mine.toml", "sgd = [0.3, 1, 3]", "sgd = [1e-9]");
    let summary = folder.json("study --quick --config mine.toml --out run");
    for cell in list(&summary["results"]) {
        assert_eq!(cell["paper_accuracy"].is_null(), cell["workload"] == "iris-rbf", "{cell}");
    }
    assert_eq!(summary["results"][4]["paper_accuracy"], 0.9538);
    assert_eq!(claim(&summary, "sgd-lowest-loss")["verdict"], "not-held");
    for id in ["sgd-beats-frozen", "genetic-fewest-bytes", "derivative-error"] {
        assert_eq!(claim(&summary, id)["verdict"], "not-tested", "{id}");
    }
}

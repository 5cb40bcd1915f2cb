//! The study's `report.html`.

use std::collections::BTreeSet;

use maud::html;

use super::chart::{self, Bar, Series};
use super::html::{Html, Width, card, document, grid, section, table};
use super::study::{HEADINGS, METHOD, budget, caveat, figures};
use crate::study::{COUNTED_REQUESTS, Cell, Claim, StudyResults, Verdict, megabytes, milliseconds};

pub(crate) fn page(summary: &StudyResults) -> String {
    let results =
        per_workload(summary, Width::Wide, |cells| table(&HEADINGS, cells.iter().map(|cell| figures(summary, cell))));
    let bytes = costs(summary, |cell| cell.bytes as f64, megabytes);
    let time = costs(summary, |cell| cell.seconds, milliseconds);
    let seeds = summary.definition.seeds.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    let body = html! {
        p.lead { (budget(summary)) " " (tally(&summary.claims)) }
        @if let Some(caveat) = caveat(summary) { p.caveat { (caveat) } }
        (section("Results beside the paper's accuracy", METHOD, results))
        (claims_section(&summary.claims))
        (loss_section(summary))
        (section("Application bytes", "Both links, both ways, for one selected configuration.", bytes))
        (section("Training time", "One selected configuration. Times depend on the machine and its load.", time))
        (section("The three nodes", "Requests served and application bytes, over the whole run.", nodes(summary)))
        footer { "Seeds " (seeds) ". Digest " code { (summary.digest) } }
    };
    document("Cotangent study", body)
}

fn tally(claims: &[Claim]) -> String {
    let counts = [Verdict::Held, Verdict::NotHeld, Verdict::NotTested].into_iter().filter_map(|verdict| {
        let count = claims.iter().filter(|claim| claim.verdict == verdict).count();
        (count > 0).then(|| format!("{count} {}", verdict.name()))
    });
    format!("The paper's claims: {}.", counts.collect::<Vec<_>>().join(", "))
}

fn per_workload(summary: &StudyResults, width: Width, content: impl Fn(&[Cell]) -> Html) -> Html {
    let workloads = summary.results.chunk_by(|a, b| a.workload == b.workload);
    grid(width, workloads.map(|cells| card(&cells[0].workload, content(cells))))
}

fn claims_section(claims: &[Claim]) -> Html {
    let note = "Each compares means from this run, however small the gap. Among several rivals, the best is shown.";
    section("The paper's claims", note, grid(Width::Wide, claims.iter().map(claim)))
}

fn claim(claim: &Claim) -> Html {
    let verdict_class = match claim.verdict {
        Verdict::Held => "good",
        Verdict::NotHeld => "bad",
        Verdict::NotTested => "neutral",
    };
    html! {
        div.card {
            h3.claim {
                span { (claim.statement) }
                span.badge.(verdict_class) { (claim.verdict.name()) }
            }
            dl {
                @for part in &claim.evidence {
                    dt { (part.subject) }
                    dd {
                        (part.detail)
                        @if part.verdict == Verdict::NotHeld { b.bad { " (not held)" } }
                    }
                }
            }
        }
    }
}

fn loss_section(summary: &StudyResults) -> Html {
    let methods: BTreeSet<_> = summary.results.iter().map(|cell| cell.optimizer).collect();
    let charts = html! {
        (chart::legend(methods.iter().map(|&method| (method.name(), method as usize))))
        // A training point is the mean of a stretch, so it stands at the stretch's middle.
        (curves(summary, "training batch loss", |cell| &cell.training, 0.5))
        (curves(summary, "validation loss", |cell| &cell.validation, 1.0))
    };
    let note = "Means over the seeds, at each seed's selected configuration: training first, then validation.";
    section("Loss against queries", note, charts)
}

/// Each loss stands `offset` of the way through its share of the budget.
fn curves(summary: &StudyResults, title: &str, losses: fn(&Cell) -> &[f64], offset: f64) -> Html {
    let series = |cell: &Cell| {
        let stretch = summary.definition.queries as f64 / losses(cell).len() as f64;
        let points = losses(cell).iter().enumerate().map(|(at, &loss)| ((at as f64 + offset) * stretch, loss));
        Series { name: cell.optimizer.name(), style: cell.optimizer as usize, points: points.collect() }
    };
    per_workload(summary, Width::Narrow, |cells| {
        chart::lines("forward queries", title, &Vec::from_iter(cells.iter().map(series)))
    })
}

fn costs(summary: &StudyResults, cost: fn(&Cell) -> f64, show: fn(f64) -> String) -> Html {
    let bar = |cell: &Cell| Bar { name: cell.optimizer.name(), style: cell.optimizer as usize, value: cost(cell) };
    per_workload(summary, Width::Narrow, |cells| chart::bars(&Vec::from_iter(cells.iter().map(bar)), show))
}

/// The coordinator, and under it each worker at the end of its link.
fn nodes(summary: &StudyResults) -> Html {
    let total: f64 = summary.traffic.values().map(|traffic| traffic.received as f64 + traffic.sent as f64).sum();
    let coordinator = html! {
        p.note { "Holds the labels and the loss, and orders each update. " (megabytes(total)) " in all." }
    };
    html! {
        div {
            (card("coordinator", coordinator))
            div.workers {
                @for (name, traffic) in &summary.traffic {
                    div {
                        div.link {
                            span { "↓ " (megabytes(traffic.received as f64)) " received" }
                            span { "↑ " (megabytes(traffic.sent as f64)) " sent" }
                        }
                        (card(name, requests_served(summary, name)))
                    }
                }
            }
        }
    }
}

fn requests_served(summary: &StudyResults, worker: &str) -> Html {
    let row = |kind: &str| [kind.to_owned(), summary.workers[worker][kind].to_string()];
    table(&["request", "served"], COUNTED_REQUESTS.map(row))
}

//! What a report is about: its day, the program, the files, the settings, the columns and the warnings.

use maud::html;

use super::html::{Html, Width, card, facts, grid, section};
use crate::job::filing::Filing;

/// What stands under the title. `more` follows the date and the version.
pub(super) fn heading(filing: &Filing<'_>, more: Vec<(&str, String)>) -> Html {
    let date = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC").to_string();
    let first = [("Date", date), ("Version", format!("cotangent {}", env!("CARGO_PKG_VERSION")))];
    html! {
        div.card.summary { (facts(first.into_iter().chain(more))) }
        section {
            h2 { "Warnings" }
            @if filing.warnings.is_empty() { p.note { "This node gave none." } }
            @for warning in &filing.warnings { p.caveat { (warning) } }
        }
    }
}

pub(super) fn sections(Filing { files, settings, columns, terms, .. }: &Filing<'_>) -> Html {
    let files = files.iter().map(|file| {
        let checksum = file.sha256().unwrap_or("not known, as the file could not be read again");
        (file.role, html! { (file.path.display()) br; code { "SHA-256 " (checksum) } })
    });
    let mut cards = vec![card("Files", facts(files))];
    cards.extend((!settings.is_empty()).then(|| card("Settings", facts(settings))));
    let note = "These are this node's own. Each other party's files and columns are in its own report.";
    let content = html! {
        (grid(Width::Wide, cards))
        @if !columns.is_empty() {
            div.card.long { h3 { "Columns" } ul { @for column in columns { li { (column) } } } }
        }
    };
    html! {
        @if !terms.is_empty() {
            (section("What it spent, and what is left", "This node's own terms bound what its peers can get.", html! { @for sentence in terms { p { (sentence) } } }))
        }
        (section("What it was made from", note, content))
    }
}

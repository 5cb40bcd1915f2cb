//! The parts that every page shares. `maud` escapes each string that a template takes in.

use base::console::is_bidi_control;
/// Finished HTML or SVG.
pub(super) use maud::Markup as Html;
use maud::{DOCTYPE, PreEscaped, Render, html};

/// A whole file. Its policy forbids scripts and every fetch, whatever the body holds.
pub(super) fn document(title: &str, body: Html) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                (sanitised(html! { title { (title) } }))
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { (sanitised(html! { main { h1 { (title) } (body) } })) }
        }
    };
    page.into_string() + "\n"
}

/// Replaces the control characters and apostrophes that `maud` lets through, and isolates bidirectional controls.
fn sanitised(markup: Html) -> Html {
    let unprintable = |letter: char| letter.is_control() && !letter.is_whitespace();
    let mut text = String::new();
    for letter in markup.into_string().chars() {
        match letter {
            '\'' => text.push_str("&#39;"),
            _ if unprintable(letter) => text.push('\u{fffd}'),
            _ if is_bidi_control(letter) => text.extend(isolated(letter)),
            _ => text.push(letter),
        }
    }
    PreEscaped(text)
}

/// Puts a control in an isolate with nothing else, so that it reorders nothing. A name's end cannot be told once it is
/// in a sentence. Unicode's isolates work in SVG, titles and attributes, where `<bdi>` does not.
fn isolated(control: char) -> Vec<char> {
    const OPEN: char = '\u{2068}';
    const CLOSE: char = '\u{2069}';
    match control {
        '\u{2066}'..=OPEN => vec![control, CLOSE],
        CLOSE => vec![OPEN, CLOSE],
        _ => vec![OPEN, control, CLOSE],
    }
}

pub(super) fn section(title: &str, note: &str, content: Html) -> Html {
    html! {
        section {
            h2 { (title) }
            p.note { (note) }
            (content)
        }
    }
}

pub(super) fn card(title: &str, content: Html) -> Html {
    html! {
        div.card {
            h3 { (title) }
            (content)
        }
    }
}

/// Names, each with its value.
pub(super) fn facts(facts: impl IntoIterator<Item = (impl Render, impl Render)>) -> Html {
    html! { dl { @for (name, value) in facts { dt { (name) } dd { (value) } } } }
}

/// How much room each card of a grid needs.
#[derive(Clone, Copy)]
pub(super) enum Width {
    Narrow,
    Wide,
}

/// As many cards to a row as fit.
pub(super) fn grid(width: Width, cards: impl IntoIterator<Item = Html>) -> Html {
    html! {
        div.grid.wide[matches!(width, Width::Wide)] {
            @for card in cards { (card) }
        }
    }
}

/// The first column names each row; the others are figures. A table too wide for its place scrolls.
pub(super) fn table<Row: IntoIterator<Item: Render>>(headings: &[&str], rows: impl IntoIterator<Item = Row>) -> Html {
    html! {
        div.scroll {
            table {
                thead {
                    tr { @for heading in headings { th scope="col" { (heading) } } }
                }
                tbody {
                    @for row in rows {
                        tr {
                            @for (column, cell) in row.into_iter().enumerate() {
                                @if column == 0 { th scope="row" { (cell) } } @else { td { (cell) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_content_and_attributes() {
        let text = "<b>\"R&D's\"\0\u{1b}\u{9b}";
        let escaped = "&lt;b&gt;&quot;R&amp;D&#39;s&quot;\u{fffd}\u{fffd}\u{fffd}";
        let page = document(text, html! { p title=(text) { (text) } (table(&[text], [[text]])) });
        assert!(page.contains(&format!("<p title=\"{escaped}\">{escaped}</p>")));
        assert_eq!(page.matches(escaped).count(), 6);
    }

    #[test]
    fn a_bidirectional_control_reaches_no_other_character() {
        let text = "a\u{202e}b\u{2067}c\u{2069}d\u{200f}";
        let isolated = "a\u{2068}\u{202e}\u{2069}b\u{2067}\u{2069}c\u{2068}\u{2069}d\u{2068}\u{200f}\u{2069}";
        let page = document(text, html! { svg aria-label=(text) { text { (text) } } });
        assert_eq!(page.matches(isolated).count(), 4);
    }
}

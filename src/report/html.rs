//! Markup that is safe by construction: names are literals, and every other string is escaped on its way in.

use std::fmt::Display;

/// Finished HTML or SVG. A string converts to it as text.
#[derive(Default)]
pub(super) struct Html(String);

/// An element whose attributes are still open.
pub(super) struct Tag {
    name: &'static str,
    attributes: String,
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            _ if letter.is_control() && !letter.is_whitespace() => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(letter),
        }
    }
    escaped
}

impl From<&str> for Html {
    fn from(text: &str) -> Self {
        Self(escape(text))
    }
}

impl From<String> for Html {
    fn from(text: String) -> Self {
        Self(escape(&text))
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

pub(super) fn tag(name: &'static str) -> Tag {
    Tag { name, attributes: String::new() }
}

impl Tag {
    pub(super) fn set(mut self, name: &'static str, value: impl Display) -> Self {
        self.attributes += &format!(" {name}=\"{}\"", escape(&value.to_string()));
        self
    }

    pub(super) fn class(self, class: impl Display) -> Self {
        self.set("class", class)
    }

    pub(super) fn with(self, content: impl Into<Html>) -> Html {
        Html(format!("<{0}{1}>{2}</{0}>", self.name, self.attributes, content.into().0))
    }

    pub(super) fn around(self, children: impl IntoIterator<Item = Html>) -> Html {
        self.with(Html::from_iter(children))
    }
}

/// A whole file. Its policy forbids scripts and every fetch, whatever the body holds.
pub(super) fn document(title: &str, body: impl IntoIterator<Item = Html>) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         {}\n<style>\n{}</style></head>\n<body>{}</body></html>\n",
        tag("title").with(title).0,
        include_str!("page.css"),
        tag("main").around([tag("h1").with(title)].into_iter().chain(body)).0,
    )
}

pub(super) fn section(title: &str, note: &str, content: impl IntoIterator<Item = Html>) -> Html {
    tag("section").around([tag("h2").with(title), tag("p").class("note").with(note)].into_iter().chain(content))
}

pub(super) fn card(title: &str, content: Html) -> Html {
    tag("div").class("card").around([tag("h3").with(title), content])
}

/// How much room each card of a grid needs.
#[derive(Clone, Copy)]
pub(super) enum Width {
    Narrow,
    Wide,
}

/// As many cards to a row as fit.
pub(super) fn grid(width: Width, cards: impl IntoIterator<Item = Html>) -> Html {
    let class = match width {
        Width::Narrow => "grid",
        Width::Wide => "grid wide",
    };
    tag("div").class(class).around(cards)
}

/// The first column names each row; the others are figures. A table too wide for its place scrolls.
pub(super) fn table<Row: IntoIterator<Item: Into<Html>>>(
    headings: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> Html {
    let head = tag("tr").around(headings.iter().map(|&heading| tag("th").set("scope", "col").with(heading)));
    let cell = |(at, content): (usize, Row::Item)| {
        if at == 0 { tag("th").set("scope", "row") } else { tag("td") }.with(content)
    };
    let body = rows.into_iter().map(|row| tag("tr").around(row.into_iter().enumerate().map(cell)));
    tag("div").class("scroll").with(tag("table").around([tag("thead").with(head), tag("tbody").around(body)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_content_and_attributes() {
        let text = "<b>\"R&D's\"\0";
        let escaped = "&lt;b&gt;&quot;R&amp;D&#39;s&quot;\u{fffd}";
        assert_eq!(tag("p").set("title", text).with(text).0, format!("<p title=\"{escaped}\">{escaped}</p>"));
        let page = document(text, [table(&[text], [[text]])]);
        assert_eq!(page.matches(escaped).count(), 4);
    }
}

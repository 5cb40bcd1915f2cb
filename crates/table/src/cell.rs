//! The spellings of one cell that mean the same.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

pub(super) const MISSING: [&str; 18] = [
    "", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "\\n", "?", ".", "-", "--", "–",
    "—",
];
/// Those that may also be a category: no collateral, or North America.
pub(super) const DOUBTFUL_WORDS: [&str; 2] = ["none", "na"];

#[inline(always)]
pub(super) fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] | [] => cell,
        _ => trim_slowly(cell),
    }
}

fn trim_slowly(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{1a}' | '\u{200b}' | '\u{feff}'))
}

/// Like `push_str`. Most cells are short, and musl's `memcpy` takes longer to start than a loop takes to copy them.
#[inline]
pub(super) fn append(text: &mut String, cell: &str) {
    if cell.len() <= 16 { cell.chars().for_each(|letter| text.push(letter)) } else { text.push_str(cell) }
}

/// Whether it is one of these words, in any case.
#[inline]
pub fn is_among(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

#[inline]
pub(crate) fn is_missing(cell: &str) -> bool {
    !cell.ends_with(|c: char| c.is_ascii_digit()) && is_among(cell, &MISSING)
}

/// What a word for yes or no says.
pub fn truth(cell: &str) -> Option<bool> {
    let yes = is_among(cell, &["true", "t", "yes", "y", "1", "1.0", "1,0", "wahr", "vrai", "verdadero"]);
    (yes || is_among(cell, &["false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "faux", "falso"])).then_some(yes)
}

/// Joins letters and their accents, which macOS stores apart.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

/// A column's name without its case and spacing.
pub fn fold_name(name: &str) -> String {
    name.nfkc().filter(|&c| c != '_' && !c.is_whitespace()).flat_map(char::to_lowercase).collect()
}

/// Writes the category that a cell stands for. All missing cells are the empty category.
pub(super) fn fold_category(cell: &str, category: &mut String) {
    category.clear();
    if is_missing(cell) {
        return;
    }
    let cell = cell.strip_suffix('.').unwrap_or(cell);
    if cell.bytes().all(|byte| byte.is_ascii_graphic()) {
        // A column of codes gains ".0" when it passes through a data frame.
        let code = cell.strip_suffix(".0").or_else(|| cell.strip_suffix(",0"));
        category.push_str(code.filter(|code| code.parse::<i64>().is_ok()).unwrap_or(cell));
        return category.make_ascii_lowercase();
    }
    for c in cell.nfkc().flat_map(char::to_lowercase) {
        match c {
            '‘' | '’' => category.push('\''),
            '–' | '—' => category.push('-'),
            _ if !c.is_whitespace() => category.push(c),
            _ if !category.ends_with(' ') => category.push(' '),
            _ => {}
        }
    }
}

/// The place of the `wanted` name, or else of the only one that differs from it just in case and spacing. Each of the
/// `names` comes with what [`fold_name`] makes of it.
pub fn find_name(names: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>, wanted: &str) -> Option<usize> {
    let folded = fold_name(wanted);
    let alike = Vec::from_iter(names.enumerate().filter(|(_, (_, other))| other.as_ref() == folded));
    let exact = alike.iter().find(|(_, (name, _))| name.as_ref() == wanted);
    exact.or(alike.first().filter(|_| alike.len() == 1)).map(|&(place, _)| place)
}

/// For messages: short, and with control characters escaped.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// For messages: names in quotes, and no more of them than can be read.
pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    listed_up_to(60, names)
}

pub(super) fn listed_up_to<'a>(most: usize, names: impl Iterator<Item = &'a str>) -> String {
    let mut names = Vec::from_iter(names.map(quoted));
    if names.len() > most {
        let rest = names.split_off(most).len();
        names.push(format!("and {rest} more"));
    }
    names.join(", ")
}

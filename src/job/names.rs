//! Parties' names, which also name their files.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The most bytes in a party's name.
pub(super) const NAME_LIMIT: usize = 100;
/// The party that the label holder's own model is stored as.
pub(super) const ALONE: &str = "alone";

/// Letters and digits, with the marks and joiners that many scripts spell them with.
pub(super) fn is_part_of_word(letter: char) -> bool {
    letter.is_alphanumeric() || is_combining_mark(letter) || matches!(letter, '\u{200c}' | '\u{200d}')
}

/// Names with one such form would be one file on some file systems.
pub(super) fn file_form(name: &str) -> String {
    name.nfc().collect::<String>().to_lowercase()
}

pub(super) fn check_name(name: &str) -> std::result::Result<(), String> {
    let plain = |letter: char| is_part_of_word(letter) || "-_. ".contains(letter);
    if !(1..=NAME_LIMIT).contains(&name.len()) || !name.chars().all(plain) || name.starts_with(['.', ' ']) {
        return Err(format!(
            "`name` is used for files: give up to {NAME_LIMIT} bytes of letters, digits, spaces, -, _ or inner dots"
        ));
    }
    Ok(())
}

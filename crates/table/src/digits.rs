//! Numbers that are written in other digits than those of ASCII.

/// The zeros of the Arabic, Persian, Devanagari, Bengali and Thai digits.
const ZEROS: [char; 5] = ['٠', '۰', '०', '০', '๐'];

fn ascii_form(letter: char) -> char {
    match letter {
        '！'..='～' => char::from((u32::from(letter) - u32::from('！')) as u8 + b'!'),
        '\u{3000}' => ' ',
        '￥' => '¥',
        '\u{66b}' => '.',
        '\u{66c}' => ',',
        _ => {
            let digit =
                ZEROS.iter().find_map(|&zero| char::from_digit(u32::from(letter).wrapping_sub(zero.into()), 10));
            digit.unwrap_or(letter)
        }
    }
}

/// A cell that has digits, with its full-width characters and other scripts' digits in ASCII. None if that changes
/// nothing.
pub(super) fn in_ascii(cell: &str) -> Option<String> {
    if cell.is_ascii() || !cell.contains(char::is_numeric) {
        return None;
    }
    Some(String::from_iter(cell.chars().map(ascii_form))).filter(|ascii| ascii != cell)
}

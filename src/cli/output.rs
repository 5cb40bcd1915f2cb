//! Results, on standard output.

use std::io::Write;

use base::console::is_bidi_control;
use base::error::{Error, Result};

/// Writes a result to standard output. A reader that has left, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    let mut output = std::io::stdout();
    match output.write_all(escaped(text).as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// A bidirectional control would reorder its line in a terminal. It is written as JSON escapes it, so JSON keeps its
/// meaning.
fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_bidi_control(letter) {
            escaped += &format!("\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

pub(super) fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only string keys") + "\n"
}

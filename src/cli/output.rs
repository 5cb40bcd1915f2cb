//! Results, on standard output.

use std::io::Write;

use base::error::{Error, Result};

/// Writes a result to standard output. A reader that has left, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    let mut output = std::io::stdout();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(super) fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results have only string keys") + "\n"
}

//! Standard error, for every message to this node's user.

use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::sync::lock;

static MESSAGES: AtomicU64 = AtomicU64::new(0);
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// So many different warnings are kept for the report.
const WARNINGS_KEPT: usize = 200;

/// What this process has warned of, without the words that say so.
pub fn warnings() -> Vec<String> {
    lock(&WARNINGS).clone()
}

/// Only a message with the word "warning" belongs in a report. The others are news of links and restarts.
fn keep_if_warning(message: &str) {
    let Some((_, warning)) = message.split_once("warning: ") else { return };
    let mut warnings = lock(&WARNINGS);
    if warnings.len() < WARNINGS_KEPT && !warnings.iter().any(|kept| kept == warning) {
        warnings.push(warning.into());
    }
}

/// Prints a message, in one write so that lines from several nodes do not mix. A closed or full stream ends nothing.
pub fn say(message: &str) {
    MESSAGES.fetch_add(1, Relaxed);
    let _ = io::stderr().write_all((printable(message) + "\n").as_bytes());
}

/// How many messages this process has printed.
pub(super) fn messages() -> u64 {
    MESSAGES.load(Relaxed)
}

/// Messages quote files and peers, whose text must neither steer the terminal nor pass for a message of its own.
/// So a line break stays only before an indented line.
fn printable(message: &str) -> String {
    let mut text = String::with_capacity(message.len());
    for (at, letter) in message.char_indices() {
        match letter {
            '\n' if message[at..].starts_with("\n  ") => text.push(letter),
            '\n' => text.push_str("\\n"),
            _ if letter.is_control() => text.push('\u{fffd}'),
            _ => text.push(letter),
        }
    }
    text
}

/// Takes the messages of `tracing`, which writes each in one piece.
pub struct Messages {
    is_warning: bool,
}

impl Messages {
    pub const WRITER: Self = Self { is_warning: false };
}

impl tracing_subscriber::fmt::MakeWriter<'_> for Messages {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self::WRITER
    }

    fn make_writer_for(&self, about: &tracing::Metadata<'_>) -> Self {
        Self { is_warning: *about.level() == tracing::Level::WARN }
    }
}

impl Write for Messages {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(message);
        let text = text.trim_end_matches('\n');
        say(text);
        if self.is_warning {
            keep_if_warning(text);
        }
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Durations, as a number of days. A time of day is the duration since midnight.

use jiff::{Span, SpanRelativeTo};

pub(super) const DAY_NANOSECONDS: i128 = 86_400 * SECOND_NANOSECONDS;
const SECOND_NANOSECONDS: i128 = 1_000_000_000;

/// Reads `26:03:04.5`, `1 day, 2:03:04`, `-1 days +23:00:00`, `3 days` or `P1DT2H`.
pub(super) fn parse(cell: &str) -> Option<f64> {
    let nanoseconds = match cell.split_once(" day") {
        Some((days, rest)) => {
            let clock = rest.strip_prefix('s').unwrap_or(rest).trim_start_matches([',', ' ']);
            let of_day = if clock.is_empty() { 0 } else { on_clock(clock)? };
            i128::from(days.parse::<i32>().ok()?) * DAY_NANOSECONDS + of_day
        }
        None if cell.contains(':') => on_clock(cell)?,
        None if cell.trim_start_matches('-').starts_with('P') && cell.contains('T') => {
            cell.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_nanos()
        }
        None => return None,
    };
    Some(nanoseconds as f64 / DAY_NANOSECONDS as f64)
}

/// Reads hours, minutes and seconds, after any sign.
fn on_clock(text: &str) -> Option<i128> {
    let is_clock = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-:.".contains(&byte));
    let duration: jiff::SignedDuration = text.parse().ok().filter(|_| is_clock)?;
    Some(duration.as_nanos())
}

/// As [`parse`] reads it.
pub(super) fn text(nanoseconds: i128) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let seconds = nanoseconds.abs() / SECOND_NANOSECONDS;
    let fraction = format!(".{:09}", nanoseconds.abs() % SECOND_NANOSECONDS);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// The same from a number of days, to the millisecond.
pub(super) fn text_of_days(days: f64) -> String {
    text(i128::from((days * 86_400_000.0).round() as i64) * 1_000_000)
}

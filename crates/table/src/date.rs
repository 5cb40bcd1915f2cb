//! Dates and times, as days since 1970 in UTC. This file decides which field is which; `jiff` has the calendar.

use std::fmt::{self, Display, Formatter};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::LazyLock;

use base::order;
use jiff::SignedDuration;
use jiff::civil::{self, Date};
use jiff::fmt::strtime;
use serde::{Deserialize, Serialize};

use super::duration;

/// How to read `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl Display for DateOrder {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(if *self == Self::DayFirst { "day-first" } else { "month-first" })
    }
}

const EPOCH: Date = civil::date(1970, 1, 1);
/// The 31st of December 9999.
const LAST_DAY: f64 = 2_932_896.0;

/// Each month's number and English name.
static MONTHS: LazyLock<Vec<(i8, String)>> =
    LazyLock::new(|| (1..=12).map(|month| (month, civil::date(1970, month, 1).strftime("%B").to_string())).collect());

/// A time of day in UTC. It is a duration because `24:00`, or an offset, may move it to another day.
#[derive(Default)]
struct Time {
    minute_start: SignedDuration,
    /// A float, since it may be a leap second or have more digits than nanoseconds hold.
    second: f64,
}

pub(super) fn parse(cell: &str, order: DateOrder) -> Option<f64> {
    if !(6..=48).contains(&cell.len()) || !cell.is_ascii() {
        return None;
    }
    let (date_text, time) = match cell.find(':') {
        Some(colon) => {
            let gap = cell[..colon].rfind([' ', 'T'])?;
            (&cell[..gap], time(&cell[gap + 1..])?)
        }
        None => (cell, Time::default()),
    };
    let minute_start = date(date_text, order)?.duration_since(EPOCH) + time.minute_start;
    // Summed in seconds, where whole numbers are exact, an instant has the same bits in every time zone.
    Some((minute_start.as_secs() as f64 + time.second) / 86_400.0)
}

/// The day that a value falls on, as in `2024-01-31`.
pub(super) fn text(days: f64) -> String {
    let day = EPOCH.checked_add(SignedDuration::from_hours(24 * days.floor() as i64));
    day.map_or_else(|_| days.to_string(), |day| day.to_string())
}

/// A value as [`parse`] reads it back, with its time of day if it has one.
pub(super) fn exact_text(days: f64) -> String {
    // The last instant of 9999 may have been rounded up to a day that no date has.
    let day = order::smaller(days.floor(), LAST_DAY);
    let seconds = (days - day) * 86_400.0;
    let with_time = |places: u32| {
        let ticks = (seconds * f64::from(10_u32.pow(places))).round() as i128;
        format!("{} {}", text(day), duration::text(ticks * 10_i128.pow(9 - places)))
    };
    let mut spellings = [text(day)].into_iter().chain((0..=9).map(with_time));
    spellings.find(|cell| parse(cell, DateOrder::DayFirst) == Some(days)).unwrap_or_else(|| with_time(9))
}

/// A number written with this many digits and nothing else.
fn whole<T: FromStr>(text: &str, digits: RangeInclusive<usize>) -> Option<T> {
    let fits = digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    if fits { text.parse().ok() } else { None }
}

/// The month whose name starts with these three or more letters.
fn month_named(word: &str) -> Option<i8> {
    if word.len() < 3 || word.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let starts = |name: &str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    MONTHS.iter().find(|(_, name)| starts(name)).map(|&(month, _)| month)
}

/// Reads three fields, with any mix of separators between them.
fn date(text: &str, order: DateOrder) -> Option<Date> {
    let mut fields = text.split(['-', '/', '.', ' ', ',']).filter(|field| !field.is_empty());
    let (first, second, third) = (fields.next()?, fields.next()?, fields.next()?);
    if fields.next().is_some() {
        return None;
    }
    let name_first = month_named(first);
    let named_month = name_first.or_else(|| month_named(second));
    let (year, month, day) = match order {
        _ if name_first.is_some() => (third, first, second),
        _ if first.len() == 4 => (first, second, third),
        DateOrder::MonthFirst if named_month.is_none() => (third, first, second),
        _ => (third, second, first),
    };
    // 1.2.10 is a version, unlike 01.02.10, 1/2/10 and 1 Feb 10.
    if year.len() == 2 && named_month.is_none() && !text.contains('/') && text.len() != 8 {
        return None;
    }
    let month = named_month.or_else(|| whole(month, 1..=2))?;
    Date::new(full_year(year)?, month, whole(day, 1..=2)?).ok()
}

/// Two digits are a year from 1969 to 2068.
fn full_year(text: &str) -> Option<i16> {
    match whole::<i16>(text, 2..=2) {
        Some(_) => strtime::parse("%y", text).ok()?.year(),
        None => whole(text, 4..=4).filter(|&year| year > 0),
    }
}

/// Reads `9:30`, `09:30:15.5 PM` or `09:30:15+05:30`.
fn time(text: &str) -> Option<Time> {
    let (clock, suffix) = text.split_at(text.find(|c| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(text.len()));
    let mut fields = clock.splitn(3, ':');
    let hour = whole(fields.next()?, 1..=2).filter(|&hour: &i64| hour <= 24)?;
    let minute = whole(fields.next()?, 2..=2).filter(|&minute| minute < 60)?;
    let second = fields.next().map_or(Some(0.0), |second| second.parse().ok()).filter(|&second| second < 61.0)?;
    let (hour, offset) = match suffix.trim().to_ascii_lowercase().as_str() {
        "" | "z" | "utc" | "gmt" => (hour, SignedDuration::ZERO),
        "am" if hour <= 12 => (hour % 12, SignedDuration::ZERO),
        "pm" if hour <= 12 => (hour % 12 + 12, SignedDuration::ZERO),
        other => (hour, offset(other)?),
    };
    Some(Time { minute_start: hours_and_minutes(hour, minute) - offset, second })
}

/// Reads `+05`, `+0530` or `-05:30`. Any digits count, so `jiff`'s own offsets, which stop at 25:59, are too narrow.
fn offset(text: &str) -> Option<SignedDuration> {
    let digits = text.strip_prefix(['+', '-'])?.replace(':', "");
    let (hours, minutes) = digits.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { 0 } else { whole(minutes, 2..=2)? };
    let size = hours_and_minutes(whole(hours, 2..=2)?, minutes);
    Some(if text.starts_with('-') { -size } else { size })
}

fn hours_and_minutes(hours: i64, minutes: i64) -> SignedDuration {
    SignedDuration::from_hours(hours) + SignedDuration::from_mins(minutes)
}

#[cfg(test)]
mod tests {
    use super::DateOrder::{DayFirst, MonthFirst};
    use super::parse;

    /// Spellings that have one reading, with their seconds since 1970.
    const SPELLINGS: &[(&str, f64)] = &[
        ("2024-01-31", 1_706_659_200.0),
        ("2024/1.31", 1_706_659_200.0),
        ("2024 Jan 31", 1_706_659_200.0),
        ("31-JAN-24", 1_706_659_200.0),
        ("January 31, 2024", 1_706_659_200.0),
        ("Sept. 5, 2024", 1_725_494_400.0),
        ("5 septem 2024", 1_725_494_400.0),
        ("2000-02-29", 951_782_400.0),
        ("1 Jan 69", -31_536_000.0),
        ("31 Dec 68", 3_124_137_600.0),
        ("0001-01-01", -62_135_596_800.0),
        ("9999-12-31", 253_402_214_400.0),
        ("9999-12-31 24:00-12:00", 253_402_344_000.0),
        ("2016-12-31T23:59:60Z", 1_483_228_800.0),
        ("1970-01-01 9:30", 34_200.0),
        ("1970-01-01 24:00", 86_400.0),
        ("1970-01-01 24:30", 88_200.0),
        ("1970-01-01 00:00:7", 7.0),
        ("1970-01-01 00:00:15.5 UTC", 15.5),
        ("1970-01-01 00:00:00.0000000001", 1e-10),
        ("1970-01-01 12:15 am", 900.0),
        ("1970-01-01 0:15 PM", 44_100.0),
        ("1970-01-01 12:15PM", 44_100.0),
        ("1970-01-01 9:30 gmt", 34_200.0),
        ("1970-01-01 09:30+05", 16_200.0),
        ("1970-01-01 09:30 +0530", 14_400.0),
        ("1970-01-01 09:30-05:30", 54_000.0),
        ("1970-01-01 00:00-99:99", 362_340.0),
        ("1970-01-01 00:00-0:130", 5_400.0),
    ];

    #[test]
    fn every_spelling_has_its_value_in_either_order() {
        for &(cell, seconds) in SPELLINGS {
            for order in [DayFirst, MonthFirst] {
                assert_eq!(parse(cell, order), Some(seconds / 86_400.0), "{cell}");
            }
        }
    }

    #[test]
    fn the_order_decides_between_day_and_month() {
        let both = |cell| [DayFirst, MonthFirst].map(|order| parse(cell, order));
        for cell in ["01/02/1970", "1/2/70", "01.02.70", "1-2-1970"] {
            assert_eq!(both(cell), [Some(31.0), Some(1.0)], "{cell}");
        }
        assert_eq!(both("13/01/1970"), [Some(12.0), None]);
        assert_eq!(both("01/13/1970"), [None, Some(12.0)]);
    }

    #[test]
    fn other_text_is_not_a_date() {
        let days = ["2023-02-29", "1900-02-29", "2024-04-31", "2024-13-01", "2024-01-00", "0000-01-01", "10000-01-01"];
        let shapes = ["1.2.10", "20240131", "2024-01", "2024-01-31-1", "1/2/024", "+024-01-31", "2024-001-31"];
        let names = ["1 Ja 2024", "1 Janu4ry 2024", "1 Septembers 2024", "Jan Feb 2024", "1 März 2024"];
        let clocks = ["25:00", "9:60", "9:5", "9:30:61", "9:30:", "13:00 PM", "9:30 CET", "9:30+5", "9:30+053"];
        let times = clocks.map(|clock| format!("2024-01-31 {clock}"));
        for cell in days.into_iter().chain(shapes).chain(names).chain(times.iter().map(String::as_str)) {
            assert_eq!([parse(cell, DayFirst), parse(cell, MonthFirst)], [None, None], "{cell}");
        }
    }
}

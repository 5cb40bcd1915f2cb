//! Dates and times that a format stores as numbers, written as a CSV file would hold them.

use jiff::SignedDuration;
use jiff::civil::{self, DateTime, Time};

use crate::duration::DAY_NANOSECONDS;

const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);

/// From nanoseconds since 1970. One outside the years 1 to 9999 is infinite, as databases mean their largest.
pub(super) fn instant(nanoseconds: i128) -> String {
    let moment = SignedDuration::try_from_nanos_i128(nanoseconds).and_then(|since| EPOCH.checked_add(since).ok());
    moment.filter(|moment| moment.year() > 0).map_or_else(|| infinite(nanoseconds).into(), date_and_time)
}

pub(super) fn infinite(sign: i128) -> &'static str {
    if sign < 0 { "-infinity" } else { "infinity" }
}

pub(super) fn date_and_time(moment: DateTime) -> String {
    if moment.time() == Time::midnight() {
        moment.date().to_string()
    } else {
        format!("{} {}", moment.date(), moment.time())
    }
}

/// From nanoseconds since midnight.
pub(super) fn time_of_day(nanoseconds: i128) -> String {
    Time::midnight().wrapping_add(SignedDuration::from_nanos((nanoseconds % DAY_NANOSECONDS) as i64)).to_string()
}

//! Dates and times that a format stores as numbers, written as a CSV file would hold them.

use jiff::SignedDuration;
use jiff::civil::{self, DateTime, Time};

const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);
pub(super) const DAY_NANOSECONDS: i128 = 86_400_000_000_000;

/// From nanoseconds since 1970.
pub(super) fn instant(nanoseconds: i128) -> String {
    let moment = SignedDuration::try_from_nanos_i128(nanoseconds).and_then(|since| EPOCH.checked_add(since).ok());
    moment.map_or_else(|| format!("day {} from 1970", nanoseconds.div_euclid(DAY_NANOSECONDS)), date_and_time)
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

//! Cutting a long stream into messages, so that they pile up at neither end.

use std::ops::Range;

use base::ranges;

/// The sender stays at most two windows of this size ahead of the receiver. Shorter streams cost no round trip.
pub(crate) const WINDOW_BYTES: usize = 8 << 20;

/// One message's part of a stream. Both ends work it out from the stream's public size.
pub struct Stretch {
    /// The items in the message.
    pub items: Range<usize>,
    /// The sender waits for a call for more before it sends the message.
    pub awaits_more: bool,
    /// The receiver calls for more once it has taken the message in.
    pub earns_more: bool,
}

/// Every message but the last has `length` items.
pub(crate) fn stretches(items: usize, length: usize, item_bytes: usize) -> impl Iterator<Item = Stretch> {
    let window = (WINDOW_BYTES / (length * item_bytes)).max(1);
    let messages = items.div_ceil(length);
    ranges::cut(0..items, length).enumerate().map(move |(number, items)| Stretch {
        items,
        awaits_more: number.is_multiple_of(window) && number >= 2 * window,
        earns_more: (number + 1).is_multiple_of(window) && number + 1 + window < messages,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_wait_has_been_earned_and_no_call_is_left_over() {
        for (count, bytes) in (0..14).flat_map(|count| [1, 2 << 20, 3 << 20, 10 << 20].map(|bytes| (count, bytes))) {
            let mut calls = 0;
            for stretch in super::stretches(count, 1, bytes) {
                calls -= i32::from(stretch.awaits_more);
                assert!(calls >= 0);
                calls += i32::from(stretch.earns_more);
            }
            assert_eq!(calls, 0);
        }
    }
}

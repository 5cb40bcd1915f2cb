//! `monotone`: columns along which the score may only rise, or only fall.
//!
//! A split on such a column must go the right way, and no leaf below it may then cross the middle of its two sides.

/// The least and the most that a leaf below some node may add to the score.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds([i32; 2]);

impl Bounds {
    pub(super) const NONE: Self = Self([i32::MIN, i32::MAX]);

    pub(super) fn clamp(self, value: i32) -> i32 {
        value.clamp(self.0[0], self.0[1])
    }

    /// Those of a split's children, which as leaves would have these `values`.
    pub(super) fn of_children(self, direction: i8, values: [i32; 2]) -> [Self; 2] {
        let (Self([low, high]), middle) = (self, self.clamp(values[0]).midpoint(self.clamp(values[1])));
        match direction {
            0 => [self, self],
            1.. => [Self([low, middle]), Self([middle, high])],
            _ => [Self([middle, high]), Self([low, middle])],
        }
    }
}

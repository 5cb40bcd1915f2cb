//! The population stability index, by which both columns and scores are held against those of training.

/// Above this, a population is usually said to have changed.
pub const USUAL_BAR: f64 = 0.25;

/// Of two sets of counts over the same bins. A bin that is empty in only one gets half a row, so that it stays finite.
pub fn index(old: &[usize], new: &[usize]) -> f64 {
    let [old_total, new_total] = [old, new].map(|counts| counts.iter().map(|&count| count as f64).sum::<f64>());
    let share = |count: usize, total: f64| if count == 0 { 0.5 } else { count as f64 } / total;
    let term = |(&old, &new): (&usize, &usize)| {
        let (old, new) = (share(old, old_total), share(new, new_total));
        (new - old) * libm::log(new / old)
    };
    old.iter().zip(new).filter(|(old, new)| **old > 0 || **new > 0).map(term).sum()
}

/// Whether an `index` over ten bins is above the bar, and too large for chance in two samples of so many `rows`.
pub fn is_shift(index: f64, rows: [usize; 2]) -> bool {
    /// Chi-squared with nine degrees of freedom passes this once in a thousand times.
    const BY_CHANCE: f64 = 27.9;
    index > USUAL_BAR && index > BY_CHANCE * rows.iter().map(|&rows| 1.0 / rows as f64).sum::<f64>()
}

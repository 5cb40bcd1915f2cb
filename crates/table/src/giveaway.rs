//! Columns that are the label in other words.

use super::Table;
use super::reading::Reading;
use super::sample::evenly;

const SAMPLE_ROWS: usize = 20_000;
/// With fewer rows outside the commonest class, a column may follow the label by chance.
const LEAST_ROWS: usize = 15;

/// A column's value and the label.
type Pair = (f64, f64);

impl Table {
    /// The columns that alone tell nearly every label. `rows` are rows of the table, each with its class's number or
    /// its amount.
    pub fn giveaways(&self, rows: &[(u32, f64)], are_classes: bool) -> Vec<&str> {
        let sample = || evenly(rows.iter(), SAMPLE_ROWS);
        let values = self.values.copy(sample().map(|&(row, _)| row));
        let is_giveaway = |&index: &usize| {
            let pairs = Vec::from_iter(values.column(index).zip(sample().map(|&(_, label)| label)));
            let is_ordered = self.columns[index].reading != Reading::Text;
            if are_classes { tells_classes(pairs, is_ordered) } else { is_ordered && tells_amounts(pairs) }
        };
        (0..self.columns.len()).filter(is_giveaway).map(|index| self.columns[index].name.as_str()).collect()
    }
}

/// How many of some rows are not of their commonest class.
fn dissenters(pairs: &[Pair]) -> usize {
    let mut classes = Vec::from_iter(pairs.iter().map(|&(_, class)| class as u32));
    classes.sort_unstable();
    pairs.len() - classes.chunk_by(|a, b| a == b).map(<[u32]>::len).max().unwrap_or(0)
}

/// Each of its values goes with one class. If they are many, each class has a range of them to itself.
fn tells_classes(mut pairs: Vec<Pair>, is_ordered: bool) -> bool {
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let groups = Vec::from_iter(pairs.chunk_by(|a, b| a.0.total_cmp(&b.0).is_eq()));
    let (without, with) = (dissenters(&pairs), groups.iter().map(|group| dissenters(group)).sum::<usize>());
    let has_ranges = || {
        let mut classes = Vec::from_iter(pairs.iter().map(|&(_, class)| class as u32));
        classes.dedup();
        classes.sort_unstable();
        is_ordered && classes.windows(2).all(|pair| pair[0] != pair[1])
    };
    without >= LEAST_ROWS && 50 * with <= without && (5 * groups.len() <= without || has_ranges())
}

/// The amounts rise with its values, or fall with them, almost without exception.
fn tells_amounts(mut pairs: Vec<Pair>) -> bool {
    pairs.retain(|(value, _)| !value.is_nan());
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let steps = Vec::from_iter(pairs.windows(2).map(|pair| (pair[1].0 > pair[0].0, pair[1].1 - pair[0].1)));
    let changes = steps.iter().filter(|(_, change)| *change != 0.0).count();
    let agreeing = |sign: f64| steps.iter().filter(|&&(has_risen, change)| has_risen && sign * change > 0.0).count();
    changes >= LEAST_ROWS && 100 * agreeing(1.0).max(agreeing(-1.0)) >= 98 * changes
}

//! What a tally is of: the sizes that both parties know, and the labels that only the coordinator has.

use crate::objective::Labels;
use std::ops::Range;

use base::random::Stream;
use base::ranges;
use mpc::{Cost, Shares};

use crate::objective::{Target, separate_scores};

/// A margin in shares has so many bits, of which about so many are binary places.
pub(crate) const MARGIN_WIDTH: u32 = 32;
pub(crate) const MARGIN_PLACES: u32 = 13;
/// The bits of a figure that is summed over the rows.
pub(super) const SUM_WIDTH: u32 = 52;
/// Rows are first counted in bands that have so many bits.
pub(super) const BAND_BITS: u32 = 6;
/// The rows of a regression are summed in so many steps of their prediction.
pub(super) const DECILES: usize = 10;
/// A group has about so many judged rows or more, and there are at most so many groups.
const GROUP_ROWS: usize = 10;
const MOST_GROUPS: usize = 64;
/// The margins in one step on shares. That bounds its memory.
const BATCH_MARGINS: usize = 1 << 14;

/// One party's shares of a model's margins on some rows.
pub(crate) struct SharedMargins {
    /// By score and then by row.
    pub(crate) by_score: Vec<Shares>,
    /// At the coordinator: the margin that a share's 1 stands for. For classes it follows from [`MARGIN_PLACES`].
    pub(crate) unit: f64,
}

/// The sizes of a tally, from which both parties know what it opens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TallyShape {
    /// One for each class, or one for regression.
    pub(crate) outputs: usize,
    pub(crate) rows: usize,
    /// Whether a second part of the rows is judged too, in less detail.
    pub(crate) has_second_part: bool,
    /// Whether rows have weights.
    pub(crate) is_weighted: bool,
    /// Whether the margin is an amount's logarithm. Rows are then counted by their exposure, if they have any.
    pub(crate) has_log_link: bool,
}

/// What only the coordinator knows of the rows in a tally.
pub(crate) struct JudgedLabels<'a> {
    pub(crate) target: &'a Target,
    /// The class whose probability is a row's score.
    pub(crate) positive: Option<usize>,
    /// By row: the amount, or the class's place.
    pub(crate) labels: Vec<f64>,
    /// By row: 0 for the first part, 1 for the second, and none for a row that does not count.
    pub(crate) parts: Vec<Option<u8>>,
    /// By row: whether a worker lacks it.
    pub(crate) is_unmatched: Vec<bool>,
    /// Both go by row, and are empty if each is 1.
    pub(crate) weights: Vec<f64>,
    pub(crate) exposures: Vec<f64>,
}

/// Figures are given for four sets of rows: the two parts, and then the matched and the unmatched rows of the first.
pub(super) const MATCHED: usize = 2;
pub(super) const UNMATCHED: usize = 3;
pub(super) const SETS: usize = 4;

impl TallyShape {
    pub(super) fn parts(self) -> usize {
        1 + usize::from(self.has_second_part)
    }

    /// The sets that are counted and summed on shares. The matched rows follow from those.
    pub(super) fn opened_sets(self) -> Vec<usize> {
        (0..self.parts()).chain([UNMATCHED]).collect()
    }

    /// Whether each band has a weight beside its count.
    pub(super) fn weighs_bands(self) -> bool {
        self.is_weighted || self.has_log_link
    }

    /// Rows of classes are counted by their outcome too.
    pub(super) fn outcome_bits(self) -> u32 {
        (self.outputs > 1).into()
    }

    /// The bits of a narrow band's number. With many classes, the table of confusion needs the room.
    pub(super) fn narrow_bits(self) -> u32 {
        if self.outputs > 4 { 7 } else { 8 }
    }

    /// The bits of a class in the table of confusion. Its last place stands for all further classes.
    pub(super) fn class_bits(self) -> u32 {
        self.outputs.next_power_of_two().ilog2().min(4)
    }

    pub(super) fn groups(self) -> usize {
        (self.rows / self.parts() / GROUP_ROWS).clamp(1, MOST_GROUPS)
    }

    /// By row: its seeded group.
    pub(super) fn group_of_rows(self) -> Vec<u8> {
        let mut groups = Vec::from_iter((0..self.rows).map(|row| (row % self.groups()) as u8));
        Stream::new(0, "groups").shuffle(&mut groups);
        groups
    }

    pub(super) fn batches(self) -> impl Iterator<Item = Range<usize>> {
        ranges::cut(0..self.rows, (BATCH_MARGINS / separate_scores(self.outputs)).max(1))
    }

    /// How many counts and sums the coordinator learns.
    pub(crate) fn numbers(self) -> u64 {
        let sets = self.opened_sets().len();
        let bands =
            ((sets << BAND_BITS) + (1 << self.narrow_bits())) << (self.outcome_bits() + u32::from(self.weighs_bands()));
        let confusion = 1 << (2 * self.class_bits());
        let others = match self.outputs {
            _ if self.rows == 0 => return 0,
            1 if self.has_log_link => 4 * sets + DECILES - 1,
            1 => 2 * sets + DECILES - 1,
            2 => sets + confusion,
            _ => 3 * sets + confusion,
        };
        (bands + others + self.groups()) as u64
    }

    /// About what it costs the link, as measured.
    pub(crate) fn cost(self) -> Cost {
        let (bytes, exchanges) = match self.outputs {
            1 => (1350, 28),
            2 => (1000, 32),
            classes => (700 + 2500 * classes, 80),
        };
        let [weighs, is_log] = [self.weighs_bands(), self.has_log_link].map(u8::from);
        let bytes = bytes + 900 * usize::from(weighs) + 2500 * usize::from(is_log);
        let exchanges = exchanges + 14 * i32::from(weighs) + 8 * i32::from(is_log);
        Cost { bytes: (bytes * self.rows) as f64, exchanges: f64::from(exchanges) * self.batches().count() as f64 }
    }
}

impl<'a> JudgedLabels<'a> {
    /// Of rows with these `labels`, which are all in the first part and matched.
    pub(crate) fn new(target: &'a Target, positive: Option<usize>, labels: Labels) -> Self {
        let Labels { values, given_weights, exposures, .. } = labels;
        let rows = values.len();
        Self {
            target,
            positive,
            labels: values,
            parts: vec![Some(0); rows],
            is_unmatched: vec![false; rows],
            weights: given_weights,
            exposures,
        }
    }

    /// Puts its rows at some `places` among so many `rows`. The others do not count.
    pub(crate) fn seated(self, places: impl Iterator<Item = u32>, rows: usize) -> Self {
        let places = Vec::from_iter(places);
        fn seat<T: Copy>(values: Vec<T>, places: &[u32], blanks: Vec<T>) -> Vec<T> {
            let mut all = if values.is_empty() && !places.is_empty() { Vec::new() } else { blanks };
            places.iter().zip(values).for_each(|(&place, value)| all[place as usize] = value);
            all
        }
        Self {
            labels: seat(self.labels, &places, vec![0.0; rows]),
            parts: seat(self.parts, &places, vec![None; rows]),
            is_unmatched: seat(self.is_unmatched, &places, vec![false; rows]),
            weights: seat(self.weights, &places, vec![0.0; rows]),
            exposures: seat(self.exposures, &places, vec![1.0; rows]),
            ..self
        }
    }

    pub(super) fn is_in(&self, set: usize, row: usize) -> bool {
        match set {
            MATCHED | UNMATCHED => self.parts[row] == Some(0) && self.is_unmatched[row] == (set == UNMATCHED),
            part => self.parts[row] == Some(part as u8),
        }
    }

    pub(super) fn rows_of(&self, set: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.parts.len()).filter(move |&row| self.is_in(set, row))
    }
}

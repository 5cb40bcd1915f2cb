//! The two ways in which a tally opens anything: as counts of rows, and as sums over rows.

use base::error::Result;
use mpc::{Selection, Session, Shares, Side, To};

use super::plan::{JudgedLabels, MATCHED, SETS, TallyShape, UNMATCHED};
use crate::protocol::shares::Purpose;

pub(super) const IMPOSSIBLE_COUNTS: &str = "a share was wrong, and gives counts that the rows could not have";

/// One party's side of a tally.
pub(super) struct Tally<'a, 's> {
    pub(super) session: &'a mut Session<'s>,
    pub(super) shape: TallyShape,
    /// Only the coordinator has them.
    pub(super) known: Option<&'a JudgedLabels<'a>>,
}

impl Tally<'_, '_> {
    /// Shares of so many numbers that follow from what the coordinator knows.
    pub(super) fn own(&self, count: usize, width: u32, value: impl Fn(&JudgedLabels<'_>, usize) -> i64) -> Shares {
        Shares::own((0..count).map(|at| self.known.map_or(0, |known| value(known, at))), width)
    }

    /// Clears each of the `values` that the coordinator does not keep.
    pub(super) async fn keep(
        &mut self,
        values: &Shares,
        is_kept: impl Fn(&JudgedLabels<'_>, usize) -> bool,
    ) -> Result<Shares> {
        let all = 0..values.count();
        let choices = self.known.map(|known| all.clone().map(|at| is_kept(known, at).into()).collect());
        let selection = Selection::new(Side::First, choices.unwrap_or_default(), values, all, 1);
        Ok(self.session.multiplex(&[selection]).await?.swap_remove(0))
    }

    /// By cell: how many rows of the first so many `parts` it has. The worker gets an empty list.
    pub(super) async fn count(&mut self, cells: &Shares, parts: usize) -> Result<Vec<u64>> {
        let counts_in =
            |known: &JudgedLabels<'_>, row: usize| known.parts[row].is_some_and(|it| usize::from(it) < parts);
        let cells = self.keep(cells, counts_in).await?;
        let mut counts = self.session.histogram(Purpose::Tally, cells).await?;
        if let Some(known) = self.known {
            let cleared = (0..self.shape.rows).filter(|&row| !counts_in(known, row)).count();
            counts[0] = counts[0].checked_sub(cleared as u64).ok_or_else(|| self.session.blame(IMPOSSIBLE_COUNTS))?;
        }
        Ok(counts)
    }

    /// By set and then by figure: its sum over the set's rows. After those come the sums of the first figure in each
    /// group of the first part, if it `is_grouped`. `figures` go by row.
    pub(super) async fn sums(&mut self, figures: &[Shares], is_grouped: bool) -> Result<Vec<i64>> {
        let (rows, count) = (self.shape.rows, figures.len());
        let sets = self.shape.opened_sets();
        let all = Shares::concat(figures.iter().cycle().take(count * sets.len()).cloned());
        let kept = self.keep(&all, |known, at| known.is_in(sets[at / rows / count], at % rows)).await?;
        let mut sums = kept.sums(base::ranges::cut(0..kept.count(), rows));
        if is_grouped {
            sums.append(self.by_group(&kept));
        }
        let opened = self.reveal(&sums).await?;

        let mut by_set = vec![0; SETS * count];
        sets.iter()
            .zip(opened.chunks(count))
            .for_each(|(set, sums)| by_set[set * count..][..count].copy_from_slice(sums));
        for figure in 0..count {
            by_set[MATCHED * count + figure] = by_set[figure].wrapping_sub(by_set[UNMATCHED * count + figure]);
        }
        Ok(by_set.into_iter().chain(opened.into_iter().skip(count * sets.len())).collect())
    }

    /// The sums of some values, which begin with one for each row.
    pub(super) fn by_group(&self, values: &Shares) -> Shares {
        let mut members = vec![Vec::new(); self.shape.groups()];
        self.shape
            .group_of_rows()
            .into_iter()
            .enumerate()
            .for_each(|(row, group)| members[usize::from(group)].push(row));
        values.sums(members)
    }

    pub(super) async fn reveal(&mut self, sums: &Shares) -> Result<Vec<i64>> {
        Ok(self.session.reveal(Purpose::Tally, To::First(sums)).await?.signed())
    }
}

//! A scorecard's table of points, with what the training rows show of each bin.

use base::error::Result;
use base::node::NodeId;

use super::labelled::LabelledRows;
use crate::family::Scorer;
use crate::family::explanation::Players;
use crate::family::plain::{BinTotals, PlainPart, PlainShard};
use crate::job::Job;
use crate::job::summary::{BinPoints, ColumnPoints};
use crate::objective::{PointScale, WeightUnit};

/// In a bin that lacks a class, both count for so much more, which keeps its weight of evidence finite.
const PRIOR_ROWS: f64 = 0.5;

/// A bin's name, its totals, and its term in the margin.
type Bin = (String, BinTotals, f64);

/// `totals` go by node and then by input. The table has the columns of each party that has any.
pub(super) fn table(
    job: &Job,
    rows: &LabelledRows,
    scorer: &dyn Scorer,
    totals: &[Vec<BinTotals>],
    players: &Players,
) -> Result<Vec<ColumnPoints>> {
    let unit = WeightUnit::new(&rows.target, rows.positive, Some(PointScale::USUAL));
    let mut table = Vec::new();
    for (node, totals) in players.nodes().zip(totals).filter(|(_, totals)| !totals.is_empty()) {
        let columns = match node {
            NodeId::COORDINATOR => {
                scorer.plain(node, &rows.columns.preprocessor)?.map(|shard| own_bins(&shard, totals))
            }
            worker => players.columns[worker].as_ref().and_then(|names| numbered_bins(scorer, worker, names, totals)),
        };
        let describe =
            |(name, bins)| column(format!("{}.{name}", job.name(node)), bins, unit, rows.target.outputs() == 2);
        table.extend(columns.into_iter().flatten().map(describe));
    }
    Ok(table)
}

fn own_bins(PlainShard { columns, part }: &PlainShard, totals: &[BinTotals]) -> Vec<(String, Vec<Bin>)> {
    let PlainPart::Sums(sums) = part else { return Vec::new() };
    let of_column = |column: &table::PlainColumn| {
        let bin = |(inputs, bin): &(Vec<usize>, table::Bin)| {
            // One among very many categories also sets inputs that it shares with others.
            let own = inputs.iter().map(|&input| totals[input]).min_by(|a, b| a.rows.total_cmp(&b.rows))?;
            Some((bin.describe(column.is_date), own, inputs.iter().map(|&input| sums[0].weights[input]).sum()))
        };
        (column.name.clone(), column.bins.iter().filter_map(bin).collect())
    };
    columns.iter().map(of_column).collect()
}

fn numbered_bins(
    scorer: &dyn Scorer,
    worker: NodeId,
    names: &[String],
    totals: &[BinTotals],
) -> Option<Vec<(String, Vec<Bin>)>> {
    let held = scorer.plain_for(worker)?;
    let bin = |input: usize| (format!("input {input}"), totals[input], held.sums[0].weights[input]);
    Some(names.iter().cloned().zip(held.columns.iter().map(|inputs| inputs.clone().map(bin).collect())).collect())
}

fn column(column: String, bins: Vec<Bin>, unit: WeightUnit, has_classes: bool) -> ColumnPoints {
    let by_class = |totals: BinTotals| [totals.weight - totals.outcomes, totals.outcomes];
    let all = [0, 1].map(|class| bins.iter().map(|bin| by_class(bin.1)[class]).sum::<f64>());
    let has_classes = has_classes && all.iter().all(|&weight| weight > 0.0);
    let mut information = 0.0;
    let describe = |(bin, totals, term): Bin| {
        let own = by_class(totals);
        let prior = if own.iter().any(|&weight| weight < 1e-3) { PRIOR_ROWS } else { 0.0 };
        let [negative, positive] = [0, 1].map(|class| (own[class] + prior) / all[class]);
        let evidence = (has_classes && totals.weight > 0.0).then(|| libm::log(negative / positive));
        information += (negative - positive) * evidence.unwrap_or(0.0);
        BinPoints {
            bin,
            count: totals.rows.round() as u64,
            rate: (totals.weight > 0.0).then(|| totals.outcomes / totals.weight),
            weight_of_evidence: evidence,
            points: unit.show(term),
        }
    };
    let bins = bins.into_iter().map(describe).collect();
    ColumnPoints { column, information_value: has_classes.then_some(information), bins }
}

//! Growing and walking a tree on shares, in the plain twin, against the rows themselves.

use mpc::plain;
use table::{BinOrder, QuantizedColumn, RowOrder};

use super::choices::Choices;
use super::paths::Paths;
use super::*;
use crate::family::protection::{COORDINATOR_SIDE, reveal_sums};
use crate::family::trees::bits::goes_left;
use crate::protocol::trees::Condition;

const ROWS: usize = 90;
const ORDERS: [BinOrder; 2] = [BinOrder::Unordered, BinOrder::AscendingThenMissing];
/// By side. The worker splits the root, and the coordinator its left child.
const CONDITIONS: [Condition; 2] =
    [Condition { column: 0, bin: 2, missing_left: false }, Condition { column: 0, bin: 1, missing_left: true }];

fn table(side: usize) -> Arc<Quantized> {
    let bins = (0..ROWS).map(|row| (row / (1 + 4 * side) % 5) as u8).collect();
    let columns = vec![QuantizedColumn::Bins { bins, count: 5, order: ORDERS[side] }];
    let order = RowOrder::new(&Vec::from_iter(0..ROWS as u32), ROWS).into();
    Arc::new(Quantized { columns, rows: ROWS, training: ROWS, order, ..Quantized::default() })
}

fn is_left(side: usize, condition: Condition, row: usize) -> bool {
    goes_left(&table(side), condition, row..row + 1) == [1]
}

fn split_of(owner: usize, side: usize) -> Split {
    if owner == side { Split::Own(CONDITIONS[owner]) } else { Split::Of(NodeId::at(owner)) }
}

#[test]
fn each_candidate_sends_left_the_sum_of_its_rows_in_each_child() {
    let vector = Vec::from_iter((0..ROWS as i64).map(|row| row * row - 900));
    let shapes = ORDERS.map(|order| vec![ColumnShape::plain(5, order)]);
    plain::run(async |session| {
        let side = session.side() as usize;
        let scale = Packing::new(ROWS, Totals { g: 8192, h: 1 }).scale(ROWS, 5, 2);
        let ground = Arc::new(Ground {
            table: table(side),
            own: NodeId::at(side),
            shapes: shapes.to_vec(),
            floors: vec![0; 2],
            lanes: 1,
            scale,
        });
        let plans = [vec![vec![], vec![0]], vec![vec![0], vec![0]]]
            .map(|columns| Plan::new(0, 0, columns, Thresholds::All).into());
        let mut trees =
            Growing::begin(session, ground, &plans, &[plain::split(session, &vector, scale.width())]).await?;
        trees.descend(session, &[split_of(1, side); 2], &[]).await?;
        let contests = trees.contests();
        assert_eq!(Vec::from_iter(contests.iter().map(|contest| contest.candidates.len())), [7, 7, 12, 12]);
        for (contest, in_left_child) in contests.into_iter().zip([true, false, true, false]) {
            let rows = || (0..ROWS).filter(|&row| is_left(1, CONDITIONS[1], row) == in_left_child);
            let sums = contest.candidates.iter().map(|it| {
                rows().filter(|&row| is_left(it.owner.index(), it.condition, row)).map(|row| vector[row]).sum()
            });
            let lefts = session.without_noise(&contest.lefts[0]).await?;
            assert_eq!(
                session.reveal(Purpose::Split, To::Each([&lefts; 2])).await?.signed(),
                Vec::<i64>::from_iter(sums)
            );
        }
        Ok(())
    });
}

#[test]
fn the_coordinator_alone_learns_the_leaf_that_each_row_reaches() {
    let [learned, at_worker] = plain::run(async |session| {
        let side = session.side() as usize;
        let leaf = |value| Node { value: value * i32::from(session.side() == COORDINATOR_SIDE), ..Node::default() };
        let [root, left] = [1, 0].map(|owner| Node { split: split_of(owner, side), ..Node::default() });
        let (tree, table) = (List(vec![root, left, leaf(-7), leaf(i32::MAX), leaf(20)]), table(side));
        let owners = Vec::from_iter(tree.0.iter().map(|node| node.split.owner(NodeId::at(side))));
        let choices = &Choices::new([(0, &owners)].into_iter(), 2);
        let planes = if side == 1 { choices::planes([&tree], &table, 0..ROWS) } else { Vec::new() };
        let shared = &[SharedBits::new(0, 0..ROWS, Vec::new()), SharedBits::new(1, 0..ROWS, planes)];
        let sums = Paths { table: &table, trees: &[(0, &tree)], choices, shared }
            .sums(session, 1, &[(0..ROWS, i32::BITS)])
            .await?;
        reveal_sums(session, &sums[0]).await
    });
    let leaf = |row| match [1, 0].map(|side| is_left(side, CONDITIONS[side], row)) {
        [true, true] => i32::MAX,
        [true, false] => 20,
        [false, _] => -7,
    };
    assert_eq!([learned, at_worker], [[Vec::from_iter((0..ROWS).map(leaf))], [Vec::new()]]);
}

//! Adding up the leaves of some trees, as each party takes part in it: the workers' bits are put in shares, and then choose.

use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use mpc::Shares;
use table::Quantized;

use super::choices::{self, Choices, Owners};
use super::paths::{Part, Paths, ScoredTree};
use crate::align::Route;
use crate::family::protection::{HeldSession, reveal_sums};
use crate::family::trees::forest::{Forest, Split, Tree};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};
use crate::protocol::trees::Request;

/// Where ids are shared, bits are put in shares for at most so many rows at once, and for about so many splits and rows.
const STRETCH_ROWS: usize = 1 << 17;
const ALIGNED_BITS: usize = 1 << 27;
/// Where they are hidden, every line is sealed each time, so more are taken at once, and at least so many splits.
const SEALED_BITS: usize = 1 << 30;
const LEAST_SEALED_SPLITS: usize = 1024;

/// What stands for a leaf among some `Owners` that are sent.
const NO_OWNER: u8 = u8::MAX;

/// Some trees, and the rows that they are applied to at one node.
pub(in crate::family::trees) struct Leaves<'a> {
    route: &'a Route,
    table: &'a Quantized,
    trees: Vec<ScoredTree<'a>>,
    scores: usize,
}

/// Some rows and some trees, whose bits are put in shares together.
struct Piece {
    rows: Range<usize>,
    trees: Range<usize>,
    is_last: bool,
}

/// As the node `own` knows them. The coordinator decides for a worker that is away.
fn owners(tree: &Tree, own: NodeId) -> Owners {
    let owner = |split: Split| if let Split::Away { .. } = split { Some(own) } else { split.owner(own) };
    tree.0.iter().map(|node| owner(node.split)).collect()
}

impl<'a> Leaves<'a> {
    /// Each of the `trees` comes with one of so many `scores`.
    pub(super) fn new(route: &'a Route, table: &'a Quantized, trees: Vec<ScoredTree<'a>>, scores: usize) -> Self {
        Self { route, table, trees, scores }
    }

    pub(in crate::family::trees) fn of(
        route: &'a Route,
        table: &'a Quantized,
        forest: &'a Forest,
        scores: usize,
    ) -> Self {
        Self::new(route, table, (0..scores).cycle().zip(forest.trees()).collect(), scores)
    }

    /// They follow from the trees' shapes, which every party knows.
    fn pieces(&self, positions: Range<usize>) -> Vec<Piece> {
        let mut all = Vec::new();
        for rows in self.route.stretches(positions, STRETCH_ROWS) {
            let most = match self.route.is_hidden() {
                true => (SEALED_BITS / rows.len()).max(LEAST_SEALED_SPLITS),
                false => ALIGNED_BITS / rows.len(),
            };
            let (mut first, mut splits) = (0, 0);
            for (end, (_, tree)) in (1..).zip(&self.trees) {
                splits += tree.0.iter().filter(|node| node.split != Split::None).count();
                if splits >= most || end == self.trees.len() {
                    all.push(Piece { rows: rows.clone(), trees: first..end, is_last: false });
                    (first, splits) = (end, 0);
                }
            }
        }
        all.last_mut().into_iter().for_each(|piece| piece.is_last = true);
        all
    }

    fn planes(&self, piece: &Piece) -> impl Fn(Range<usize>) -> Vec<u64> {
        let trees = &self.trees[piece.trees.clone()];
        move |rows| choices::planes(trees.iter().map(|&(_, tree)| tree), self.table, rows)
    }

    /// A worker's stored trees put every other party's split down to the coordinator, which tells a lead with followers more.
    async fn agree_on_owners(&self, channels: &mut Channels<'_>) -> Result<Vec<Owners>> {
        let (own, crew) = (channels.own(), channels.crew);
        let known = Vec::from_iter(self.trees.iter().map(|(_, tree)| owners(tree, own)));
        if !crew.has_followers() {
            return Ok(known);
        }
        if own.is_coordinator() {
            let byte = |owner: &Option<NodeId>| owner.map_or(NO_OWNER, |owner| owner.index() as u8);
            let told = known.iter().map(|owners| Bulk(owners.iter().map(byte).collect())).collect();
            return channels.send(crew.lead, &Request::Owners(told)).map(|()| known);
        }
        let told = channels.receive(NodeId::COORDINATOR, "name each split's owner").await?;
        let of_node = |(known, byte): (&Option<NodeId>, u8)| match *known {
            Some(NodeId::COORDINATOR) => NodeId::all(channels.worker_names().len())
                .nth(byte.into())
                .filter(|&owner| owner.is_coordinator() || crew.is_follower(owner))
                .map(Some),
            known => Some(known),
        };
        let of_tree = |(known, Bulk(bytes)): (&Owners, Bulk<u8>)| {
            let bytes = bytes.into_iter().chain(std::iter::repeat(NO_OWNER));
            known.iter().zip(bytes).map(of_node).collect::<Option<Owners>>()
        };
        let owners = match told {
            Request::Owners(List(trees)) if trees.len() == known.len() => {
                known.iter().zip(trees).map(of_tree).collect()
            }
            _ => None,
        };
        owners.ok_or_else(|| channels.unexpected(NodeId::COORDINATOR, "the owner of each split"))
    }

    /// At the coordinator and the lead. For each of some `parts`, which ascend, by score and then by row: shares of the sum of the
    /// leaves that the row reaches.
    pub(super) async fn sums(
        &self,
        channels: &mut Channels<'_>,
        session: &mut HeldSession,
        parts: &[Part],
    ) -> Result<Vec<Vec<Shares>>> {
        if channels.crew.has_followers() {
            session.on(channels).settle().await?;
        }
        let owners = self.agree_on_owners(channels).await?;
        let mut all =
            Vec::from_iter(parts.iter().map(|(rows, width)| vec![Shares::zeros(rows.len(), *width); self.scores]));
        for piece in self.pieces(parts[0].0.start..parts[parts.len() - 1].0.end) {
            let trees = &self.trees[piece.trees.clone()];
            let numbered = trees.iter().map(|&(score, _)| score).zip(&owners[piece.trees.clone()]);
            let choices = &Choices::new(numbered, 1 + channels.worker_names().len());
            let rows = (piece.rows.clone(), piece.is_last);
            let shared = &mut self.route.share_bits(channels, rows, &choices.counts, &self.planes(&piece)).await?;
            let session = &mut session.on(channels);
            if choices.are_mixed() {
                self.route.complete(session, shared).await?;
            }
            let within =
                |(rows, width): &Part| (rows.start.max(piece.rows.start)..rows.end.min(piece.rows.end), *width);
            let within = Vec::from_iter(parts.iter().map(within));
            let sums = Paths { table: self.table, trees, choices, shared }.sums(session, self.scores, &within).await?;
            for (((all, sums), (whole, _)), (rows, _)) in all.iter_mut().zip(sums).zip(parts).zip(within) {
                all.iter_mut().zip(sums).for_each(|(all, sums)| all.add_at(rows.start - whole.start, &sums));
            }
        }
        Ok(all)
    }

    /// A follower's side of that, for all the parts' `positions`.
    pub(in crate::family::trees) async fn give(
        &self,
        channels: &mut Channels<'_>,
        positions: Range<usize>,
    ) -> Result<()> {
        for piece in self.pieces(positions) {
            let nodes = self.trees[piece.trees.clone()].iter().map(|(_, tree)| owners(tree, channels.own()));
            let owners = Vec::from_iter(nodes);
            let counts = Choices::new(std::iter::repeat(0).zip(&owners), 1 + channels.worker_names().len()).counts;
            self.route.share_bits(channels, (piece.rows.clone(), piece.is_last), &counts, &self.planes(&piece)).await?;
        }
        channels.flush()
    }

    /// At the coordinator and the lead: shares of the final sums at some `positions`, by score and then by row.
    pub(in crate::family::trees) async fn final_sums(
        &self,
        channels: &mut Channels<'_>,
        session: &mut HeldSession,
        positions: Range<usize>,
    ) -> Result<Vec<Shares>> {
        Ok(self.sums(channels, session, &[(positions, i32::BITS)]).await?.swap_remove(0))
    }

    /// The same, which the coordinator learns.
    pub(in crate::family::trees) async fn open(
        &self,
        channels: &mut Channels<'_>,
        session: &mut HeldSession,
        positions: Range<usize>,
    ) -> Result<Vec<Vec<i32>>> {
        let sums = self.final_sums(channels, session, positions).await?;
        reveal_sums(&mut session.on(channels), &sums).await
    }
}

/// At a worker: the positions that a request to score names. It refuses any but those that are `allowed`, and any other request.
pub(in crate::family::trees) fn positions_to_score(
    channels: &Channels<'_>,
    request: &Request,
    allowed: Range<usize>,
) -> Result<Range<usize>> {
    match *request {
        Request::Score { first, count }
            if first as usize >= allowed.start && first as usize + count as usize <= allowed.end =>
        {
            Ok(first as usize..first as usize + count as usize)
        }
        _ => Err(channels.unexpected(NodeId::COORDINATOR, "a request to score rows that did not train the model")),
    }
}

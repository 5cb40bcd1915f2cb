//! Explaining stored trees: importance by gain, and contributions by TreeSHAP.

use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use rayon::prelude::*;
use table::{Quantized, Quantizer};

use super::forest::{Forest, Split, Tree, gains};
use super::scoring::BitServer;
use super::shapley::{self, Leaf, RowBits};
use super::{DEPTH_LIMIT, StoredTrees};
use crate::family::explanation::{Explainer, Influence, Players, Subject};
use crate::family::{Setup, bad_shard};
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::explanation::{Reply, Request};
use crate::runtime::Responder;

/// The rows that one thread takes through all leaves, in words of 64.
const THREAD_WORDS: usize = 32;

/// The table's column of each of a node's own splits.
fn split_columns(forest: &Forest, quantizer: &Quantizer) -> Result<Vec<u32>> {
    let origins = quantizer.origins();
    let own =
        forest.splits().filter_map(|split| if let Split::Own(condition) = split { Some(condition) } else { None });
    own.map(|condition| origins.get(condition.column as usize).map(|&(column, _)| column as u32).ok_or_else(bad_shard))
        .collect()
}

/// By tree and node: the player whose split it is, or zero for a leaf.
async fn split_players(
    channels: &mut Channels<'_>,
    stored: &StoredTrees,
    players: &Players,
) -> Result<Vec<Vec<usize>>> {
    let forest = &stored.forest;
    let mut columns = vec![Vec::new().into_iter(); players.columns.len()];
    columns[NodeId::COORDINATOR] = split_columns(forest, &stored.description.quantizer)?.into_iter();
    for worker in channels.peers().filter(|&worker| players.shows(worker) && !players.of(worker).is_empty()) {
        channels.send(worker, &Request::SplitColumns)?;
        let (splits, count) =
            (forest.splits().filter(|&split| split == Split::Of(worker)).count(), players.of(worker).len());
        columns[worker] = match channels.receive(worker, "name its splits' columns").await? {
            Reply::SplitColumns(List(own))
                if own.len() == splits && own.iter().all(|&column| (column as usize) < count) =>
            {
                own.into_iter()
            }
            _ => return Err(channels.unexpected(worker, "one of its columns for each of its splits")),
        };
    }
    let mut player = |split: Split| {
        let Some(owner) = split.owner(NodeId::COORDINATOR) else { return Some(0) };
        let column = columns.get_mut(owner.index())?.next().unwrap_or(0);
        players.of(owner).nth(column as usize)
    };
    let tree = |tree: &Tree| {
        tree.0.iter().map(|node| player(node.split)).collect::<Option<_>>().filter(|_| tree.0.len() < 2 << DEPTH_LIMIT)
    };
    forest.trees().iter().map(tree).collect::<Option<_>>().ok_or_else(bad_shard)
}

#[async_trait(?Send)]
impl Explainer for StoredTrees {
    fn columns(&self, _: &Setup) -> Vec<String> {
        self.description.quantizer.table_columns().into_iter().map(String::from).collect()
    }

    async fn influence(&self, channels: &mut Channels<'_>, _: &Subject<'_>, players: &Players) -> Result<Influence> {
        let mut sums = vec![0.0; players.count()];
        for (tree, own) in self.forest.trees().iter().zip(split_players(channels, self, players).await?) {
            gains(tree)
                .into_iter()
                .zip(own)
                .filter(|(gain, _)| *gain > 0.0)
                .for_each(|(gain, player)| sums[player] += gain);
        }
        let parties =
            players.nodes().map(|node| sums[players.of(node)].iter().fold(0.0, |sum, gain| sum + gain)).collect();
        Ok(Influence { parties, players: sums })
    }

    async fn contributions(
        &self,
        channels: &mut Channels<'_>,
        Subject { setup, rows, .. }: &Subject<'_>,
        players: &Players,
        margins: &[usize],
    ) -> Result<Vec<f64>> {
        let (scores, table, width) = (separate_scores(setup.shape.outputs), self.table(setup)?, 1 + players.count());
        let (outputs, by_node) = (self.outputs(scores)?, split_players(channels, self, players).await?);
        let view = self.view(channels)?;
        let router = view.router(channels).await?;
        let mut leaves: Vec<Vec<Leaf>> = vec![Vec::new(); scores];
        for (at, tree) in self.forest.trees().iter().enumerate() {
            leaves[at % scores].extend(shapley::leaves(tree, &router.trees[at], &by_node[at], outputs.unit));
        }
        let base = |score: usize| outputs.first_margin(score) + leaves[score].iter().map(Leaf::expected).sum::<f64>();
        let (bases, mut all) = (Vec::from_iter((0..scores).map(base)), vec![0.0; rows * width]);
        all.iter_mut().step_by(width).zip(margins).for_each(|(base, &margin)| *base = bases[margin]);
        let clusters = Vec::from_iter(leaves.into_iter().map(shapley::clusters));

        for stretch in router.stretches(&setup.route, 0..*rows) {
            let bits = router.bits(channels, &setup.route, &table, stretch.clone()).await?;
            let parts = all[stretch.start * width..stretch.end * width].par_chunks_mut(64 * THREAD_WORDS * width);
            parts.enumerate().for_each(|(part, sums)| {
                let rows = RowBits { bits: &bits, count: stretch.len(), first_word: part * THREAD_WORDS };
                let margins = &margins[stretch.start + 64 * rows.first_word..];
                for (score, clusters) in clusters.iter().enumerate() {
                    clusters.iter().for_each(|cluster| cluster.add_to(&rows, sums, width, |row| margins[row] == score));
                }
            });
        }
        Ok(all)
    }

    fn explaining(
        &self,
        Subject { setup, is_sample, .. }: &Subject<'_>,
        shows_columns: bool,
    ) -> Result<Box<dyn Responder>> {
        // Below `both`, scoring has given the same bits away already.
        let gives_bits = !is_sample && (shows_columns || !self.needs_shares(setup.protect));
        let (forest, table) = (self.forest.clone(), self.table(setup)?);
        Ok(Box::new(Explaining { forest, table, shows_columns, server: gives_bits.then(|| self.bit_server(setup)) }))
    }
}

struct Explaining {
    forest: Arc<Forest>,
    table: Arc<Quantized>,
    shows_columns: bool,
    server: Option<BitServer>,
}

#[async_trait(?Send)]
impl Responder for Explaining {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let (coordinator, why) = (NodeId::COORDINATOR, "send the next request");
        if let Some(server) = &mut self.server
            && !channels.next_is::<Request>(coordinator, why).await?
        {
            let request = channels.receive(coordinator, why).await?;
            return server.answer(channels, &request, &self.forest, &self.table).await;
        }
        match channels.receive(coordinator, why).await? {
            Request::SplitColumns if self.shows_columns => channels
                .send(coordinator, &Reply::SplitColumns(List(split_columns(&self.forest, &self.table.quantizer)?))),
            _ => Err(channels.unexpected(coordinator, "a request that this worker's `explain` allows")),
        }
    }
}

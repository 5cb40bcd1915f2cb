//! A worker's side under `none` and `labels`: it gives the coordinator its histograms and its splits' bits.

use crate::family::trees::gradients::limits;
use crate::family::trees::packing::Packing;
use std::sync::Arc;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use mpc::product::{Owner, Scale};
use table::Quantized;

use crate::family::Setup;
use crate::family::protection::{TableMatrix, start_owner};
use crate::family::trees::forest::{Forest, Node, Split};
use crate::family::trees::protection::WorkerProtection;
use crate::family::trees::scoring::BitServer;
use crate::family::trees::{bits, columns};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};
use crate::protocol::trees::{NodeView, Reply, Request};

const COORDINATOR: NodeId = NodeId::COORDINATOR;

pub(in crate::family::trees) struct OpenWorker {
    table: Arc<Quantized>,
    owner: Owner,
    scale: Scale,
    /// The most nodes that one level splits.
    widest_level: usize,
    server: BitServer,
}

impl OpenWorker {
    pub(in crate::family::trees) async fn start(
        channels: &mut Channels<'_>,
        setup: &Setup,
        depth: usize,
    ) -> Result<Self> {
        let table = setup.quantized();
        let owner = start_owner(channels, setup.protect, &TableMatrix::all(&table)).await?;
        let scale = Packing::new(setup.rows.training, limits(setup)).scale(table.training.max(1), 1, 1);
        Ok(Self { table, owner, scale, widest_level: 1 << (depth - 1), server: BitServer::default() })
    }

    async fn measure(&mut self, channels: &mut Channels<'_>, columns: &[u32], vectors: usize) -> Result<()> {
        let are_known = !columns.is_empty() && columns::are_among(columns, self.table.columns.len());
        if !are_known || !(1..=self.widest_level.max(2)).contains(&vectors) {
            return Err(channels.unexpected(COORDINATOR, "some of this worker's columns, and the vectors of one level"));
        }
        let matrix = TableMatrix::of(&self.table, columns.iter().map(|&column| column as usize));
        self.owner.multiply(channels, &matrix, vectors, self.scale).await
    }

    fn add_level(&self, channels: &mut Channels<'_>, level: &[NodeView], forest: &mut Forest) -> Result<()> {
        let trees = forest.trees_mut();
        if level.len() == 1 {
            trees.push(List::default());
        }
        let Some(tree) =
            trees.last_mut().filter(|tree| level.len() == tree.0.len() + 1 && level.len() <= self.widest_level)
        else {
            return Err(channels.unexpected(COORDINATOR, "the next level of a tree"));
        };
        let mut words = Vec::new();
        for &view in level {
            let split = match view {
                NodeView::Leaf => Split::None,
                NodeView::OthersSplit => Split::Of(COORDINATOR),
                NodeView::OwnSplit(condition) if bits::fits(&self.table, condition) => {
                    bits::append(&self.table, condition, 0..self.table.rows, &mut words);
                    Split::Own(condition)
                }
                NodeView::OwnSplit(_) => {
                    return Err(channels.blame(COORDINATOR, "broke the protocol: it named an unknown column or bin"));
                }
            };
            tree.0.push(Node { split, ..Node::default() });
        }
        if words.is_empty() { Ok(()) } else { channels.send(COORDINATOR, &Reply::Bits(Bulk(words))) }
    }
}

#[async_trait(?Send)]
impl WorkerProtection for OpenWorker {
    async fn answer(&mut self, channels: &mut Channels<'_>, request: Request, forest: &mut Forest) -> Result<()> {
        match request {
            Request::Histograms { columns, vectors } => self.measure(channels, &columns.0, vectors as usize).await,
            Request::Level(level) => self.add_level(channels, &level.0, forest),
            request => self.server.answer(channels, &request, forest, &self.table).await,
        }
    }
}

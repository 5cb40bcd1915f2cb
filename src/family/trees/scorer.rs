//! Trees as they are stored, and scoring new rows with them.

use super::blanks::{self, Blanks};
use super::gradients;
use super::shared::Leaves;
use crate::objective::tally::{MARGIN_PLACES, MARGIN_WIDTH, SharedMargins};
use autodiff::tensor::Tensor;
use base::sync::lock;
use std::sync::Mutex;
use std::sync::{Arc, OnceLock};
use table::Workers;

use async_trait::async_trait;
use base::error::Result;
use base::node::NodeId;
use serde::{Deserialize, Serialize};
use table::{Prepared, Preprocessor, Quantized, Quantizer};

use super::bits::Conditions;
use super::forest::{Forest, Split};
use super::scoring::{self, BitServer, Router};
use super::{KIND, Trees, plain, shared};
use crate::family::plain::{PlainPart, PlainShard, PlainTrees};
use crate::family::setup::for_scoring;
use crate::family::{
    FamilyKind, Inputs, Participant, Protect, Scorer, Setup, StoredShard, bad_shard, inconsistent_shard,
};
use crate::objective::{outputs_from_margins, separate_scores};
use crate::protocol::channels::Channels;
use crate::protocol::trees::Request;
use crate::runtime::Responder;

const TENSOR: &str = "nodes";

/// It is stored with every shard, so its fields' names are a format.
#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    kind: String,
    #[serde(rename = "seats")]
    participants: Vec<Participant>,
    /// Whose shard it is, as a place among them.
    node: u8,
    #[serde(rename = "coding")]
    pub(super) quantizer: Quantizer,
    /// At the coordinator only.
    pub(super) outputs: Option<Outputs>,
}

/// How sums of leaves become a model's outputs. The lists go by score.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outputs {
    pub(super) first_scores: Vec<i32>,
    pub(super) unit: f64,
    pub(super) offsets: Vec<f64>,
}

impl Outputs {
    /// A score's margin before any tree.
    pub(super) fn first_margin(&self, score: usize) -> f64 {
        self.unit * f64::from(self.first_scores[score]) + self.offsets[score]
    }

    /// Row by row, for the rows at these `places` of each score's `sums`.
    pub(super) fn of(&self, sums: &[Vec<i32>], places: impl Iterator<Item = u32>, outputs: usize) -> Vec<f64> {
        let margin = |place: u32, score: usize| {
            self.unit * f64::from(sums[score][place as usize].wrapping_add(self.first_scores[score]))
                + self.offsets[score]
        };
        outputs_from_margins(
            places.flat_map(|place| (0..sums.len()).map(move |score| margin(place, score))).collect(),
            outputs,
        )
    }
}

impl Description {
    pub(super) fn new(settings: &Trees, node: NodeId, table: &Quantized, outputs: Option<Outputs>) -> Self {
        let (participants, quantizer) = (settings.participants.clone(), table.quantizer.clone());
        Self { kind: KIND.into(), participants, node: node.index() as u8, quantizer, outputs }
    }

    pub(super) fn store(&self, forest: &Forest) -> StoredShard {
        StoredShard {
            architecture: serde_json::value::to_raw_value(self).expect("it has only string keys"),
            tensors: [(TENSOR.into(), forest.to_tensor(NodeId::at(self.node.into())))].into(),
        }
    }
}

/// The coordinator's trees while some workers are `away`.
pub(super) struct View {
    away: Workers,
    pub(super) forest: Arc<Forest>,
    /// Once the other workers have listed their conditions.
    router: OnceLock<Router>,
}

impl View {
    pub(super) async fn router(&self, channels: &mut Channels<'_>) -> Result<&Router> {
        if let Some(router) = self.router.get() {
            return Ok(router);
        }
        let router = Router::start(channels, &self.forest).await?;
        Ok(self.router.get_or_init(|| router))
    }
}

pub(crate) struct StoredTrees {
    pub(super) description: Description,
    pub(super) forest: Arc<Forest>,
    conditions: Arc<Conditions>,
    /// At the coordinator.
    blanks: Blanks,
    view: Mutex<Arc<View>>,
}

impl StoredTrees {
    pub(crate) fn open(shard: StoredShard) -> serde_json::Result<Self> {
        let description: Description = serde_json::from_str(shard.architecture.get())?;
        let (own, parties) = (NodeId::at(description.node.into()), description.participants.len());
        let forest = shard.tensors.get(TENSOR).and_then(|nodes| Forest::from_tensor(nodes, own, parties));
        let forest = Arc::new(forest.ok_or_else(inconsistent_shard)?);
        let (blanks, conditions) = (Blanks::of(&shard, &forest, parties), Conditions::of(&forest).into());
        let view = Mutex::new(View { away: 0, forest: forest.clone(), router: OnceLock::new() }.into());
        Ok(Self { description, conditions, forest, blanks, view })
    }

    /// At the coordinator: for the workers that are present on the `channels`.
    pub(super) fn view(&self, channels: &Channels<'_>) -> Result<Arc<View>> {
        // The label holder's own model lists every party too, and is scored with none of them.
        if channels.peers().len() == 0 && self.forest.splits().any(|split| matches!(split, Split::Of(_))) {
            return Err(bad_shard());
        }
        let (mut view, away) = (lock(&self.view), channels.away);
        if view.away != away {
            let forest = self.blanks.without(&self.forest, away).ok_or_else(bad_shard)?.into();
            *view = View { away, forest, router: OnceLock::new() }.into();
        }
        Ok(view.clone())
    }

    pub(super) fn bit_server(&self, setup: &Setup) -> BitServer {
        BitServer { listed: Some(self.conditions.clone()), route: setup.route.clone() }
    }

    /// Whether this node takes part in scoring on shares. An only partner that has no split has no bit to give away.
    pub(super) fn needs_shares(&self, protect: Protect) -> bool {
        let (own, participants) = (NodeId::at(self.description.node.into()), &self.description.participants);
        let is_workers = |split: Split| split.owner(own).is_some_and(|owner| !owner.is_coordinator());
        let has_several = || participants.iter().filter(|party| party.has_table).count() > 2;
        let has_table = participants.get(own.index()).is_some_and(|party| party.has_table);
        protect == Protect::Both && has_table && (self.forest.splits().any(is_workers) || has_several())
    }

    /// At the coordinator of a model with so many `scores`.
    pub(super) fn outputs(&self, scores: usize) -> Result<&Outputs> {
        let fits = |outputs: &&Outputs| outputs.first_scores.len() == scores && outputs.offsets.len() == scores;
        self.description.outputs.as_ref().filter(fits).ok_or_else(bad_shard)
    }

    pub(super) fn table(&self, setup: &Setup) -> Result<Arc<Quantized>> {
        let is_whole = |table: &Arc<Quantized>| {
            usize::from(self.description.node) == setup.node.index() && self.conditions.fit(table)
        };
        Some(setup.quantized()).filter(is_whole).ok_or_else(bad_shard)
    }
}

#[async_trait(?Send)]
impl Scorer for StoredTrees {
    fn family(&self) -> FamilyKind {
        FamilyKind::Trees
    }

    fn kind(&self) -> &str {
        KIND
    }

    fn participants(&self) -> &[Participant] {
        &self.description.participants
    }

    fn inputs(&self, table: Prepared) -> Option<Inputs> {
        for_scoring(&table, &self.description.quantizer).map(Inputs::quantized)
    }

    fn begin_scoring(&self, channels: &mut Channels<'_>, protect: Protect, rows: usize) -> Result<()> {
        if self.needs_shares(protect) {
            channels.tell(channels.crew.workers(), &Request::Score { first: 0, count: rows as u32 })?;
        }
        channels.flush()
    }

    async fn score(&self, channels: &mut Channels<'_>, setup: &Setup, rows: usize) -> Result<Vec<f64>> {
        let scores = separate_scores(setup.shape.outputs);
        let outputs = self.outputs(scores)?;
        let table = self.table(setup)?;
        let view = self.view(channels)?;
        let sums = if self.needs_shares(setup.protect) {
            let session = &mut setup.session.take(channels).await?;
            Leaves::of(&setup.route, &table, &view.forest, scores).open(channels, session, 0..rows).await?
        } else {
            let router = view.router(channels).await?;
            scoring::leaf_sums(channels, router, &setup.route, &table, scores, 0..rows).await?
        };
        Ok(outputs.of(&sums, 0..rows as u32, setup.shape.outputs))
    }

    async fn shared_margins(&self, channels: &mut Channels<'_>, setup: &Setup) -> Result<SharedMargins> {
        let scores = separate_scores(setup.shape.outputs);
        let table = self.table(setup)?;
        let leaves = Leaves::of(&setup.route, &table, &self.forest, scores);
        if channels.holds_no_shares() {
            return leaves
                .give(channels, setup.scored())
                .await
                .map(|()| SharedMargins { by_score: Vec::new(), unit: 0.0 });
        }
        let session = &mut setup.session.take(channels).await?;
        let sums = leaves.final_sums(channels, session, setup.scored()).await?;
        // Scores of amounts have about as many places as a margin in shares already.
        let places = if setup.loss.is_quadratic { 0 } else { MARGIN_PLACES - gradients::places(setup.loss) };
        let mut by_score = Vec::from_iter(sums.into_iter().map(|sums| sums.shift_up(places).narrow(MARGIN_WIDTH)));
        let Some(outputs) = setup.node.is_coordinator().then(|| self.outputs(scores)).transpose()? else {
            return Ok(SharedMargins { by_score, unit: 0.0 });
        };
        let unit = outputs.unit / f64::from(1 << places);
        for (score, margins) in by_score.iter_mut().enumerate() {
            margins.add_own(std::iter::repeat((outputs.first_margin(score) / unit).round() as i64));
        }
        Ok(SharedMargins { by_score, unit })
    }

    async fn ask_for_blanks(&self, channels: &mut Channels<'_>) -> Result<Vec<(String, Tensor)>> {
        blanks::ask(channels, &self.forest).await
    }

    fn of_blank_row(&self, setup: &Setup) -> Result<Vec<u64>> {
        let bits = self.conditions.bits(&*self.table(setup)?, 0..1);
        Ok(self.conditions.of_split.iter().map(|&condition| bits[condition as usize]).collect())
    }

    fn can_do_without(&self, worker: NodeId) -> bool {
        self.blanks.has(worker)
    }

    fn bits_of_rows(&self) -> Option<&'static str> {
        Some("its splits' bit")
    }

    fn responder(&self, setup: &Setup) -> Result<Box<dyn Responder>> {
        let server = (!self.needs_shares(setup.protect)).then(|| self.bit_server(setup));
        Ok(Box::new(Scoring {
            forest: self.forest.clone(),
            table: self.table(setup)?,
            setup: setup.clone(),
            server,
            scored: 0,
        }))
    }

    fn plain(&self, node: NodeId, preprocessor: &Preprocessor) -> Result<Option<PlainShard>> {
        let Description { quantizer, outputs, .. } = &self.description;
        let first_margins = outputs
            .iter()
            .flat_map(|it| (0..it.first_scores.len().min(it.offsets.len())).map(|score| it.first_margin(score)));
        let trees = plain::nodes(&self.forest, node, quantizer, outputs.as_ref().map_or(0.0, |outputs| outputs.unit));
        let part = PlainPart::Trees(PlainTrees { first_margins: first_margins.collect(), trees });
        Ok(Some(PlainShard { columns: quantizer.plain(preprocessor).ok_or_else(bad_shard)?, part }))
    }
}

struct Scoring {
    forest: Arc<Forest>,
    table: Arc<Quantized>,
    setup: Setup,
    /// None if it scores on shares.
    server: Option<BitServer>,
    /// The rows before this have been scored on shares. A second score could be for other columns of the coordinator's.
    scored: usize,
}

#[async_trait(?Send)]
impl Responder for Scoring {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let request = channels.receive(NodeId::COORDINATOR, "send the next request").await?;
        if let Some(server) = &mut self.server {
            return server.answer(channels, &request, &self.forest, &self.table).await;
        }
        let positions = shared::positions_to_score(channels, &request, self.setup.scored())?;
        if self.setup.route.is_hidden() && positions != self.setup.scored() {
            return Err(channels.unexpected(NodeId::COORDINATOR, "a request to score every line"));
        }
        if positions.start < std::mem::replace(&mut self.scored, positions.end) {
            return Err(channels.unexpected(NodeId::COORDINATOR, "rows that have not been scored yet"));
        }
        let leaves =
            Leaves::of(&self.setup.route, &self.table, &self.forest, separate_scores(self.setup.shape.outputs));
        if channels.holds_no_shares() {
            return leaves.give(channels, positions).await;
        }
        let session = &mut self.setup.session.take(channels).await?;
        leaves.open(channels, session, positions).await.map(drop)
    }
}

//! The coordinator's side of explaining rows: which model is explained, among which players, and in what unit.

use std::ops::Range;

use base::context::RunContext;
use base::error::Result;
use base::node::NodeId;
use table::Workers;

use super::AppliedModel;
use crate::family::Protect;
use crate::family::explanation::{EXPLAINED_VALUES, Players};
use crate::job::{Job, absences};
use crate::objective::{Target, separate_scores};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::explanation::{QUESTION_ROWS, Question};
use crate::protocol::session::Control;

/// How many reasons a row is given.
pub(in crate::job) const REASONS: usize = 4;

/// The one player that stands for several partners.
const PARTNERS: &str = "partners";

/// Why trees under `both` may have no reasons.
pub(in crate::job) const UNEXPLAINABLE: &str = "a partner has not set `explain`, and the model's folder has no alone.safetensors. One of the two is needed to explain trees.";

/// Some rows, once they are scored. The tables of both models hold them all.
pub(in crate::job) struct ScoredRows<'a> {
    pub(in crate::job) joint: &'a AppliedModel,
    pub(in crate::job) alone: Option<AppliedModel>,
    pub(in crate::job) target: &'a Target,
    pub(in crate::job) positive: Option<usize>,
    /// By row of the batch: its place in those tables.
    pub(in crate::job) places: &'a [u32],
    /// By row of the batch too.
    pub(in crate::job) lacking: &'a [Workers],
    /// The joint model's, by place.
    pub(in crate::job) outputs: &'a [f64],
}

pub(in crate::job) struct Contributions<'a> {
    rows: ScoredRows<'a>,
    players: Players,
    /// If a partner does not take part: the first such. The label holder's own model is then explained in place of the joint one.
    pub(in crate::job) absent: Option<NodeId>,
    /// Of the players, and then of that partner, or of all partners together.
    pub(in crate::job) names: Vec<String>,
    /// For each worker: its bit, the player that its absence is, if any, and its own players.
    absences: Vec<(Workers, Option<usize>, Range<usize>)>,
}

/// A model that cannot share a margin out among columns has a player for each party that has any.
fn fit_to(model: &AppliedModel, mut players: Players) -> Players {
    if !model.scorer.has_column_contributions() {
        players.columns.iter_mut().for_each(|names| *names = names.take().filter(Vec::is_empty));
    }
    players
}

/// A party's name as a player, which must differ from the other headings of `contributions.csv`.
fn whole_party(name: &str) -> String {
    if ["id", "class", "base"].contains(&name) { format!("{name}.*") } else { name.into() }
}

fn names(job: &Job, players: &Players) -> Vec<String> {
    let of_party = |node: NodeId| match &players.columns[node] {
        Some(columns) => columns.iter().map(|column| format!("{}.{column}", job.name(node))).collect(),
        None => vec![whole_party(job.name(node))],
    };
    players.nodes().flat_map(of_party).collect()
}

/// Places among the players with their contributions, from the largest in size. If they are to a `positive` class, only those count
/// that raise its odds.
pub(crate) fn strongest(contributions: &[f64], positive: Option<usize>) -> Vec<(usize, f64)> {
    let counts = |&(_, value): &(usize, f64)| value > 0.0 || value < 0.0 && positive.is_none();
    let mut reasons = Vec::from_iter(contributions.iter().copied().enumerate().filter(counts));
    reasons.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    reasons[..reasons.len().min(REASONS)].to_vec()
}

/// What outputs call the model that a row's reasons come from.
pub(crate) fn source_of_reasons(is_own_model: bool) -> &'static str {
    if is_own_model { "alone" } else { "joint" }
}

impl<'a> Contributions<'a> {
    /// Asks the workers what they show. None for trees under `both`, with neither every partner's `explain` nor the own
    /// model.
    pub(in crate::job) async fn start(
        job: &Job,
        rows: ScoredRows<'a>,
        channels: &mut Channels<'_>,
    ) -> Result<Option<Self>> {
        let players = rows.joint.players(job, channels).await?;
        // Below `both`, the bits of several partners' splits are given in scoring anyway.
        let may_hide = !job.has_several_partners() || rows.joint.setup.protect == Protect::Both;
        let absent = channels.present().find(|&worker| !players.shows(worker));
        let absent = absent.filter(|_| may_hide && !rows.joint.scorer.explains_hidden_partner());
        let (players, absent) = match (&rows.alone, absent) {
            (Some(alone), Some(_)) => {
                (fit_to(alone, Players { columns: vec![Some(alone.scorer.columns(&alone.setup))] }), absent)
            }
            (None, Some(_)) if rows.joint.setup.protect == Protect::Both => {
                return Ok(None);
            }
            _ => (fit_to(rows.joint, players), None),
        };
        let others =
            |partner| if job.has_several_partners() { PARTNERS.into() } else { whole_party(job.name(partner)) };
        let names = names(job, &players).into_iter().chain(absent.map(others)).collect();
        let absence = |worker: NodeId| {
            let name = absences::column_name(job.name(worker));
            let own = players.columns[NodeId::COORDINATOR].as_ref();
            (worker.bit(), own.and_then(|own| own.iter().rposition(|column| *column == name)), players.of(worker))
        };
        let absences = players.nodes().skip(1).map(absence).collect();
        Ok(Some(Self { rows, players, absent, names, absences }))
    }

    /// Shows `visit` each of some `rows` of the batch, the margin that is explained, and its base and contributions.
    pub(in crate::job) async fn visit(
        &self,
        channels: &mut Channels<'_>,
        rows: &[u32],
        mut visit: impl FnMut(u32, usize, &[f64]) -> Result<()>,
    ) -> Result<()> {
        let (ScoredRows { joint, alone, target, positive, .. }, width) = (&self.rows, 1 + self.names.len());
        let (factor, shift) = target.margin_scale(*positive);
        let alone = alone.as_ref().filter(|_| self.absent.is_some());
        let is_hidden = joint.setup.route.is_hidden() && alone.is_none();
        let of_all = if is_hidden { Some(self.of_every_place(channels).await?) } else { None };
        for in_batch in
            rows.chunks((EXPLAINED_VALUES / width / separate_scores(target.outputs())).clamp(1, QUESTION_ROWS))
        {
            let rows = &Vec::from_iter(in_batch.iter().map(|&row| self.rows.places[row as usize]))[..];
            let margins = Vec::from_iter(rows.iter().map(|&row| self.margin_of(row)));
            let mut values = match (alone, &of_all) {
                (Some(alone), _) => self.beside_alone(alone, rows, &margins, &channels.context).await?,
                (_, Some(all)) => rows.iter().flat_map(|&row| &all[row as usize * width..][..width]).copied().collect(),
                (None, None) => {
                    channels.broadcast(&Control::Explain(Question::Rows(List(rows.into()))))?;
                    joint.scorer.contributions(channels, &joint.subject(Some(rows))?, &self.players, &margins).await?
                }
            };
            for ((values, &row), margin) in values.chunks_exact_mut(width).zip(in_batch).zip(margins) {
                // A worker that lacks the row has no cell to give a reason. What the model makes of that is put down to its absence,
                // or else to the base.
                for (_, absence, own) in
                    self.absences.iter().filter(|(worker, ..)| self.rows.lacking[row as usize] & worker != 0)
                {
                    let moved = values[1..][own.clone()].iter_mut().map(std::mem::take).sum::<f64>();
                    values[absence.map_or(0, |player| 1 + player)] += moved;
                }
                // Adding zero turns -0.0 into 0.0.
                values.iter_mut().for_each(|value| *value = *value * factor + 0.0);
                values[0] += shift;
                visit(row, margin, values)?;
            }
        }
        Ok(())
    }

    /// Where ids are hidden, no row can be named, so all are explained at once.
    async fn of_every_place(&self, channels: &mut Channels<'_>) -> Result<Vec<f64>> {
        let subject = self.rows.joint.whole_subject();
        let margins = Vec::from_iter((0..subject.rows as u32).map(|place| self.margin_of(place)));
        channels.broadcast(&Control::Explain(Question::Rows(List::default())))?;
        self.rows.joint.scorer.contributions(channels, &subject, &self.players, &margins).await
    }

    fn outputs_of(&self, row: u32) -> &[f64] {
        let width = self.rows.target.outputs();
        &self.rows.outputs[row as usize * width..][..width]
    }

    /// Among several classes, the positive one is explained, or else the predicted one.
    fn margin_of(&self, row: u32) -> usize {
        let target = self.rows.target;
        let predicted = || target.decide(&target.predictions(self.outputs_of(row).into()));
        if target.outputs() > 2 { self.rows.positive.unwrap_or_else(predicted) } else { 0 }
    }

    /// The own model's contributions, and then what is left of the joint model's margin.
    async fn beside_alone(
        &self,
        alone: &AppliedModel,
        rows: &[u32],
        margins: &[usize],
        context: &RunContext,
    ) -> Result<Vec<f64>> {
        let channels = &mut Channels::alone(context);
        let own = alone.scorer.contributions(channels, &alone.subject(Some(rows))?, &self.players, margins).await?;
        let mut all = Vec::new();
        for ((own, &row), &margin) in own.chunks_exact(1 + self.players.count()).zip(rows).zip(margins) {
            let joint =
                self.rows.joint.scorer.margins(self.outputs_of(row).to_vec(), self.rows.target.outputs())[margin];
            all.extend(own.iter().copied().chain([joint - own.iter().sum::<f64>()]));
        }
        Ok(all)
    }
}

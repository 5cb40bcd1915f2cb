//! Putting each model of a run under the terms, and judging it by a tally where its rows' scores may not be opened.

use base::error::Result;
use base::node::NodeId;
use cotangent_verify::record::Record;

use super::Train;
use super::fit::History;
use super::labelled::LabelledRows;
use crate::family::{self, Judged, Judging, Learner, Party, Protect, Scorer, Setup, StoredShard};
use crate::job::split::Parts;
use crate::job::terms::Agreement;
use crate::objective::tally::{JudgedLabels, Tallied};
use crate::protocol::session::Control;
use crate::runtime::Session;

/// The `setup` of the next model, after which so many `more` are to come. The last is the one that is kept.
pub(super) fn under_terms(setup: Setup, more: usize, agreement: &Agreement) -> Setup {
    let tallied =
        Setup { guard: agreement.budget.clone(), judging: Judging::Tally { has_second_part: more == 0 }, ..setup };
    // A run on one machine counts the tally that two sites would open.
    let is_counted = tallied.protect == Protect::Both || !agreement.opens_scores;
    agreement.budget.begin_model(1 + more, if is_counted { tallied.tally_shape().numbers() } else { 0 });
    if agreement.opens_scores { Setup { judging: Judging::Scores, ..tallied } } else { tallied }
}

fn scorer(shard: StoredShard) -> Result<Box<dyn Scorer>> {
    family::scorer(shard).map_err(|_| family::bad_shard())
}

fn note_reached(task: &Train<'_>, reached: Option<NodeId>, agreement: &Agreement) -> Result<()> {
    let party = reached.and_then(|node| Some((node, task.job.participants.get(node.index())?)));
    party.map_or(Ok(()), |(node, party)| agreement.budget.note_reached(node, &party.name))
}

/// A model at the coordinator whose training is over.
pub(super) struct Fitted<'a> {
    pub(super) learner: Box<dyn Learner>,
    pub(super) setup: &'a Setup,
    pub(super) history: &'a History,
    pub(super) parts: &'a Parts,
}

/// The first part is the test rows. For the model that is kept, the second is the validation rows.
pub(super) async fn at_coordinator(
    task: &Train<'_>,
    rows: &LabelledRows,
    Fitted { learner, setup, history, parts }: Fitted<'_>,
    agreement: &Agreement,
    session: &mut Session<'_>,
) -> Result<Tallied> {
    let reached = agreement.budget.reached().filter(|_| !history.is_done(learner.stopping()));
    let scorer = scorer(learner.shard())?;
    // That frees its session for the tally.
    drop(learner);
    base::memory::trim();
    session.channels.tell(session.channels.crew.workers(), &Control::Tally { reached })?;
    note_reached(task, reached, agreement)?;

    let held_out = (0..rows.truth.values.len() as u32).filter(|row| parts.train.binary_search(row).is_err());
    let judged = &[&parts.test, &parts.validation][..1 + usize::from(setup.tally_shape().has_second_part)];
    let part = |row: u32| judged.iter().position(|part| part.binary_search(&row).is_ok()).map(|part| part as u8);
    let labels = JudgedLabels {
        parts: held_out.clone().map(part).collect(),
        is_unmatched: held_out.clone().map(|row| rows.lacking[row as usize] != 0).collect(),
        ..JudgedLabels::new(&rows.target, rows.positive, rows.truth.select(&Vec::from_iter(held_out.clone())))
    };
    let known = Judged { labels, places: setup.scored_places(&Vec::from_iter(held_out)), spare_margins: Vec::new() };
    agreement.budget.open_tally()?;
    session.log.write(&Record::Tallied)?;
    family::tally(&*scorer, &mut session.channels, setup, Some(known)).await
}

/// A worker's side, once the coordinator has ended a model's training with this `control` message. Gives the next one.
pub(super) async fn at_worker(
    task: &Train<'_>,
    (party, setup): (Box<dyn Party>, &Setup),
    control: Control,
    agreement: &Agreement,
    session: &mut Session<'_>,
) -> Result<Control> {
    let (Control::Tally { reached }, Judging::Tally { .. }) = (&control, setup.judging) else { return Ok(control) };
    let scorer = scorer(party.shard()?)?;
    drop(party);
    base::memory::trim();
    note_reached(task, *reached, agreement)?;
    agreement.budget.open_tally()?;
    family::tally(&*scorer, &mut session.channels, setup, None).await?;
    session.next_control().await
}

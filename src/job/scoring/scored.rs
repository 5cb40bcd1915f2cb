//! Scoring a batch, and what a model has made of it: each row's status and prediction, and the way to its reasons.

use crate::family::Setup;
use crate::objective::Labels;
use std::sync::Arc;

use base::context::RunContext;
use base::error::Result;
use table::{Prepared, Workers};

use super::{Batch, Found, JointModel, Matching};
use crate::family::{self, Judged, KeptSession};
use crate::job::Job;
use crate::job::explanation::{AppliedModel, Contributions, ScoredRows};
use crate::objective::tally::{JudgedLabels, Tallied};
use crate::protocol::channels::Channels;
use crate::protocol::serving::Status;
use crate::protocol::session::Control;

/// The place of a row that the model has no score for.
const UNSCORED: u32 = u32::MAX;

/// What one of the two models made of a batch.
pub(in crate::job) struct ScoredBatch<'a> {
    pub(in crate::job) model: &'a JointModel,
    pub(in crate::job) applied: AppliedModel,
    /// These three go by row.
    pub(in crate::job) statuses: Vec<Status>,
    pub(in crate::job) lacking: Vec<Workers>,
    places: Vec<u32>,
    /// Both go by place. The second has each class's probability, or the amount.
    outputs: Vec<f64>,
    predictions: Vec<f64>,
}

impl JointModel {
    /// Scores a batch with the workers.
    pub(in crate::job) async fn score(
        &self,
        batch: &Batch,
        matching: &mut impl Matching<'_>,
        is_hidden: bool,
        session: &KeptSession,
    ) -> Result<ScoredBatch<'_>> {
        let rows = matching.begin().await?;
        self.part.begin_scoring(matching.channels(), rows.len())?;
        // A model that needs nothing of the workers' findings saves a round trip by taking them last.
        let is_needed = is_hidden || self.tolerance.absent != 0;
        let mut found = if is_needed { matching.finish().await? } else { Found::all(0) };
        let mut applied = self.apply(batch, &rows, &found.missing())?;
        applied.setup.route = found.route(&rows);
        applied.setup.session = session.clone();
        let outputs = applied.score(matching.channels(), rows.len()).await?;
        if !is_needed {
            found = matching.finish().await?;
        }
        Ok(ScoredBatch::new(self, applied, (batch, &rows), found, outputs))
    }

    /// Matches a batch with the workers, and scores no row. The result is for a [tally](ScoredBatch::tally).
    pub(in crate::job) async fn match_only(
        &self,
        batch: &Batch,
        matching: &mut impl Matching<'_>,
    ) -> Result<ScoredBatch<'_>> {
        let rows = matching.begin().await?;
        let found = matching.finish().await?;
        let mut applied = self.apply(batch, &rows, &found.missing())?;
        applied.setup.route = found.route(&rows);
        applied.setup.prepare_evaluation(batch.invalid.len());
        Ok(ScoredBatch::new(self, applied, (batch, &rows), found, Vec::new()))
    }

    /// Scores a batch with the label holder's own model, if that is there.
    pub(in crate::job) async fn score_alone(
        &self,
        batch: &Batch,
        context: &RunContext,
    ) -> Result<Option<ScoredBatch<'_>>> {
        let Some(alone) = &self.alone else { return Ok(None) };
        let all = Vec::from_iter(0..batch.invalid.len() as u32);
        let applied = alone.apply(Some(batch.values.select(&all)))?;
        let outputs = applied.score(&mut Channels::alone(context), all.len()).await?;
        Ok(Some(ScoredBatch::new(self, applied, (batch, &all), Found::all(all.len()), outputs)))
    }
}

impl<'a> ScoredBatch<'a> {
    /// `rows` and `outputs` go by place.
    fn new(
        model: &'a JointModel,
        applied: AppliedModel,
        (batch, rows): (&Batch, &[u32]),
        Found { mut lacking, withheld, troubles, .. }: Found,
        outputs: Vec<f64>,
    ) -> Self {
        let mut places = vec![UNSCORED; batch.invalid.len()];
        for (place, row) in
            (0..).zip(rows).filter(|(_, row)| **row != Prepared::ABSENT).map(|(place, &row)| (place, row as usize))
        {
            let is_enough = match troubles[row] {
                Status::Ok => model.tolerance.allows(lacking[row]),
                Status::Invalid => false,
                _ => model.tolerance.has_holder(lacking[row] | withheld[row]),
            };
            if !batch.invalid[row] && is_enough {
                places[row] = place;
            }
        }
        let status = |row: usize| match (batch.invalid[row], lacking[row]) {
            (true, _) => Status::Invalid,
            (false, 0) => troubles[row],
            (false, _) => Status::Unmatched,
        };
        let statuses = (0..places.len()).map(status).collect();
        (0..places.len()).filter(|&row| places[row] != UNSCORED).for_each(|row| lacking[row] |= withheld[row]);
        let predictions = model.target.predictions(outputs.clone());
        Self { model, applied, statuses, lacking, places, outputs, predictions }
    }

    /// The own model's scores, where they stand in for the joint model's since no worker is asked.
    pub(in crate::job) fn without_workers(mut self) -> Self {
        self.statuses.iter_mut().for_each(|status| *status = Status::Unavailable.max(*status));
        self
    }

    pub(in crate::job) fn is_scored(&self, row: usize) -> bool {
        self.places[row] != UNSCORED
    }

    /// Whether it has scored any row with a partner's help, or with none if it has no partner.
    pub(in crate::job) fn has_partners_rows(&self) -> bool {
        let has_help = |row: usize| self.is_scored(row) && self.model.tolerance.has_holder(self.lacking[row]);
        self.statuses.contains(&Status::Ok) || (0..self.places.len()).any(has_help)
    }

    /// The rows that the model has a score for, ascending.
    pub(in crate::job) fn scored_rows(&self) -> Vec<u32> {
        (0..self.places.len() as u32).filter(|&row| self.is_scored(row as usize)).collect()
    }

    fn of_row<'v>(&self, values: &'v [f64], row: usize) -> Option<&'v [f64]> {
        let width = self.model.target.outputs();
        values.get(self.places[row] as usize * width..)?.get(..width)
    }

    /// Each class's probability, or the amount. None beside a tally.
    pub(in crate::job) fn prediction(&self, row: usize) -> Option<&[f64]> {
        self.of_row(&self.predictions, row)
    }

    /// Judges the model on some `rows`. The `labels` go by row. One that this model has no score for is judged by that of the own
    /// model, `alone`. No worker learns which rows count.
    pub(in crate::job) async fn tally(
        &self,
        channels: &mut Channels<'_>,
        labels: &Labels,
        rows: &[u32],
        alone: Option<&Self>,
    ) -> Result<Tallied> {
        let scored = self.applied.table.as_ref().map_or(0, Prepared::rows);
        let mut own_outputs = Vec::new();
        let mut spare_places = scored as u32..;
        let mut place = |row: usize| match alone.filter(|_| !self.is_scored(row)) {
            Some(alone) => {
                own_outputs.extend_from_slice(alone.of_row(&alone.outputs, row).unwrap_or_default());
                spare_places.next().expect("the range has no end")
            }
            None => self.places[row],
        };
        let places = Vec::from_iter(rows.iter().map(|&row| place(row as usize)));
        let (target, is_weighted) = (&self.model.target, !labels.given_weights.is_empty());
        let labels = JudgedLabels {
            is_unmatched: rows.iter().map(|&row| self.lacking[row as usize] != 0).collect(),
            ..JudgedLabels::new(target, self.model.positive, labels.select(rows))
        };
        let scorer = &self.applied.scorer;
        let setup = &Setup { loss: target.loss(), is_weighted, ..self.applied.setup.clone() };
        let known = Judged { labels, places, spare_margins: scorer.margins(own_outputs, setup.shape.outputs) };
        channels.tell(channels.crew.workers(), &Control::Evaluate { loss: target.loss().number(), is_weighted })?;
        family::tally(&**scorer, channels, setup, Some(known)).await
    }

    /// Asks the workers on the `channels` that scored the batch what they show. None if it cannot be explained.
    pub(in crate::job) async fn contributions(
        &self,
        job: &Job,
        channels: &mut Channels<'_>,
    ) -> Result<Option<Contributions<'_>>> {
        let JointModel { alone, target, positive, .. } = self.model;
        let own_table = || self.applied.table.clone().map(|table| table.with_absences(Arc::default(), Vec::new()));
        let alone = alone.as_ref().filter(|_| channels.peers().len() > 0);
        let rows = ScoredRows {
            joint: &self.applied,
            alone: alone.map(|alone| alone.apply(own_table())).transpose()?,
            target,
            positive: *positive,
            places: &self.places,
            lacking: &self.lacking,
            outputs: &self.outputs,
        };
        Contributions::start(job, rows, channels).await
    }
}

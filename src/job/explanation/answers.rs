//! A worker's side of explaining. Its own copy of the job decides what it shows.

use base::error::Result;
use base::node::NodeId;
use cotangent_verify::record::RunDigest;
use table::Prepared;

use super::AppliedModel;
use crate::family::Judging;
use crate::job::Job;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{Bulk, List};
use crate::protocol::explanation::{QUESTION_ROWS, Question, Reply};
use crate::protocol::session::Control;
use crate::runtime::{Responder, Session};

const COORDINATOR: NodeId = NodeId::COORDINATOR;

/// What a worker gave to explain the model.
#[derive(Clone, Copy, Default)]
pub(crate) struct Explained {
    pub(crate) showed_columns: bool,
    pub(crate) gave_importance: bool,
    pub(crate) gave_blank: bool,
    pub(crate) rows: usize,
}

/// Answers questions, from `control` on, until the coordinator finishes the run. Training and a tally explain no row.
pub(in crate::job) async fn answer(
    job: &Job,
    model: &AppliedModel,
    mut control: Control,
    session: &mut Session<'_>,
) -> Result<(RunDigest, Explained)> {
    let mut explained = Explained::default();
    loop {
        let question = match control {
            Control::Finish { digest } => return Ok((RunDigest(digest), explained)),
            Control::Explain(question) => question,
            _ => return Err(session.channels.unexpected(COORDINATOR, "a request")),
        };
        control = match take_question(
            job.terms(session.node()).explain,
            model,
            question,
            &mut explained,
            &mut session.channels,
        )? {
            Some(mut responder) => session.serve_part(&mut *responder).await?,
            None => session.channels.receive(COORDINATOR, "send the next request").await?,
        };
    }
}

/// Answers a question, or gives what answers the requests that follow it.
pub(in crate::job) fn take_question(
    shows_columns: bool,
    model: &AppliedModel,
    question: Question,
    explained: &mut Explained,
    channels: &mut Channels<'_>,
) -> Result<Option<Box<dyn Responder>>> {
    let may_explain = |rows: &[u32]| {
        let are_aligned =
            model.table.as_ref().is_none_or(|table| rows.iter().all(|&row| (row as usize) < table.rows()));
        let were_scored = model.setup.training.is_empty() && model.setup.judging == Judging::Scores;
        were_scored && rows.len() <= QUESTION_ROWS && are_aligned
    };
    let subject = match question {
        Question::Columns => {
            explained.showed_columns = shows_columns;
            let names = || model.scorer.columns(&model.setup).into_iter().map(|name| Bulk(name.into_bytes())).collect();
            return channels.send(COORDINATOR, &Reply::Columns(shows_columns.then(names))).map(|()| None);
        }
        Question::Blank => {
            let partners = model.scorer.participants()[1..].iter().filter(|party| party.has_table);
            if partners.count() < 2 || model.setup.training.is_empty() {
                return Err(channels.unexpected(COORDINATOR, "no question about a blank row"));
            }
            explained.gave_blank = true;
            let numbers = model.scorer.of_blank_row(&model.subject(Some(&[Prepared::ABSENT]))?.setup)?;
            return channels.send(COORDINATOR, &Reply::Numbers(Bulk(numbers))).map(|()| None);
        }
        Question::Importance => {
            explained.gave_importance = true;
            model.subject(None)?
        }
        Question::Rows(List(rows)) if may_explain(&rows) && model.setup.route.is_hidden() => {
            let subject = model.whole_subject();
            explained.rows += subject.rows;
            subject
        }
        Question::Rows(List(rows)) if may_explain(&rows) => {
            explained.rows += rows.len();
            model.subject(Some(&rows))?
        }
        Question::Rows(_) => return Err(channels.unexpected(COORDINATOR, "rows that were scored, and not too many")),
    };
    model.scorer.explaining(&subject, shows_columns).map(Some)
}

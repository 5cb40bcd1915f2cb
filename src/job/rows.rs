//! Matching a party's rows with the other parties', and telling its user how that went.

use std::path::Path;

use base::cause::{Cause, Term};
use base::error::{Error, Result};
use base::node::NodeId;
use cotangent_verify::record::Record;
use table::Ids;

use super::Job;
use super::terms::Attempt;
use crate::align;
use crate::align::Matched;
use crate::protocol::session::Opening;
use crate::runtime::Session;

/// What a worker waits for the coordinator to do, once it has its own aligned rows.
pub(super) const OPENING: &str = "align its rows and open the job";

/// What a node's rows are matched for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Training,
    /// `gives_scores` is false if the model is judged by a tally, or would be between two sites.
    Evaluation {
        gives_scores: bool,
    },
    Prediction,
}

/// A node's table, as far as matching and its terms need it.
pub(super) struct OwnIds<'a> {
    pub(super) path: &'a Path,
    pub(super) ids: &'a Ids,
    pub(super) columns: usize,
}

impl Need {
    pub(super) fn gives_scores(self) -> bool {
        matches!(self, Self::Prediction | Self::Evaluation { gives_scores: true })
    }
}

/// This node's rows that every party holds, in the order of their ids. For training there is at least one.
pub(super) async fn align(
    job: &Job,
    OwnIds { path, ids, columns }: OwnIds<'_>,
    need: Need,
    attempt: &Attempt,
    session: &mut Session<'_>,
) -> Result<Vec<u32>> {
    session.context().activity.begin("matching ids");
    let (node, channels) = (session.node(), &mut session.channels);
    let Matched { rows, possible } = if node.is_coordinator() {
        let has_table: Vec<bool> = job.participants.iter().map(|party| party.has_table).collect();
        align::at_coordinator(channels, ids, &has_table).await?
    } else {
        let admit = |theirs: usize| {
            attempt.admit_ids(theirs, ids.len())?;
            if need.gives_scores() { attempt.admit_table(theirs, ids.len()) } else { Ok(()) }
        };
        match align::at_worker(channels, ids, admit).await {
            // The coordinator's notice that it stops can overtake the empty result.
            Err(error) if error.cause() == Cause::NoOverlap => Matched::default(),
            rows => rows?,
        }
    };
    // The workers must hear the result even if this node now gives up, so that each can describe its own ids.
    channels.flush()?;
    let (name, matched, total) = (job.name(node), rows.len(), ids.len());
    session.log.write(&Record::Aligned { rows: total as u64, matched: matched as u64 })?;
    let file = path.display();
    let advice = || {
        format!(
            "The ids in {file} look like this: {}. Ids are text, so 007 is not 7; compare with your partners'.",
            ids.form().trim_end_matches('.')
        )
    };
    if matched == 0 && need == Need::Training {
        return Err(Error::new(Cause::NoOverlap, format!("{}. {}", Cause::NoOverlap.describe(&[]), advice())));
    }
    attempt.admit_rows([matched, total, columns], need != Need::Prediction).map_err(|error| match error.cause() {
        cause @ Cause::Terms(Term::MinOverlap) => Error::new(cause, format!("{error} {}", advice())),
        _ => error,
    })?;
    tracing::info!("{name}: {matched} of its {total} rows matched");
    if matched == 0 {
        session.context().warn(format_args!("no id is shared, so every row is unmatched. {}", advice()));
    } else if 5 * matched < 3 * possible {
        session.context().warn(format_args!("the overlap is poor. {}", advice()));
    } else if let Some(count) = ids.unmatched_with_zeros(&rows) {
        session.context().warn(format_args!("none of its {count} ids with leading zeros matched. {}", advice()));
    }
    Ok(rows)
}

/// At a worker, waits for the coordinator to open the job on the aligned rows.
pub(super) async fn receive_opening(session: &mut Session<'_>) -> Result<Opening> {
    session.channels.receive(NodeId::COORDINATOR, OPENING).await
}

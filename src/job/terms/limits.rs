//! Each term's default, and the words in which it refuses.
//!
//! A default holds only under `both`, since the other levels show a worker's table anyway. A written term holds at every level.

use base::cause::Term;
use indicatif::HumanCount;
use jiff::civil::Date;

use super::keys::Terms;
use crate::family::{PeerInputs, Protect};
use crate::ledger::WINDOW_DAYS;

const LEAST_SUMS: u64 = 10_000;
/// By default, a party opens one number for so many of its cells.
const CELLS_FOR_A_SUM: u64 = 20;
const LEAST_INPUTS: u64 = 128;
const MIN_OVERLAP: u64 = 100;
const RUNS: u64 = 50;
const MAX_MODELS: u64 = 3;
const LEAST_IDS: u64 = 1_000_000;
const REPEATS: u64 = 10;

/// Why a term does not allow some work, as its owner is told it.
pub(in crate::job) struct Refusal {
    pub(in crate::job) term: Term,
    pub(in crate::job) message: String,
}

/// What a node knows of the rows that it shares.
#[derive(Clone, Copy)]
pub(in crate::job) enum Overlap {
    Known(usize),
    /// A worker whose ids are hidden has bounds, and the coordinator's word on its `min_overlap`.
    Hidden {
        fewest: usize,
        most: usize,
        is_enough: bool,
    },
}

pub(in crate::job) type Verdict = Result<(), Refusal>;

/// So many out of a `whole`, as a share that is never more than all.
fn share(part: u64, whole: u64) -> String {
    let percent = 100.0 * part.min(whole) as f64 / whole.max(1) as f64;
    if percent < 0.1 { "under 0.1%".into() } else { format!("up to {percent:.*}%", usize::from(percent < 10.0)) }
}

/// The next number of two significant digits.
fn rounded_up(number: u64) -> u64 {
    number.checked_next_multiple_of(10_u64.pow(number.max(10).ilog10() - 1)).unwrap_or(number)
}

impl Terms {
    fn limit(&self, written: Option<u64>, usual: u64) -> u64 {
        written.unwrap_or(if self.protect == Protect::Both { usual } else { u64::MAX })
    }

    /// `risk` completes "That ...".
    fn refusal(&self, term: Term, problem: String, value: impl std::fmt::Display, risk: String) -> Refusal {
        let line = format!("`{} = {value}` under {}", term.key(), self.section);
        Refusal { term, message: format!("{problem}. To allow it, write {line}. That {risk}.") }
    }

    /// The most numbers that a party with so many `cells` opens in the window.
    pub(super) fn most_sums(&self, cells: u64) -> u64 {
        self.limit(self.sums, (cells / CELLS_FOR_A_SUM).max(LEAST_SUMS))
    }

    /// For a run that is short of numbers. Others have `spent` so many, and it `wants` so many itself.
    pub(super) fn short_of_sums(&self, spent: u64, wants: u64, cells: u64) -> Refusal {
        let limit = self.most_sums(cells);
        let problem = format!(
            "this run needs more than the {} numbers that are left of its `sums`, which is {} in {WINDOW_DAYS} days",
            HumanCount(limit.saturating_sub(spent)),
            HumanCount(limit)
        );
        let enough = rounded_up(spent.saturating_add(wants).max(limit).saturating_mul(2));
        let risk = format!("could give away {} of its {} cells", share(enough, cells), HumanCount(cells));
        self.refusal(Term::Sums, problem, enough, risk)
    }

    pub(super) fn check_inputs(&self, inputs: PeerInputs, cells: u64) -> Verdict {
        let PeerInputs { count, scores, training_rows, are_split } = inputs;
        let usual = (training_rows / if are_split { 2 } else { 10 }) as u64;
        let limit = self.limit(self.max_inputs, usual.max(LEAST_INPUTS));
        let all = (count * scores) as u64;
        if all <= limit {
            return Ok(());
        }
        let each = if scores > 1 { format!(" for each of {scores} classes, so {all} in all") } else { String::new() };
        let problem = format!(
            "its peer has {count} inputs{each}, on {training_rows} training rows, and its `max_inputs` is {limit}. The peer \
             can lower its `bins`, or `ignore` columns"
        );
        let risk = format!(
            "lets a run aim at {} of the training rows, and {} of its cells",
            share(all, training_rows as u64),
            share(all, cells)
        );
        Err(self.refusal(Term::MaxInputs, problem, rounded_up(all), risk))
    }

    /// Only if the work `opens_sums` is there a default.
    pub(in crate::job) fn least_overlap(&self, opens_sums: bool) -> u64 {
        self.min_overlap.unwrap_or(if opens_sums && self.protect == Protect::Both { MIN_OVERLAP } else { 0 })
    }

    /// For an `overlap` with its own `rows`.
    pub(super) fn check_overlap(&self, overlap: Overlap, rows: u64, opens_sums: bool) -> Verdict {
        let least = self.least_overlap(opens_sums);
        let (count, shared, enough) = match overlap {
            Overlap::Known(shared) if (shared as u64) < least => {
                (format!("only {shared}"), shared as u64, shared as u64)
            }
            Overlap::Hidden { fewest, most, is_enough: false } => {
                (format!("fewer than {least}"), least.min(most as u64), fewest.max(1) as u64)
            }
            _ => return Ok(()),
        };
        let problem = format!("{count} of its {rows} rows are shared, and its `min_overlap` is {least}");
        let risk = format!("could give away those rows, which are {} of its table", share(shared, rows));
        Err(self.refusal(Term::MinOverlap, problem, enough, risk))
    }

    pub(super) fn most_runs(&self) -> u64 {
        self.limit(self.runs, RUNS)
    }

    /// For one more run, after so many `today`.
    pub(super) fn check_runs(&self, today: u64) -> Verdict {
        if today < self.most_runs() {
            return Ok(());
        }
        let problem =
            format!("it has had {today} runs with this peer today (UTC), and its `runs` is {}", self.most_runs());
        let risk = "gives away no share of its table beyond what `sums` and `quota` allow, but each run shows which ids are shared";
        Err(self.refusal(Term::Runs, problem, (2 * today).max(1), risk.into()))
    }

    pub(in crate::job) fn check_date(&self, today: Date) -> Verdict {
        let Some(until) = self.until.filter(|&until| today > until) else { return Ok(()) };
        let problem = format!("it is {today} by its ledger, and its `until` is {until}");
        let risk = "gives away no share of its table beyond what its other terms allow";
        Err(self.refusal(Term::Until, problem, today.last_of_month(), risk.into()))
    }

    /// For scoring with a model of so many `classes`, at a worker with so many `columns`.
    pub(in crate::job) fn check_classes(&self, classes: u64, columns: u64) -> Verdict {
        let limit = self.limit(self.max_classes, (columns / 3).max(2));
        if classes <= limit {
            return Ok(());
        }
        let problem = format!("the model has {classes} classes, and its `max_classes` for scoring is {limit}");
        let risk =
            format!("could give away {} of its {columns} columns in each row that is scored", share(classes, columns));
        Err(self.refusal(Term::MaxClasses, problem, classes, risk))
    }

    /// For scoring with one more model, beside so many `others` in the window.
    pub(super) fn check_models(&self, others: u64, columns: u64) -> Verdict {
        let limit = self.limit(self.max_models, MAX_MODELS);
        if others < limit {
            return Ok(());
        }
        let problem = format!(
            "{others} other models have scored its rows in {WINDOW_DAYS} days, and its `max_models` is {limit}"
        );
        let risk = format!(
            "could give away {} of its {columns} columns in each row that all of them score",
            share(others + 1, columns)
        );
        Err(self.refusal(Term::MaxModels, problem, others + 1, risk))
    }

    /// For a coordinator with so many `ids`, at a worker with so many `rows`.
    pub(super) fn check_ids(&self, ids: u64, rows: u64) -> Verdict {
        let limit = self.limit(self.max_ids, (10 * rows).max(LEAST_IDS));
        if ids <= limit {
            return Ok(());
        }
        let problem =
            format!("the coordinator has {} ids, and its `max_ids` is {}", HumanCount(ids), HumanCount(limit));
        let risk = format!("could show {} of its ids, to a coordinator that tries every id there is", share(ids, rows));
        Err(self.refusal(Term::MaxIds, problem, rounded_up(ids), risk))
    }

    /// For so many `more` ids after those of `today`, at a worker with so many `rows`.
    pub(in crate::job) fn check_quota(&self, today: u64, more: u64, rows: u64) -> Verdict {
        let all = today.saturating_add(more);
        let Some(quota) = self.quota.filter(|&quota| all > quota) else { return Ok(()) };
        let problem = format!("it is asked for {more} ids after {today} today (UTC), and its `quota` is {quota}");
        let risk = format!("could give away a score for {} of its rows each day", share(rounded_up(all), rows));
        Err(self.refusal(Term::Quota, problem, rounded_up(all), risk))
    }

    pub(in crate::job) fn most_repeats(&self) -> u64 {
        self.repeats.unwrap_or(REPEATS)
    }

    /// For so many `ids` that have been scored as often as it allows.
    pub(in crate::job) fn past_repeats(&self, ids: u64) -> Refusal {
        let limit = self.most_repeats();
        let problem = format!("{ids} of the ids have been scored {limit} times today (UTC), which is its `repeats`");
        let risk = "could give away up to 100% of such a row, since each score with other columns shows more of it";
        self.refusal(Term::Repeats, problem, limit.saturating_mul(2), risk.into())
    }
}

//! The one training loop: validation, stopping, logs, checkpoints and progress, for a learner of any family.

use std::time::Instant;

use base::cause::Cause;
use base::error::{Error, Result};
use base::progress::{Activity, TimeLeft};
use serde::{Deserialize, Serialize};

use crate::family::{Learner, Step, Stopping};
use crate::job::summary::Point;
use crate::privacy::{Attack, Findings};
use crate::protocol::traffic::Traffic;
use crate::runtime::Session;
use crate::runtime::checkpoint::Checkpoints;

/// A gain is a loss lower by this share.
const LEAST_GAIN: f64 = 1e-4;
/// Targets are scaled, so a model that knows nothing has a loss near 1.
const LOSS_LIMIT: f64 = 1e3;

/// All that the loop remembers between periods. Checkpoints hold it as JSON, so its fields' names are a format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    pub(super) step: u32,
    pub(super) curve: Vec<Point>,
    /// The step whose model is kept, and its loss.
    pub(super) best: Option<(u32, f64)>,
    /// Validations since the last gain or stall.
    stale: u32,
    #[serde(rename = "halvings")]
    stalls: u32,
    /// What the attack had found at the last validation.
    findings: Findings,
    /// Validations since the last gain.
    #[serde(default)]
    without_gain: u32,
    /// Up to the last validation, as in a run without checkpoints.
    traffic: Option<Traffic>,
}

/// How fast this attempt has gone.
#[derive(Clone, Copy)]
struct Pace {
    since: Instant,
    first_step: u32,
}

impl Pace {
    /// Shows the time from the step `reached` to the first of the `last_steps`.
    fn show(self, reached: u32, [earliest, latest]: [u32; 2], activity: &Activity) {
        let each = self.since.elapsed() / (reached - self.first_step);
        let time = each.saturating_mul(earliest.saturating_sub(reached));
        activity.expect(Some(if earliest == latest { TimeLeft::About(time) } else { TimeLeft::WithoutGain(time) }));
    }
}

/// Trains until it is time to stop, and leaves every node with its best model. With `checkpoints`, it goes on from the
/// newest, writes more, and shows its progress.
pub(super) async fn fit(
    learner: &mut dyn Learner,
    attack: &mut Attack,
    session: &mut Session<'_>,
    mut checkpoints: Option<&mut Checkpoints<'_>>,
) -> Result<History> {
    let (stopping, mut history, mut progress) = (learner.stopping(), History::default(), None);
    if let Some(checkpoints) = checkpoints.as_deref_mut() {
        history = session.resume(checkpoints, learner).await?.unwrap_or_default();
        if history.step > 0 {
            learner.catch_up(&mut session.channels).await?;
        }
        session.channels.traffic = history.traffic.unwrap_or(session.channels.traffic);
        attack.findings = history.findings.clone();
        progress = Some(session.context().activity.progress(1000));
    }
    let pace = progress.is_some().then(|| Pace { since: Instant::now(), first_step: history.step });
    while !history.is_done(stopping) && !learner.is_exhausted() {
        let point = period(learner, attack, session, &history, stopping, pace).await?;
        if history.observe(point, stopping) {
            learner.keep(&mut session.channels)?;
        }
        session.mark()?;
        session.log.outcome("progress", &point)?;
        if history.is_done(stopping) || learner.is_exhausted() {
            session.context().activity.expect(None);
        }
        if let Some(progress) = &mut progress {
            progress.show(
                &point.validation.or(point.training).map_or("no loss to show".into(), |loss| format!("loss {loss:.4}")),
            );
            progress.reach(history.thousandths_done(stopping));
        }
        if let Some(checkpoints) = checkpoints.as_deref_mut() {
            history.findings = attack.findings.clone();
            let traffic = *history.traffic.insert(session.channels.traffic);
            session.checkpoint(checkpoints, learner, &history).await?;
            session.channels.traffic = traffic;
        }
    }
    learner.return_to_kept(&mut session.channels).await?;
    Ok(history)
}

/// Trains up to the next validation, and makes it.
async fn period(
    learner: &mut dyn Learner,
    attack: &mut Attack,
    session: &mut Session<'_>,
    history: &History,
    stopping: Stopping,
    pace: Option<Pace>,
) -> Result<Point> {
    let (mut reached, mut total) = (history.step, Some(0.0));
    for number in history.step..history.step.saturating_add(stopping.period).min(stopping.most_steps) {
        let step = Step { number, stalls: history.stalls, attack };
        let loss = learner.step(&mut session.channels, step).await.map_err(|error| as_divergence(error, number))?;
        (reached, total) = (number + 1, total.zip(loss).map(|(total, loss)| total + loss));
        session.context().activity.at_step(reached.into());
        pace.inspect(|pace| pace.show(reached, history.last_steps(stopping), &session.context().activity));
        if learner.has_converged() {
            break;
        }
    }
    let training = total.map(|total| total / f64::from(reached - history.step));
    if let Some(loss) = training.filter(|loss| !(..LOSS_LIMIT).contains(loss)) {
        return Err(diverged(reached, format!("the loss grew to {loss:.1e}")));
    }
    let validation = learner.validate(&mut session.channels).await.map_err(|error| as_divergence(error, reached))?;
    Ok(Point { step: reached, training, validation })
}

/// A value that is not finite, on whichever node, means that training has diverged.
fn as_divergence(error: Error, step: u32) -> Error {
    if error.cause() == Cause::NotFinite { diverged(step, error) } else { error }
}

fn diverged(step: u32, sign: impl std::fmt::Display) -> Error {
    let advice = "Lower `learning_rate` under [train], or check the tables for extreme values.";
    Error::new(Cause::Diverged { step }, format!("training diverged at step {step}: {sign}. {advice}"))
}

impl History {
    pub(super) fn is_done(&self, stopping: Stopping) -> bool {
        self.step == stopping.most_steps
            || self.allowed_without_gain(stopping).is_some_and(|most| self.without_gain >= most)
    }

    /// Slow learning earns a longer wait.
    fn allowed_without_gain(&self, stopping: Stopping) -> Option<u32> {
        stopping
            .most_without_gain
            .map(|least| least.max((self.curve.len() as u32).saturating_sub(self.without_gain) / 4))
    }

    /// The step at which training ends if nothing more is gained, and that at which it ends in any case.
    fn last_steps(&self, stopping: Stopping) -> [u32; 2] {
        let validations = self.allowed_without_gain(stopping).map(|most| most.saturating_sub(self.without_gain));
        // A period may end early, so it is taken to be as long as those before.
        let period = self.step.checked_div(self.curve.len() as u32).unwrap_or(1);

        let earliest = validations.map_or(u32::MAX, |count| self.step.saturating_add(count.saturating_mul(period)));
        [earliest.min(stopping.most_steps), stopping.most_steps]
    }

    /// Where training may stop early, each validation without a gain counts as a like share of the way.
    fn thousandths_done(&self, stopping: Stopping) -> u64 {
        let by_steps = 1000 * u64::from(self.step) / u64::from(stopping.most_steps);

        let by_waiting = self.allowed_without_gain(stopping).map_or(0, |most| 1000 * self.without_gain / most);
        by_steps.max(by_waiting.into())
    }

    /// Says whether this model is the best so far. Without validation rows, the training loss judges, and
    /// without either the latest model is the best.
    fn observe(&mut self, point: Point, stopping: Stopping) -> bool {
        self.step = point.step;
        self.curve.push(point);
        let Some(loss) = point.validation.or(point.training) else {
            self.best = Some((point.step, 0.0));
            return true;
        };
        let best = self.best.map(|best| best.1);
        let is_gain =
            best.is_none_or(|best| loss < best - LEAST_GAIN * best.abs() && loss < best - stopping.least_gain);
        self.without_gain = if is_gain { 0 } else { self.without_gain + 1 };
        self.stale = if is_gain { 0 } else { self.stale + 1 };
        if self.stale >= stopping.patience {
            self.stale = 0;
            self.stalls += 1;
        }
        let is_best = best.is_none_or(|best| loss < best);
        if is_best {
            self.best = Some((point.step, loss));
        }
        is_best
    }
}

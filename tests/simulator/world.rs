//! The nodes as processes that start, crash and end, and the rules that their endings must keep.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use base::cause::Cause;
use base::error::{self, Error};
use base::node::NodeId;
use link::keys::SecretKey;
use link::{Keys, Settings};

use super::disk;
use super::faults::{Plan, TIMEOUTS};
use super::network::{Crashed, Host, Network, Process};
use crate::job::{Job, Site, Train};
use crate::report::job_page;
use crate::runtime::{self, Roster, Start};

/// Past either of these, a run has hung.
const TIME_LIMIT: Duration = Duration::from_secs(30_000);
const TURN_LIMIT: u32 = 500_000;

/// Every ending has the unbroken run's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    NoRestart,
    /// Only the nodes that crashed were restarted.
    Rejoined,
    ResumedAfterStop,
    /// A crash came after some worker had finished and left, so all were restarted.
    ResumedAfterLateCrash,
    /// A permanent fault came too late to matter.
    Outran,
    /// A permanent fault ended the run with a named error. Once it was mended, the run was resumed.
    NamedError,
}

enum Life<'a> {
    Due { at: Duration, resume: bool },
    Running(Pin<Box<dyn Future<Output = error::Result<()>> + 'a>>),
    Ended(error::Result<()>),
    Dead,
}

struct World<'a> {
    job: &'a Job,
    roster: Roster,
    out: &'a Path,
    plan: &'a Plan,
    network: &'a RefCell<Network>,
    lives: Vec<Life<'a>>,
    crashes: u32,
}

impl<'a> World<'a> {
    fn new(job: &'a Job, out: &'a Path, plan: &'a Plan, network: &'a RefCell<Network>) -> Self {
        Self { job, roster: job.training_roster(), out, plan, network, lives: Vec::new(), crashes: 0 }
    }

    /// Each node runs on the host of its own number.
    fn hosts(&self) -> std::ops::RangeInclusive<usize> {
        0..=self.roster.workers.len()
    }

    fn name(&self, node: usize) -> String {
        self.roster.node(NodeId::at(node)).name
    }

    fn start(&self, node: usize, resume: bool) -> Life<'a> {
        self.network.borrow_mut().hosts[node] = Host::default();
        let secret = |node: usize| SecretKey([node as u8 + 1; 32]);
        let listed = || self.hosts().map(|node| secret(node).public()).collect();
        let keys = self.plan.keyed.then(|| Keys { secret: secret(node), listed: listed() });
        let (digest, workers) = (self.roster.job(), self.roster.workers.clone());
        let (job, out, process) = (self.job, self.out, Process { network: self.network, node });
        Life::Running(Box::pin(async move {
            let connect = |recovery| {
                Ok(process.connect(&Settings {
                    address: "simulated:1".into(),
                    plaintext: true,
                    way: Default::default(),
                    order: Default::default(),
                    keys: keys.clone(),
                    job: digest.clone(),
                    workers: workers.clone(),
                    context: Default::default(),
                    recovery,
                    timeouts: TIMEOUTS,
                }))
            };
            runtime::run_in_folder(
                &Train::new(job, out, &process, job_page::page, Site::apart(&out.join("ledger"), None)),
                NodeId::at(node),
                out,
                if resume { Start::Resume } else { Start::Afresh },
                &Default::default(),
                connect,
            )
            .await
        }))
    }

    /// Lets a node run until it waits, ends or crashes.
    fn turn(&mut self, node: usize) -> Result<(), String> {
        let now = self.network.borrow().now;
        if let Life::Due { at, resume } = self.lives[node]
            && at <= now
        {
            self.lives[node] = self.start(node, resume);
        }
        let Life::Running(future) = &mut self.lives[node] else {
            self.network.borrow_mut().hosts[node].crash_due = None;
            return Ok(());
        };
        if !self.network.borrow().is_stalled(node) && self.network.borrow().hosts[node].crash_due.is_none() {
            match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(&mut Context::from_waker(Waker::noop())))) {
                Ok(Poll::Ready(result)) => {
                    tracing::info!("[{now:?}] node {node} ended: {result:?}");
                    self.lives[node] = Life::Ended(result);
                }
                Err(panic) if !panic.is::<Crashed>() => return Err(format!("node {node} panicked")),
                _ => {}
            }
        }
        let Some(crash) = self.network.borrow().hosts[node].crash_due else { return Ok(()) };
        self.lives[node] = crash.restart_after.map_or(Life::Dead, |after| Life::Due { at: now + after, resume: true });
        self.crashes += 1;
        let network = &mut *self.network.borrow_mut();
        let host = std::mem::take(&mut network.hosts[node]);
        if self.plan.forgets_a_step && node > 0 {
            disk::forget_a_step(self.out, &self.name(node));
        }
        if let Some(tear) = crash.tear {
            disk::tear(self.out, &self.name(node), tear, node > 0 && !host.died_sending, &mut network.rng);
        }
        Ok(())
    }

    /// Starts every node, in any order, and runs until none is left.
    fn run(&mut self, resume: bool) -> Result<(), String> {
        let due = |_| {
            let network = &mut *self.network.borrow_mut();
            Life::Due { at: network.now + Duration::from_millis(network.rng.u64(..50)), resume }
        };
        self.lives = self.hosts().map(due).collect();
        for _ in 0..TURN_LIMIT {
            catch_unwind(AssertUnwindSafe(|| self.network.borrow_mut().serve())).map_err(|_| "an endpoint panicked")?;
            self.hosts().try_for_each(|node| self.turn(node))?;
            if self.lives.iter().all(|life| matches!(life, Life::Ended(_) | Life::Dead)) {
                return Ok(());
            }
            let starts =
                self.lives.iter().filter_map(|life| if let Life::Due { at, .. } = life { Some(*at) } else { None });
            let network = &mut *self.network.borrow_mut();
            let Some(next) = starts.chain(network.next_event()).min().filter(|&next| next < TIME_LIMIT) else { break };
            network.now = network.now.max(next);
        }
        Err(format!("it hangs, at {:?}: {}", self.network.borrow().now, self.describe()))
    }

    fn has_finished(&self, node: usize) -> bool {
        matches!(self.lives[node], Life::Ended(Ok(())))
    }

    fn have_all_finished(&self) -> bool {
        self.hosts().all(|node| self.has_finished(node))
    }

    fn errors(&self) -> impl Iterator<Item = &Error> {
        self.lives.iter().filter_map(|life| if let Life::Ended(Err(error)) = life { Some(error) } else { None })
    }

    /// Fails unless every error gives a party and what became of it.
    fn check_errors(&self) -> Result<(), String> {
        let is_named = |error: &Error| {
            matches!(error.cause(), Cause::Lost(_) | Cause::NoContact(_) | Cause::Stopped { .. } | Cause::Refused)
        };
        self.errors()
            .all(is_named)
            .then_some(())
            .ok_or_else(|| format!("an error is not the fault's: {}", self.describe()))
    }

    fn describe(&self) -> String {
        let state = |node: usize| match &self.lives[node] {
            Life::Due { .. } | Life::Running(_) => "still running".into(),
            Life::Ended(Ok(())) => "finished".into(),
            Life::Ended(Err(error)) => error.to_string(),
            Life::Dead => "dead".into(),
        };
        self.hosts().map(|node| format!("\n    {}: {}", self.name(node), state(node))).collect()
    }

    /// Each restart of all nodes must be paid for by a stop request or by a late crash, so restarts cannot hide a bug.
    fn heal(&mut self) -> Result<Ending, String> {
        self.run(false)?;
        if self.crashes == 0 && self.network.borrow().attempts > self.lives.len() as u64 {
            return Err("a node began a new attempt, though none had crashed".into());
        }
        let mut ending = if self.crashes == 0 { Ending::NoRestart } else { Ending::Rejoined };
        let (mut stops, mut crashes) = (0, 0);
        while !self.have_all_finished() {
            self.check_errors()?;
            let stopped = self.errors().any(|error| matches!(error.cause(), Cause::Stopped { .. }));
            let some_left = !self.has_finished(0) && self.hosts().any(|node| self.has_finished(node));
            ending = if stops < self.network.borrow().stops && stopped {
                stops += 1;
                Ending::ResumedAfterStop
            } else if crashes < self.crashes && some_left {
                crashes = self.crashes;
                Ending::ResumedAfterLateCrash
            } else {
                return Err(format!("faults that heal ended the run: {}", self.describe()));
            };
            self.run(true)?;
        }
        Ok(ending)
    }

    fn endure(&mut self) -> Result<Ending, String> {
        self.run(false)?;
        self.check_errors()?;
        if self.has_finished(0) {
            return Ok(Ending::Outran);
        }
        let ending = if self.errors().next().is_some() { Ending::NamedError } else { Ending::ResumedAfterLateCrash };
        self.network.borrow_mut().mend();
        self.run(true)?;
        self.have_all_finished()
            .then_some(ending)
            .ok_or_else(|| format!("it could not be resumed: {}", self.describe()))
    }
}

/// Returns the run's length in ticks.
pub(super) fn run_unbroken(job: &Job, out: &Path) -> u64 {
    let plan = Plan { checkpoint_percent: 70, ..Plan::default() };
    let network = RefCell::new(Network::new(&plan, job.training_roster().ids().count()));
    let ending = World::new(job, out, &plan, &network).heal();
    assert_eq!(ending.unwrap_or_else(|problem| panic!("{problem}")), Ending::NoRestart);
    network.into_inner().ticks
}

/// Runs a job into `out` under the plan's faults.
pub(super) fn run_with_faults(job: &Job, out: &Path, plan: &Plan) -> Result<Ending, String> {
    let network = RefCell::new(Network::new(plan, job.training_roster().ids().count()));
    let mut world = World::new(job, out, plan, &network);
    let ending = if plan.permanent { world.endure() } else { world.heal() };
    network.borrow().secrets.check()?;
    ending
}

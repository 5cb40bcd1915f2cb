//! One of a standing worker's desks: it asks one coordinator for orders, and carries each out.

use std::cell::RefCell;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use base::cause::Cause;
use base::context::RunContext;
use base::error::Result;
use link::order::{self, KNOWN_LIMIT};
use link::tcp::Tcp;
use link::{Settings, Timeouts, Way};

use super::home::{self, Home};
use super::setup::{Joined, PROXY_VARIABLE, Standing};
use crate::cli::launch::{self, Running, option};
use crate::cli::status::BAD_INPUT;
use crate::job::order::{Errand, Order};

/// A training run whose node ends early is resumed until it has had so many.
const MOST_NODES: u32 = 4;
const POLL: Duration = Duration::from_millis(20);
/// The rest after a failure that may well come again at once.
const PAUSE: Duration = Duration::from_secs(1);
const FOR_EVER: Duration = Duration::from_secs(1_000_000_000);

pub(super) struct Desk<'a> {
    standing: &'a Standing<'a>,
    home: &'a Home,
    /// Its place among the worker's links, and whether it waits at a relay for coordinators that serve.
    place: usize,
    serves: bool,
    /// Set by a desk that ends the worker.
    has_failed: &'a AtomicBool,
    context: &'a RunContext,
    told: order::Standing,
    /// The id of the last order, and how many nodes it has had.
    tries: (u64, u32),
    /// The node that serves, and the id of its latest order.
    server: RefCell<Option<(Running, u64)>>,
}

/// Tells one version of a file from another.
fn stamp(path: &Path) -> Option<(u64, u64, i64, i64)> {
    path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// What the coordinator is told of a node that has failed. If that node had joined, it has told it more.
fn cause_of(status: ExitStatus) -> Cause {
    if status.code() == Some(BAD_INPUT.into()) { Cause::BadInput } else { Cause::Other }
}

impl<'a> Desk<'a> {
    pub(super) fn new(
        standing: &'a Standing<'a>,
        home: &'a Home,
        (place, serves): (usize, bool),
        has_failed: &'a AtomicBool,
        context: &'a RunContext,
    ) -> Self {
        Self {
            standing,
            home,
            place,
            serves,
            has_failed,
            context,
            told: Default::default(),
            tries: (0, 0),
            server: None.into(),
        }
    }

    pub(super) fn work(mut self) -> Result<()> {
        let worked = self.take_orders();
        self.stop_serving();
        worked
    }

    fn is_leaving(&self) -> bool {
        self.context.stop.is_requested() || self.has_failed.load(Relaxed)
    }

    fn take_orders(&mut self) -> Result<()> {
        let mut read = stamp(self.standing.config);
        let mut joined = (self.standing.join)()?;
        let (mut has_met, mut last_failure) = (false, String::new());
        while !self.is_leaving() {
            if std::mem::replace(&mut read, stamp(self.standing.config)) != read {
                self.take_up_changes(&mut joined);
            }
            if let Some(until) = joined.job.day_passed(joined.node) {
                if self.place == 0 && !self.serves {
                    tracing::info!(
                        "{}: its `until` was {until}, so it takes no more runs",
                        joined.job.name(joined.node)
                    );
                }
                break;
            }
            self.look_at_server();
            match self.ask(&joined, || stamp(self.standing.config) == read) {
                Ok(None) => {}
                Ok(Some(posted)) => {
                    has_met = true;
                    last_failure.clear();
                    if let Err(error) = Order::parse(&posted).and_then(|order| self.carry_out(&order, &joined)) {
                        self.context.warn(format_args!("it declines a run: {error}"));
                        self.decline(posted.id, error.cause());
                    }
                }
                // Once a coordinator has taken this worker, a refusal may be a mistake that the other side will mend.
                Err(error) if error.is_bad_input() && !has_met => return Err(error),
                Err(error) => {
                    if std::mem::replace(&mut last_failure, error.to_string()) != last_failure {
                        self.context.warn(format_args!("{error}. It goes on trying"));
                    }
                    std::thread::sleep(PAUSE);
                }
            }
        }
        Ok(())
    }

    fn take_up_changes(&mut self, joined: &mut Joined) {
        let new = match (self.standing.join)() {
            Ok(new) => new,
            Err(error) => return self.context.warn(format_args!("it takes no run until its job is mended: {error}")),
        };
        // A node that serves takes up new terms by itself, but not new links.
        let links = |it: &Joined| {
            it.links.get(self.place).map(|it| (it.address.clone(), it.keys.clone().map(|keys| keys.listed)))
        };
        if links(&new) != links(joined) {
            self.stop_serving();
        }
        // What it has declined may now be allowed.
        if let Some((declined, _)) = self.told.declined.take() {
            self.told.known.retain(|&id| id != declined);
        }
        *joined = new;
    }

    /// None if there is something else to see to first. The job's file `is_unchanged` so far.
    fn ask(
        &self,
        Joined { job, node, links }: &Joined,
        is_unchanged: impl Fn() -> bool,
    ) -> Result<Option<order::Order>> {
        let given = &links[self.place];
        let settings = Settings {
            way: Way { serves: self.serves, ..given.way.clone() },
            timeouts: Timeouts { startup: FOR_EVER, ..given.timeouts },
            ..given.clone()
        };
        let is_wanted = || {
            let has_lost_server =
                self.server.borrow_mut().as_mut().is_some_and(|(server, _)| server.status().is_some());
            !self.is_leaving() && !has_lost_server && is_unchanged() && job.day_passed(*node).is_none()
        };
        Tcp::await_order(&settings, node.index() - 1, self.told.clone(), is_wanted)
    }

    fn remember(&mut self, id: u64) {
        let known = &mut self.told.known;
        known.retain(|&other| other != id);
        known.drain(..known.len().saturating_sub(KNOWN_LIMIT - 1));
        known.push(id);
    }

    fn decline(&mut self, id: u64, cause: Cause) {
        self.remember(id);
        self.told.declined = Some((id, cause));
    }

    fn start(&self, joined: &Joined, out: &Path, options: impl IntoIterator<Item = OsString>) -> Result<Running> {
        let (name, settings) = (joined.job.name(joined.node), &joined.links[self.place]);
        launch::start_node(name, self.standing.config, out, |command| {
            command.args(&self.standing.options).args(options).stdout(Stdio::null());
            command.args((!settings.way.is_relayed).then(|| option("--address", &settings.address)));
            command.envs(self.standing.proxy.map(|url| (PROXY_VARIABLE, url)));
        })
    }

    fn carry_out(&mut self, order: &Order, joined: &Joined) -> Result<()> {
        // The node would find the same faults, but could not tell the coordinator which they are.
        let part = if let Errand::Predict { part, .. } = order.errand { part } else { None };
        order.apply(&(self.standing.join)()?.job, joined.node)?.keep_to(part)?;
        let model = order.errand.model().map(|digest| self.home.model(digest)).transpose()?.unwrap_or_default();
        let work = match &order.errand {
            Errand::Serve { model } => return self.serve(order.id, model, joined),
            Errand::Overlap | Errand::Screen | Errand::Tune => Some(format!("--{}", order.errand.name()).into()),
            Errand::Predict { .. } | Errand::Evaluate { .. } => {
                Some(option(&format!("--{}", order.errand.name()), model))
            }
            Errand::Train { .. } => None,
        };
        // Whoever served on this port has gone.
        self.stop_serving();
        let (folder, has_begun) = self.home.folder_for(order, &self.context.stop)?;
        let name = joined.job.name(joined.node);
        tracing::info!("{name}: {} {}", if has_begun { "goes on with" } else { "begins" }, folder.display());
        let options = [option("--order", home::order_file(&folder))].into_iter().chain(work);
        let options = options.chain(part.map(|part| option("--part", part.to_string())));
        let status =
            self.await_end(self.start(joined, &folder, options.chain(has_begun.then(|| "--resume".into())))?);
        tracing::info!(
            "{name}: {} has {}",
            folder.display(),
            if status.success() { "finished".into() } else { format!("failed, with {status}") }
        );
        self.home.list_models();
        self.tries = (order.id, if self.tries.0 == order.id { self.tries.1 + 1 } else { 1 });
        let can_resume = matches!(order.errand, Errand::Train { .. }) && cause_of(status) == Cause::Other;
        if status.success() {
            self.remember(order.id);
        } else if !can_resume || self.tries.1 == MOST_NODES {
            self.decline(order.id, cause_of(status));
        }
        Ok(())
    }

    /// A worker that is told to stop lets its run end, unless stopping turns urgent.
    fn await_end(&self, mut node: Running) -> ExitStatus {
        let (mut is_draining, mut is_stopping) = (false, false);
        loop {
            if let Some(status) = node.status() {
                return status;
            }
            if self.context.stop.is_requested() && !std::mem::replace(&mut is_draining, true) {
                tracing::info!(
                    "{}: takes no more runs, and lets this one end. Another signal stops it too",
                    node.name()
                );
            }
            if self.context.stop.check().is_err() && !std::mem::replace(&mut is_stopping, true) {
                node.terminate();
            }
            std::thread::sleep(POLL);
        }
    }

    /// A node that is serving already notices that the link leads to another model, and holds both for as long as they are used.
    fn serve(&mut self, id: u64, digest: &str, joined: &Joined) -> Result<()> {
        let [folder, model] = self.home.serve(self.place, digest)?;
        let server = match self.server.take() {
            Some((server, _)) => server,
            None => self.start(
                joined,
                &folder,
                [option("--serve", model)].into_iter().chain(self.standing.serving_options.clone()),
            )?,
        };
        self.server.replace(Some((server, id)));
        self.remember(id);
        Ok(())
    }

    /// If the node that served has ended, its order is asked for again, unless a new node would end in the same way.
    fn look_at_server(&mut self) {
        let Some((status, id)) = self.server.get_mut().as_mut().and_then(|(server, id)| Some((server.status()?, *id)))
        else {
            return;
        };
        self.server.take();
        self.context.warn(format_args!("the node that served has ended, with {status}"));
        self.told.known.clear();
        if cause_of(status) == Cause::BadInput {
            self.decline(id, Cause::BadInput);
        }
        std::thread::sleep(PAUSE);
    }

    fn stop_serving(&mut self) {
        if let Some((mut server, id)) = self.server.take() {
            server.terminate();
            while server.status().is_none() {
                std::thread::sleep(POLL);
            }
            self.told.known.retain(|&other| other != id);
        }
    }
}

//! `node --standing`: a worker that takes run after run, each in a process and a folder of its own.
//!
//! It has a *desk* for each place where a coordinator may be. A desk asks for the coordinator's order, starts a node for it, and
//! asks again. It reads no table, so nothing that a run does can end it.

mod desk;
mod home;
mod setup;

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use base::context::RunContext;
use base::error::{Error, Result};
use base::stop::Pending;

use self::desk::Desk;
use self::home::Home;
pub(super) use self::setup::{Joined, PROXY_VARIABLE, Standing};

impl Standing<'_> {
    /// Returns when it is told to stop and has drained, or when its `until` has passed.
    pub(super) fn run(&self, out: &Path, context: &RunContext) -> Result<()> {
        let Joined { job, node, links } = (self.join)()?;
        if node.is_coordinator() {
            return Err(Error::input("--standing is for a worker. Give its --name"));
        }
        let context = &context.for_node(job.name(node));
        let home = &Home::open(out, job.name(node))?;
        context.stop.set(Pending::Runs, true);
        context.stop.set(Pending::Children, true);
        tracing::info!("{}: is standing, and keeps its runs and models in {}", job.name(node), out.display());
        // A relay keeps serving apart from runs, and a port has one coordinator at a time.
        let places = links.iter().enumerate().flat_map(|(place, settings)| {
            [false, true]
                .into_iter()
                .filter(|&serves| !serves || settings.way.is_relayed)
                .map(move |serves| (place, serves))
        });
        let has_failed = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            let work = |(place, serves)| {
                let desk = Desk::new(self, home, (place, serves), has_failed, context);
                scope.spawn(move || desk.work().inspect_err(|_| has_failed.store(true, Relaxed)))
            };
            let desks = Vec::from_iter(places.map(work));
            desks
                .into_iter()
                .try_for_each(|desk| desk.join().unwrap_or_else(|_| Err(Error::failed("a desk's thread panicked"))))
        })
        .map_err(|error| error.within(job.name(node)))
    }
}

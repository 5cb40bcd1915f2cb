//! `cotangent node`: one party of a run.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use base::cause::Cause;
use base::context::RunContext;
use base::error::{Error, Result};
use base::files;
use base::node::NodeId;
use base::stop::Pending;
use cotangent_verify::record::Record;
use link::tcp::Tcp;
use link::{LinkConfig, Recovery, Role, Settings};
use serde::Deserialize;

use super::ledger::Ledgers;
use super::status::Statuses;
use super::supervisor::Process;
use super::tables::Tables;
use super::{output, serve};
use crate::guest;
use crate::job::{Job, Predict, Purpose, Site, Train};
use crate::pullback::Placed;
use crate::report::job_page;
use crate::runtime::checkpoint::{NoCheckpoints, Supervisor};
use crate::runtime::log::Log;
use crate::runtime::{self, COORDINATOR_NAME, Roster, Start, Task};
use crate::study::Study;

const STOPPED: &str = "Stopped. Add --resume to go on from the last checkpoint.";

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  cotangent node --role worker-feature --config job.toml --name bank --out run")]
pub(super) struct Arguments {
    /// The part that this node plays; with --name, the job tells it
    #[arg(long, required_unless_present = "name")]
    role: Option<Role>,
    /// A job file, or a node.toml from `study --prepare`
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Which party this is, where several have the role
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    tables: Tables,
    /// The folder for this node's log and results
    #[arg(long, value_name = "DIR", default_value = "run")]
    out: PathBuf,
    /// Continue the training in --out from the newest checkpoint that every party holds, or start it
    #[arg(long, conflicts_with_all = ["predict", "evaluate"])]
    resume: bool,
    /// Score the job's rows with this node's shard in that folder, instead of training
    #[arg(long, value_name = "MODEL_DIR")]
    predict: Option<PathBuf>,
    /// With --predict, at the coordinator: also explain each row. A worker's `explain` key decides what it shows
    #[arg(long, requires = "predict")]
    explain: bool,
    /// Score the rows as --predict does, and at the coordinator judge the model by their labels
    #[arg(long, value_name = "MODEL_DIR", conflicts_with = "predict")]
    evaluate: Option<PathBuf>,
    /// Serve scores with this node's shard in that folder, until it is told to stop
    #[arg(long, value_name = "MODEL_DIR", conflicts_with_all = ["predict", "evaluate", "resume"])]
    serve: Option<PathBuf>,
    #[command(flatten)]
    http: serve::Http,
    /// Where to listen or dial, in place of the config's address. A serving worker takes one for each replica
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    address: Vec<String>,
    /// For a serving worker: how many replicas stand behind each address, if that is a balancer's [default: 1]
    #[arg(long, value_name = "COUNT", requires = "serve", value_parser = clap::value_parser!(u8).range(1..=64))]
    replicas: Option<u8>,
    /// This party's secret key [default: its `secret_key` in the job, or else NAME.key beside the job]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    #[command(flatten)]
    ledger: Ledgers,
    /// Announce the port on standard output, and leave the last words to the launcher
    #[arg(long, hide = true)]
    pub(super) launched: bool,
    /// With --predict, at the coordinator: score with its own model, and ask no worker
    #[arg(long, requires = "predict")]
    alone: bool,
    /// Resume without the coordinator, which has finished
    #[arg(long, hide = true, requires = "resume")]
    left_alone: bool,
    #[command(flatten)]
    pub(super) statuses: Statuses,
}

/// The config of a node that runs a prepared task.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    plaintext: bool,
    coordinator: Coordinator,
    #[serde(default)]
    timeouts: link::Timeouts,
    study: Option<Prepared>,
    pullback: Option<Prepared>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Coordinator {
    address: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Prepared {
    definition: PathBuf,
}

impl Arguments {
    fn is_coordinator(&self) -> bool {
        self.role == Some(Role::Coordinator) || self.name.as_deref() == Some(COORDINATOR_NAME)
    }

    /// A launcher runs every party on one machine.
    fn site(&self) -> Result<Site> {
        Ok(if self.launched { Site::together() } else { Site::apart(&self.ledger.folder()?, guest::ledger_mirror()?) })
    }

    /// Which node this is, and the settings of its links to each address. There is at least one.
    fn join(&self, roster: &Roster, links: &LinkConfig, context: &RunContext) -> Result<(NodeId, Vec<Settings>)> {
        let in_config = |error: Error| error.within(self.config.display());
        let node = roster.find(self.role, self.name.as_deref()).map_err(in_config)?;
        let context = context.for_node(&roster.node(node).name);
        let mut addresses = BTreeSet::from_iter(&self.address);
        addresses.extend(links.address.iter().filter(|_| self.address.is_empty()));
        let nowhere = &"127.0.0.1:0".to_owned();
        if roster.workers.is_empty() {
            addresses = [nowhere].into();
        }
        if addresses.len() > 1 && (self.serve.is_none() || node.is_coordinator()) {
            return Err(Error::input("only a worker with --serve takes several of --address"));
        }
        if self.replicas.is_some() && node.is_coordinator() {
            return Err(Error::input("--replicas is for a worker. Start each replica of the coordinator by itself"));
        }
        let settings = |address: &str| roster.settings(links, node, address.into(), self.key.as_deref(), &context);
        if addresses.is_empty() {
            return Err(in_config(Error::input("set `address = \"HOST:PORT\"` under [coordinator]")));
        }
        // A replica turns a second link of one worker away, which then dials again until it finds a free one.
        let each = |address| std::iter::repeat_n(address, self.replicas.unwrap_or(1).into());
        Ok((node, addresses.into_iter().flat_map(each).map(|address| settings(address)).collect::<Result<_>>()?))
    }
}

/// A guest passes the serial port that carries its log.
pub(super) fn run(arguments: Arguments, serial: Option<File>, context: &RunContext) -> Result<()> {
    if arguments.launched {
        context.stop.choose_last_words(None);
    }
    let keys: toml::Table = files::read_toml(&arguments.config)?;
    if let Some(model) = &arguments.serve {
        let job = arguments.tables.read_job(&arguments.config)?;
        let (node, links) = arguments.join(&job.serving_roster(), &job.links, context)?;
        let context = &links[0].context.clone();
        return serve::run_node(
            job,
            node,
            [model, &arguments.out],
            &arguments.site()?,
            links,
            &arguments.http,
            context,
        );
    }
    arguments.http.check_unused()?;
    if keys.contains_key("study") || keys.contains_key("pullback") {
        return run_prepared(&arguments, serial, context);
    }
    let mut job = arguments.tables.read_job(&arguments.config)?;
    if arguments.alone && !arguments.is_coordinator() {
        return Err(Error::input("--alone is for the coordinator, whose own model scores the rows"));
    }
    job.scores_alone = arguments.alone;
    let (out, explain) = (&arguments.out, arguments.explain);
    let scoring =
        arguments.predict.as_ref().map(|model| (model, if explain { Purpose::Explain } else { Purpose::Score }));
    let scoring = scoring.or(arguments.evaluate.as_ref().map(|model| (model, Purpose::Evaluate)));
    match scoring {
        Some((model, purpose)) => {
            run_task(
                &Predict::new(&job, model, out, purpose, job_page::page, arguments.site()?),
                job.links.clone(),
                &arguments,
                serial,
                context,
            )?;
        }
        None => train(&job, &arguments, serial, context)?,
    }
    let shown = match scoring {
        _ if !arguments.is_coordinator() || arguments.launched => Ok(()),
        None => super::train::show_results(out, false),
        Some((_, Purpose::Evaluate)) => super::evaluate::show_results(out, false),
        Some(_) => super::predict::show_results(out, false, explain),
    };
    // The run is over and its files are written, so a restart would mend nothing.
    let _ = shown.inspect_err(|error| context.warn(format_args!("the results are not shown: {error}")));
    Ok(())
}

fn train(job: &Job, arguments: &Arguments, serial: Option<File>, context: &RunContext) -> Result<()> {
    context.stop.choose_last_words(Some(STOPPED));
    // A guest has no disk for checkpoints.
    let supervisor: &dyn Supervisor =
        if serial.is_some() { &NoCheckpoints } else { &Process::new(context.stop.clone()) };
    let task = Train::new(job, &arguments.out, supervisor, job_page::page, arguments.site()?);
    run_task(&task, job.links.clone(), arguments, serial, context).inspect_err(|error| {
        if error.cause() == Cause::Interrupted && !arguments.launched {
            tracing::warn!("{STOPPED}");
        }
    })
}

fn run_prepared(arguments: &Arguments, serial: Option<File>, context: &RunContext) -> Result<()> {
    if !arguments.tables.is_empty() || arguments.predict.is_some() || arguments.evaluate.is_some() {
        return Err(Error::input("--data, --lines, --predict and --evaluate are for a job, and this is not one")
            .within(arguments.config.display()));
    }
    let Config { plaintext, coordinator, timeouts, study, pullback } = files::read_toml(&arguments.config)?;
    let links = LinkConfig { address: Some(coordinator.address), plaintext, timeouts, keys: Vec::new() };
    let path = |prepared: Prepared| files::folder_of(&arguments.config).join(prepared.definition);
    match (study, pullback) {
        (Some(study), None) => run_task(&Study::read(&path(study))?, links, arguments, serial, context),
        (None, Some(pullback)) => {
            run_task(&Placed::read(&path(pullback), &arguments.out)?, links, arguments, serial, context)
        }
        _ => Err(Error::input("it has both [study] and [pullback]").within(arguments.config.display())),
    }
}

fn run_task(
    task: &impl Task,
    links: LinkConfig,
    arguments: &Arguments,
    serial: Option<File>,
    context: &RunContext,
) -> Result<()> {
    let in_config = |error: Error| error.within(arguments.config.display());
    if arguments.resume && !task.can_resume() {
        return Err(in_config(Error::input("only a job's training keeps checkpoints. Start again without --resume.")));
    }
    let roster = task.roster();
    let (node, mut settings) = arguments.join(&roster, &links, context)?;
    let (name, mut settings) = (roster.node(node).name, settings.swap_remove(0));
    let context = &settings.context.clone();
    let mut announce = arguments.launched;
    let mut connect = |recovery| {
        settings.recovery = recovery;
        let open = node.place().map_or_else(|| Tcp::listen(&settings), |worker| Tcp::dial(&settings, worker));
        let transport = open.map_err(in_config)?;
        context.stop.set(Pending::Peers, true);
        if let Some(address) = transport.local_address().filter(|_| std::mem::take(&mut announce)) {
            settings.address = address.to_string();
            output::print(&format!("{address}\n"))?;
        }
        Ok(transport)
    };
    let Some(port) = serial else {
        // Launched nodes share a terminal, where the coordinator speaks for all.
        if node.is_coordinator() || !arguments.launched {
            context.activity.break_silences(name.clone());
        }
        let start = match (arguments.left_alone, arguments.resume) {
            (true, _) => Start::Alone,
            (false, true) => Start::Resume,
            (false, false) => Start::Afresh,
        };
        let run = runtime::run_in_folder(task, node, &arguments.out, start, context, connect);
        return smol::block_on(run).map_err(|error| error.within(name));
    };
    let (mut transport, mut log) = (connect(Recovery::Impossible)?, Log::on_serial_port(port));
    smol::block_on(runtime::run(task, node, &mut transport, &mut log, context)).map_err(|error| error.within(name))?;
    guest::frame_counts().map_or(Ok(()), |(sent, received)| log.write(&Record::Frames { sent, received }))
}

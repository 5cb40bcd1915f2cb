//! Progress on standard error: a bar on a terminal, and otherwise a line at each tenth and after any long silence.

use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use crate::console::Console;
use crate::sync::lock;

/// The silence after which a node says what it is doing. It grows with a tenth of the time so far.
const SHORTEST_SILENCE: Duration = Duration::from_secs(4);
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

/// What a process is doing just now. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub(crate) console: Console,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    phase: Option<Phase>,
    shows_bar: bool,
}

#[derive(Clone, Copy, Debug)]
struct Phase {
    what: &'static str,
    step: Option<u64>,
    percent: Option<u64>,
    left: Option<TimeLeft>,
}

/// How long a phase will still take.
#[derive(Clone, Copy, Debug)]
pub enum TimeLeft {
    About(Duration),
    /// Training ends then, unless it gains before.
    WithoutGain(Duration),
}

impl Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.what)?;
        self.step.map_or(Ok(()), |step| write!(formatter, ", step {step}"))?;
        self.percent.map_or(Ok(()), |percent| write!(formatter, ", {percent}%"))?;
        match self.left {
            None => Ok(()),
            Some(TimeLeft::About(time)) => write!(formatter, ", about {} left", HumanDuration(time)),
            Some(TimeLeft::WithoutGain(time)) => {
                write!(formatter, ", about {} left unless it gains", HumanDuration(time))
            }
        }
    }
}

impl Activity {
    pub(crate) fn on(console: Console) -> Self {
        Self { console, state: Arc::default() }
    }

    /// Notes what this node has begun, such as "matching ids".
    pub fn begin(&self, what: &'static str) {
        lock(&self.state).phase = Some(Phase { what, step: None, percent: None, left: None });
    }

    /// Notes how many steps of that this node has taken.
    pub fn at_step(&self, step: u64) {
        lock(&self.state).phase.iter_mut().for_each(|phase| phase.step = Some(step));
    }

    /// Notes that it has `done` so much of about this `total`, unless that is unknown.
    pub fn at_share(&self, done: usize, total: usize) {
        let percent = (100 * done as u64).checked_div(total as u64).map(|percent| percent.min(99));
        lock(&self.state).phase.iter_mut().for_each(|phase| phase.percent = percent);
    }

    /// Notes the time that it will still take, unless it is over.
    pub fn expect(&self, left: Option<TimeLeft>) {
        lock(&self.state).phase.iter_mut().for_each(|phase| phase.left = left);
    }

    /// From now on, says what node `name` is doing whenever it has printed nothing for a while.
    pub fn break_silences(&self, name: String) {
        let Self { console, state } = self.clone();
        let started = Instant::now();
        // Without the thread, a run is only quieter.
        let _ = std::thread::Builder::new().spawn(move || {
            let (mut messages, mut silent_since) = (console.messages(), started);
            loop {
                std::thread::sleep(Duration::from_millis(500));
                let is_due = silent_since.elapsed() > (started.elapsed() / 10).clamp(SHORTEST_SILENCE, LONGEST_SILENCE);
                let State { phase, shows_bar } = *lock(&state);
                if let Some(phase) = phase.filter(|_| is_due && !shows_bar) {
                    tracing::info!("{name}: {phase} ({} s so far)", started.elapsed().as_secs());
                }
                if messages != console.messages() {
                    (messages, silent_since) = (console.messages(), Instant::now());
                }
            }
        });
    }

    /// Shows how much of some `total` is done, for as long as the result lives.
    pub fn progress(&self, total: u64) -> Progress {
        let bar = match self.console.is_hushed() {
            true => Some(ProgressBar::hidden()),
            false => self.console.draws_bars.then(|| self.bar(total)),
        };
        Progress { activity: self.clone(), bar, stage: String::new(), done: 0, total: total.max(1) }
    }

    fn bar(&self, total: u64) -> ProgressBar {
        let state = self.state.clone();
        let doing = move |_: &ProgressState, line: &mut dyn fmt::Write| {
            lock(&state).phase.inspect(|phase| _ = write!(line, "{phase}  "));
        };
        let style = ProgressStyle::with_template("{bar:28} {percent:>3}% {elapsed:>4}  {doing}{wide_msg}");
        let style = style.expect("the template is well formed").with_key("doing", doing);
        let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(250));
        lock(&self.state).shows_bar = true;
        bar
    }
}

pub struct Progress {
    activity: Activity,
    bar: Option<ProgressBar>,
    stage: String,
    done: u64,
    total: u64,
}

impl Progress {
    /// Says what is being done now.
    pub fn show(&mut self, stage: &str) {
        stage.clone_into(&mut self.stage);
        if let Some(bar) = &self.bar {
            bar.set_message(stage.to_owned());
        }
    }

    /// Moves on to `done`, but never back.
    pub fn reach(&mut self, done: u64) {
        self.advance(done.saturating_sub(self.done));
    }

    pub fn advance(&mut self, amount: u64) {
        let tenths = self.done * 10 / self.total;
        self.done += amount;
        match &self.bar {
            Some(bar) => bar.set_position(self.done),

            None if self.done * 10 / self.total > tenths => {
                let doing = lock(&self.activity.state).phase.map(|phase| format!("{phase}, ")).unwrap_or_default();
                tracing::info!("{:>3}%  {doing}{}", self.done * 100 / self.total, self.stage);
            }
            None => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        lock(&self.activity.state).shows_bar &= self.activity.console.is_hushed();
    }
}

//! Progress on standard error: a bar on a terminal, and otherwise a line at each tenth and after any long silence.

use std::fmt::{self, Display};
use std::io::IsTerminal;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use super::stderr;
use super::sync::lock;

/// The silence after which a node says what it is doing. It grows with a tenth of the time so far.
const SHORTEST_SILENCE: Duration = Duration::from_secs(4);
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

static ACTIVITY: Mutex<Option<Activity>> = Mutex::new(None);
static BAR_IS_SHOWN: AtomicBool = AtomicBool::new(false);
static LINES_ONLY: AtomicBool = AtomicBool::new(false);

/// Draws no bars from now on, for a terminal that is only read back from a file.
pub fn use_lines_only() {
    LINES_ONLY.store(true, Relaxed);
}

#[derive(Clone, Copy)]
struct Activity {
    what: &'static str,
    step: Option<u64>,
    /// The least time that is left, and the most.
    left: Option<[Duration; 2]>,
}

impl Display for Activity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.what)?;
        self.step.map_or(Ok(()), |step| write!(formatter, ", step {step}"))?;
        match self.left.map(|times| times.map(|time| HumanDuration(time).to_string())) {
            None => Ok(()),
            Some([least, most]) if least == most => write!(formatter, ", about {most} left"),
            Some([least, most]) => write!(formatter, ", {least} to {most} left"),
        }
    }
}

/// Notes what this node has begun, such as "matching ids".
pub fn doing(what: &'static str) {
    *lock(&ACTIVITY) = Some(Activity { what, step: None, left: None });
}

/// Notes how many steps of its activity this node has taken.
pub fn at_step(step: u64) {
    lock(&ACTIVITY).iter_mut().for_each(|activity| activity.step = Some(step));
}

/// Notes the least and the most time that its activity will still take, unless it is over.
pub fn expect(left: Option<[Duration; 2]>) {
    lock(&ACTIVITY).iter_mut().for_each(|activity| activity.left = left);
}

/// From now on, says what node `name` is doing whenever it has printed nothing for a while.
pub fn break_silences(name: String) {
    let started = Instant::now();
    // Without the thread, a run is only quieter.
    let _ = std::thread::Builder::new().spawn(move || {
        let (mut messages, mut silent_since) = (stderr::messages(), started);
        loop {
            std::thread::sleep(Duration::from_millis(500));
            let is_due = silent_since.elapsed() > (started.elapsed() / 10).clamp(SHORTEST_SILENCE, LONGEST_SILENCE);
            let current = *lock(&ACTIVITY);
            if let Some(activity) = current.filter(|_| is_due && !BAR_IS_SHOWN.load(Relaxed)) {
                stderr::say(&format!("{name}: {activity} ({} s so far)", started.elapsed().as_secs()));
            }
            if messages != stderr::messages() {
                (messages, silent_since) = (stderr::messages(), Instant::now());
            }
        }
    });
}

fn bar(total: u64) -> ProgressBar {
    let doing = |_: &ProgressState, line: &mut dyn fmt::Write| {
        lock(&ACTIVITY).inspect(|activity| _ = write!(line, "{activity}  "));
    };
    let style = ProgressStyle::with_template("{bar:28} {percent:>3}% {elapsed:>4}  {doing}{wide_msg}");
    let style = style.expect("the template is well formed").with_key("doing", doing);
    let bar = ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(250));
    BAR_IS_SHOWN.store(true, Relaxed);
    bar
}

pub struct Progress {
    bar: Option<ProgressBar>,
    stage: String,
    done: u64,
    total: u64,
}

impl Progress {
    pub fn new(total: u64) -> Self {
        let bar = (std::io::stderr().is_terminal() && !LINES_ONLY.load(Relaxed)).then(|| bar(total));
        Self { bar, stage: String::new(), done: 0, total: total.max(1) }
    }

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
            // The test harness does not capture these lines, and the simulator would print thousands.
            None if cfg!(test) => {}
            None if self.done * 10 / self.total > tenths => {
                let doing = lock(&ACTIVITY).map(|activity| format!("{activity}, ")).unwrap_or_default();
                stderr::say(&format!("{:>3}%  {doing}{}", self.done * 100 / self.total, self.stage));
            }
            None => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        BAR_IS_SHOWN.store(false, Relaxed);
    }
}

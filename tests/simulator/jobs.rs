//! The tiny jobs that the simulator trains, each with its unbroken run.

use std::fs;
use std::path::Path;

use cotangent_verify::Run;
use tempfile::TempDir;

use super::disk;
use super::faults::Plan;
use super::world::{self, Ending};
use crate::job::Job;

const ROWS: u32 = 16;
const FEATURES: &str =
    "[[worker]]\nname = 'left'\nrole = 'worker-feature'\ndata = 'left.csv'\nid = 'id'\nmin_overlap = 1\n";
const MORE_FEATURES: &str = "[[worker]]\nname = 'right'\nrole = 'worker-feature'\ndata = 'right.csv'\nid = 'id'\n";
const MANY_IDS: &str = "[[worker]]\nname = 'many'\nrole = 'worker-feature'\ndata = 'many.csv'\nid = 'id'\n";
const FOLLOWERS: &str = "[[worker]]\nname = 'right'\nrole = 'worker-feature'\ndata = 'right.csv'\nid = 'id'\nmin_overlap = 1\n\
                         [[worker]]\nname = 'few'\nrole = 'worker-feature'\ndata = 'few.csv'\nid = 'id'\nmin_overlap = 1\n";
const TOP: &str = "[[worker]]\nname = 'upper'\nrole = 'worker-model'\n";

pub(super) struct Fixture {
    pub(super) name: &'static str,
    pub(super) job: Job,
    /// The length of the unbroken run.
    pub(super) ticks: u64,
    unbroken: Run,
    folder: TempDir,
}

impl Fixture {
    pub(super) fn all() -> Vec<Self> {
        vec![
            Self::new("adam", &[FEATURES, TOP], "hidden = [2]\ntop = [2]", 80),
            Self::new("sgd", &[FEATURES, MORE_FEATURES], "kind = 'linear'", 90),
            Self::new("genetic", &[FEATURES], "kind = 'linear'", 45),
            Self::new("entropy-boost", &[FEATURES], "kind = 'linear'", 60),
            Self::new("trees", &[FEATURES, MORE_FEATURES], "kind = 'trees'\ndepth = 2\nbins = 3", 12),
            // So many ids are matched by transfers, which is most of this short run.
            Self::new("uniform-boost", &[MANY_IDS], "kind = 'linear'", 21),
            Self::new("lbfgs", &[FEATURES], "kind = 'linear'\n[privacy]\nprotect = 'labels'", 0),
            Self::new("shared trees", &[FEATURES], "kind = 'trees'\ndepth = 2\nbins = 3", 7),
            Self::new("shared lbfgs", &[FEATURES], "kind = 'linear'", 0),
            Self::new(
                "open trees",
                &[FEATURES],
                "kind = 'trees'\ndepth = 2\nbins = 3\n[privacy]\nprotect = 'none'",
                12,
            ),
            Self::new("scorecard", &[FEATURES, MORE_FEATURES], "kind = 'scorecard'\n[privacy]\nprotect = 'none'", 0),
            Self::new("followed trees", &[FEATURES, FOLLOWERS], "kind = 'trees'\ndepth = 2\nbins = 3", 7),
            Self::new("followed lbfgs", &[FEATURES, FOLLOWERS], "kind = 'linear'", 0),
        ]
    }

    fn new(name: &'static str, workers: &[&str], model: &str, steps: u32) -> Self {
        let folder = disk::folder();
        let write = |file: &str, text: String| fs::write(folder.path().join(file), text).unwrap();
        let table = |header: &str, cells: &dyn Fn(u32) -> String| {
            (0..ROWS).fold(format!("id,{header}\n"), |text, row| format!("{text}r{row},{}\n", cells(row)))
        };
        let class = |row: u32| ["no", "yes"][row as usize % 2];
        // On shares, the coordinator's own columns and amounts take steps of their own.
        write(
            "labels.csv",
            match name {
                "shared trees" => table("y,x", &|row| format!("{},{}.5", class(row), row % 2 + row % 3)),
                "shared lbfgs" => table("y,x", &|row| format!("{}.25,{}.5", row % 2 * 3 + row % 7, row % 7)),
                _ => table("y", &|row| class(row).into()),
            },
        );
        write("left.csv", table("a,b", &|row| format!("{}.5,{}.25", row % 2 * 3 + row % 5, row * 7 % 11)));
        write("right.csv", table("c,d", &|row| format!("{}.5,{}.75", row % 2 + row % 3, row * 5 % 13)));
        write(
            "few.csv",
            (3..ROWS).fold("id,f\n".into(), |text, row| format!("{text}r{row},{}.5\n", row % 2 + row % 4)),
        );
        write("many.csv", (0..500).fold("id,e\n".into(), |text, row| format!("{text}r{row},{}.5\n", row % 3)));
        let coordinator = "[coordinator]\ndata = 'labels.csv'\nid = 'id'\nlabel = 'y'\nmin_overlap = 1\n";
        let train = match name {
            "trees" | "shared trees" | "open trees" | "followed trees" => format!("[train]\nsteps = {steps}\n"),
            "lbfgs" | "shared lbfgs" | "followed lbfgs" | "scorecard" => "[train]\noptimizer = 'lbfgs'\n".into(),
            _ => format!("[train]\noptimizer = '{name}'\nsteps = {steps}\nbatch = 4\n"),
        };
        let is_network = train.contains("batch");
        let kind = if model.contains("kind") { "" } else { "kind = 'mlp'\n" };
        let privacy = match () {
            () if model.contains("protect") => "",
            () if is_network => "[privacy]\nprotect = 'none'\n",
            () if workers.contains(&MORE_FEATURES) => "[privacy]\nprotect = 'labels'\n",
            () => "",
        };
        write("job.toml", format!("{coordinator}{}[model]\n{kind}{model}\n{train}{privacy}", workers.concat()));
        let (job, out) = (Job::read(&folder.path().join("job.toml")).unwrap(), folder.path().join("unbroken"));
        let ticks = world::run_unbroken(&job, &out);
        let unbroken = Run::read(&out).unwrap();
        unbroken.check().unwrap();
        Self { name, job, ticks, unbroken, folder }
    }

    pub(super) fn is_on_shares(&self) -> bool {
        self.job.training_roster().protect == Some("both")
    }

    pub(super) fn nodes(&self) -> usize {
        self.job.training_roster().ids().count()
    }

    /// A new attempt makes its transfers anew, so on shares the traffic may differ.
    fn summary(&self, out: &Path) -> Option<serde_json::Value> {
        let mut summary: serde_json::Value = serde_json::from_slice(&fs::read(out.join("summary.json")).ok()?).ok()?;
        if self.is_on_shares() {
            summary["traffic"].take();
        }
        Some(summary)
    }

    /// Runs the job under the plan's faults, and holds its results against the unbroken run's.
    pub(super) fn judge(&self, plan: &Plan) -> Result<Ending, String> {
        let out = disk::folder();
        let ending = world::run_with_faults(&self.job, out.path(), plan)?;
        self.check(out.path()).map(|()| ending)
    }

    /// Whether `out` holds the unbroken run's results. The logs' `end` records hold the digests.
    fn check(&self, out: &Path) -> Result<(), String> {
        let run = Run::read(out).map_err(|fault| format!("the logs cannot be read: {fault}"))?;
        run.check().map_err(|fault| format!("the logs fail their check: {fault}"))?;
        run.compare(&self.unbroken).map_err(|fault| format!("the logs are not the unbroken run's: {fault}"))?;
        let unbroken = self.folder.path().join("unbroken");
        if fs::read(out.join("predictions.csv")).ok() != fs::read(unbroken.join("predictions.csv")).ok() {
            return Err("predictions.csv is not the unbroken run's".into());
        }
        if self.summary(out) != self.summary(&unbroken) {
            return Err("summary.json is not the unbroken run's".into());
        }
        Ok(())
    }
}

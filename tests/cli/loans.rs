//! A seeded table of loans in two parts, for tests that spoil it in one way.

use serde_json::Value;

use crate::program::{Ended, Folder};
use crate::tables::rewrite;

pub const KINDS: [&str; 4] = ["linear", "scorecard", "trees", "mlp"];
pub const PAY: usize = 1;
pub const DEBT: usize = 2;
pub const OWNER: usize = 3;
pub const TIER: usize = 4;

/// `bank.csv` has `id,late,part,years`, and `shop.csv` has `id,pay,debt,owner,tier`. Row n is on line n + 2.
pub fn loans(kind: &str) -> Folder {
    let (folder, mut draws) = (Folder::new(), fastrand::Rng::with_seed(3));
    let [mut bank, mut shop] = ["id,late,part,years\n", "id,pay,debt,owner,tier\n"].map(String::from);
    for row in 0..600 {
        let (years, pay, debt) = (draws.u32(20..70), draws.u32(2000..6000), draws.u32(0..9) * 100);
        let (owner, tier) = (draws.bool(), draws.usize(..3));
        let risk = f64::from(debt) / 400.0 - f64::from(pay) / 1000.0 - f64::from(years) / 40.0 - f64::from(owner);
        let late = if risk + [1.5, 0.0, 0.7][tier] + 3.0 * draws.f64() > -2.4 { "yes" } else { "no" };
        let part = ["train", "train", "train", "validation", "test"][row % 5];
        bank += &format!("L{row:03},{late},{part},{years}\n");
        shop +=
            &format!("L{row:03},{pay},{debt},{},{}\n", ["False", "True"][usize::from(owner)], ["a", "b", "c"][tier]);
    }
    folder.write("bank.csv", bank);
    folder.write("shop.csv", shop);
    let steps = match kind {
        "trees" => "steps = 15",
        "mlp" => "steps = 150",
        _ => "",
    };
    let job = format!(
        "[model]\nkind = '{kind}'\n[train]\n{steps}\n[privacy]\nprotect = 'none'\n\
         [coordinator]\ndata = 'bank.csv'\nid = 'id'\nlabel = 'late'\nsplit = 'part'\n\
         [[worker]]\nname = 'shop'\nrole = 'worker-feature'\ndata = 'shop.csv'\nid = 'id'\n"
    );
    folder.write("job.toml", job);
    folder
}

/// Adds a line to the worker's part of the job.
pub fn set(folder: &Folder, line: &str) {
    folder.write("job.toml", format!("{}{line}\n", folder.read("job.toml")));
}

/// Adds a line to the coordinator's part.
pub fn set_own(folder: &Folder, line: &str) {
    folder.edit("job.toml", "label = 'late'", &format!("label = 'late'\n{line}"));
}

/// The levels of protection that a kind of model has.
pub fn levels(kind: &str) -> &[&str] {
    if kind == "mlp" { &["none"] } else { &["none", "labels", "both"] }
}

pub fn protect(folder: &Folder, level: &str) {
    let job = folder.read("job.toml");
    folder.edit(
        "job.toml",
        job.lines().find(|line| line.starts_with("protect")).unwrap(),
        &format!("protect = '{level}'"),
    );
}

/// Gives each cell of a column the text that `new` makes of its row's number and its old text.
pub fn change(folder: &Folder, table: &str, column: usize, new: impl Fn(usize, &str) -> String) {
    rewrite(folder, table, |rows| {
        rows[1..].iter_mut().zip(0..).for_each(|(row, at)| row[column] = new(at, &row[column]))
    });
}

/// Puts `text` in one of every `period` cells of a column.
pub fn scatter(folder: &Folder, table: &str, column: usize, period: usize, text: &str) {
    change(folder, table, column, |row, old| if row % period == 1 { text } else { old }.into());
}

pub struct Outcome {
    pub summary: Value,
    said: String,
}

impl Outcome {
    #[track_caller]
    pub fn of(ended: Ended) -> Self {
        let Ended { stdout, stderr, .. } = ended.succeeded();
        Self { summary: serde_json::from_str(&stdout).unwrap(), said: stderr }
    }

    pub fn auc(&self) -> f64 {
        self.summary["test"]["auc"].as_f64().unwrap()
    }

    pub fn warns(&self, parts: &[&str]) -> bool {
        self.said.lines().any(|line| line.contains("warning") && parts.iter().all(|part| line.contains(part)))
    }

    #[track_caller]
    pub fn warning(self, parts: &[&str]) -> Self {
        assert!(self.warns(parts), "no warning with {parts:?} in: {}", self.said);
        self
    }
}

/// Trains into `run`, afresh.
#[track_caller]
pub fn train(folder: &Folder) -> Outcome {
    let _ = std::fs::remove_dir_all(folder.path("run"));
    Outcome::of(folder.run("train job.toml --out run --json"))
}

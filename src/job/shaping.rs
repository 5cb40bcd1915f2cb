//! One job with another `[model]` and `[train]`: for a standing worker's run, a run of a search, or screening.

use base::error::{Error, Result};
use base::files;
use base::node::NodeId;
use table::Pick;
use toml::{Table, Value};

use super::Job;
use super::file::{Leeway, SHAPING};
use super::party_files::party_table;
use crate::family::screen;
use crate::protocol::crew::members;

impl Job {
    /// The file as it was read, with this `shaping` in place of its own.
    fn written_with(&self, mut shaping: Table) -> Table {
        let mut written = self.written.clone();
        for section in SHAPING {
            written.remove(section);
            written.extend(shaping.remove_entry(section));
        }
        written
    }

    fn rebuilt(&self, written: Table, leeway: Leeway) -> Result<Self> {
        let mut job = Self::of_table(written, &self.path, leeway)?;
        job.lists_lines = self.lists_lines;
        self.replaced.iter().try_for_each(|(node, path)| job.replace_table(*node, path))?;
        Ok(job)
    }

    pub(super) fn reshaped(&self, shaping: Table) -> Result<Self> {
        self.rebuilt(self.written_with(shaping), self.leeway)
    }

    /// For a standing worker, whose own keys may be for another kind of model than the coordinator has chosen.
    pub(super) fn as_ordered(&self, shaping: Table) -> Result<Self> {
        self.rebuilt(self.written_with(shaping), Leeway::IDLE_KEYS)
    }

    /// Screening takes default trees with the job's loss, and all the partners' columns. It is on shares at any level.
    pub(crate) fn for_screening(&self) -> Result<Self> {
        self.check_partners()?;
        let mut model = self.shaping.get("model").and_then(Value::as_table).cloned().unwrap_or_default();
        model.retain(|key, _| ["loss", "power"].contains(&key));
        let mut written = self.written_with(Table::from_iter([("model".into(), model.into())]));
        if let Some(privacy) = written.get_mut("privacy").and_then(Value::as_table_mut) {
            privacy.retain(|key, _| ["ids", "crowd"].contains(&key));
        }
        for partner in members(self.partners()) {
            let Some(Value::Table(section)) = party_table(&mut written, partner) else { continue };
            section.retain(|key, _| !["edges", "min_leaf"].contains(&key));
            section.insert("bins".into(), (screen::BINS as i64).into());
        }
        self.rebuilt(written, Leeway::IDLE_KEYS)
    }

    /// A worker's `until`, if that day is over.
    pub(crate) fn day_passed(&self, node: NodeId) -> Option<jiff::civil::Date> {
        self.terms(node).until.filter(|&until| crate::ledger::date_of(jiff::Timestamp::now()) > until)
    }

    pub(crate) fn check_partners(&self) -> Result<()> {
        let problem = "it has no partner's table. `cotangent init --add TABLE` adds one";
        if self.partners() == 0 { Err(Error::input(problem).within(self.path.display())) } else { Ok(()) }
    }

    /// Those that `use` lists for a party.
    pub(super) fn used_columns(&self, node: NodeId) -> &[Pick] {
        self.table(node).and_then(|table| table.layout.only.as_deref()).unwrap_or_default()
    }

    /// The job as a file that works from any folder.
    pub(super) fn movable_text(&self) -> Result<String> {
        let folder = std::path::absolute(files::folder_of(&self.path))
            .map_err(|error| Error::reading_failed(&self.path, error))?;
        let anchor = |section: &mut Value, key: &str, usual: Option<String>| {
            let path = section.get(key).and_then(Value::as_str).map(String::from).or(usual);
            if let Some((section, path)) = section.as_table_mut().zip(path) {
                section.insert(key.into(), folder.join(path).display().to_string().into());
            }
        };
        let mut written = self.written.clone();
        for node in self.scoring_roster().ids() {
            let Some(section) = party_table(&mut written, node) else { continue };
            anchor(section, "data", None);
            anchor(section, "secret_key", section.get("key").map(|_| format!("{}.key", self.name(node))));
        }
        written.get_mut("model").into_iter().for_each(|model| anchor(model, "file", None));
        if let Some((privacy, noise)) = written.get_mut("privacy").zip(self.label_noise.as_ref()) {
            anchor(privacy, "secret", noise.secret.path.file_name().map(|name| name.display().to_string()));
        }
        Ok(written.to_string())
    }
}

//! The job file's tables `[coordinator]` and `[[worker]]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use autodiff::circuit::WORKER_LIMIT;
use base::error::{Error, Result};
use link::keys::PublicKey;
use link::{ListedKey, Role};
use serde::Deserialize;
use table::{self, DateOrder, Decimal, Layout, Version};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::idle::IdleSettings;
use super::table_keys::{ClassName, IdColumns, Marker, NamedCharset};
use crate::family::{Participant, PartyTerms};
use crate::job::settings::{BINS, usable_bins};
use crate::objective::LabelTask;
use crate::runtime::COORDINATOR_NAME;

/// The most bytes in a party's name.
pub(super) const NAME_LIMIT: usize = 100;

/// The table `[coordinator]`, or one `[[worker]]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PartyTable {
    pub(super) name: Option<String>,
    role: Option<Role>,
    pub(super) address: Option<String>,
    key: Option<PublicKey>,
    secret_key: Option<PathBuf>,
    pub(super) data: Option<PathBuf>,
    pub(super) id: Option<IdColumns>,
    pub(super) label: Option<String>,
    pub(super) task: Option<LabelTask>,
    pub(super) split: Option<String>,
    positive: Option<ClassName>,
    pub(super) weight: Option<String>,
    pub(super) time: Option<String>,
    #[serde(default)]
    ignore: Vec<String>,
    #[serde(default)]
    categorical: Vec<String>,
    #[serde(default)]
    numeric: Vec<String>,
    decimal: Option<Decimal>,
    dates: Option<DateOrder>,
    encoding: Option<NamedCharset>,
    sheet: Option<String>,
    #[serde(default)]
    missing: Vec<Marker>,
    bins: Option<usize>,
    #[serde(default)]
    monotone: BTreeMap<String, i8>,
    hidden: Option<Vec<usize>>,
    min_leaf: Option<f64>,
    /// A worker's own terms, which only its own node reads.
    pub(super) min_overlap: Option<usize>,
    #[serde(default)]
    pub(super) explain: bool,
    pub(super) quota: Option<u64>,
    pub(super) repeats: Option<u32>,
}

impl PartyTable {
    /// How to read its table, with `verbatim` columns that are not features.
    pub(super) fn layout(&self, version: Version, verbatim: Vec<String>) -> Layout {
        let Self { ignore, categorical, numeric, decimal, dates, sheet, .. } = self.clone();
        let (id, charset) = (self.id_columns().to_vec(), self.encoding.map(|named| named.0));
        let missing = self.missing.iter().map(Marker::text).collect();
        Layout { version, id, verbatim, ignore, categorical, numeric, decimal, dates, charset, sheet, missing }
    }

    /// The new table may be of another format, which has no use for some settings.
    pub(super) fn replace_table(&mut self, path: &Path) {
        self.data = Some(path.into());
        self.sheet.take_if(|_| !table::is_workbook(path));
        self.encoding.take_if(|_| !table::is_text(path));
    }

    /// The columns that training reads, but not as features.
    pub(super) fn special_columns(&self) -> Vec<String> {
        [&self.label, &self.split, &self.weight, &self.time].into_iter().flatten().cloned().collect()
    }

    pub(super) fn positive(&self) -> Option<String> {
        self.positive.as_ref().map(ClassName::text)
    }

    pub(super) fn terms(&self) -> PartyTerms {
        let Self { min_leaf, bins, monotone, hidden, .. } = self.clone();
        PartyTerms { min_leaf, bins: bins.map(usable_bins), monotone, hidden }
    }

    fn id_columns(&self) -> &[String] {
        self.id.as_ref().map_or(&[], IdColumns::names)
    }

    /// The checks on what any party may have.
    fn check_common(&self) -> std::result::Result<(), String> {
        if let Some(bins) = self.bins.filter(|bins| !BINS.contains(bins)) {
            return Err(format!("`bins` is {bins}; it must be from {} to {}", BINS.start(), BINS.end()));
        }
        if let Some((name, direction)) = self.monotone.iter().find(|(_, direction)| !(-1..=1).contains(*direction)) {
            return Err(format!("`monotone` has {name:?} = {direction}; give 1 for rising, or -1 for falling"));
        }
        let names = self.id_columns();
        if self.id.is_some() && (names.is_empty() || BTreeSet::from_iter(names).len() < names.len()) {
            return Err("`id` must list one column or more, and each once".into());
        }
        Ok(())
    }

    pub(super) fn find_idle(&self, idle: &mut IdleSettings) {
        if self.data.is_none() {
            let keys = [
                ("id", self.id.is_some()),
                ("ignore", !self.ignore.is_empty()),
                ("categorical", !self.categorical.is_empty()),
                ("numeric", !self.numeric.is_empty()),
                ("decimal", self.decimal.is_some()),
                ("dates", self.dates.is_some()),
                ("encoding", self.encoding.is_some()),
                ("sheet", self.sheet.is_some()),
                ("missing", !self.missing.is_empty()),
                ("min_overlap", self.min_overlap.is_some()),
                ("min_leaf", self.min_leaf.is_some()),
                ("bins", self.bins.is_some()),
                ("monotone", !self.monotone.is_empty()),
                ("hidden", self.hidden.is_some()),
                ("explain", self.explain),
                ("quota", self.quota.is_some()),
                ("repeats", self.repeats.is_some()),
            ];
            idle.add(&keys, format!("on {}, which has no `data`", self.name.as_deref().unwrap_or_default()));
        }
    }

    fn check_coordinator(&self) -> std::result::Result<Participant, String> {
        required([("data", self.data.is_some()), ("id", self.id.is_some()), ("label", self.label.is_some())])?;
        if self.role.is_some_and(|role| role != Role::Coordinator)
            || self.name.as_ref().is_some_and(|name| name != COORDINATOR_NAME)
        {
            return Err("its `name` and `role` are always \"coordinator\"; remove them".into());
        }
        let misplaced = [
            ("min_overlap", self.min_overlap.is_some()),
            ("min_leaf", self.min_leaf.is_some()),
            ("hidden", self.hidden.is_some()),
            ("explain", self.explain),
            ("quota", self.quota.is_some()),
            ("repeats", self.repeats.is_some()),
        ];
        if let Some((key, _)) = misplaced.into_iter().find(|(_, given)| *given) {
            return Err(format!("`{key}` belongs under a [[worker]]"));
        }
        self.check_common()?;
        if self.time.is_some() && self.split.is_some() {
            return Err("`time` and `split` both decide which rows are held out. Keep one".into());
        }
        let named = [self.id_columns(), &self.special_columns()].concat();
        if BTreeSet::from_iter(&named).len() < named.len() {
            return Err("`id`, `label` and `split` must be different columns, as must `weight` and `time`".into());
        }
        Ok(Participant { name: COORDINATOR_NAME.into(), role: Role::Coordinator, has_table: true })
    }

    fn check_worker(&self) -> std::result::Result<Participant, String> {
        let role = self.role.filter(|&role| role != Role::Coordinator);
        let role = role.ok_or("`role` must be \"worker-feature\" or \"worker-model\"")?;
        let (name, table) = (self.name.clone().unwrap_or_default(), self.data.is_some());
        required([
            ("name", !name.is_empty()),
            ("data", table || role == Role::WorkerModel),
            ("id", self.id.is_some() || !table),
        ])?;
        check_name(&name)?;
        self.check_common()?;
        if self.repeats == Some(0) {
            return Err("`repeats` counts the first time too, so it must be at least 1".into());
        }
        if let Some(floor) = self.min_leaf.filter(|floor| !(0.0..=1e9).contains(floor)) {
            return Err(format!("`min_leaf` is {floor}; it must be from 0 to 1e9"));
        }
        let misplaced = [
            ("address", self.address.is_some()),
            ("label", self.label.is_some()),
            ("task", self.task.is_some()),
            ("split", self.split.is_some()),
            ("positive", self.positive.is_some()),
            ("weight", self.weight.is_some()),
            ("time", self.time.is_some()),
        ];
        match misplaced.into_iter().find(|(_, given)| *given) {
            Some((key, _)) => Err(format!("`{key}` belongs under [coordinator]")),
            None => Ok(Participant { name, role, has_table: table }),
        }
    }
}

/// Letters and digits, with the marks and joiners that many scripts spell them with.
pub(super) fn is_part_of_word(letter: char) -> bool {
    letter.is_alphanumeric() || is_combining_mark(letter) || matches!(letter, '\u{200c}' | '\u{200d}')
}

/// Names with one such form would be one file on some file systems.
pub(super) fn file_form(name: &str) -> String {
    name.nfc().collect::<String>().to_lowercase()
}

pub(super) fn check_name(name: &str) -> std::result::Result<(), String> {
    let plain = |letter: char| is_part_of_word(letter) || "-_. ".contains(letter);
    if !(1..=NAME_LIMIT).contains(&name.len()) || !name.chars().all(plain) || name.starts_with(['.', ' ']) {
        return Err(format!(
            "`name` is used for files: give up to {NAME_LIMIT} bytes of letters, digits, spaces, -, _ or inner dots"
        ));
    }
    Ok(())
}

/// Checks the parties' tables, which go by node.
pub(super) fn participants(parties: &[PartyTable]) -> Result<Vec<Participant>> {
    let (coordinator, workers) = parties.split_first().expect("a job has a coordinator");
    if !(1..=WORKER_LIMIT).contains(&workers.len()) {
        return Err(Error::input(format!(
            "it has {} [[worker]] tables; a job takes from 1 to {WORKER_LIMIT}. `cotangent init --add TABLE` adds one.",
            workers.len()
        )));
    }
    let mut checked =
        vec![coordinator.check_coordinator().map_err(|problem| Error::input(problem).within("[coordinator]"))?];
    for (number, worker) in (1..).zip(workers) {
        let refuse = |problem| Error::input(problem).within(format!("[[worker]] {number}"));
        checked.push(worker.check_worker().map_err(refuse)?);
    }
    let mut names = BTreeSet::new();
    match checked.iter().find(|party| !names.insert(file_form(&party.name))) {
        Some(party) => Err(Error::input(format!("two parties are named {:?}. Give each its own `name`.", party.name))),
        None => Ok(checked),
    }
}

/// Every party's key, or none.
pub(super) fn listed_keys(
    parties: &[PartyTable],
    participants: &[Participant],
    folder: &Path,
) -> std::result::Result<Vec<ListedKey>, String> {
    let mut keys: Vec<ListedKey> = Vec::new();
    if parties.iter().all(|party| party.key.is_none() && party.secret_key.is_none()) {
        return Ok(keys);
    }
    for (party, Participant { name, .. }) in parties.iter().zip(participants) {
        let public = party
            .key
            .ok_or_else(|| format!("{name} has no `key`. Give every party one from `cotangent keygen`, or none"))?;
        if let Some(other) = keys.iter().find(|other| other.public == public) {
            return Err(format!("{} and {name} have the same `key`. Each party makes its own", other.name));
        }
        let secret = folder.join(party.secret_key.clone().unwrap_or_else(|| format!("{name}.key").into()));
        keys.push(ListedKey { name: name.clone(), public, secret });
    }
    Ok(keys)
}

fn required(keys: [(&str, bool); 3]) -> std::result::Result<(), String> {
    keys.into_iter().find(|(_, given)| !given).map_or(Ok(()), |(key, _)| Err(format!("`{key}` is missing")))
}

//! The job file's sections `[coordinator]` and `[[worker]]` as they are written, and their checks.

use crate::protocol::crew::Crew;
use base::node::NodeId;
use link::{RelayAddress, Way};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use table::Workers;

use base::error::{Error, Result};
use link::keys::PublicKey;
use link::{ListedKey, Role};
use serde::Deserialize;
use table::{DateOrder, Decimal, Escape, IdForm, Layout};

use super::idle::{first_given, refuse_idle};
use super::names::check_name;
use super::roles::{Coordinator, JudgedRows, TableFile, TrainedRows, Worker};
use super::settings::{BINS, usable_bins};
use super::table_keys::{ClassName, Edge, IdColumns, LastDay, Marker, NamedCharset, OtherIds};
use super::terms::Terms;
use crate::family::{Participant, PartySettings, Protect};
use crate::objective::LabelTask;
use crate::runtime::COORDINATOR_NAME;

/// A byte holds their bins, that of missing values, and its code for none.
const EDGE_LIMIT: usize = 253;

/// One section, with the keys of either role, so that a misplaced key can be named as such.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    pub(super) name: Option<String>,
    role: Option<Role>,
    address: Option<String>,
    relay: Option<RelayAddress>,
    key: Option<PublicKey>,
    secret_key: Option<PathBuf>,
    data: Option<PathBuf>,
    pub(super) id: Option<IdColumns>,
    id_form: Option<IdForm>,
    #[serde(default)]
    other_ids: OtherIds,
    rows: Option<TrainedRows>,
    label: Option<String>,
    task: Option<LabelTask>,
    split: Option<String>,
    positive: Option<ClassName>,
    weight: Option<String>,
    exposure: Option<String>,
    time: Option<String>,
    evaluate: Option<JudgedRows>,
    #[serde(default)]
    ignore: Vec<String>,
    #[serde(default)]
    categorical: Vec<String>,
    #[serde(default)]
    numeric: Vec<String>,
    decimal: Option<Decimal>,
    dates: Option<DateOrder>,
    encoding: Option<NamedCharset>,
    escape: Option<Escape>,
    merge_columns: Option<bool>,
    sheet: Option<String>,
    #[serde(default)]
    missing: Vec<Marker>,
    bins: Option<usize>,
    #[serde(default)]
    monotone: BTreeMap<String, i8>,
    #[serde(default)]
    edges: BTreeMap<String, Vec<Edge>>,
    hidden: Option<Vec<usize>>,
    min_leaf: Option<f64>,

    min_overlap: Option<u64>,
    sums: Option<u64>,
    max_inputs: Option<u64>,
    runs: Option<u64>,
    until: Option<LastDay>,
    max_classes: Option<u64>,
    max_models: Option<u64>,
    max_ids: Option<u64>,
    #[serde(default)]
    explain: bool,
    quota: Option<u64>,
    lead: Option<bool>,
    repeats: Option<u64>,
}

fn required<T>(key: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::input(format!("`{key}` is missing")))
}

impl Section {
    fn coordinator_keys(&self) -> [(&str, bool); 11] {
        [
            ("relay", self.relay.is_some()),
            ("rows", self.rows.is_some()),
            ("address", self.address.is_some()),
            ("label", self.label.is_some()),
            ("task", self.task.is_some()),
            ("split", self.split.is_some()),
            ("positive", self.positive.is_some()),
            ("weight", self.weight.is_some()),
            ("exposure", self.exposure.is_some()),
            ("time", self.time.is_some()),
            ("evaluate", self.evaluate.is_some()),
        ]
    }

    fn worker_keys(&self) -> [(&str, bool); 9] {
        [
            ("lead", self.lead == Some(true)),
            ("max_classes", self.max_classes.is_some()),
            ("max_models", self.max_models.is_some()),
            ("max_ids", self.max_ids.is_some()),
            ("min_leaf", self.min_leaf.is_some()),
            ("hidden", self.hidden.is_some()),
            ("explain", self.explain),
            ("quota", self.quota.is_some()),
            ("repeats", self.repeats.is_some()),
        ]
    }

    fn table_keys(&self) -> [(&str, bool); 19] {
        [
            ("id", self.id.is_some()),
            ("id_form", self.id_form.is_some()),
            ("other_ids", !self.other_ids.0.is_empty()),
            ("ignore", !self.ignore.is_empty()),
            ("categorical", !self.categorical.is_empty()),
            ("numeric", !self.numeric.is_empty()),
            ("decimal", self.decimal.is_some()),
            ("dates", self.dates.is_some()),
            ("encoding", self.encoding.is_some()),
            ("escape", self.escape.is_some()),
            ("merge_columns", self.merge_columns.is_some()),
            ("sheet", self.sheet.is_some()),
            ("missing", !self.missing.is_empty()),
            ("bins", self.bins.is_some()),
            ("monotone", !self.monotone.is_empty()),
            ("edges", !self.edges.is_empty()),
            ("min_overlap", self.min_overlap.is_some()),
            ("sums", self.sums.is_some()),
            ("max_inputs", self.max_inputs.is_some()),
        ]
    }

    /// `folder` is the job's.
    fn table(&self, folder: &Path) -> Result<TableFile> {
        let path = folder.join(required("data", self.data.as_ref())?);
        let id = required("id", self.id.as_ref())?.names().to_vec();
        if id.is_empty() || BTreeSet::from_iter(&id).len() < id.len() {
            return Err(Error::input("`id` must list one column or more, and each once"));
        }
        let id_form = self.id_form.unwrap_or_default();
        if id_form.is_unmistakable() && id.len() > 1 {
            return Err(Error::input("this `id_form` is for an `id` of one column. List the other under `other_ids`"));
        }
        if let Some((name, _)) = self.other_ids.0.iter().find(|(name, _)| id == [name.clone()]) {
            return Err(Error::input(format!("{name:?} is the `id`, so leave it out of `other_ids`")));
        }
        let layout = Layout {
            id,
            id_form,
            other_ids: self.other_ids.0.clone(),
            ignore: self.ignore.clone(),
            categorical: self.categorical.clone(),
            numeric: self.numeric.clone(),
            decimal: self.decimal,
            dates: self.dates,
            charset: self.encoding.map(|named| named.0),
            escape: self.escape,
            merges_columns: self.merge_columns == Some(true),
            sheet: self.sheet.clone(),
            missing: self.missing.iter().map(Marker::text).collect(),
            ..Layout::default()
        };
        Ok(TableFile { path, layout })
    }

    fn settings(&self) -> Result<PartySettings> {
        let of_column =
            |(name, edges): (&String, &Vec<Edge>)| (name.clone(), Vec::from_iter(edges.iter().map(|edge| edge.0)));
        let edges = BTreeMap::from_iter(self.edges.iter().map(of_column));
        let are_usable = |edges: &[f64]| (1..=EDGE_LIMIT).contains(&edges.len()) && edges.is_sorted_by(|a, b| a < b);
        let problem = if let Some(bins) = self.bins.filter(|bins| !BINS.contains(bins)) {
            format!("`bins` is {bins}; it must be from {} to {}", BINS.start(), BINS.end())
        } else if let Some((name, direction)) =
            self.monotone.iter().find(|(_, direction)| !(-1..=1).contains(*direction))
        {
            format!("`monotone` has {name:?} = {direction}; give 1 for rising, or -1 for falling")
        } else if let Some((name, _)) = edges.iter().find(|(_, edges)| !are_usable(edges)) {
            format!("the `edges` of {name:?} must be from 1 to {EDGE_LIMIT} values, each above the one before")
        } else if let Some(floor) = self.min_leaf.filter(|floor| !(0.0..=1e9).contains(floor)) {
            format!("`min_leaf` is {floor}; it must be from 0 to 1e9")
        } else {
            let (monotone, hidden) = (self.monotone.clone(), self.hidden.clone());
            return Ok(PartySettings {
                min_leaf: self.min_leaf,
                bins: self.bins.map(usable_bins),
                monotone,
                edges,
                hidden,
            });
        };
        Err(Error::input(problem))
    }

    fn terms(&self, protect: Protect, section: &'static str) -> Terms {
        let Self {
            explain, sums, max_inputs, min_overlap, runs, max_classes, max_models, max_ids, quota, repeats, ..
        } = *self;
        let until = self.until.map(|day| day.0);
        Terms {
            protect,
            section,
            explain,
            sums,
            max_inputs,
            min_overlap,
            runs,
            until,
            max_classes,
            max_models,
            max_ids,
            quota,
            repeats,
        }
    }

    pub(super) fn coordinator(
        &self,
        folder: &Path,
        protect: Protect,
        lacks_label: bool,
    ) -> Result<(Participant, Coordinator)> {
        let coordinator = Coordinator {
            table: self.table(folder)?,
            label: required("label", self.label.clone().or(lacks_label.then(String::new)))?,
            task: self.task,
            positive: self.positive.as_ref().map(ClassName::text),
            split: self.split.clone(),
            weight: self.weight.clone(),
            exposure: self.exposure.clone(),
            time: self.time.clone(),
            evaluate: self.evaluate.unwrap_or_default(),
            rows: self.rows,
            settings: self.settings()?,
            terms: self.terms(protect, "[coordinator]"),
        };
        let is_renamed = self.role.is_some_and(|role| role != Role::Coordinator)
            || self.name.as_ref().is_some_and(|name| name != COORDINATOR_NAME);
        let named = [coordinator.table.layout.id.clone(), coordinator.special_columns()].concat();
        let problem = if is_renamed {
            "its `name` and `role` are always \"coordinator\"; remove them".into()
        } else if let Some(key) = first_given(&self.worker_keys()) {
            format!("`{key}` belongs under a [[worker]]")
        } else if self.time.is_some() && self.split.is_some() {
            "`time` and `split` both decide which rows are held out. Keep one".into()
        } else if BTreeSet::from_iter(&named).len() < named.len() {
            "`id`, `label` and `split` must be different columns, as must `weight`, `exposure` and `time`".into()
        } else {
            return Ok((
                Participant { name: COORDINATOR_NAME.into(), role: Role::Coordinator, has_table: true },
                coordinator,
            ));
        };
        Err(Error::input(problem))
    }

    pub(super) fn worker(&self, folder: &Path, protect: Protect) -> Result<(Participant, Worker)> {
        let role = self.role.filter(|&role| role != Role::Coordinator);
        let role = role.ok_or_else(|| Error::input("`role` must be \"worker-feature\" or \"worker-model\""))?;
        let name = required("name", self.name.clone().filter(|name| !name.is_empty()))?;
        check_name(&name).map_err(Error::input)?;
        if let Some(key) = first_given(&self.coordinator_keys()) {
            return Err(Error::input(format!("`{key}` belongs under [coordinator]")));
        }
        let has_table = self.data.is_some() || role == Role::WorkerFeature;
        if !has_table {
            refuse_idle(
                &[&self.table_keys()[..], &self.worker_keys()].concat(),
                format!("on {name}, which has no `data`"),
            )?;
        }
        if self.repeats == Some(0) {
            return Err(Error::input("`repeats` counts the first time too, so it must be at least 1"));
        }
        let terms = self.terms(protect, "its [[worker]]");
        let table = has_table.then(|| self.table(folder)).transpose()?;
        Ok((Participant { name, role, has_table }, Worker { table, settings: self.settings()?, terms }))
    }
}

/// Where the parties meet: at the coordinator's address, or at a relay. That may stand at the `top` of the job too.
pub(super) fn way(top: Option<RelayAddress>, coordinator: &Section, has_keys: bool) -> Result<(Option<String>, Way)> {
    let problem = match (top.iter().chain(&coordinator.relay).collect::<Vec<_>>().as_slice(), &coordinator.address) {
        ([], address) => return Ok((address.clone(), Way::default())),
        ([relay], None) if has_keys => {
            return Ok((Some(relay.to_string()), Way { is_relayed: true, ..Way::default() }));
        }
        ([_], None) => RelayAddress::NEEDS_KEYS,
        ([_], Some(_)) => "`relay` takes the place of the coordinator's `address`. Keep one",
        _ => "`relay` is given twice. Keep one",
    };
    Err(Error::input(problem))
}

/// The first worker with a table leads, unless another's section says so.
pub(super) fn crew(workers: &[Section], participants: &[Participant]) -> Result<Crew> {
    let all = NodeId::all(workers.len()).skip(1).zip(workers).filter(|&(node, _)| participants[node].has_table);
    let mut named = all.clone().filter(|(_, section)| section.lead == Some(true)).map(|(node, _)| node);
    let willing = all.clone().find(|(_, section)| section.lead != Some(false)).map(|(node, _)| node);
    let lead = match (named.next(), named.next(), all.clone().next()) {
        (_, _, None) => return Ok(Crew::default()),
        (Some(first), Some(second), _) => {
            let [first, second] = [first, second].map(|node| &participants[node].name);
            return Err(Error::input(format!("{first} and {second} both have `lead = true`. Keep one")));
        }
        (named, ..) => named
            .or(willing)
            .ok_or_else(|| Error::input("every worker with a table has `lead = false`, and one must lead"))?,
    };
    Ok(Crew { lead, followers: all.map(|(node, _)| node.bit()).sum::<Workers>() & !lead.bit() })
}

/// Every party's key, or none.
pub(super) fn listed_keys(
    parties: &[&Section],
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

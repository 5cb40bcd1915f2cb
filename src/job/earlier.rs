//! What earlier releases stored, turned into today's form. The rules by which they read cells are in `table`.

use std::path::Path;
use std::sync::Arc;

use base::files;
use cotangent_verify::Log;
use cotangent_verify::record::Record;
use serde_json::{Value, json};
use table::{Preprocessor, Profile, Rules};

use super::description::{Reading, Reference};
use super::{identity, summary};
use crate::runtime::log::RELEASE;

/// A shard without a profile was trained by a job of version 1, whose rules go on reading its cells.
pub(super) fn reading(preprocessor: Preprocessor, profile: Option<Profile>) -> Reading {
    let preprocessor = if profile.is_some() { preprocessor } else { preprocessor.with_first_rules() };
    Reading { preprocessor: preprocessor.into(), profile: profile.map(Arc::new) }
}

/// The networks of such jobs kept nothing of their training.
pub(super) fn reference(stored: Option<Reference>, has_class_weights: bool) -> Reference {
    stored.unwrap_or(Reference { is_reweighted: has_class_weights, ..Reference::default() })
}

/// The rules that a run goes on under. `unnamed` is its identity, if a release that did not name itself began it.
pub(super) fn rules(unnamed: Option<&Value>) -> Rules {
    unnamed.map_or(Rules::default(), |identity| if is_of_first_form(identity) { Rules::First } else { Rules::Second })
}

/// Whether a training run with this identity was begun by a job of version 1.
fn is_of_first_form(identity: &Value) -> bool {
    identity.get("version").is_none()
}

/// The identity of a run that a release before 0.3.0 began, as a job with the `current` one would have it. Such a run goes on with
/// shared ids and matched rows, whatever the job says of those.
pub(super) fn identity(stored: Value, current: &Value) -> Value {
    let mut identity = in_second_form(stored);
    if identity["privacy"].is_object() {
        identity["privacy"]["ids"] = current["privacy"]["ids"].clone();
        identity["rows"] = current["rows"].clone();
    }
    identity::without_unset(identity)
}

/// Such a run listed its parties with its model, and wrote out what was not set.
fn in_second_form(mut stored: Value) -> Value {
    let is_first = is_of_first_form(&stored);
    let model = stored.get_mut("model").and_then(Value::as_object_mut);
    let Some(parties) = model.and_then(|model| model.remove("seats")).filter(|_| is_first) else { return stored };
    stored["parties"] = parties;
    stored["version"] = identity::FORM.into();
    forget_idle_settings(&mut stored);
    identity::without_unset(stored)
}

/// Such a job could have settings without effect, which today's job must leave out.
fn forget_idle_settings(identity: &mut Value) {
    if !identity["train"].is_object() {
        return;
    }
    if identity["train"]["optimizer"] != "entropy-boost" {
        identity["train"]["temperature"].take();
    }
    if identity["train"]["optimizer"] == "genetic" {
        identity["train"]["penalty"].take();
    }
    let model = &mut identity["model"];
    if model["kind"] == "circuit" {
        model["top"] = json!([]);
    }
    if model["hidden"] == json!([]) && model["top"] == json!([]) && model["own_hidden"].is_null() {
        model["activation"] = "relu".into();
    }
}

/// The releases that worked on the `run` with this `log`, unless this one did it all.
pub(crate) fn other_releases(run: &Path, log: &Log) -> Option<Vec<String>> {
    let named = |record: &Record| if let Record::Release { version } = record { Some(version.clone()) } else { None };
    let mut releases = Vec::from_iter(log.records().filter_map(named));
    if log.records().nth(1).and_then(named).is_none() {
        releases.insert(0, unnamed_release(run, releases.is_empty()).into());
    }
    releases.iter().any(|release| release != RELEASE).then_some(releases)
}

/// The first two releases did not name themselves. If one of them `has_finished` the run, its summary tells which.
fn unnamed_release(run: &Path, has_finished: bool) -> &'static str {
    let summary = files::read_json::<Value>(&run.join(summary::FILE_NAME)).ok().filter(|_| has_finished);
    match summary.map(|summary| summary.get("kind").or(summary.get("invalid")).is_some()) {
        Some(true) => "0.2.0",
        Some(false) => "0.1.0",
        None => "0.1.0 or 0.2.0",
    }
}

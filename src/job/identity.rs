//! A run's identity: what the parties must agree on, and what a resumed run must keep.
//!
//! The identity stands in every log's first record, so digests cover it. Each key is therefore written out, and no
//! struct's layout decides it. What is not set is left out, so a new setting changes no earlier run's identity.
//!
//! How a party reads, bins and constrains its columns is its own affair, and class names stay private, so neither is
//! here. Nor is `protect`, which changes no result.

use base::node::NodeId;
use link::Node;
use serde_json::{Value, json};

use super::Job;
use super::settings::IdPrivacy;
use crate::family::{Participant, Protect};
use crate::objective::{ClassWeights, LabelTask};
use crate::runtime::Roster;

/// The form of a training run's identity.
pub(super) const FORM: u32 = 2;

impl Job {
    pub(crate) fn training_roster(&self) -> Roster {
        let protect = Some(self.coordinator.terms.protect.name());
        Roster {
            task: "train",
            definition: of_training(self),
            protect,
            consent: consent(self),
            ..self.scoring_roster()
        }
    }

    /// The shards say what the model is, so nothing else in the job has to agree.
    pub(crate) fn scoring_roster(&self) -> Roster {
        let participants = &self.participants[..if self.scores_alone { 1 } else { self.participants.len() }];
        let definition =
            without_unset(json!({"parties": parties(participants), "parts": self.part.map(|part| part.count)}));
        let workers = participants[1..].iter().map(|worker| Node { name: worker.name.clone(), role: worker.role });
        // Rows are scored in the same way at the other two levels.
        let protect = (self.coordinator.terms.protect == Protect::Both).then(|| Protect::Both.name());
        let privacy = (self.ids == Some(IdPrivacy::Shared)).then(|| json!({"ids": "shared"}));
        let consent = without_unset(json!({"privacy": privacy, "lead": self.lead()}));
        Roster { task: "predict", definition, workers: workers.collect(), protect, consent }
    }

    /// A count is the same at every level, and under every model.
    pub(crate) fn overlap_roster(&self) -> Roster {
        Roster { task: "overlap", protect: None, consent: Value::Null, ..self.scoring_roster() }
    }

    pub(crate) fn screening_roster(&self) -> Roster {
        Roster { task: "screen", ..self.training_roster() }
    }

    pub(crate) fn serving_roster(&self) -> Roster {
        Roster { task: "serve", ..self.scoring_roster() }
    }
}

pub(super) fn of_training(job: &Job) -> Value {
    let [mut model, mut train] = job.model.identity();
    model["loss"] = job.loss.map(|loss| loss.name).into();
    model["power"] = job.power.into();
    let used = NodeId::all(job.participants.len() - 1).filter(|&node| !job.used_columns(node).is_empty());
    let used = serde_json::Map::from_iter(used.map(|node| (job.name(node).into(), json!(job.used_columns(node)))));
    model["use"] = (!used.is_empty()).then_some(used).into();
    train["folds"] = job.folds.into();
    without_unset(json!({
            "version": FORM,
            "seed": job.seed,
            "parties": parties(&job.participants),
            "model": model,
            "train": train,
            "privacy": {
    "label_epsilon": job.label_noise.as_ref().map(|noise| noise.epsilon),
    "ids": job.hides_ids(job.model.family()).then_some("hidden"),
    },
    "rows": job.trains_all_rows().then_some("all"),
        }))
}

/// What is learned, as far as a job can say. The parties must agree on it. It changes no result by itself, since a column
/// can have any name, so it is no part of the identity.
fn consent(job: &Job) -> Value {
    let own = &job.coordinator;
    let given = |column: &Option<String>| column.as_ref().map(|_| "given");
    let task = own.task.map(|task| if task == LabelTask::Regression { "regression" } else { "classification" });
    without_unset(json!({"lead": job.lead(), "coordinator": {
        "label": own.label, "task": task, "weight": given(&own.weight), "split": given(&own.split), "time": given(&own.time),
        "exposure": given(&own.exposure),
    }}))
}

/// `class_weights` names classes, so only the coordinator's own checkpoints hold it, as this hash.
pub(super) fn of_class_weights(weights: Option<&ClassWeights>) -> [u8; 32] {
    let text = match weights {
        None => "None".to_owned(),
        Some(ClassWeights::Balanced) => "Some(Rule(Balanced))".to_owned(),
        Some(ClassWeights::Given(given)) => {
            // The class is quoted, and the weight is the shortest decimal that reads back, as in `"yes": 3.0`.
            let pairs: Vec<String> = given.iter().map(|(class, weight)| format!("{class:?}: {weight:?}")).collect();
            format!("Some(Given({{{}}}))", pairs.join(", "))
        }
    };
    blake3::hash(text.as_bytes()).into()
}

pub(super) fn without_unset(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, without_unset(value))).collect()
}

fn parties(participants: &[Participant]) -> Value {
    let party =
        |party: &Participant| json!({"name": party.name, "role": party.role.to_string(), "table": party.has_table});
    participants.iter().map(party).collect()
}

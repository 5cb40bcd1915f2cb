//! A run's identity: what the parties must agree on, and what a resumed run must keep.
//!
//! It stands in every log's first record, so digests cover it. Each key is therefore written out here, and no struct's
//! layout decides it. Version 1's form is released and never changes: a new setting may join it only when a job sets
//! it.
//!
//! How a party reads, bins and constrains its columns is its own affair, and class names stay private, so neither is
//! here. Nor is `protect`, which changes no result.

use autodiff::tensor::Precision;
use base::files;
use serde_json::{Value, json};
use table::Version;

use super::Job;
use super::settings::Model;
use crate::family::Participant;
use crate::family::linear::Linear;
use crate::family::network::{Activation, Architecture, Method, Training};
use crate::family::trees::{self, Trees};
use crate::objective::ClassWeights;

pub(super) fn of_training(job: &Job) -> Value {
    let (mut model, mut train) = match &job.model {
        Model::Network(network) => (network_model(&network.architecture), network_training(&network.training)),
        Model::Trees(Trees { depth, bins, columns, steps, learning_rate, penalty, terms, .. }) => (
            without_unset(json!({
                "kind": kind(&job.model),
                "depth": depth,
                "bins": bins,
                "columns": columns,
                "min_leaf": terms.iter().any(|terms| terms.min_leaf.is_some()).then(|| Vec::from_iter(terms.iter().map(|terms| terms.min_leaf))),
            })),
            without_unset(json!({"steps": steps, "learning_rate": learning_rate, "penalty": penalty})),
        ),
        Model::Linear(Linear { bins, steps, penalty, .. }) => (
            without_unset(json!({"kind": kind(&job.model), "bins": bins})),
            without_unset(json!({"optimizer": "lbfgs", "steps": steps, "penalty": penalty})),
        ),
    };
    if let Some(folds) = job.folds {
        train["folds"] = folds.into();
    }
    let (parties, epsilon) = (parties(&job.participants), job.label_noise.as_ref().map(|noise| noise.epsilon));
    match job.version {
        Version::One => {
            model["seats"] = parties;
            json!({"seed": job.seed, "model": model, "train": train, "privacy": {"label_epsilon": epsilon}})
        }
        Version::Two => without_unset(json!({
            "version": 2,
            "seed": job.seed,
            "parties": parties,
            "model": model,
            "train": train,
            "privacy": {"label_epsilon": epsilon},
        })),
    }
}

/// The shards say what the model is, so nothing else in the job has to agree.
pub(super) fn of_scoring(job: &Job) -> Value {
    json!({"parties": parties(&job.participants)})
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

/// Version 2 leaves out what is not set, so a new setting changes no earlier run's identity.
fn without_unset(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, without_unset(value))).collect()
}

fn parties(participants: &[Participant]) -> Value {
    let party =
        |party: &Participant| json!({"name": party.name, "role": party.role.to_string(), "table": party.has_table});
    participants.iter().map(party).collect()
}

pub(super) fn kind(model: &Model) -> &'static str {
    match model {
        Model::Network(network) => network.architecture.kind.name(),
        Model::Trees(_) => trees::KIND,
        Model::Linear(linear) => linear.kind(),
    }
}

fn network_model(architecture: &Architecture) -> Value {
    let mut model = json!({
        "kind": architecture.kind.name(),
        "hidden": architecture.hidden,
        "activation": match architecture.activation {
            Activation::Tanh => "tanh",
            Activation::Relu => "relu",
        },
        "top": architecture.top,
        "precision": match architecture.precision {
            Precision::F32 => "f32",
            Precision::F64 => "f64",
        },
        "landmarks": architecture.landmarks,
    });
    if !architecture.own_hidden.is_empty() {
        model["own_hidden"] = json!(architecture.own_hidden);
    }
    if let Some(circuit) = &architecture.circuit {
        model["circuit"] = files::sha256(circuit.to_string().as_bytes()).into();
    }
    model
}

fn network_training(training: &Training) -> Value {
    json!({
        "optimizer": match training.method {
            Method::Sgd => "sgd",
            Method::Adam => "adam",
            Method::Genetic => "genetic",
            Method::EntropyBoost => "entropy-boost",
            Method::UniformBoost => "uniform-boost",
        },
        "batch": training.batch,
        "steps": training.steps,
        "epochs": training.epochs,
        "learning_rate": training.learning_rate,
        "penalty": training.penalty,
        "temperature": training.temperature,
    })
}

//! A network's settings, as they stand in a run's identity.

use autodiff::tensor::Precision;
use base::files;
use serde_json::{Value, json};

use super::{Activation, Architecture, Method, Training};

pub(super) fn of_model(architecture: &Architecture) -> Value {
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

pub(super) fn of_training(training: &Training) -> Value {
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

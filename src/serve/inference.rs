//! The REST routes of the Open Inference Protocol.

use hyper::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::columns::quoted;
use super::inputs::{malformed, read_rows, required};
use super::json::Json;
use super::response::{Refusal, Response, json_response};
use super::score::prediction;
use super::service::Service;
use crate::job::serving::{Answer, ServedModel};

pub(super) const NAME: &str = "cotangent";
/// If this header is there, only so many bytes of the body are JSON. Inputs in binary follow, in order.
pub(super) const JSON_LENGTH: &str = "Inference-Header-Content-Length";
/// Stands in a tensor for a row without a score. The protocol has no null, JSON has no such number, and any number
/// would pass for a score.
const NO_NUMBER: &str = "NaN";

/// An output's name and type, and its width if a row has several values.
type Output = (&'static str, &'static str, Option<usize>);

pub(super) fn server() -> Value {
    json!({"name": NAME, "version": env!("CARGO_PKG_VERSION"), "extensions": []})
}

fn outputs(model: &ServedModel) -> Vec<Output> {
    let (status, error) = (("status", "BYTES", None), ("error", "BYTES", None));
    let missing = ("missing_from", "BYTES", None);
    match model.target().classes().len() {
        0 if model.exposure().is_some() => {
            vec![status, ("prediction", "FP64", None), ("rate", "FP64", None), error, missing]
        }
        0 => vec![status, ("prediction", "FP64", None), error, missing],
        classes => {
            vec![status, ("prediction", "BYTES", None), ("probabilities", "FP64", Some(classes)), error, missing]
        }
    }
}

fn tensor(name: &str, datatype: &str, rows: i64, width: Option<usize>) -> Value {
    json!({"name": name, "datatype": datatype, "shape": Vec::from_iter([rows].into_iter().chain(width.map(|it| it as i64)))})
}

pub(super) fn model(model: &ServedModel) -> Value {
    // A column is found whatever its underscores, so one that is named `id` can keep out of the way.
    let inputs = [("id", false)]
        .into_iter()
        .chain(model.columns().into_iter().map(|(name, it)| (if name == "id" { "_id" } else { name }, it)))
        .chain(model.exposure().map(|name| (name, true)))
        .chain(model.other_ids().map(|name| (name, false)));
    let inputs = inputs.map(|(name, is_number)| tensor(name, if is_number { "FP64" } else { "BYTES" }, -1, None));
    let outputs = outputs(model).into_iter().map(|(name, datatype, width)| tensor(name, datatype, -1, width));
    json!({
        "name": NAME,
        "versions": ["1"],
        "platform": format!("cotangent_{}", model.kind()),
        "inputs": Vec::from_iter(inputs),
        "outputs": Vec::from_iter(outputs),
        "parameters": {"model": model.digest(), "classes": model.target().classes()},
    })
}

fn values(model: &ServedModel, output: &str, answer: &Answer) -> Vec<Value> {
    let classes = model.target().classes().len();
    match (output, &answer.values) {
        ("status", _) => vec![answer.status.name().into()],
        ("missing_from", _) => vec![model.missing_from(answer).join("|").into()],
        ("error", _) => vec![answer.error.clone().unwrap_or_default().into()],
        ("prediction", None) => vec![if classes > 0 { "" } else { NO_NUMBER }.into()],
        ("prediction", _) => vec![prediction(model.target(), answer)],
        (_, Some(values)) => values.iter().map(|&value| value.into()).collect(),
        (_, None) => vec![NO_NUMBER.into(); classes.max(1)],
    }
}

/// The JSON of a body, and the bytes that follow it.
fn parse<'a>(headers: &HeaderMap, body: &'a mut [u8]) -> Result<(Json<'a>, &'a [u8]), Refusal> {
    let length = headers.get(JSON_LENGTH).map_or(Some(body.len()), |length| length.to_str().ok()?.parse().ok());
    let parts = length.and_then(|length| body.split_at_mut_checked(length));
    let (text, binary) =
        parts.ok_or_else(|| Refusal::bad(format!("{JSON_LENGTH} must be a length within the body's.")))?;
    let request = Json::parse(text).map_err(|error| Refusal::bad(format!("the body is not JSON: {error}")))?;
    Ok((request, binary))
}

/// Which of the `known` outputs a request names, each once.
fn asked(list: Json<'_>, known: &[Output]) -> Result<Vec<&'static str>, Refusal> {
    let mut asked = Vec::new();
    for (number, output) in list.items().ok_or_else(|| malformed("outputs", "must be a list"))?.enumerate() {
        let name = output.fields(["name"]).and_then(|fields| fields.known[0]);
        let name: String = required(name, || format!("outputs[{number}].name"))?;
        let found = known.iter().find(|known| known.0 == name);
        let &(name, ..) = found.ok_or_else(|| Refusal::bad(format!("the model has no output {}.", quoted(&name))))?;
        if !asked.contains(&name) {
            asked.push(name);
        }
    }
    Ok(asked)
}

/// A request with no row that can be read gets a 400.
pub(super) async fn respond(service: &Service, headers: &HeaderMap, body: &mut [u8]) -> Result<Response, Refusal> {
    let (request, binary) = parse(headers, body)?;
    let [id, inputs, named] = request.fields(["id", "inputs", "outputs"]).map_or([None; 3], |fields| fields.known);
    let inputs = inputs.and_then(Json::items).ok_or_else(|| malformed("inputs", "must be a list"))?;
    let id = id.map_or(Ok(String::new()), Json::decode).map_err(|problem| malformed("id", &problem))?;
    let model = service.partners.model();
    let mut wanted = outputs(&model);
    let asked = named.map_or(Ok(Vec::new()), |list| asked(list, &wanted))?;
    let read = read_rows(&model, inputs, binary)?;
    let refusal =
        read.first().and_then(|row| row.as_ref().err()).filter(|_| read.iter().all(Result::is_err)).map(Refusal::bad);
    let answers = service.answer(&model, read).await?;
    refusal.map_or(Ok(()), Err)?;

    let has_error = answers.iter().any(|answer| answer.error.is_some());
    wanted.retain(|(name, ..)| {
        if asked.is_empty() { *name != "missing_from" && (*name != "error" || has_error) } else { asked.contains(name) }
    });
    let output = |(name, datatype, width)| {
        let mut output = tensor(name, datatype, answers.len() as i64, width);
        output["data"] = answers.iter().flat_map(|answer| values(&model, name, answer)).collect();
        output
    };
    let body = json!({
        "model_name": NAME,
        "model_version": "1",
        "id": id,
        "parameters": {"model": model.digest()},
        "outputs": Vec::from_iter(wanted.into_iter().map(output)),
    });
    Ok(json_response(StatusCode::OK, &body))
}

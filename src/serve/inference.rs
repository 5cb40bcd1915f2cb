//! The REST routes of the Open Inference Protocol, with Triton's binary form of inputs, which its client sends by
//! default.

use std::fmt::Display;

use hyper::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use table::MAX_COLUMNS;

use super::response::{Refusal, Response, json_response};
use super::score::prediction;
use super::service::{Service, check_count};
use crate::job::serving::{Answer, Row, ServedModel};

pub(super) const NAME: &str = "cotangent";
/// If this header is there, only so many bytes of the body are JSON. Inputs in binary follow, in order.
pub(super) const JSON_LENGTH: &str = "Inference-Header-Content-Length";

#[derive(Deserialize)]
struct Request {
    id: Option<String>,
    inputs: Vec<Input>,
    outputs: Option<Vec<Wanted>>,
}

#[derive(Deserialize)]
struct Input {
    name: String,
    shape: Vec<usize>,
    datatype: String,
    data: Option<Vec<Value>>,
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    binary_data_size: Option<usize>,
}

#[derive(Deserialize)]
struct Wanted {
    name: String,
}

pub(super) fn server() -> Value {
    json!({"name": NAME, "version": env!("CARGO_PKG_VERSION"), "extensions": []})
}

/// Each output's name and type, and its width if a row has several values.
fn outputs(model: &ServedModel) -> Vec<(&'static str, &'static str, Option<usize>)> {
    let (status, error) = (("status", "BYTES", None), ("error", "BYTES", None));
    match model.target().classes().len() {
        0 => vec![status, ("prediction", "FP64", None), error],
        classes => vec![status, ("prediction", "BYTES", None), ("probabilities", "FP64", Some(classes)), error],
    }
}

fn tensor(name: &str, datatype: &str, rows: i64, width: Option<usize>) -> Value {
    json!({"name": name, "datatype": datatype, "shape": Vec::from_iter([rows].into_iter().chain(width.map(|it| it as i64)))})
}

pub(super) fn model(model: &ServedModel) -> Value {
    // A column is found whatever its underscores, so one that is named `id` can keep out of the way.
    let inputs = [("id", false)]
        .into_iter()
        .chain(model.columns().into_iter().map(|(name, it)| (if name == "id" { "_id" } else { name }, it)));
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

/// As in a table, a number in single precision is the shortest decimal that it stands for. One that is not finite is
/// null.
fn single(value: f32) -> Value {
    value.to_string().parse::<f64>().map_or(Value::Null, Value::from)
}

/// Takes one value off the front of some bytes.
fn take_value(datatype: &str, bytes: &mut &[u8]) -> Option<Value> {
    fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
        bytes.split_off(..N)?.try_into().ok()
    }
    Some(match datatype {
        "BOOL" => (take(bytes)? != [0]).into(),
        "INT8" => i8::from_le_bytes(take(bytes)?).into(),
        "INT16" => i16::from_le_bytes(take(bytes)?).into(),
        "INT32" => i32::from_le_bytes(take(bytes)?).into(),
        "INT64" => i64::from_le_bytes(take(bytes)?).into(),
        "UINT8" => u8::from_le_bytes(take(bytes)?).into(),
        "UINT16" => u16::from_le_bytes(take(bytes)?).into(),
        "UINT32" => u32::from_le_bytes(take(bytes)?).into(),
        "UINT64" => u64::from_le_bytes(take(bytes)?).into(),
        "FP16" => half::f16::from_le_bytes(take(bytes)?).to_f64().into(),
        "FP32" => single(f32::from_le_bytes(take(bytes)?)),
        "FP64" => f64::from_le_bytes(take(bytes)?).into(),
        "BYTES" => {
            let length = u32::from_le_bytes(take(bytes)?) as usize;
            str::from_utf8(bytes.split_off(..length)?).ok()?.into()
        }
        _ => return None,
    })
}

impl Input {
    /// Its value in each of so many `rows`. If it is in binary, that is taken off the front of `binary`.
    fn cells(self, rows: usize, binary: &mut &[u8]) -> Result<(String, Vec<Value>), Refusal> {
        let Self { name, shape, datatype, data, parameters } = self;
        let refuse = |problem: String| Refusal::bad(format!("input {name:?} {problem}."));
        // An id may have several cells.
        let width =
            shape.get(1).copied().filter(|width| name == "id" && (1..=MAX_COLUMNS).contains(width)).unwrap_or(1);
        if shape != [rows] && shape != [rows, width] {
            return Err(refuse(format!("has the shape {shape:?}, and needs [{rows}] or [{rows}, 1], like `id`")));
        }
        let cells = match (data, parameters.and_then(|it| it.binary_data_size)) {
            (Some(data), _) => {
                let cells =
                    data.into_iter().flat_map(|cell| if let Value::Array(row) = cell { row } else { vec![cell] });
                // A number too large for single precision stays as it is, and is refused with its row.
                let rounded = |cell: Value| match cell.as_f64().map(|number| number as f32) {
                    Some(number) if datatype == "FP32" && number.is_finite() => single(number),
                    _ => cell,
                };
                Some(cells.map(rounded).collect())
            }
            (None, Some(size)) => binary.split_off(..size).and_then(|mut bytes| {
                (0..rows * width)
                    .map(|_| take_value(&datatype, &mut bytes))
                    .collect::<Option<Vec<_>>>()
                    .filter(|_| bytes.is_empty())
            }),
            (None, None) => return Err(refuse("has no `data`".into())),
        };
        let count = rows * width;
        let cells = cells
            .filter(|cells| cells.len() == count)
            .ok_or_else(|| refuse(format!("does not hold {count} values of {datatype:?}")))?;
        Ok((name, if width == 1 { cells } else { cells.chunks(width).map(Value::from).collect() }))
    }
}

fn values(model: &ServedModel, output: &str, answer: &Answer) -> Vec<Value> {
    let classes = model.target().classes().len();
    match (output, &answer.values) {
        ("status", _) => vec![answer.status.name().into()],
        ("error", _) => vec![answer.error.clone().unwrap_or_default().into()],
        ("prediction", None) if classes > 0 => vec!["".into()],
        ("prediction", _) => vec![prediction(model.target(), answer)],
        (_, Some(values)) => values.iter().map(|&value| value.into()).collect(),
        (_, None) => vec![Value::Null; classes],
    }
}

fn parse<'a>(headers: &HeaderMap, body: &'a [u8]) -> Result<(Request, &'a [u8]), Refusal> {
    let length = headers.get(JSON_LENGTH).map_or(Some(body.len()), |length| length.to_str().ok()?.parse().ok());
    let parts = length.and_then(|length| body.split_at_checked(length));
    let (text, binary) =
        parts.ok_or_else(|| Refusal::bad(format!("{JSON_LENGTH} must be a length within the body's.")))?;
    let refuse = |error: &dyn Display| Refusal::bad(format!("the body is not a request for inference: {error}"));
    let mut json = serde_json::Deserializer::from_slice(text);
    let request = serde_path_to_error::deserialize(&mut json).map_err(|error| refuse(&error))?;
    json.end().map_err(|error| refuse(&error))?;
    Ok((request, binary))
}

/// Decoded cells take far more memory than the body, so they are freed before the rows wait for the workers.
fn read_rows(model: &ServedModel, inputs: Vec<Input>, mut binary: &[u8]) -> Result<Vec<Result<Row, String>>, Refusal> {
    let ids = inputs.iter().find(|input| input.name == "id");
    let count = ids.ok_or_else(|| Refusal::bad("input \"id\" is missing."))?.shape.first().copied().unwrap_or(1);
    check_count(count)?;
    let (names, columns): (Vec<String>, Vec<Vec<Value>>) =
        inputs.into_iter().map(|input| input.cells(count, &mut binary)).collect::<Result<_, _>>()?;
    let mut cells = Map::new();
    if let Some(name) = names.iter().find(|&name| cells.insert(name.clone(), Value::Null).is_some()) {
        return Err(Refusal::bad(format!("input {name:?} is given twice.")));
    }
    let read = |row: usize| {
        names.iter().zip(&columns).for_each(|(name, column)| cells[name] = column[row].clone());
        let id = cells.remove("id").unwrap_or_default();
        let read = model.read(&id, Some(&cells).filter(|cells| !cells.is_empty()), false);
        cells.insert("id".into(), id);
        read
    };
    Ok((0..count).map(read).collect())
}

/// With no input but `id`, the rows come from the coordinator's table. A request with no row that can be read gets a
/// 400.
pub(super) async fn respond(service: &Service, headers: &HeaderMap, body: &[u8]) -> Result<Response, Refusal> {
    let ((request, binary), model) = (parse(headers, body)?, service.partners.model());
    let read = read_rows(&model, request.inputs, binary)?;
    let mut wanted = outputs(&model);
    let asked = request.outputs.filter(|asked| !asked.is_empty());
    if let Some(Wanted { name }) = asked.iter().flatten().find(|asked| wanted.iter().all(|known| known.0 != asked.name))
    {
        return Err(Refusal::bad(format!("the model has no output {name:?}.")));
    }
    let refusal =
        read.first().and_then(|row| row.as_ref().err()).filter(|_| read.iter().all(Result::is_err)).map(Refusal::bad);
    let answers = service.answer(&model, read).await?;
    refusal.map_or(Ok(()), Err)?;

    let has_error = answers.iter().any(|answer| answer.error.is_some());
    wanted.retain(|(name, ..)| {
        asked.as_ref().map_or(*name != "error" || has_error, |asked| asked.iter().any(|it| it.name == *name))
    });
    let output = |(name, datatype, width)| {
        let mut output = tensor(name, datatype, answers.len() as i64, width);
        output["data"] = answers.iter().flat_map(|answer| values(&model, name, answer)).collect();
        output
    };
    let body = json!({
        "model_name": NAME,
        "model_version": "1",
        "id": request.id.unwrap_or_default(),
        "parameters": {"model": model.digest()},
        "outputs": Vec::from_iter(wanted.into_iter().map(output)),
    });
    Ok(json_response(StatusCode::OK, &body))
}

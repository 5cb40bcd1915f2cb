//! `POST /score`.

use hyper::StatusCode;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::response::{Refusal, Response, json_response};
use super::service::{Service, check_count};
use crate::job::serving::{Answer, Explanation, Row, ServedModel, strongest};
use crate::objective::Target;

const FIELDS: [&str; 3] = ["id", "columns", "explain"];

/// An object whose names keep their order.
struct Named<'a>(&'a [String], &'a [f64]);

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

#[derive(Serialize)]
struct Scored<'a> {
    id: &'a Value,
    status: &'static str,
    prediction: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<Named<'a>>,
    #[serde(flatten)]
    reasons: Option<Reasons<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    model: &'a str,
}

#[derive(Serialize)]
struct Reasons<'a> {
    reasons: Vec<Reason<'a>>,
    base: f64,
    contributions: Named<'a>,
}

#[derive(Serialize)]
struct Reason<'a> {
    name: &'a str,
    effect: f64,
}

/// The predicted class, or the amount.
pub(super) fn prediction(target: &Target, answer: &Answer) -> Value {
    let predicted = |values: &Vec<f64>| {
        target.classes().get(target.decide(values)).map_or(values[0].into(), |it| it.as_str().into())
    };
    answer.values.as_ref().map_or(Value::Null, predicted)
}

fn read(model: &ServedModel, request: &Value) -> Result<Row, String> {
    let fields = request.as_object().ok_or("a request must be an object, with an `id`.")?;
    if let Some(name) = fields.keys().find(|name| !FIELDS.contains(&name.as_str())) {
        return Err(format!("{name:?} is not a field. A request has `id`, and may have `columns` and `explain`."));
    }
    let given = |name: &str| fields.get(name).filter(|value| !value.is_null());
    let columns = given("columns").map(|it| it.as_object().ok_or("`columns` must be an object of names and values."));
    let explain = given("explain").map_or(Some(false), Value::as_bool).ok_or("`explain` must be true or false.")?;
    model.read(given("id").ok_or("`id` is missing.")?, columns.transpose()?, explain)
}

fn scored<'a>(model: &'a ServedModel, request: &'a Value, answer: &'a Answer) -> Scored<'a> {
    let reasons = |Explanation { names, values }: &'a Explanation| Reasons {
        reasons: strongest(&values[1..]).into_iter().map(|(at, effect)| Reason { name: &names[at], effect }).collect(),
        base: values[0],
        contributions: Named(names, &values[1..]),
    };
    let classes = model.target().classes();
    Scored {
        id: &request["id"],
        status: answer.status.name(),
        prediction: prediction(model.target(), answer),
        probabilities: answer.values.as_ref().filter(|_| !classes.is_empty()).map(|values| Named(classes, values)),
        reasons: answer.explanation.as_ref().map(reasons),
        error: answer.error.as_deref(),
        model: model.digest(),
    }
}

/// One bad request in a list spoils no other. By itself, it gets a 422.
pub(super) async fn respond(service: &Service, body: &[u8]) -> Result<Response, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let body: Value =
        serde_json::from_slice(body).map_err(|error| Refusal::bad(format!("the body is not JSON: {error}")))?;
    let requests = body.as_array().map_or(std::slice::from_ref(&body), Vec::as_slice);
    check_count(requests.len())?;
    let model = service.partners.model();
    let rows = Vec::from_iter(requests.iter().map(|request| read(&model, request)));
    let code = if body.is_array() || rows[0].is_ok() { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    let answers = service.answer(&model, rows).await?;
    let all = Vec::from_iter(requests.iter().zip(&answers).map(|(request, answer)| scored(&model, request, answer)));
    Ok(if body.is_array() { json_response(code, &all) } else { json_response(code, &all[0]) })
}

//! `POST /score`.

use hyper::StatusCode;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use table::MAX_COLUMNS;

use super::columns::{UsedColumns, quoted};
use super::json::{Fields, Json};
use super::response::{Refusal, Response, json_response};
use super::service::{REQUEST_ROWS, Service, check_count};
use crate::job::serving::{Answer, Explanation, Row, ServedModel, source_of_reasons, strongest};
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
    id: Option<Json<'a>>,
    status: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    missing_from: Vec<&'a str>,
    prediction: Value,
    #[serde(flatten)]
    rate: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<Named<'a>>,
    #[serde(flatten)]
    reasons: Option<Reasons<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    model: &'a str,
}

/// The prediction is their product.
#[derive(Serialize)]
struct Rate {
    rate: f64,
    exposure: f64,
}

#[derive(Serialize)]
struct Reasons<'a> {
    reasons: Vec<Reason<'a>>,
    reasons_from: &'static str,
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
        target
            .classes()
            .get(target.decide(values))
            .map_or((values[0] * answer.exposure).into(), |it| it.as_str().into())
    };
    answer.values.as_ref().map_or(Value::Null, predicted)
}

fn read_columns(used: &UsedColumns<'_>, columns: Json<'_>) -> Result<Map<String, Value>, String> {
    let entries = columns.entries().ok_or("`columns` must be an object of names and values.")?;
    let mut cells = Map::new();
    for (number, (name, value)) in entries.enumerate() {
        if number == MAX_COLUMNS {
            return Err(format!("`columns` is over the limit of {MAX_COLUMNS} columns."));
        }
        if used.contains(&name) {
            let cell = value.cell().map_err(|problem| format!("column {} {problem}.", quoted(&name)))?;
            cells.insert(name.into(), cell);
        }
    }
    Ok(cells)
}

fn read(model: &ServedModel, used: &UsedColumns<'_>, request: Option<Fields<'_, 3>>) -> Result<Row, String> {
    let Fields { known: [id, columns, explain], unknown } =
        request.ok_or("a request must be an object, with an `id`.")?;
    if let Some(name) = unknown.as_deref().map(quoted) {
        return Err(format!("{name} is not a field. A request has `id`, and may have `columns` and `explain`."));
    }
    let explain = explain.map_or(Ok(false), Json::decode).map_err(|_| "`explain` must be true or false.")?;
    let id = id.ok_or("`id` is missing.")?.cells().map_err(|problem| format!("`id` {problem}."))?;
    let columns = columns.map(|columns| read_columns(used, columns)).transpose()?;
    model.read(&id, columns.as_ref(), explain)
}

/// Each request's id, to give back, and its row.
fn read_all<'a>(model: &ServedModel, requests: Vec<Json<'a>>) -> (Vec<Option<Json<'a>>>, Vec<Result<Row, String>>) {
    let used = UsedColumns::of(model);
    let fields = requests.into_iter().map(|request| request.fields(FIELDS));
    fields.map(|fields| (fields.as_ref().and_then(|fields| fields.known[0]), read(model, &used, fields))).unzip()
}

fn scored<'a>(model: &'a ServedModel, id: Option<Json<'a>>, answer: &'a Answer) -> Scored<'a> {
    let reasons = |Explanation { names, values, is_own_models }: &'a Explanation| Reasons {
        reasons: strongest(&values[1..], model.positive())
            .into_iter()
            .map(|(at, effect)| Reason { name: &names[at], effect })
            .collect(),
        reasons_from: source_of_reasons(*is_own_models),
        base: values[0],
        contributions: Named(names, &values[1..]),
    };
    let classes = model.target().classes();
    Scored {
        id,
        status: answer.status.name(),
        missing_from: model.missing_from(answer),
        prediction: prediction(model.target(), answer),
        rate: model
            .exposure()
            .and(answer.values.as_ref())
            .map(|values| Rate { rate: values[0], exposure: answer.exposure }),
        probabilities: answer.values.as_ref().filter(|_| !classes.is_empty()).map(|values| Named(classes, values)),
        reasons: answer.explanation.as_ref().map(reasons),
        error: answer.error.as_deref(),
        model: model.digest(),
    }
}

/// One bad request in a list spoils no other. By itself, it gets a 422.
pub(super) async fn respond(service: &Service, body: &mut [u8]) -> Result<Response, Refusal> {
    let body = Json::parse(body).map_err(|error| Refusal::bad(format!("the body is not JSON: {error}")))?;
    let requests = body.items().map_or(vec![body], |requests| requests.take(REQUEST_ROWS + 1).collect());
    check_count(requests.len())?;
    let is_list = body.items().is_some();
    let model = service.partners.model();
    let (ids, rows) = read_all(&model, requests);
    let code = if is_list || rows[0].is_ok() { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    let answers = service.answer(&model, rows).await?;
    let all = Vec::from_iter(ids.into_iter().zip(&answers).map(|(id, answer)| scored(&model, id, answer)));
    Ok(if is_list { json_response(code, &all) } else { json_response(code, &all[0]) })
}

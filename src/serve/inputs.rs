//! The input tensors of a request for inference, in JSON or Triton's binary form, read a row at a time.

use std::collections::BTreeSet;

use hyper::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use table::MAX_COLUMNS;

use super::columns::{UsedColumns, quoted};
use super::json::{self, Json, Values};
use super::response::Refusal;
use super::service::check_count;
use crate::job::serving::{Row, ServedModel};

const ID: &str = "id";

/// The values that have yet to be read.
enum Data<'a> {
    Json(Values<'a>),
    Binary(&'a [u8]),
}

struct Input<'a> {
    name: String,
    datatype: String,
    rows: usize,
    /// The cells in a row. Only an id may have several.
    width: usize,
    data: Data<'a>,
}

pub(super) fn malformed(place: &str, problem: &str) -> Refusal {
    Refusal::bad(format!("the body is not a request for inference: `{place}` {problem}."))
}

/// Decodes a field that must be there. `place` names it.
pub(super) fn required<T: DeserializeOwned>(field: Option<Json<'_>>, place: impl Fn() -> String) -> Result<T, Refusal> {
    field.map_or(Err("is missing".into()), Json::decode).map_err(|problem| malformed(&place(), &problem))
}

/// JSON has no infinite number, so that is a table's text for one. NaN is null.
fn double(value: f64) -> Value {
    if value.is_infinite() { value.to_string().into() } else { value.into() }
}

/// As in a table, a number in single precision is the shortest decimal that it stands for.
fn single(value: f32) -> Value {
    value.to_string().parse().map_or(Value::Null, double)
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
        "FP16" => double(half::f16::from_le_bytes(take(bytes)?).to_f64()),
        "FP32" => single(f32::from_le_bytes(take(bytes)?)),
        "FP64" => double(f64::from_le_bytes(take(bytes)?)),
        "BYTES" => {
            let length = u32::from_le_bytes(take(bytes)?) as usize;
            str::from_utf8(bytes.split_off(..length)?).ok()?.into()
        }
        _ => return None,
    })
}

fn refuse(name: &str, problem: &str) -> Refusal {
    Refusal::bad(format!("input {} {problem}.", quoted(name)))
}

impl<'a> Input<'a> {
    /// If its values are in binary, they are taken off the front of `binary`.
    fn new(number: usize, input: Json<'a>, binary: &mut &'a [u8]) -> Result<Self, Refusal> {
        let place = |field: &str| format!("inputs[{number}]{field}");
        let fields = input.fields(["name", "shape", "datatype", "data", "parameters"]);
        let [name, shape, datatype, data, parameters] =
            fields.ok_or_else(|| malformed(&place(""), "must be an object"))?.known;
        let name: String = required(name, || place(".name"))?;
        let datatype = required(datatype, || place(".datatype"))?;
        let (rows, width) = match required::<Vec<usize>>(shape, || place(".shape"))?[..] {
            [rows] | [rows, 1] => (rows, 1),
            [rows, width @ 1..=MAX_COLUMNS] if name == ID => (rows, width),
            _ => return Err(refuse(&name, "needs the shape [ROWS] or [ROWS, 1]")),
        };
        let size = parameters.and_then(|parameters| parameters.fields(["binary_data_size"])?.known[0]);
        let data = match (data, size) {
            (Some(data), _) => {
                Data::Json(data.flattened().ok_or_else(|| malformed(&place(".data"), "must be a list"))?)
            }
            (None, Some(_)) => {
                let size: usize = required(size, || place(".parameters.binary_data_size"))?;
                Data::Binary(binary.split_off(..size).ok_or_else(|| refuse(&name, "goes past the end of the body"))?)
            }
            (None, None) => return Err(refuse(&name, "has no `data`")),
        };
        Ok(Self { name, datatype, rows, width, data })
    }

    fn miscounted(&self) -> Refusal {
        refuse(&self.name, &format!("does not hold {} values of {}", self.rows * self.width, quoted(&self.datatype)))
    }

    /// None if no value is left. An error spoils only its row.
    fn next_cell(&mut self) -> Option<Result<Value, String>> {
        Some(match &mut self.data {
            // A number too large for single precision stays as it is, and is refused with its row.
            Data::Json(values) => values.next()?.cell().map(|cell| match cell.as_f64().map(|number| number as f32) {
                Some(number) if self.datatype == "FP32" && number.is_finite() => single(number),
                _ => cell,
            }),
            Data::Binary(bytes) => {
                let cell = take_value(&self.datatype, bytes)?;
                cell.as_str().map_or(Ok(()), json::check_length).map(|()| cell)
            }
        })
    }

    /// Its value in the next row.
    fn next_value(&mut self) -> Result<Result<Value, String>, Refusal> {
        let value = if self.width == 1 {
            self.next_cell()
        } else {
            let cells: Option<Vec<_>> = (0..self.width).map(|_| self.next_cell()).collect();
            cells.map(|cells| cells.into_iter().collect())
        };
        let value = value.ok_or_else(|| self.miscounted())?;
        Ok(value.map_err(|problem| format!("input {} {problem}.", quoted(&self.name))))
    }

    fn check_used_up(&self) -> Result<(), Refusal> {
        let is_used_up = match &self.data {
            Data::Json(values) => values.clone().next().is_none(),
            Data::Binary(bytes) => bytes.is_empty(),
        };
        is_used_up.then_some(()).ok_or_else(|| self.miscounted())
    }
}

/// The input of ids, and those of columns.
fn open<'a>(list: Values<'a>, mut binary: &'a [u8]) -> Result<(Input<'a>, Vec<Input<'a>>), Refusal> {
    let mut inputs = Vec::new();
    for (number, input) in list.enumerate() {
        if number > MAX_COLUMNS {
            let problem = format!("the request is over the limit of {MAX_COLUMNS} inputs beside \"id\".");
            return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, problem));
        }
        inputs.push(Input::new(number, input, &mut binary)?);
    }
    let mut names = BTreeSet::new();
    if let Some(input) = inputs.iter().find(|input| !names.insert(&input.name)) {
        return Err(refuse(&input.name, "is given twice"));
    }
    let place = inputs.iter().position(|input| input.name == ID).ok_or_else(|| refuse(ID, "is missing"))?;
    let ids = inputs.remove(place);
    check_count(ids.rows)?;
    match inputs.iter().find(|input| input.rows != ids.rows) {
        Some(input) => Err(refuse(&input.name, &format!("has {} rows, and `id` has {}", input.rows, ids.rows))),
        None => Ok((ids, inputs)),
    }
}

/// With no input but `id`, the rows come from the coordinator's table.
pub(super) fn read_rows<'a>(
    model: &ServedModel,
    list: Values<'a>,
    binary: &'a [u8],
) -> Result<Vec<Result<Row, String>>, Refusal> {
    let (mut ids, mut columns) = open(list, binary)?;
    let used = UsedColumns::of(model);
    let names = columns.iter().map(|column| &column.name).filter(|name| used.contains(name));
    let mut cells = Map::from_iter(names.map(|name| (name.clone(), Value::Null)));
    let mut rows = Vec::new();
    for _ in 0..ids.rows {
        let mut id = ids.next_value()?;
        for column in &mut columns {
            match (column.next_value()?, cells.get_mut(&column.name)) {
                (Ok(value), Some(cell)) => *cell = value,
                (Err(problem), Some(_)) => id = id.and(Err(problem)),
                (_, None) => {}
            }
        }
        rows.push(id.and_then(|id| model.read(&id, (!columns.is_empty()).then_some(&cells), false)));
    }
    columns.iter().chain([&ids]).try_for_each(Input::check_used_up)?;
    Ok(rows)
}

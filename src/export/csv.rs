//! A weighted sum's export as a table, with a line for each bin.

use serde_json::{Map, Value};

use super::format::{VERSION, VERSION_KEY};
use crate::job::predictions::{first_cell, inner_cell};

/// What a bin's weight may be called, each with the name of the intercept beside it.
const WORTHS: [[&str; 2]; 3] = [["points", "base_points"], ["relativity", "base_rate"], ["weight", "intercept"]];
/// The fields of a column's number that say how a value is limited and bent before it is weighed.
const SCALING: [&str; 5] = ["usual", "limits", "bend", "mean", "deviation"];

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => inner_cell(text),
        Value::Array(inputs) => Vec::from_iter(inputs.iter().map(Value::to_string)).join(" "),
        other => inner_cell(&other.to_string()),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The same as the JSON `document` says.
pub(super) fn table(document: &Value) -> String {
    let scores = items(&document["scores"]);
    let is_used = |[_, base]: &[&str; 2]| !document["scores"][0][base].is_null();
    let [worth, base] = WORTHS.into_iter().find(is_used).unwrap_or(WORTHS[2]);
    let mut text = format!("column,bin,above,up_to,{worth},class,inputs,scaling,model,{VERSION_KEY}\n");
    for score in scores {
        let mut line = |column: &str, bin: &Value, of: &Value, worth: &Value, scaling: &Value| {
            let cells =
                [bin, &of["above"], &of["up_to"], worth, &score["class"], &of["inputs"], scaling, &document["model"]];
            text += &format!("{},{},{VERSION}\n", first_cell(column), cells.map(cell).join(","));
        };
        if !score[base].is_null() {
            line(&format!("({base})"), &Value::Null, &Value::Null, &score[base], &Value::Null);
        }
        for column in items(&score["columns"]) {
            let name = column["name"].as_str().unwrap_or_default();
            if !column["mean"].is_null() {
                let scaling =
                    Map::from_iter(SCALING.iter().filter_map(|&key| Some((key.into(), column.get(key)?.clone()))));
                line(name, &"(each unit)".into(), column, &column["coefficient"], &scaling.into());
            }
            items(&column["bins"]).iter().for_each(|bin| line(name, &bin["label"], bin, &bin[worth], &Value::Null));
        }
    }
    text
}

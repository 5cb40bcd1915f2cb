//! The settings in a run's identity, under the names that users know them by.

use std::collections::BTreeMap;

use serde_json::Value;

pub(super) const WORKERS: &str = "`[[worker]]`";
pub(super) const PROTECT: &str = "`privacy.protect`";

/// Each value of a `definition`, under a name for messages, such as "`seed`" or "`train.batch`". `workers` are the
/// workers' names.
pub(super) fn named(definition: &Value, workers: &[String]) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    for (path, value) in leaves(definition) {
        let named = match &*path {
            "rows" => vec![("`coordinator.rows`".to_owned(), value)],
            "parties" => vec![(WORKERS.to_owned(), value)],
            "model.circuit" => vec![("the circuit in `model.file`".to_owned(), value)],
            "model.min_leaf" => by_worker("min_leaf", value, workers),
            "model.own_hidden" => by_worker("hidden", value, workers),
            _ => vec![(format!("`{path}`"), value)],
        };
        settings.extend(named.into_iter().map(|(name, value)| (name, value.to_string())));
    }
    settings
}

/// A job gives such a `key` under a worker, and the identity lists its `values` by node.
fn by_worker<'a>(key: &str, values: &'a Value, workers: &[String]) -> Vec<(String, &'a Value)> {
    let values = (1..).zip(workers).map(|(node, name)| (format!("`{key}` under the worker {name}"), &values[node]));
    values.filter(|(_, value)| !value.is_null()).collect()
}

/// Each value that is not a table, under its dotted path.
fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let Value::Object(table) = value else { return vec![(String::new(), value)] };
    let mut all = Vec::new();
    for (key, inner) in table {
        let path = |rest: String| if rest.is_empty() { key.clone() } else { format!("{key}.{rest}") };
        all.extend(leaves(inner).into_iter().map(|(rest, leaf)| (path(rest), leaf)));
    }
    all
}

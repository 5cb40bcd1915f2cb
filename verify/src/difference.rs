//! Finds the first place where two records differ.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// Values in a message are cut to this many characters.
const SHOWN_CHARS: usize = 200;

/// Displays as `PATH is X here and Y`; the caller says where the other value stands.
pub(crate) struct Difference {
    path: String,
    here: String,
    there: String,
}

impl Difference {
    pub(crate) fn between<T: Serialize>(here: &T, there: &T) -> Option<Self> {
        let value = |item| serde_json::to_value(item).expect("a record has only string keys");
        Self::find(Some(&value(here)), Some(&value(there)))
    }

    /// The JSON parser's depth limit bounds the recursion.
    fn find(here: Option<&Value>, there: Option<&Value>) -> Option<Self> {
        let within = |step: String, found: Self| Self { path: step + &found.path, ..found };
        match (here, there) {
            (Some(Value::Object(here)), Some(Value::Object(there))) => {
                // Records of two sorts differ in every field, and only the tag explains why.
                let keys: BTreeSet<_> = here.keys().chain(there.keys()).map(|key| (key != "record", key)).collect();
                keys.into_iter().find_map(|(_, key)| {
                    Self::find(here.get(key), there.get(key)).map(|found| within(format!(".{key}"), found))
                })
            }
            (Some(Value::Array(here)), Some(Value::Array(there))) => (0..here.len().max(there.len()))
                .find_map(|at| Self::find(here.get(at), there.get(at)).map(|found| within(format!("[{at}]"), found))),
            _ => {
                // By spelling, since `==` takes -0.0 for 0.0 and runs must agree to the bit.
                let [here, there] = [here, there].map(|value| value.map_or("absent".to_owned(), Value::to_string));
                (here != there).then_some(Self { path: String::new(), here, there })
            }
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [here, there] = [&self.here, &self.there].map(|text| match text.char_indices().nth(SHOWN_CHARS) {
            Some((cut, _)) => format!("{}...", &text[..cut]),
            None => text.clone(),
        });
        write!(f, "{} is {here} here and {there}", self.path.strip_prefix('.').unwrap_or(&self.path))
    }
}

//! Parquet has no type for durations. Writers store a count, and leave its unit in a note of their own.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::planus::ReadAsRoot;
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef};
use serde::Deserialize;

use super::notes;

/// By the name of a column of durations: the nanoseconds that it counts in.
pub(super) fn units(metadata: &FileMetaData) -> HashMap<String, i128> {
    of_arrow(metadata).or_else(|| of_spark(metadata)).unwrap_or_default()
}

/// pandas, Polars and Arrow store a schema message of Arrow's, after eight bytes that frame it.
fn of_arrow(metadata: &FileMetaData) -> Option<HashMap<String, i128>> {
    let bytes = BASE64_STANDARD.decode(notes::text(metadata, "ARROW:schema")?).ok()?;
    let message = MessageRef::read_as_root(bytes.get(8..)?).ok()?;
    let MessageHeaderRef::Schema(schema) = message.header().ok()?? else { return None };
    let stored = metadata.schema().get_fields();

    let fields = schema.fields().ok()?.filter(|fields| fields.len() == stored.len())?;
    let unit = fields.iter().zip(stored).filter_map(|(field, stored)| Some((stored.name().into(), step(field.ok()?)?)));
    Some(unit.collect())
}

fn step(field: FieldRef<'_>) -> Option<i128> {
    let TypeRef::Duration(duration) = field.type_().ok()?? else { return None };
    Some(match duration.unit().ok()? {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    })
}

/// Spark's intervals of days, hours, minutes and seconds all count microseconds.
fn of_spark(metadata: &FileMetaData) -> Option<HashMap<String, i128>> {
    #[derive(Deserialize)]
    struct Schema {
        fields: Vec<Field>,
    }
    #[derive(Deserialize)]
    struct Field {
        name: String,
        r#type: serde_json::Value,
    }
    let schema: Schema = notes::json(metadata, "org.apache.spark.sql.parquet.row.metadata")?;
    let is_duration = |kind: &str| kind.starts_with("interval ") && !kind.contains("year") && !kind.contains("month");
    let durations = schema.fields.into_iter().filter(|field| field.r#type.as_str().is_some_and(is_duration));
    Some(durations.map(|field| (field.name, 1_000)).collect())
}

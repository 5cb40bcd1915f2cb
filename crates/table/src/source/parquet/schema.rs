//! Which columns a Parquet file has, and where their cells come from.

use std::path::Path;

use base::context::RunContext;
use parquet::basic::{ConvertedType, LogicalType};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;
use serde::Deserialize;

use super::{durations, notes};
use crate::cell::{fold_name, quoted};
use crate::source::Row;
use crate::{Layout, Rules};

#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Leaf {
        /// Its place among the file's stored columns.
        leaf: usize,
        /// If it holds durations: the nanoseconds that they count in.
        step: Option<i128>,
    },
    /// pandas stores an evenly spaced index as a note, without cells.
    Range {
        start: i64,
        step: i64,
    },
    LeftOut,
}

impl Origin {
    pub(super) fn leaf(self) -> Option<usize> {
        if let Self::Leaf { leaf, .. } = self { Some(leaf) } else { None }
    }
}

/// An entry of `index_columns` in pandas's note.
#[derive(Deserialize)]
struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

/// The index that has a name, if it still fits the rows. A program that drops rows may copy the note as it was.
fn range_index(metadata: &FileMetaData, rows: u64) -> Option<RangeIndex> {
    let note: serde_json::Value = notes::json(metadata, "pandas")?;
    let index = RangeIndex::deserialize(note.get("index_columns")?.get(0)?).ok()?;
    let span = (i128::from(index.stop) - i128::from(index.start)) * i128::from(index.step.signum());
    (span > 0 && span.unsigned_abs().div_ceil(index.step.unsigned_abs().into()) == rows.into()).then_some(index)
}

/// What a column holds, if that is neither a number, a date nor text.
fn unusable_content(column: &ColumnDescriptor, rules: Rules) -> Option<&'static str> {
    match (column.logical_type_ref(), column.converted_type()) {
        _ if column.max_rep_level() > 0 || column.path().parts().len() > 1 => Some("is nested"),
        (Some(LogicalType::Geometry(_) | LogicalType::Geography(_)), _) => Some("holds shapes"),
        (_, ConvertedType::INTERVAL) if rules.takes_cells_as_stored() => Some("holds intervals of months and days"),
        _ => None,
    }
}

/// The columns' names, and their origins.
pub(super) fn columns(
    path: &Path,
    metadata: &FileMetaData,
    rows: u64,
    layout: &Layout,
    context: &RunContext,
) -> (Row, Vec<Origin>) {
    let is_among = |name: &str, names: &[String]| names.iter().any(|other| fold_name(other) == fold_name(name));
    let (schema, mut columns) = (metadata.schema_descr(), Vec::new());
    let units = durations::units(metadata);
    let starts_a_field =
        |&leaf: &usize| leaf == 0 || schema.get_column_root_idx(leaf) != schema.get_column_root_idx(leaf - 1);
    for leaf in (0..schema.num_columns()).filter(starts_a_field) {
        let name = schema.get_column_root(leaf).name();
        match unusable_content(&schema.column(leaf), layout.rules) {
            Some(_) if is_among(name, &layout.ignore) => columns.push((name, Origin::LeftOut)),
            Some(content) => {
                let name = quoted(name);
                context.warn(format_args!("{}: column {name} {content}, so it is left out.", path.display()));
            }
            // This is what pandas calls an index without a name.
            None if name.starts_with("__index_level_")
                && !is_among(name, &layout.id)
                && !is_among(name, &layout.ignore) =>
            {
                columns.push(("", Origin::LeftOut));
            }
            None if units.contains_key(name)
                && layout.rules.takes_cells_as_stored()
                && !is_among(name, &layout.ignore) =>
            {
                context.warn(format_args!(
                    "{}: column {} holds durations. This model takes the count that is stored, so the unit must be \
                     that of its training table. A model that is trained afresh takes any unit.",
                    path.display(),
                    quoted(name)
                ));
                columns.push((name, Origin::Leaf { leaf, step: None }));
            }
            None => columns.push((name, Origin::Leaf { leaf, step: units.get(name).copied() })),
        }
    }
    let index = range_index(metadata, rows).filter(|index| columns.iter().all(|(name, _)| *name != index.name));
    if let Some(RangeIndex { name, start, step, .. }) = &index {
        columns.insert(0, (name, Origin::Range { start: *start, step: *step }));
    }
    (columns.iter().map(|(name, _)| name).collect(), columns.iter().map(|(_, origin)| *origin).collect())
}

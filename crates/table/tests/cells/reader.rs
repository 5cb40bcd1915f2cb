//! Reading small tables, and fitting and applying their preprocessors.

use base::context::RunContext;
use base::error::Result;
use cotangent_table::{Layout, Prepared, Preprocessor, Rules, Table, request};
use serde_json::json;

/// For a run that release 0.2.0 began.
pub fn second() -> Layout {
    Layout { rules: Rules::Second, ..plain() }
}

/// The inputs of a table's own training rows.
pub fn learned(bytes: impl AsRef<[u8]>, layout: &Layout) -> Vec<f64> {
    score(&bytes, layout, &train(&bytes, layout)).unwrap().0
}

pub fn plain() -> Layout {
    Layout::with_id("id")
}

pub fn listing(key: &str, entries: &[&str]) -> Layout {
    let mut layout = plain();
    let list = match key {
        "missing" => &mut layout.missing,
        "categorical" => &mut layout.categorical,
        _ => &mut layout.numeric,
    };
    list.extend(entries.iter().map(|&entry| entry.into()));
    layout
}

/// A table of one column `x`, whose cells are separated by `|`.
pub fn column(cells: &str) -> String {
    cells.split('|').enumerate().fold("id;x\n".into(), |text, (row, cell)| format!("{text}r{row:03};{cell}\n"))
}

/// The table, and its warnings as one text.
pub fn read(bytes: impl AsRef<[u8]>, layout: &Layout, model: Option<&Preprocessor>) -> Result<(Table, String)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let context = RunContext::default();
    Ok((Table::read(file.path(), layout, model, &context)?, context.warnings().join("\n")))
}

pub fn all(table: &Table) -> Vec<u32> {
    (0..table.ids().len() as u32).collect()
}

/// As it comes back from a shard.
pub fn train(bytes: impl AsRef<[u8]>, layout: &Layout) -> Preprocessor {
    let (table, _) = read(bytes, layout, None).unwrap();
    serde_json::from_value(json!(Preprocessor::fit(&table, &all(&table)).unwrap())).unwrap()
}

/// A model of one column `x`, as the earliest shards hold it.
pub fn earliest(reading: serde_json::Value, inputs: serde_json::Value) -> Preprocessor {
    let stored = json!({"columns": [{"name": "x", "reading": reading, "inputs": inputs}], "unnamed": 0});
    serde_json::from_value::<Preprocessor>(stored).unwrap().with_first_rules()
}

/// Its inputs are the number itself, and a mark if that is missing.
pub fn earliest_of_numbers(unit: &str) -> Preprocessor {
    let inputs = json!({"scaled": {"mean": 0.0, "deviation": 1.0, "indicator": true}});
    earliest(json!({"number": {"decimal": null, "unit": unit}}), inputs)
}

pub fn earliest_of_categories(categories: [&str; 2]) -> Preprocessor {
    earliest(json!("text"), json!({"one-hot": {"categories": categories, "other": false}}))
}

pub fn inputs(prepared: &Prepared) -> Vec<f64> {
    let mut inputs = vec![0.0; prepared.rows() * prepared.width()];
    prepared.write_inputs(&Vec::from_iter(0..prepared.rows() as u32), &mut inputs, f64::from);
    inputs
}

/// The inputs of all rows, and the warnings.
pub fn score(bytes: impl AsRef<[u8]>, layout: &Layout, model: &Preprocessor) -> Result<(Vec<f64>, String)> {
    let (table, warnings) = read(bytes, layout, Some(model))?;
    let rows = all(&table);
    Ok((inputs(&table.prepare(&rows, model).1), warnings))
}

/// The inputs that a server without a table gives one cell.
pub fn serve(cell: &str, layout: &Layout, model: &Preprocessor) -> std::result::Result<Vec<f64>, String> {
    let (_, empty) = Table::empty(layout, model).map_err(|error| error.to_string())?.prepare(&[], model);
    let row = request::read_row(json!({"x": cell}).as_object().unwrap(), (layout, model), &empty)?;
    Ok(inputs(&empty.with_rows([&row[..]].into_iter())))
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

/// In a table and in a request alike.
#[track_caller]
pub fn assert_reads(cell: &str, layout: &Layout, model: &Preprocessor, expected: &[f64]) {
    assert_eq!(score(column(cell), layout, model).unwrap().0, expected);
    assert_eq!(serve(cell, layout, model).unwrap(), expected);
}

#[track_caller]
pub fn assert_refused(cell: &str, layout: &Layout, model: &Preprocessor, parts: &[&str]) {
    assert_says(score(column(cell), layout, model).unwrap_err(), parts);
    assert_says(Table::empty(layout, model).err().expect("the job is refused"), parts);
}

//! Parquet files and workbooks give the result of the text that they show. `tests/data/formats/make.py` wrote them.

use std::path::Path;

use cotangent_table::Layout;

use crate::reader::*;

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/formats").join(name)).unwrap()
}

fn on_sheet(name: &str) -> Layout {
    Layout { sheet: Some(name.into()), ..plain() }
}

#[test]
fn a_duration_has_one_unit_whatever_its_writer() {
    let model = train(column("-24:00:00|24:00:00"), &plain());
    for writer in ["ns", "us", "ms", "s", "polars", "fastparquet", "duckdb", "spark"] {
        let (days, _) = score(sample(&format!("durations/{writer}.parquet")), &plain(), &model).unwrap();
        assert_eq!(days, [0.25, 1.0, 40.5], "{writer}");
    }
    assert_eq!(score(sample("cells.xlsx"), &on_sheet("Durations"), &model).unwrap().0, [0.25, 1.0, 40.5]);
}

#[test]
fn an_earlier_model_goes_on_taking_the_stored_count_and_says_so() {
    let model = train(column("0|2"), &second());
    let (counts, said) = score(sample("durations/s.parquet"), &plain(), &model).unwrap();
    assert_eq!(counts, [21_599.0, 86_399.0, 3_499_199.0]);
    assert_says(said, &["\"x\" holds durations"]);
}

#[test]
fn a_whole_decimal_is_the_id_that_an_integer_is() {
    let (table, _) = read(sample("decimal-ids.parquet"), &plain(), None).unwrap();
    assert_eq!([0, 1, 2, 3].map(|row| table.ids().get(row)), ["0", "7", "7.5000000000", "70"]);
}

#[test]
fn a_date_beyond_the_calendar_is_infinite() {
    for name in ["infinite-dates.parquet", "far-int96.parquet"] {
        let layout = Layout { verbatim: vec!["day".into(), "moment".into()], ..plain() };
        let (table, _) = read(sample(name), &layout, None).unwrap();
        for column in ["day", "moment"] {
            assert_eq!([0, 1, 2].map(|row| table.text(column, row)), ["2024-01-31", "infinity", "-infinity"], "{name}");
        }
    }
}

#[test]
fn a_merged_cell_fills_all_its_places() {
    let shown = "id,x,y\na,1,5\nb,1,6\nc,1,8\nd,3,3\ne,3,3\nf,,9\n";
    assert_eq!(learned(sample("cells.xlsx"), &on_sheet("Merged")), learned(shown, &plain()));
}

#[test]
fn a_formula_that_was_never_calculated_is_refused_by_its_cell() {
    for (name, layout) in [("cells.xlsx", on_sheet("Formulas")), ("openpyxl.xlsx", plain())] {
        assert_says(read(sample(name), &layout, None).err().unwrap(), &["cell B3", "\"x\"", "never calculated"]);
        assert!(read(sample(name), &Layout { ignore: vec!["x".into()], ..layout }, None).is_ok());
    }
}

#[test]
fn a_workbooks_fractions_are_not_taken_for_percentages() {
    let model = train(column("5%|7%"), &plain());
    assert_says(score(sample("cells.xlsx"), &on_sheet("Percent"), &model).unwrap_err(), &["\"x\"", "5 or 0.05"]);
}

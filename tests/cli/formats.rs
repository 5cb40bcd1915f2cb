//! Parquet files and workbooks, as other programs save them. `tests/data/formats/make.py` wrote the files.

use std::path::Path;

use crate::loans::{set, train};
use crate::program::Folder;

fn bytes(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/formats").join(name)).unwrap()
}

/// The label holder has the table, and its part of the job comes last.
fn job(table: &str) -> Folder {
    let folder = Folder::new();
    folder.write(table, bytes(table));
    folder.write(
        "shop.csv",
        (101..161).fold("id,visits\n".into(), |text: String, id| format!("{text}{id},{}\n", id % 7)),
    );
    let job = format!(
        "[model]\nkind = 'linear'\n[privacy]\nprotect = 'none'\n\
         [[worker]]\nname = 'shop'\nrole = 'worker-feature'\ndata = 'shop.csv'\nid = 'id'\n\
         [coordinator]\ndata = '{table}'\nid = 'id'\nlabel = 'loss'\n"
    );
    folder.write("job.toml", job);
    folder
}

#[test]
fn the_same_cells_give_the_same_bits_in_any_format() {
    let clean = job("loans.csv");
    let digest = &train(&clean).summary["digest"];
    let writers = ["snappy", "gzip", "lz4", "brotli", "polars", "duckdb", "pandas-range", "pandas-shuffled", "nested"];
    let files = writers.map(|writer| format!("{writer}.parquet"));
    for table in files.iter().map(String::as_str).chain(["loans.xlsx", "from-1904.xlsx"]) {
        let folder = job(table);
        assert_eq!(&train(&folder).summary["digest"], digest, "{table}");
        assert_eq!(folder.read("run/predictions.csv"), clean.read("run/predictions.csv"), "{table}");
    }
}

#[test]
fn a_stored_number_keeps_its_value_whatever_the_decimal_mark_and_may_be_a_marker() {
    let digest = |table, line: &str| {
        let folder = job(table);
        set(&folder, line);
        train(&folder).summary["digest"].clone()
    };
    let first_rate =
        String::from_utf8(bytes("loans.csv")).unwrap().lines().nth(1).unwrap().split(',').nth(2).map(String::from);
    let marker = format!("missing = [{}]\ncategorical = ['pay']", first_rate.unwrap());
    let (clean, marked) = (digest("loans.csv", ""), digest("loans.csv", &marker));
    assert_ne!(clean, marked);
    for table in ["snappy.parquet", "loans.xlsx"] {
        assert_eq!(digest(table, "decimal = ','"), clean, "{table}");
        assert_eq!(digest(table, &marker), marked, "{table}");
    }
}

#[test]
fn a_model_scores_rows_of_another_format() {
    let folder = job("loans.csv");
    train(&folder);
    folder.run("predict job.toml --model run --out text").succeeded();
    folder.write("loans.csv", bytes("polars.parquet"));
    folder.run("predict job.toml --model run --out columns").succeeded();
    assert_eq!(folder.read("columns/predictions.csv"), folder.read("text/predictions.csv"));
}

#[test]
fn a_nested_column_is_left_out_with_a_warning_unless_it_is_ignored() {
    let folder = job("nested.parquet");
    train(&folder).warning(&["\"tags\" is nested"]).warning(&["\"home\" is nested"]);
    set(&folder, "ignore = ['tags', 'home']");
    assert!(!train(&folder).warns(&["is nested"]));
}

#[test]
fn a_sheet_is_chosen_by_its_name_or_else_by_its_header() {
    let folder = job("loans.xlsx");
    train(&folder).warning(&["\"Export\", \"Long ids\"", "`sheet`"]);
    set(&folder, "sheet = 'export'");
    assert!(!train(&folder).warns(&["`sheet`"]));
    for (old, new, message) in [
        ("export", "Cover", "no column \"id\" on sheet \"Cover\""),
        ("Cover", "Long ids", "loans.xlsx:2: id \"1.234567890123457E+18\" is in scientific notation"),
        ("Long ids", "Import", "no sheet \"Import\"; found \"Cover\", \"Export\", \"Long ids\""),
    ] {
        folder.edit("job.toml", old, new);
        folder.run("train job.toml --out other").failed(2, &[message]);
    }
}

#[test]
fn a_setting_of_another_format_is_refused() {
    for (table, line, key) in
        [("loans.csv", "sheet = 'Export'", "`sheet`"), ("gzip.parquet", "encoding = 'gbk'", "`encoding`")]
    {
        let folder = job(table);
        set(&folder, line);
        folder.run("train job.toml").failed(2, &[table, key, "no effect"]);
    }
}

#[test]
fn init_reads_every_format_and_notes_the_sheet() {
    let folder = job("loans.xlsx");
    folder.write("bureau.parquet", bytes("pandas-range.parquet"));
    folder.run("init loans.xlsx bureau.parquet --label loss --job new.toml").succeeded();
    assert!(folder.read("new.toml").contains("sheet = \"Export\"\nid = \"id\""));
    assert!(folder.read("new.toml").contains("name = \"bureau\""));
    folder.run("init --add loans.xlsx --sheet Cover --job new.toml").failed(2, &["found \"Loans\""]);
    folder.run("init --add shop.csv --sheet Cover --job new.toml").failed(2, &["--sheet once for each workbook"]);
}

#[test]
fn a_file_that_is_cut_short_or_unpacks_too_far_is_refused_in_little_memory() {
    // `ulimit -v` would also count the 64 MiB that glibc reserves for each thread and never uses.
    let refused = |folder: &Folder, parts: &[&str]| {
        folder.start_after("ulimit -d 700000", "train job.toml").wait().failed(2, parts)
    };
    for table in ["snappy.parquet", "loans.xlsx"] {
        let folder = job(table);
        folder.write(table, &bytes(table)[..3000]);
        refused(&folder, &[table, "cut short"]);
    }
    refused(&job("long-cells.parquet"), &["long-cells.parquet", "column \"loss\"", "over the limit"]);
    refused(&job("many-rows.parquet"), &["many-rows.parquet", "limit of 500 times"]);
    refused(&job("archive.zip"), &["not an .xlsx workbook"]);
}

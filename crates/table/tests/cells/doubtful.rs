//! Where a guess about a cell can be wrong, the model still tells that cell from every other.

use std::collections::BTreeSet;

use cotangent_table::{Layout, Preprocessor, Quantized, QuantizedColumn, Quantizer, QuantizerPlan, RowOrder};

use crate::reader::*;

fn repeated(cells: &[(&str, usize)]) -> String {
    Vec::from_iter(cells.iter().flat_map(|&(cell, rows)| vec![cell; rows])).join("|")
}

fn counting(range: std::ops::Range<usize>) -> String {
    Vec::from_iter(range.map(|value| value.to_string())).join("|")
}

/// By kind of model, how many of the `probes` it can tell apart: a network, a linear model, and a scorecard of 2 bins.
fn told_apart(cells: &str, probes: &str) -> [usize; 3] {
    let model = train(column(cells), &plain());
    let prepare = |cells: &str| {
        let (table, _) = read(column(cells), &plain(), Some(&model)).unwrap();
        let rows = all(&table);
        (table.prepare(&rows, &model).1, rows)
    };
    let ((trained, training), (new, _)) = (prepare(cells), prepare(probes));
    let quantized = |bins| {
        let plan = QuantizerPlan {
            bins,
            least_rows: 10,
            has_constant: false,
            is_for_single_precision: false,
            edges: &Default::default(),
        };
        let table =
            Quantized::new(&new, Quantizer::fit(&trained, &training, plan), RowOrder::new(&[], new.rows()).into())
                .unwrap();
        let cell = |column: &QuantizedColumn, row: usize| match column {
            QuantizedColumn::Numbers(numbers) => numbers[row],
            QuantizedColumn::Bins { bins, .. } => bins[row].into(),
        };
        let row = |row| Vec::from_iter(table.columns.iter().map(|column| cell(column, row)));
        BTreeSet::from_iter((0..table.rows).map(row)).len()
    };
    let dense = BTreeSet::from_iter(inputs(&new).chunks(new.width()).map(|row| format!("{row:?}"))).len();
    [dense, quantized(None), quantized(Some(2))]
}

fn remarks(cells: &str, layout: &Layout) -> String {
    let (table, _) = read(column(cells), layout, None).unwrap();
    Preprocessor::fit(&table, &all(&table)).unwrap().warnings().join("\n")
}

#[test]
fn each_special_code_keeps_its_own_bin_or_input() {
    for codes in
        [&["-7", "-8", "-9"][..], &["-1", "-2", "-3", "-4", "-5"], &["997", "998", "999"], &["inf", "-inf", "9999"]]
    {
        let special = repeated(&Vec::from_iter(codes.iter().chain(&[""]).map(|&code| (code, 12))));
        let cells = format!("{}|{}|{special}", counting(0..100), counting(0..100));
        assert_eq!(told_apart(&cells, &format!("{}||50", codes.join("|"))), [codes.len() + 2; 3], "{codes:?}");
    }
}

#[test]
fn a_new_value_short_of_a_code_is_not_taken_for_it() {
    let cells = format!("{}|{}", counting(0..100), repeated(&[("9999", 12)]));
    assert_eq!(told_apart(&cells, "9000|9999"), [2; 3]);
}

#[test]
fn a_flag_with_some_filled_in_fractions_has_no_code() {
    for ones in [15, 120] {
        let cells = repeated(&[("0", 800), ("1", ones), ("0.12", 30), ("0.13", 20)]);
        assert_eq!(remarks(&cells, &plain()), "");
        let (inputs, _) = score(column("0|0.12|1"), &plain(), &train(column(&cells), &plain())).unwrap();
        assert!(((inputs[1] - inputs[0]) / (inputs[2] - inputs[0]) - 0.12).abs() < 1e-12, "{inputs:?}");
    }
}

#[test]
fn a_far_group_keeps_the_differences_among_its_values() {
    let cells = format!("{}|{}|{}", counting(0..400), counting(9000..9030), repeated(&[("", 20)]));
    assert_eq!(told_apart(&cells, "200||9003|9025")[..2], [4; 2]);
}

#[test]
fn the_rare_large_values_of_a_sparse_column_are_not_clipped_alike() {
    let cells = repeated(&[("0", 2960), ("1", 10), ("2", 10), ("8", 5), ("9", 5), ("10", 5), ("12", 5)]);
    assert_eq!(told_apart(&cells, "8|9|10|12")[1], 4);
}

#[test]
fn every_category_with_enough_rows_keeps_its_bin() {
    for count in [50, 255, 256, 600] {
        let names = Vec::from_iter((0..count).map(|district| format!("d{district}"))).join("|");
        assert_eq!(told_apart(&vec![&names[..]; 20].join("|"), &names), [count; 3]);
    }
}

#[test]
fn free_text_keeps_its_common_answers() {
    let employers = Vec::from_iter((0..300).map(|number| format!("firm {number}"))).join("|");
    let cells = format!("{employers}|{}", repeated(&[("retired", 50), ("student", 50)]));
    assert_eq!(told_apart(&cells, "retired|student|firm 1|firm 2"), [3; 3]);
}

#[test]
fn a_word_for_nothing_is_a_category_only_beside_empty_cells() {
    assert_eq!(told_apart(&repeated(&[("house", 20), ("None", 20), ("", 20)]), "house|None|"), [3; 3]);
    assert_eq!(told_apart(&repeated(&[("EU", 20), ("NA", 20), ("", 20)]), "EU|NA|"), [3; 3]);
    let with = |word| learned(column(&repeated(&[("house", 20), ("car", 20), (word, 20)])), &plain());
    assert_eq!([with("None"), with("NA")], [with(""), with("")]);
    assert_reads("None", &plain(), &train(column("a||a|"), &plain()), &[1.0, 0.0]);
}

#[test]
fn a_dash_is_not_zero_among_amounts_that_write_zero_out() {
    let model = train(column("$0|$4|-"), &plain());
    assert_reads("-", &plain(), &model, &[0.0, 1.0]);
    assert_reads("$0", &plain(), &model, &[-1.0, 0.0]);
}

#[test]
fn the_warning_spells_an_open_end_as_missing_takes_it() {
    let days = Vec::from_iter((1..29).map(|day| format!("2020-02-{day:02}"))).join("|");
    for end in
        ["9999-12-31", "9999-12-31 23:59:59", "9999-12-31 23:59:59.997", "9999-12-31 23:59:59.999999", "infinity"]
    {
        let cells = format!("{days}|{}", repeated(&[(end, 40)]));
        let said = remarks(&cells, &plain());
        let spelled = said.split_once("often has ").unwrap().1.split_once(", apart").unwrap().0;
        assert!(!said.contains("`numeric`"), "{said}");
        let listed = listing("missing", &[spelled]);
        assert_eq!(remarks(&cells, &listed), "");
        assert_eq!(learned(column(&cells), &listed), learned(column(&cells.replace(end, "")), &plain()), "{end}");
    }
}

#[test]
fn a_column_is_described_by_its_cells_as_they_are_written() {
    let cells = repeated(&[("0", 96), ("1", 1), ("2", 1), ("3", 1), ("94", 1)]);
    assert_eq!(train(column(&cells), &plain()).describe(), ["x: numbers, mean 1.000, deviation 9.354"]);
}

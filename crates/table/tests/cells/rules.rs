//! A model's own rules read its cells, whatever the job that scores with it says.

use cotangent_table::{DateOrder, Decimal, Layout, Preprocessor, Rules, request};
use encoding_rs::{GBK, UTF_16BE, WINDOWS_1251, WINDOWS_1252};
use serde_json::json;

use crate::reader::*;

#[test]
fn a_shard_names_its_rules_and_one_that_does_not_has_the_second() {
    let mut stored = json!(train(column("1|3"), &plain()));
    assert_eq!(stored.as_object_mut().unwrap().remove("rules").unwrap(), "third");
    assert_eq!(json!(serde_json::from_value::<Preprocessor>(stored).unwrap())["rules"], "second");
    let earliest = earliest_of_numbers("");
    assert_eq!(serde_json::from_value::<Preprocessor>(json!(earliest)).unwrap(), earliest);
}

#[test]
fn a_run_that_began_under_the_first_rules_trains_by_them_and_stores_them() {
    let first = Layout { rules: Rules::First, ..plain() };
    let cells = column(&("$1|$3|".repeat(15) + "-999|-999|-999"));
    assert_reads("-999", &plain(), &train(&cells, &plain()), &[0.0, 1.0]);
    let model = train(&cells, &first);
    assert_eq!(model.width(), 1);
    assert_reads("-", &plain(), &model, &[0.0]);
    for cells in ["01|03", "0.3|0.30000000000000004"] {
        assert_says(&train(column(cells), &first).describe()[0], &["numbers"]);
        assert!(!train(column(cells), &plain()).describe()[0].contains("numbers"));
    }
}

#[test]
fn a_dash_among_money_is_zero_to_a_new_model_and_missing_to_an_earliest_one() {
    assert_reads("-", &plain(), &train(column("$1|$3"), &plain()), &[-2.0]);
    assert_reads("-", &plain(), &earliest_of_numbers("$"), &[0.0, 1.0]);
    assert_eq!(
        score(column("$4|-"), &plain(), &earliest_of_numbers("")).unwrap(),
        (vec![4.0, 0.0, 0.0, 1.0], "".into())
    );
}

#[test]
fn a_new_unit_is_dropped_only_by_an_earliest_model() {
    assert_reads("45%", &plain(), &earliest_of_numbers(""), &[45.0, 0.0]);
    let model = train(column("1|3"), &plain());
    assert_eq!(read(column("45%"), &plain(), Some(&model)).unwrap().0.invalid(), [true]);
    assert_says(serve("45%", &plain(), &model).unwrap_err(), &["not a number"]);
}

#[test]
fn a_cell_that_an_earliest_model_never_read_marks_its_row() {
    let model = earliest_of_numbers("");
    for cell in ["inf", "#DIV/0!", "$ -", "CHF 5", "yes"] {
        assert_eq!(read(column(&format!("1|{cell}")), &plain(), Some(&model)).unwrap().0.invalid(), [false, true]);
        assert_says(serve(cell, &plain(), &model).unwrap_err(), &["not a number"]);
    }
}

#[test]
fn a_respelled_yes_is_unseen_only_to_an_earliest_model() {
    assert_reads("Y", &plain(), &train(column("no|yes"), &plain()), &[0.0, 1.0]);
    let model = earliest_of_categories(["no", "yes"]);
    assert_reads("Y", &plain(), &model, &[0.0, 0.0]);
    assert_says(score(column("Y"), &plain(), &model).unwrap().1, &["\"x\"", "unseen category"]);
}

#[test]
fn amounts_that_an_earliest_model_took_for_text_do_not_settle_a_decimal_mark() {
    let mut stored = json!(earliest_of_numbers(""));
    let inputs = json!({"one-hot": {"categories": ["chf 1,5"], "other": false}});
    stored["columns"].as_array_mut().unwrap().push(json!({"name": "y", "reading": "text", "inputs": inputs}));
    let model = serde_json::from_value(stored).unwrap();
    assert_eq!(score("id,x,y\na,1.234,\"CHF 1,5\"\n", &plain(), &model).unwrap().0, [1.234, 0.0, 1.0]);
}

#[test]
fn a_rewritten_id_stops_a_new_model_and_not_an_earliest_one() {
    let table = "id,x\n1.23457E+15,1\n";
    assert_says(score(table, &plain(), &earliest_of_numbers("")).unwrap().1, &["scientific notation"]);
    assert_says(score(table, &plain(), &train(column("1|3"), &plain())).unwrap_err(), &["scientific notation"]);
}

#[test]
fn an_earliest_model_reads_what_is_not_unicode_as_windows_1252() {
    let model = earliest_of_categories(["a", "êëèåíò áàíêà"]);
    let bytes = WINDOWS_1251.encode(&column("клиент банка")).0.into_owned();
    assert_says(read(&bytes, &plain(), None).unwrap().1, &["windows-1251"]);
    let (inputs, warnings) = score(&bytes, &plain(), &model).unwrap();
    assert_eq!(inputs, [0.0, 1.0]);
    assert_says(warnings, &["windows-1252"]);
    assert_eq!(score(column("êëèåíò áàíêà"), &plain(), &model).unwrap(), (vec![0.0, 1.0], "".into()));
}

#[test]
fn a_small_new_file_is_read_in_the_character_set_of_training() {
    let saved = |cells: &str| GBK.encode(&column(cells)).0.into_owned();
    let model = train(saved("女|男"), &Layout { charset: Some(GBK), ..plain() });
    assert!(!read(saved("男"), &plain(), None).unwrap().1.contains("GBK"));
    assert_eq!(score(saved("男"), &plain(), &model).unwrap().0, [0.0, 1.0]);
    assert_eq!(score(column("男"), &plain(), &model).unwrap().0, [0.0, 1.0]);
    assert_eq!(score(saved("男"), &Layout { charset: Some(WINDOWS_1252), ..plain() }, &model).unwrap().0, [0.0, 0.0]);
    // These two bytes are UTF-8 as well.
    assert_says(score(saved("女"), &plain(), &model).unwrap().1, &["read as UTF-8", "GBK", "`encoding`"]);
}

#[test]
fn a_guess_that_garbles_a_models_categories_is_refused() {
    let model = train(column("北京客户|上海客户"), &plain());
    let saved = GBK.encode(&column("北京客户|北京客户")).0.into_owned();
    assert_says(read(&saved, &plain(), Some(&model)).err().unwrap(), &["column \"x\"", "`encoding`"]);
    assert_eq!(score(&saved, &Layout { charset: Some(GBK), ..plain() }, &model).unwrap().0, [0.0, 1.0, 0.0, 1.0]);
    let model = train(column("Besançon|Zürich"), &plain());
    assert_eq!(
        score(WINDOWS_1252.encode(&column("Zürich|Orléans")).0, &plain(), &model).unwrap().0,
        [0.0, 1.0, 0.0, 0.0]
    );
}

#[test]
fn a_wrong_guess_is_named_and_encoding_corrects_it() {
    let bytes = GBK.encode("id,x\n客户1,1\n客户2,3\n").0;
    assert_says(read(&bytes, &plain(), None).unwrap().1, &["not UTF-8, so it is read as", "`encoding`"]);
    assert_eq!(read(&bytes, &Layout { charset: Some(GBK), ..plain() }, None).unwrap().0.ids().get(0), "客户1");
}

#[test]
fn every_byte_of_a_file_decides_whether_it_is_utf_8() {
    for padding in 0..4 {
        let text = column(&("a".repeat(padding) + &"𝄞".repeat(100_000)));
        assert_eq!(read(&text, &plain(), None).unwrap().1, "");
        for stray in [&b"z;\xe9t\xe9 chaud\n"[..], b"z;caf\xe9"] {
            assert_says(read([text.as_bytes(), stray].concat(), &plain(), None).unwrap().1, &["not UTF-8"]);
        }
    }
}

#[test]
fn utf_16_without_a_mark_must_be_stated() {
    let bytes = Vec::from_iter(column("1|3").encode_utf16().flat_map(u16::to_be_bytes));
    assert_says(read(&bytes, &plain(), None).err().unwrap(), &["UTF-16", "`encoding`"]);
    assert_eq!(train(&bytes, &Layout { charset: Some(UTF_16BE), ..plain() }), train(column("1|3"), &plain()));
}

#[test]
fn missing_may_be_left_out_or_repeated_but_not_extended() {
    let model = train(column("1|3|-1"), &listing("missing", &["-1", "refused"]));
    for entries in [&[][..], &["-1", "refused"], &["REFUSED", "-1.0", "NA"]] {
        assert_reads("-1", &listing("missing", entries), &model, &[0.0, 1.0]);
        assert_reads("refused", &listing("missing", entries), &model, &[0.0, 1.0]);
    }
    for entry in ["3", "unknown"] {
        assert_refused("1", &listing("missing", &["-1", entry]), &model, &["`missing`", entry, "\"x\"", "train again"]);
    }
    assert_refused("a", &listing("missing", &["b"]), &train(column("a|b"), &plain()), &["`missing`", "\"x\""]);
    assert_refused("$1", &listing("missing", &["-"]), &train(column("$1|$3"), &plain()), &["`missing`", "\"x\""]);
}

#[test]
fn a_column_keeps_the_kind_that_it_had_in_training() {
    let categorical = listing("categorical", &["X"]);
    let numeric = listing("numeric", &["x"]);
    let of_codes = train(column("1|3"), &categorical);
    assert_reads("3", &plain(), &of_codes, &[0.0, 1.0]);
    assert_reads("3", &categorical, &of_codes, &[0.0, 1.0]);
    assert_refused("3", &numeric, &of_codes, &["`numeric`", "categories in column \"x\"", "train again"]);
    let of_numbers = train(column("1|3"), &plain());
    assert_reads("3", &numeric, &of_numbers, &[1.0]);
    assert_refused("3", &categorical, &of_numbers, &["`categorical`", "numbers in column \"x\""]);
    let of_dates = train(column("2024-01-01|2024-01-03"), &plain());
    assert_refused("2024-01-01", &numeric, &of_dates, &["`numeric`", "dates in column \"x\""]);
}

#[test]
fn a_special_code_keeps_the_meaning_that_training_gave_it() {
    let cells = column(&("1|3|".repeat(15) + "-999|-999|-999"));
    let model = train(&cells, &plain());
    assert_refused("-999", &listing("missing", &["-999"]), &model, &["`missing`", "\"x\""]);
    assert_refused("-999", &listing("numeric", &["x"]), &model, &["`numeric`", "special codes in column \"x\""]);
    let earlier = train(&cells, &second());
    assert_reads("-999", &listing("missing", &["-999"]), &earlier, &[0.0, 1.0]);
    assert_reads("", &plain(), &earlier, &[0.0, 1.0]);
}

#[test]
fn dates_may_contradict_training_only_where_a_cell_bears_that_out() {
    let model = train(column("13/01/1970|15/01/1970"), &plain());
    let stating = |order| Layout { dates: Some(order), ..plain() };
    assert_reads("01/02/1970", &plain(), &model, &[18.0]);
    assert_reads("01/02/1970", &stating(DateOrder::DayFirst), &model, &[18.0]);
    let other = stating(DateOrder::MonthFirst);
    for cells in ["01/02/1970", "01/02/1970|13/01/1970"] {
        assert_refused(cells, &other, &model, &["`dates` is \"month-first\"", "\"x\" day-first", "Remove `dates`"]);
    }
    assert_eq!(score(column("01/02/1970|01/15/1970"), &other, &model).unwrap().0, [-12.0, 1.0]);

    // A request has only its own cell to bear the job out.
    let (_, table) = read(column("1970-01-15"), &other, Some(&model)).unwrap().0.prepare(&[], &model);
    let request = |cell| request::read_row(json!({"x": cell}).as_object().unwrap(), (&other, &model), &table);
    assert_eq!(request("01/15/1970").unwrap(), [14.0]);
    assert_says(request("01/02/1970").unwrap_err(), &["`dates`", "\"x\""]);
}

#[test]
fn a_job_may_state_a_new_decimal_mark() {
    let model = train(column("0.5|2.5"), &plain());
    assert_reads("1,500", &Layout { decimal: Some(Decimal::Comma), ..plain() }, &model, &[0.0]);
}

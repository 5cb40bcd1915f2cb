//! Character sets, packed files, R's habits, and ids.

use std::io::Write;

use encoding_rs::{EUC_JP, GBK, SHIFT_JIS, WINDOWS_1251};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::loans::{change, loans, set, train};
use crate::tables::{cells, rewrite};

fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_character_set_is_found_and_named_and_may_be_stated() {
    for (charset, word) in [
        (GBK, "这家银行的客户编号"),
        (EUC_JP, "大阪のおきゃくさま"),
        (SHIFT_JIS, "大阪のおきゃくさま"),
        (WINDOWS_1251, "Клиент банка"),
    ] {
        let folder = loans("linear");
        ["bank.csv", "shop.csv"].iter().for_each(|table| change(&folder, table, 0, |_, id| format!("{word}{id}")));
        let clean = train(&folder).summary;
        folder.write("shop.csv", charset.encode(&folder.read("shop.csv")).0);
        assert_eq!(train(&folder).warning(&["shop.csv", charset.name()]).summary["digest"], clean["digest"]);

        set(&folder, &format!("encoding = '{}'", charset.name()));
        assert!(!train(&folder).warns(&["shop.csv", "read as"]));
    }
}

#[test]
fn a_stray_byte_is_never_read_in_silence() {
    let folder = loans("linear");
    change(&folder, "shop.csv", 4, |_, tier| format!("é{tier}"));
    folder.write("shop.csv", [folder.read("shop.csv").trim_end().as_bytes(), b"\xa0x\n"].concat());
    train(&folder).warning(&["shop.csv", "it is not UTF-8"]);
    set(&folder, "encoding = 'utf_8'");
    train(&folder).warning(&["shop.csv:601", "lost"]);
    folder.edit("job.toml", "utf_8", "morse");
    folder.run("train job.toml").failed(2, &["job.toml:", "\"morse\" is not a known character set"]);
}

#[test]
fn a_job_file_is_utf_8() {
    let folder = loans("linear");
    folder.edit("bank.csv", "late", "просрочка платежа");
    let job = folder.read("job.toml").replace("'late'", "'просрочка платежа'");
    folder.write("job.toml", WINDOWS_1251.encode(&job).0);
    folder.run("train job.toml").failed(2, &["job.toml:10", "Save the file as UTF-8"]);
    folder.write("job.toml", format!("\u{feff}{}", job.replace('\n', "\r\n")));
    train(&folder);
}

#[test]
fn a_packed_table_gives_the_clean_result_and_a_bomb_is_refused() {
    let folder = loans("linear");
    let (clean, text) = (train(&folder).summary, folder.read("shop.csv"));
    let members = [packed(&text.as_bytes()[..999]), packed(&text.as_bytes()[999..])].concat();
    folder.write("shop.csv.gz", &members);
    folder.edit("job.toml", "shop.csv", "shop.csv.gz");
    assert_eq!(train(&folder).summary["digest"], clean["digest"]);
    folder.run("init bank.csv shop.csv.gz --label late --job new.toml").succeeded();
    assert!(folder.read("new.toml").contains("name = \"shop\""));

    folder.write("shop.csv.gz", &members[..members.len() - 20]);
    folder.run("train job.toml").failed(2, &["shop.csv.gz", "cut short"]);
    folder.write("shop.csv.gz", packed(&vec![b'x'; 1 << 20]).repeat(2000));
    folder.run("train job.toml").failed(2, &["shop.csv.gz", "limit of 500 times"]);
}

#[test]
fn rows_that_r_has_named_give_the_clean_result() {
    let folder = loans("linear");
    let (clean, rows) = (train(&folder).summary, cells(&folder, "shop.csv"));
    for (separator, quote) in [(",", "\""), (" ", "\""), ("\t", ""), (";", "\"")] {
        let line = |(number, row): (usize, &Vec<String>)| {
            let name = if number == 0 { String::new() } else { format!("{quote}{number}{quote}{separator}") };
            format!("{name}{quote}{}{quote}{separator}{}\n", row[0], row[1..].join(separator))
        };
        folder.write("shop.csv", String::from_iter(rows.iter().enumerate().map(line)));
        assert_eq!(train(&folder).summary["digest"], clean["digest"], "{separator:?}");
        let _ = std::fs::remove_file(folder.path("new.toml"));
        folder.run("init bank.csv shop.csv --label late --job new.toml").succeeded();
    }
    folder.write("shop.csv", "id,pay\n1,20,5\n2,31,5\n");
    folder.run("train job.toml").failed(2, &["shop.csv:2", "3 cells"]);
}

#[test]
fn an_id_may_be_several_columns_whose_cells_stay_apart() {
    let folder = loans("linear");
    let clean = train(&folder).auc();
    for (table, names) in [("bank.csv", ["id", "unit"]), ("shop.csv", ["id", "branch"])] {
        rewrite(&folder, table, |rows| {
            rows[0].push(names[1].into());
            for (at, row) in rows[1..].iter_mut().enumerate() {
                // Joined carelessly, each pair of rows would have one id.
                row[0] = format!("{:03}{}", at / 2, ["", "|"][at % 2]);
                row.push(["|x", "x"][at % 2].into());
            }
        });
        folder.edit("job.toml", "id = 'id'", &format!("id = {names:?}"));
    }
    assert!((train(&folder).auc() - clean).abs() < 0.005);
    assert_eq!(cells(&folder, "run/predictions.csv").len(), 601);
    folder.edit("job.toml", "[\"id\", \"unit\"]", "[]");
    folder.run("train job.toml").failed(2, &["`id` must list"]);
}

#[test]
fn ids_that_a_spreadsheet_has_rewritten_are_named() {
    let folder = loans("linear");
    folder.edit("shop.csv", "L007", "1.23457E+15");
    folder.run("train job.toml").failed(2, &["shop.csv:9", "scientific notation", "spreadsheet"]);

    folder.edit("shop.csv", "L008", "1.23457E+15");
    folder.run("train job.toml").failed(2, &["scientific notation"]);
}

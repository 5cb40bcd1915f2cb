//! How text is split into rows and cells, and which line each row is said to be on.

use base::error::Result;

use super::text::CHUNK_BYTES;
use crate::{Layout, source};

/// The rows below the header `id,x`, each as `line: cell|cell`.
fn rows(body: &str) -> Result<Vec<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("id,x\n{body}")).unwrap();
    let mut rows = Vec::new();
    source::open(file.path(), &Layout::with_id("id"), None, &Default::default())?.each_batch(
        &[0, 1],
        &mut |batch| {
            let both = batch.cells(0).zip(batch.cells(1));
            rows.extend(both.map(|((line, id), (_, x))| format!("{line}: {}|{}", id.text(), x.text())));
            Ok(())
        },
    )?;
    Ok(rows)
}

#[test]
fn spaces_before_a_cell_do_not_hide_its_quote() {
    assert_eq!(rows("a,  \"p, q\"\n\n  \"b,\", \"r\n s\"\n").unwrap(), ["2: a|p, q", "4: b,|r\n s"]);
    assert_eq!(rows("a, \" p \"\", \"\"q\"\n").unwrap(), ["2: a|p \", \"q"]);
}

#[test]
fn a_quote_inside_a_cell_is_text() {
    assert_eq!(rows("a,5\" nail\nb,\"p\" \"q\"\n").unwrap(), ["2: a|5\" nail", "3: b|p \"q\""]);
}

#[test]
fn every_line_end_counts_once_even_inside_quotes() {
    for end in ["\n", "\r\n", "\r"] {
        let body = "a,\"p\n\nq\"\n\n  \n,\nb,r".replace('\n', end);
        assert_eq!(rows(&body).unwrap(), ["2: a|p\n\nq", "8: b|r"], "{end:?}");
    }
}

#[test]
fn a_row_reads_the_same_wherever_a_chunk_ends() {
    for length in CHUNK_BYTES - 40..CHUNK_BYTES + 4 {
        let rows = rows(&format!("a,{}\r\n  b,  \" é,\r\n q\"\r\nc,r\r\n", "p".repeat(length))).unwrap();
        assert_eq!(rows[1..], ["3: b|é,\n q", "5: c|r"], "{length}");
    }
}

#[test]
fn a_separator_is_found_wherever_it_stands() {
    // In UTF-8, `¬` ends with a comma's bits and the top one.
    let expected = Vec::from_iter((0..140).flat_map(|id| (0..9).map(move |x| ("-".repeat(id) + "a", "¬".repeat(x)))));
    let body = String::from_iter(expected.iter().map(|(id, x)| format!("{id},{x}\n")));
    let expected = Vec::from_iter((2..).zip(&expected).map(|(line, (id, x))| format!("{line}: {id}|{x}")));
    assert_eq!(rows(&body).unwrap(), expected);
}

#[test]
fn mixed_line_ends_count_once_each() {
    assert_eq!(rows("a,p\r\r\nb,q\n\rc,r\r\n\nd,s").unwrap(), ["2: a|p", "4: b|q", "6: c|r", "8: d|s"]);
}

#[test]
fn an_open_quote_is_reported_on_the_line_where_its_row_starts() {
    for body in ["a,p\n\nb, \"q", "a,p\r\rb,\"q\rc,r\r", "a,p\n \n\"b\n\",\"q\"\"\n"] {
        let message = rows(body).unwrap_err().to_string();
        assert!(message.ends_with(":4: a quote is never closed. Close it, or remove it."), "{message}");
    }
}

#[test]
fn a_repeated_byte_order_mark_does_not_hide_a_quote() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for marks in 1..=2 {
        std::fs::write(&file, "\u{feff}".repeat(marks) + "\"id\",x\na,1\n").unwrap();
        assert_eq!(
            &source::open(file.path(), &Layout::default(), None, &Default::default()).unwrap().heading().names[0],
            "id"
        );
    }
}

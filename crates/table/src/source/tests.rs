//! What the formats that are not text give as cells.

use std::path::{Path, PathBuf};

use base::error::Result;

use crate::{Layout, Table};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/formats").join(name)
}

fn read(bytes: &[u8]) -> Result<Table> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Table::read(file.path(), &Layout::with_id("id"), None, &Default::default())
}

#[test]
fn every_parquet_type_is_spelled_as_in_a_csv_file() {
    let source = super::open(&sample("types.parquet"), &Layout::default(), None, &Default::default()).unwrap();
    let (places, mut cells) = (Vec::from_iter(0..source.heading().names.width()), Vec::new());
    let mut keep = |batch: &mut super::Batch| {
        cells.extend(
            places.iter().map(|&place| format!("{}={}", &source.heading().names[place], batch.cell(0, place).text())),
        );
        Ok(())
    };
    source.each_batch(&places, &mut keep).unwrap();
    let expected = [
        "u32=4294967295",
        "u64=18446744073709551615",
        "i64=-9007199254740993",
        "half=1.5",
        "infinite=-inf",
        "nan=",
        "null=",
        "small=-0.05",
        &format!("wide={}", "1".repeat(50)),
        "time=09:30:01.5",
        "nanos=1969-12-31 23:59:59.999999999",
        "last=9999-12-31",
        "uuid=00000000-0000-0000-0000-0000000000ff",
        "bytes=0x0001",
    ];
    assert_eq!(cells, expected);
}

#[test]
fn a_changed_byte_is_refused_or_read_and_a_checksum_catches_it() {
    let mut draws = fastrand::Rng::with_seed(1);
    for name in ["snappy.parquet", "duckdb.parquet", "loans.xlsx", "brotli.parquet"] {
        let clean = std::fs::read(sample(name)).unwrap();
        let mut refusals = Vec::new();
        for _ in 0..60 {
            let mut bytes = clean.clone();
            bytes[draws.usize(..clean.len())] ^= draws.u8(1..);
            refusals.extend(read(&bytes).err().map(|error| error.to_string()));
        }
        let sign = if name == "brotli.parquet" { "checksum" } else { "damaged" };
        assert!(refusals.iter().any(|message| message.contains(sign)), "{name}: {refusals:?}");
    }
}

#[test]
fn a_panic_in_the_library_becomes_an_error() {
    let mut bytes = std::fs::read(sample("lz4.parquet")).unwrap();
    bytes[2889] = 12;
    let message = read(&bytes).err().unwrap().to_string();
    assert!(message.contains("its parts do not fit together"), "{message}");
}

//! Small Parquet files that claim or hold gigabytes. The library alone would take that memory, and here it has too
//! little, so each test fails without the check that it is named for.

use std::io::Write;
use std::sync::Mutex;

use cotangent_table::{Layout, Table};
use flate2::Compression;
use flate2::write::GzEncoder;
use rustix::process::{Resource, Rlimit, setrlimit};

const MEMORY_BYTES: u64 = 900 << 20;
const MOST: u64 = i32::MAX as u64;

/// The numbers that Parquet gives to codecs and encodings.
const UNPACKED: u64 = 0;
const SNAPPY: u64 = 1;
const GZIP: u64 = 2;
const BROTLI: u64 = 4;
const LZ4: u64 = 5;
const ZSTD: u64 = 6;
const LZ4_RAW: u64 = 7;
const PLAIN: u64 = 0;
const DELTA_LENGTHS: u64 = 6;
const DELTA_TEXTS: u64 = 7;
const FROM_DICTIONARY: u64 = 8;

/// Seven bits a byte, the lowest first.
fn varint(number: u64) -> Vec<u8> {
    if number < 0x80 { vec![number as u8] } else { [vec![number as u8 | 0x80], varint(number >> 7)].concat() }
}

/// A Thrift field. The header's first digit is the step from the last field's number, and its second is the type.
fn field(header: u8, number: u64) -> Vec<u8> {
    [vec![header], varint(2 * number)].concat()
}

fn data_page(unpacked_bytes: u64, values: u64, encoding: u64, body: &[u8]) -> Vec<u8> {
    let header = [0, unpacked_bytes, body.len() as u64].map(|number| field(0x15, number)).concat();
    let details = [values, encoding, 3, 3].map(|number| field(0x15, number)).concat();
    [&header, &[0x2c][..], &details, &[0, 0], body].concat()
}

/// One row of one column of text, `id`. The footer admits to no more bytes than the pages have.
fn file(codec: u64, has_nulls: bool, pages: &[u8]) -> Vec<u8> {
    let size = field(0x16, pages.len() as u64);
    let schema = [b"\x19\x2c\x48\x01r\x15\x02\0\x15\x0c", &field(0x25, has_nulls.into())[..], b"\x18\x02id\0"].concat();
    let chunk =
        [b"\x15\x0c\x19\x15\0\x19\x18\x02id", &field(0x15, codec)[..], b"\x16\x02", &size, &size, b"\x26\x08\0"];
    let group = [b"\x19\x1c\x26\x08\x1c", &chunk.concat()[..], b"\0", &size, b"\x16\x02\0"].concat();
    let footer = [b"\x15\x02", &schema[..], b"\x16\x02\x19\x1c", &group, b"\0"].concat();
    [b"PAR1", pages, &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

fn read(bytes: &[u8]) -> Result<Table, String> {
    // The tests share one process, and so its memory.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    setrlimit(Resource::Data, Rlimit { current: Some(MEMORY_BYTES), maximum: Some(MEMORY_BYTES) }).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let read = || Table::read(file.path(), &Layout::with_id("id"), None, &Default::default());
    // Each thread's stack counts too, so a machine with many cores must not start one for each.
    rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap().install(read).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(bytes: &[u8], part: &str) {
    let message = read(bytes).err().expect("the file is refused");
    assert!(message.contains(part), "{message}");
}

#[test]
fn an_honest_file_of_this_make_is_read() {
    assert_eq!(read(&file(UNPACKED, false, &data_page(5, 1, PLAIN, b"\x01\0\0\0a"))).unwrap().ids().get(0), "a");
}

#[test]
fn a_dictionary_said_to_be_at_the_very_start_is_none() {
    let honest = file(UNPACKED, false, &data_page(5, 1, PLAIN, b"\x01\0\0\0a"));
    // After the place of the first page comes that of the dictionary, two fields on.
    let end = honest.windows(3).rposition(|bytes| bytes == b"\x26\x08\0").unwrap() + 2;
    let mut bytes = [&honest[..end], &field(0x26, 0), &honest[end..]].concat();
    let footer_length = bytes.len() - 8;
    bytes[footer_length] += 2;
    assert_eq!(read(&bytes).unwrap().ids().get(0), "a");
}

#[test]
fn a_pages_claimed_size_is_checked_before_it_is_set_aside() {
    for codec in [SNAPPY, LZ4, LZ4_RAW] {
        assert_refused(&file(codec, false, &data_page(MOST, 1, PLAIN, &[0; 9])), "limit of 500 times");
        assert_refused(&file(codec, false, &data_page(MOST, 1, PLAIN, &vec![0; 5 << 20])), "limit of 1 GiB");
    }
}

#[test]
fn unpacking_stops_at_the_limit_whatever_a_page_claims() {
    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all(&vec![0; 1 << 20]).unwrap();
    let gzip = member.finish().unwrap().repeat(600);
    let brotli = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/formats/zeros.br")).unwrap();
    // A frame's header, then blocks that each repeat a zero 2¹⁷ times.
    let zstd = [b"\x28\xb5\x2f\xfd\0\x38", &b"\x02\0\x10\0".repeat(1 << 13)[..], b"\x01\0\0"].concat();
    for (codec, body) in [(GZIP, gzip), (BROTLI, brotli), (ZSTD, zstd)] {
        assert_refused(&file(codec, false, &data_page(9, 1, PLAIN, &body)), "limit of 500 times");
    }
}

#[test]
fn a_dictionarys_claimed_length_is_checked_before_it_is_set_aside() {
    let page = [b"\x15\x04\x15\x02\x15\x02\x4c", &field(0x15, 90_000_000)[..], b"\x15\0\0\0a"].concat();
    assert_refused(&file(UNPACKED, false, &page), "claims more values");
}

#[test]
fn a_claimed_count_of_packed_lengths_is_checked_before_it_is_set_aside() {
    // One block of 2³¹ numbers in one part. The first number is 0, and the steps take no bits.
    let run = |count| [varint(1 << 31), vec![1], varint(count), vec![0; if count > 1 { 3 } else { 1 }]].concat();
    let cases = [
        (DELTA_LENGTHS, 1, run(MOST)),
        (DELTA_LENGTHS, MOST, run(MOST)),
        (DELTA_TEXTS, 1, run(MOST)),
        (DELTA_TEXTS, 2, [run(2), run(MOST)].concat()),
    ];
    for (encoding, values, runs) in cases {
        for (has_nulls, levels) in [(false, &b""[..]), (true, b"\x02\0\0\0\x04\x01")] {
            let body = [levels, &runs].concat();
            let page = data_page(body.len() as u64, values, encoding, &body);
            assert_refused(&file(UNPACKED, has_nulls, &page), "claims more values");
        }
    }
}

#[test]
fn damage_at_which_the_library_would_panic_is_named() {
    let mut bytes = file(UNPACKED, false, &data_page(2, 1, FROM_DICTIONARY, &[0, 2]));
    assert_refused(&bytes, "needs a dictionary");
    // An odd number is a negative one, and this is the first page's place.
    let place = bytes.windows(3).rposition(|field| field == b"\x26\x08\0").unwrap();
    bytes[place + 1] += 1;
    assert_refused(&bytes, "negative place");
}

#[test]
fn a_schema_that_would_overflow_the_stack_is_refused() {
    // 2¹⁴ + 1 elements, of which each but the last is a group with one child.
    let elements = [b"\x35\x00\x18\x01g\x15\x02\x00".repeat(1 << 14), b"\x15\x02\x25\x00\x18\x01x\x00".into()].concat();
    let footer = [b"\x15\x02\x19\xfc\x81\x80\x01", &elements[..], b"\x16\x00\x19\x0c\x00"].concat();
    assert_refused(
        &[b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat(),
        "limit of 100 levels",
    );
}

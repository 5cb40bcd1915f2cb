//! The zip archive that a workbook is.

use std::fs::File;
use std::io::{self, BufReader, Read};

use calamine::XlsxError;

use crate::source::unpacking;

/// Unpacks every part once, without keeping it, since the library holds some whole and the stated sizes may be false.
pub(super) fn check(file: &File) -> Result<(), XlsxError> {
    let packed = file.metadata()?.len();
    let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
    let has = |end: &str| archive.file_names().flatten().any(|name| name.to_ascii_lowercase().ends_with(end));
    if !has("[content_types].xml") || has("workbook.bin") {
        let problem = "it is a zip archive, but not an .xlsx workbook. Unpack it, or save the table as .xlsx or CSV";
        return Err(io::Error::new(io::ErrorKind::Unsupported, problem).into());
    }
    unpacking::check(archive.decompressed_size().map_or(0, |size| size.try_into().unwrap_or(u64::MAX)), packed)?;
    let mut unpacked = 0;
    for part in 0..archive.len() {
        let allowed = unpacking::limit(packed) - unpacked;
        unpacked += io::copy(&mut archive.by_index(part)?.take(allowed + 1), &mut io::sink())?;
        unpacking::check(unpacked, packed)?;
    }
    Ok(())
}

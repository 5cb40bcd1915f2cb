//! The zip archive that a workbook is.

use std::io::{self, BufReader, Read};

use calamine::XlsxError;

use crate::source::file::OpenFile;
use crate::source::unpacking;

/// Unpacks every part once, without keeping it, since the library holds some whole and the stated sizes may be false.
pub(super) fn check(file: &OpenFile) -> Result<(), XlsxError> {
    let packed = file.bytes;
    let mut archive = zip::ZipArchive::new(BufReader::new(file.read_from(0)))?;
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

/// Whether the workbook asks to be calculated when it is opened, as one does that a program wrote. Such a program may
/// store 0 for each formula. The archive has been [checked](check).
pub(super) fn awaits_calculation(file: &OpenFile) -> Result<bool, XlsxError> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file.read_from(0)))?;
    let Ok(mut part) = archive.by_name("xl/workbook.xml") else { return Ok(false) };
    let mut settings = Vec::new();
    part.read_to_end(&mut settings)?;
    let has = |text: &str| memchr::memmem::find(&settings, text.as_bytes()).is_some();
    Ok(has(r#"fullCalcOnLoad="1""#) || has(r#"fullCalcOnLoad="true""#))
}

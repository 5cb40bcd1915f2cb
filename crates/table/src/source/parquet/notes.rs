//! What a file's writer left in its footer, under some key.

use parquet::file::metadata::FileMetaData;
use serde::de::DeserializeOwned;

pub(super) fn text<'a>(metadata: &'a FileMetaData, key: &str) -> Option<&'a str> {
    metadata.key_value_metadata()?.iter().find(|entry| entry.key == key)?.value.as_deref()
}

pub(super) fn json<T: DeserializeOwned>(metadata: &FileMetaData, key: &str) -> Option<T> {
    serde_json::from_str(text(metadata, key)?).ok()
}

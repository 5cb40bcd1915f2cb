//! The bearer token that callers must show.

use std::path::Path;

use base::error::{Error, Result};
use base::files;
use hyper::header::HeaderValue;

const VARIABLE: &str = "COTANGENT_TOKEN";
const LENGTHS: std::ops::RangeInclusive<usize> = 16..=1024;

/// Only its hash is kept. Hashes compare in constant time, whatever the lengths of what was hashed.
pub(crate) struct Token(blake3::Hash);

impl Token {
    /// From a `file`, or else from the environment.
    pub(crate) fn read(file: Option<&Path>) -> Result<Option<Self>> {
        let (text, source) = match (file, std::env::var_os(VARIABLE)) {
            (Some(file), _) => (files::read_text(file, 1 << 16)?, file.display().to_string()),
            (None, Some(text)) => (text.to_string_lossy().into_owned(), VARIABLE.into()),
            (None, None) => return Ok(None),
        };
        let token = text.trim();
        if !LENGTHS.contains(&token.len()) || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let (least, most) = LENGTHS.into_inner();
            let problem =
                format!("a token must have from {least} to {most} ASCII letters, digits or signs, and no space");
            return Err(Error::input(problem).within(source));
        }
        Ok(Some(Self(blake3::hash(token.as_bytes()))))
    }

    pub(super) fn is_in(&self, authorization: Option<&HeaderValue>) -> bool {
        let parts = authorization.and_then(|value| value.to_str().ok()?.split_once(' '));
        parts.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && blake3::hash(token.trim().as_bytes()) == self.0
        })
    }
}

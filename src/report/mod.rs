//! Results for people: terminal tables and HTML.

pub(crate) mod study;
mod table;

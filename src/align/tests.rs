//! Alignment over the in-memory transport.

//! The three steps from which a session's arithmetic is built. They run on oblivious transfers, or in the plain twin.

use std::ops::{Range, RangeInclusive};

use async_trait::async_trait;
use base::error::Result;

use crate::channel::Link;
use crate::circuit::Circuit;
use crate::shares::{BitShares, Shares, Side};

/// The widths that the index of a lookup may have.
pub(crate) const INDEX_WIDTHS: RangeInclusive<u32> = 6..=7;

/// Writes a row's table, which has an entry for each index.
pub type Tables<'a> = &'a (dyn Fn(usize, &mut [u16]) + Sync);

/// The inputs of a lookup, whose entries have this `width`.
pub(crate) struct Lookup<'a> {
    pub(crate) indices: &'a BitShares,
    pub(crate) width: u32,
    pub(crate) table: Tables<'a>,
}

/// The inputs of a multiplexer: bits that one party holds, each of which keeps `lanes` shared numbers or clears them.
#[derive(Clone)]
pub struct Selection<'a> {
    pub(crate) chooser: Side,
    /// Whether both parties give choices, whose XOR counts. An engine is given none such.
    pub(crate) is_shared: bool,
    pub(crate) choices: Vec<u8>,
    pub(crate) words: &'a [u64],
    pub(crate) lanes: usize,
    pub(crate) width: u32,
}

impl<'a> Selection<'a> {
    /// For some `rows` of `values`, which has `lanes` numbers a row. Only the `chooser`'s `choices` are read.
    pub fn new(chooser: Side, choices: Vec<u8>, values: &'a Shares, rows: Range<usize>, lanes: usize) -> Self {
        let words = &values.words[rows.start * lanes..rows.end * lanes];
        Self { chooser, is_shared: false, choices, words, lanes, width: values.width }
    }

    /// The same where the `choices` are this party's Boolean shares of the bits. It costs twice as much.
    pub fn shared(choices: Vec<u8>, values: &'a Shares, rows: Range<usize>, lanes: usize) -> Self {
        Self { is_shared: true, ..Self::new(Side::First, choices, values, rows, lanes) }
    }
}

/// The methods of `Session` with the same names say what each step gives.
#[async_trait(?Send)]
pub(crate) trait Engine: Send {
    async fn multiplex(&mut self, link: &mut Link<'_>, selections: &[Selection<'_>]) -> Result<Vec<Vec<u64>>>;

    async fn lookup(&mut self, link: &mut Link<'_>, lookup: &Lookup<'_>) -> Result<Vec<u64>>;

    async fn evaluate(&mut self, link: &mut Link<'_>, circuit: &Circuit, inputs: &[Shares]) -> Result<Vec<u64>>;

    fn work_ahead(&mut self) {}
}

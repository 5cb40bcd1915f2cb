//! The three steps from which a session's arithmetic is built. They run on oblivious transfers, or in the plain twin.

use std::ops::Range;

use async_trait::async_trait;
use base::error::Result;

use crate::channel::Link;
use crate::circuit::Circuit;
use crate::shares::{Shares, Side};

/// The width of an index into a [`Table`].
pub const TABLE_BITS: u32 = 7;
/// What one lookup chooses from.
pub type Table = [u16; 1 << TABLE_BITS];
/// Gives a row's table.
pub(crate) type Tables<'a> = &'a (dyn Fn(usize) -> Table + Sync);

/// The inputs of a multiplexer: bits that one party holds, each of which keeps `lanes` shared numbers or clears them.
pub struct Selection<'a> {
    pub(crate) chooser: Side,
    pub(crate) choices: Vec<u8>,
    pub(crate) words: &'a [u64],
    pub(crate) lanes: usize,
    pub(crate) width: u32,
}

impl<'a> Selection<'a> {
    /// For some `rows` of `values`, which has `lanes` numbers a row. Only the `chooser`'s `choices` are read.
    pub fn new(chooser: Side, choices: Vec<u8>, values: &'a Shares, rows: Range<usize>, lanes: usize) -> Self {
        let words = &values.words[rows.start * lanes..rows.end * lanes];
        Self { chooser, choices, words, lanes, width: values.width }
    }
}

/// The methods of `Session` with the same names say what each step gives.
#[async_trait(?Send)]
pub(crate) trait Engine: Send {
    async fn multiplex(&mut self, link: &mut Link<'_>, selections: &[Selection<'_>]) -> Result<Vec<Vec<u64>>>;

    async fn lookup(&mut self, link: &mut Link<'_>, indices: &[u64], bits: u32, tables: Tables<'_>)
    -> Result<Vec<u64>>;

    async fn evaluate(&mut self, link: &mut Link<'_>, circuit: &Circuit, inputs: &[Shares]) -> Result<Vec<u64>>;

    fn work_ahead(&mut self) {}

    /// Whether its keys have served long enough. Between steps, both parties get the same answer.
    fn is_worn(&self) -> bool {
        false
    }
}

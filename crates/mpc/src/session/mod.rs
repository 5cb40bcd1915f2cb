//! One party's end of a computation on shares. docs/shares.md gives each step and its argument.

mod argmax;
mod arithmetic;
mod reveal;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

pub use argmax::argmax_cost;
pub use arithmetic::{Factors, signed_worths, unsigned_worths};
use base::error::{Error, Result};
use base::node::NodeId;
pub use reveal::{Purpose, Revealed, To};

use crate::channel::{Channel, Link};
use crate::circuit::Circuit;
use crate::engine::{Engine, Selection, TABLE_BITS, Table};
use crate::product::{Contribution, Holder, Owner, Recipient, Vectors};
use crate::rlwe::{Matrix, Scale};
use crate::secure::Pool;
use crate::shares::{BitShares, Shares, Side};

/// What a session keeps while its channel carries other messages. It cannot be copied or stored, so a run that resumes
/// draws every secret anew. After an error it is out of step with its peer, and must be dropped.
pub struct SessionState {
    peer: NodeId,
    side: Side,
    engine: Box<dyn Engine>,
    /// This party's ends of the product in each direction.
    products: Option<(Holder, Owner)>,
    /// How many values were revealed, by their purpose's number and their recipient.
    revealed: BTreeMap<(u32, Side), u64>,
}

/// Computes on shares with one peer. Both parties call the same methods in the same order, with lists of the same
/// lengths and widths. Only [`reveal`](Self::reveal) turns shares into values.
pub struct Session<'a> {
    state: &'a mut SessionState,
    link: Link<'a>,
}

impl SessionState {
    /// What starting costs the link, beside any hints.
    pub const START_BYTES: u64 = 2_900_000;

    pub(crate) fn new(peer: NodeId, side: Side, engine: Box<dyn Engine>, products: Option<(Holder, Owner)>) -> Self {
        Self { peer, side, engine, products, revealed: BTreeMap::new() }
    }

    /// Starts a session that has no [`products`](Session::products). It takes two round trips.
    pub async fn start(channel: &mut dyn Channel, peer: NodeId, side: Side) -> Result<Self> {
        let pool = Pool::start(&mut Link { channel, peer }, side).await?;
        Ok(Self::new(peer, side, Box::new(pool), None))
    }

    /// Starts a session in which this party owns a `matrix`, and its peer one with as many rows and `peer_inputs`.
    pub async fn with_matrix(
        channel: &mut dyn Channel,
        peer: NodeId,
        side: Side,
        matrix: &dyn Matrix,
        peer_inputs: usize,
    ) -> Result<Self> {
        let hold =
            async |channel: &mut dyn Channel| Holder::start(channel, &[(peer, peer_inputs)], matrix.rows()).await;
        let own = async |channel: &mut dyn Channel| Contribution::send(channel, peer)?.start(channel, matrix).await;
        let products = match side {
            Side::First => (hold(channel).await?, own(channel).await?),
            Side::Second => {
                let owner = own(channel).await?;
                (hold(channel).await?, owner)
            }
        };
        Ok(Self { products: Some(products), ..Self::start(channel, peer, side).await? })
    }

    /// Takes the session up, on the channel where it was started.
    pub fn on<'a>(&'a mut self, channel: &'a mut dyn Channel) -> Session<'a> {
        Session { link: Link { channel, peer: self.peer }, state: self }
    }

    /// Prepares the next oblivious transfers now, so that no step has to. It sends nothing.
    pub fn work_ahead(&mut self) {
        self.engine.work_ahead();
    }
}

/// Some lists of shares, each with `lanes` vectors side by side.
struct SharedVectors<'a> {
    lists: Vec<&'a [u64]>,
    lanes: usize,
}

impl Vectors for SharedVectors<'_> {
    fn count(&self) -> usize {
        self.lists.len() * self.lanes
    }

    fn fill(&self, rows: Range<usize>, values: &mut [u64]) {
        for vector in 0..self.count() {
            let words = self.lists[vector / self.lanes][rows.start * self.lanes + vector % self.lanes..].iter();
            let places = values[vector..].iter_mut().step_by(self.count());
            places.zip(words.step_by(self.lanes)).for_each(|(place, &word)| *place = word);
        }
    }
}

impl Session<'_> {
    /// This party's side.
    pub fn side(&self) -> Side {
        self.state.side
    }

    /// The other party.
    pub fn peer(&self) -> NodeId {
        self.link.peer
    }

    /// The error for values that an honest peer's shares could not have given.
    pub fn blame(&self, how: &str) -> Error {
        self.link.channel.blame(self.peer(), how)
    }

    /// Draws new keys for the oblivious transfers, if the old ones have served long enough.
    pub async fn renew_if_worn(&mut self) -> Result<()> {
        if self.state.engine.is_worn() {
            self.state.engine = Box::new(Pool::start(&mut self.link, self.state.side).await?);
        }
        Ok(())
    }

    /// Shares of numbers that the first party knows.
    pub fn public(&self, values: impl IntoIterator<Item = i64>, width: u32) -> Shares {
        let is_first = i64::from(self.side() == Side::First);
        Shares::own(values.into_iter().map(|value| value * is_first), width)
    }

    /// Each selection's bits times its numbers. All take one exchange together.
    pub async fn multiplex(&mut self, selections: &[Selection<'_>]) -> Result<Vec<Shares>> {
        let products = self.state.engine.multiplex(&mut self.link, selections).await?;
        Ok(products.into_iter().zip(selections).map(|(words, it)| Shares { words, width: it.width }).collect())
    }

    /// For each row, the lowest `width` bits of its table's entry at its index. Only the first party calls `table`,
    /// with the row's number. It takes a round trip.
    pub async fn lookup(
        &mut self,
        indices: &Shares,
        width: u32,
        table: &(dyn Fn(usize) -> Table + Sync),
    ) -> Result<BitShares> {
        let words = self.state.engine.lookup(&mut self.link, indices.words_of(TABLE_BITS), width, table).await?;
        Ok(BitShares { words, width })
    }

    /// A circuit's outputs, side by side for each number of the `inputs`. Those are this party's, and the circuit reads
    /// its shares of them.
    pub async fn evaluate(&mut self, circuit: &Circuit, inputs: &[Shares]) -> Result<BitShares> {
        let wires = &circuit.inputs[self.side() as usize];
        let widths = inputs.iter().filter(|input| input.count() == inputs[0].count()).map(|input| input.width as usize);
        assert!(widths.eq(wires.iter().map(Vec::len)), "the inputs have one length, and the circuit's widths");
        let words = self.state.engine.evaluate(&mut self.link, circuit, inputs).await?;
        Ok(BitShares { words, width: circuit.outputs.len() as u32 })
    }

    /// By side: Xᵀv for that party's X, by input and then by vector.
    ///
    /// X is some columns of the `matrix` that this party started with, or the `peer_inputs` of its peer's. Each of the
    /// `lists` has `lanes` vectors side by side, of 48 bits at most.
    pub async fn products(
        &mut self,
        matrix: &dyn Matrix,
        peer_inputs: &[usize],
        lists: &[&Shares],
        lanes: usize,
    ) -> Result<[Shares; 2]> {
        let Self { state: SessionState { side, products, .. }, link: Link { channel, peer } } = self;
        let (holder, owner) = products.as_mut().expect("the session was started with a matrix");
        let width = lists[0].width;
        let scale = Scale::of_width(width).expect("the product holds this width");
        let vectors = SharedVectors { lists: lists.iter().map(|list| list.words_of(width)).collect(), lanes };
        let mut multiply = async |channel: &mut dyn Channel| match matrix.inputs() {
            [] => Ok(Vec::new()),
            _ => owner.multiply(channel, matrix, vectors.count(), scale, Recipient::Neither).await,
        };

        // The second party's matrix goes first.
        let early = if *side == Side::Second { multiply(*channel).await? } else { Vec::new() };
        let asked = Vec::from_iter((!peer_inputs.is_empty()).then(|| (*peer, peer_inputs.to_vec())));
        let (of_own_shares, theirs) =
            holder.multiply(*channel, matrix, &asked, &vectors, scale, Recipient::Neither).await?;
        let of_peers_shares = if *side == Side::First { multiply(*channel).await? } else { early };

        let mut own = Shares::own(of_peers_shares, width);
        own.add_own(of_own_shares);
        let theirs = Shares::own(theirs.concat(), width);
        Ok(if *side == Side::First { [own, theirs] } else { [theirs, own] })
    }
}

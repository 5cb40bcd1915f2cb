//! A worker of a placed circuit: a request in, at most one reply out.

mod tapes;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use base::error::{Error, Result};
use base::node::NodeId;

use self::tapes::{Open, Refusal, Store};
use super::shard::{Shard, refusal};
use crate::protocol::account::LinkAccount;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::{List, Packed};
use crate::protocol::network::{Begin, Forward, NO_TAPE, Reply, Request};
use crate::runtime::Responder;

/// Builds a node's shard from its own files. A peer never supplies a circuit, or it could ask for the raw columns.
type BuildShard<'a> = Box<dyn Fn(&Begin) -> Result<Shard> + 'a>;

pub(crate) struct Worker<'a> {
    node: NodeId,
    build_shard: BuildShard<'a>,
    shard: Option<Shard>,
    tapes: Store,
    /// A forward-only query between two of its stages.
    query: Option<Open>,
}

fn not_begun() -> Error {
    refusal("no model has been begun")
}

fn begun(shard: &mut Option<Shard>) -> Result<&mut Shard> {
    shard.as_mut().ok_or_else(not_begun)
}

fn expect_count(got: &List<Packed>, expected: usize) -> Result<()> {
    if got.0.len() == expected {
        return Ok(());
    }
    Err(refusal(format!("it carries {} tensors, expected {expected}", got.0.len())))
}

#[async_trait(?Send)]
impl Responder for Worker<'_> {
    async fn answer(&mut self, channels: &mut Channels<'_>) -> Result<()> {
        let coordinator = NodeId::COORDINATOR;
        let request: Request = channels.receive(coordinator, "send the next request").await?;
        let (what, step) = (request.name(), self.shard.as_ref().map_or(0, Shard::moves));
        let reply = self.handle(request, channels.account(coordinator));
        let reply = reply.map_err(|error| error.within(format!("{what} request after step {step}")))?;
        reply.map_or(Ok(()), |reply| channels.send(coordinator, &reply))
    }

    fn check_idle(&self) -> Result<()> {
        if self.tapes.is_empty() && self.query.is_none() {
            return Ok(());
        }
        Err(refusal("a tape was neither reversed nor released"))
    }
}

impl<'a> Worker<'a> {
    pub(crate) fn new(node: NodeId, build_shard: impl Fn(&Begin) -> Result<Shard> + 'a) -> Self {
        Self { node, build_shard: Box::new(build_shard), shard: None, tapes: Store::default(), query: None }
    }

    pub(crate) fn shard(&self) -> Result<&Shard> {
        self.shard.as_ref().ok_or_else(not_begun)
    }

    pub(crate) fn shard_mut(&mut self) -> Result<&mut Shard> {
        begun(&mut self.shard)
    }

    fn handle(&mut self, request: Request, account: &mut LinkAccount) -> Result<Option<Reply>> {
        match request {
            Request::Begin(begin) => {
                self.check_idle()?;
                self.shard = Some((self.build_shard)(&begin)?);
            }
            Request::Forward(forward) => return self.forward(forward, account).map(Some),
            Request::Backward { tape, stage, cotangents } => {
                return self.backward(tape, stage, cotangents, None, account);
            }
            Request::Release { tape } => {
                self.tapes.remove(tape, account)?;
                account.released(tape);
            }
            Request::Order { version, order } => begun(&mut self.shard)?.apply(version, &order)?,
            Request::Slope { direction } => return Ok(Some(Reply::Number(begun(&mut self.shard)?.slope(direction)?))),
            Request::Taken(never) => match never {},
            Request::Boost { tape, weights, residuals } => {
                return self.backward(tape, 0, residuals, Some(weights), account);
            }
        }
        Ok(None)
    }

    fn forward(&mut self, request: Forward, account: &mut LinkAccount) -> Result<Reply> {
        let Forward { tape, stage: number, version, slot, rows, wires } = request;
        let shard = begun(&mut self.shard)?;
        let out_of_order = Refusal::Stage { tape, stage: number };
        let open = match (number, tape) {
            (0, _) => {
                if tape != NO_TAPE {
                    self.tapes.admit(tape, account)?;
                }
                Open { tape: shard.open_tape(slot, &rows.0)?, version, forwarded: 0, reversed: 0 }
            }
            (_, NO_TAPE) => self.query.take().ok_or(Refusal::Unknown(tape))?,
            _ => self.tapes.remove(tape, account)?,
        };
        let mut open = open.at_version(tape, shard.version())?;
        let (circuit, stages) = (&shard.plan().circuit, &shard.plan().stages[self.node]);
        let stage = stages.get(open.forwarded).filter(|_| open.forwarded == number as usize).ok_or(out_of_order)?;
        expect_count(&wires, stage.imports.len())?;
        for (&wire, value) in stage.imports.iter().zip(wires.0) {
            open.tape.import(circuit, wire, value.0)?;
        }
        stage.run_forward(circuit, &mut open.tape)?;
        let wires = stage.exports.iter().map(|&wire| Packed(open.tape.value(wire).clone())).collect();
        open.forwarded += 1;
        if tape != NO_TAPE {
            self.tapes.put(tape, open);
        } else {
            self.query = (open.forwarded < stages.len()).then_some(open);
        }
        Ok(Reply::Wires { tape, wires })
    }

    /// With `weights`, it goes on to score the atoms.
    fn backward(
        &mut self,
        tape: u32,
        number: u32,
        cotangents: List<Packed>,
        weights: Option<Packed>,
        account: &mut LinkAccount,
    ) -> Result<Option<Reply>> {
        let shard = begun(&mut self.shard)?;
        let mut open = self.tapes.remove(tape, account)?.at_version(tape, shard.version())?;
        let (circuit, stages) = (&shard.plan().circuit, &shard.plan().stages[self.node]);
        if open.forwarded < stages.len() || number as usize + open.reversed + 1 != stages.len() {
            return Err(Refusal::Stage { tape, stage: number }.into());
        }
        let stage = &stages[number as usize];
        expect_count(&cotangents, stage.arriving.len())?;
        for (&port, contribution) in stage.arriving.iter().zip(cotangents.0) {
            open.tape.deliver(circuit, port, contribution.into_tensor())?;
        }
        stage.run_reverse(circuit, &mut open.tape)?;
        let cotangents: List<_> = stage.leaving.iter().map(|&port| Packed::new(open.tape.take(port))).collect();
        open.reversed += 1;
        if number == 0 {
            shard.keep_gradient(&mut open.tape)?;
            account.consumed(tape);
            if let Some(weights) = weights {
                return Ok(Some(Reply::Number(shard.score_atoms(&open.tape, &weights.0.to_vec())?)));
            }
        } else {
            self.tapes.put(tape, open);
        }
        Ok((!cotangents.0.is_empty()).then_some(Reply::Cotangents { tape, cotangents }))
    }
}

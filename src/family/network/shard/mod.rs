//! One node's part of a model: its parameters, their gradients, and the orders that change them.

mod adam;
mod boosting;
mod moves;

mod sgd;

use std::fmt::Display;
use std::sync::Arc;

use autodiff::circuit::{CircuitError, Plan, Tape};
use autodiff::tensor::Tensor;
use base::cause::Cause;
use base::error::{Error, Result};
use base::node::NodeId;
use base::random::Stream;

use self::adam::Adam;
use super::model::{Model, Parameter};
use crate::protocol::encoding::{List, Packed};
use crate::protocol::network::Order;
use crate::runtime::{Snapshot, SnapshotWriter};

/// The error for a request that no correct coordinator makes.
pub(crate) fn refusal(problem: impl Display) -> Error {
    Error::new(Cause::BrokeProtocol(NodeId::COORDINATOR), problem)
}

/// The settings of training that a node takes from its own config, never from a peer.
#[derive(Clone, Debug)]
pub(crate) struct UpdateSettings {
    /// λ in the penalty λ‖θ‖² / 2.
    pub(crate) penalty: f64,
    /// A bound on the loss's second derivative in one score, for boosting.
    pub(crate) curvature: f64,
    /// Seeds this node's random moves.
    pub(crate) noise: Stream,
    /// Whether derivative checks are served. They reveal sums of the gradient, so only public data allows them.
    pub(crate) serves_derivative_checks: bool,
}

/// One value for each parameter. Slots and tapes share tensors until one is changed.
type Values = Vec<Arc<Tensor>>;

/// The slots in use, each with its number.
pub(crate) type SavedSlots = List<(u8, List<Packed>)>;

/// This node's best atom in boosting, until the coordinator has chosen among the nodes.
struct Atom {
    parameter: usize,
    row: usize,
    /// G / d.
    step: Vec<f64>,
}

pub(crate) struct Shard {
    model: Model,
    settings: UpdateSettings,
    /// Copies of the parameters: the one in training (zero), candidates, the best so far.
    slots: Vec<Option<Values>>,
    /// Counts orders. A tape is good only for the version that it was made at.
    version: u32,
    /// Counts the orders that were an optimizer's moves, not copies or probes.
    moves: u64,
    gradients: Option<Vec<Tensor>>,
    adam: Adam,
    best_atom: Option<Atom>,
}

impl Shard {
    pub(crate) fn new(model: Model, settings: UpdateSettings) -> Self {
        let mut slots = vec![None; usize::from(u8::MAX) + 1];
        slots[0] = Some(model.parameters.iter().map(|parameter| parameter.initial.clone()).collect());
        Self { model, settings, slots, version: 0, moves: 0, gradients: None, adam: Adam::default(), best_atom: None }
    }

    /// A shard that is evaluated and pulled back, but takes no optimizer's step.
    pub(crate) fn untrained(model: Model) -> Self {
        Self::new(
            model,
            UpdateSettings {
                penalty: 0.0,
                curvature: 0.0,
                noise: Stream::new(0, "unused"),
                serves_derivative_checks: false,
            },
        )
    }

    pub(crate) fn plan(&self) -> &Arc<Plan> {
        &self.model.plan
    }

    pub(crate) fn version(&self) -> u32 {
        self.version
    }

    pub(crate) fn moves(&self) -> u64 {
        self.moves
    }

    fn slot(&self, slot: u8) -> Result<&Values> {
        self.slots[usize::from(slot)].as_ref().ok_or_else(|| refusal(format!("parameter slot {slot} is empty")))
    }

    /// The constants, and the parameters in training, by name.
    pub(crate) fn named(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        let Model { plan, constants, parameters, .. } = &self.model;
        let parameters = parameters.iter().map(|parameter| parameter.wire).zip(self.slots[0].iter().flatten());
        let all = constants.iter().map(|(wire, value)| (*wire, value)).chain(parameters);
        all.map(|(wire, value)| (plan.circuit.name(wire), &**value))
    }

    fn trained(&mut self) -> &mut Values {
        self.slots[0].as_mut().expect("slot zero is never emptied")
    }

    /// A tape that holds this node's inputs for one batch.
    pub(crate) fn open_tape(&self, slot: u8, rows: &[u32]) -> Result<Tape> {
        let Model { plan, precision, table, constants, parameters, .. } = &self.model;
        plan.circuit.check_size(rows.len())?;
        let mut tape = Tape::new(&plan.circuit, *precision, rows.len());
        if let Some((wire, table)) = table {
            if rows.is_empty() || rows.iter().any(|&row| row as usize >= table.rows()) {
                return Err(refusal(format!("a batch must name one or more of the {} rows", table.rows())));
            }
            tape.bind(*wire, Arc::new(table.batch(rows)));
        }
        constants.iter().for_each(|(wire, value)| tape.bind(*wire, value.clone()));
        parameters.iter().zip(self.slot(slot)?).for_each(|(parameter, value)| tape.bind(parameter.wire, value.clone()));
        Ok(tape)
    }

    /// Keeps the gradient from a tape whose last reverse stage has run.
    pub(crate) fn keep_gradient(&mut self, tape: &mut Tape) -> Result<()> {
        let Model { plan, parameters, .. } = &self.model;
        let gradients = parameters.iter().map(|parameter| tape.cotangent(&plan.circuit, parameter.wire));
        self.gradients = Some(gradients.collect::<std::result::Result<_, CircuitError>>()?);
        Ok(())
    }

    /// The gradient that the last backward pass left. It is zero on a node that had no part in the pass.
    pub(crate) fn take_gradients_or_zeros(&mut self) -> Vec<Tensor> {
        let zero = |Parameter { initial: x, .. }: &Parameter| Tensor::filled(x.precision(), x.rows(), x.columns(), 0.0);
        self.gradients.take().unwrap_or_else(|| self.model.parameters.iter().map(zero).collect())
    }

    /// A gradient is spent once, so no update can be applied twice.
    fn take_gradients(&mut self) -> Result<Vec<Tensor>> {
        let none = self.model.parameters.is_empty().then(Vec::new);
        self.gradients.take().or(none).ok_or_else(|| refusal("there is no gradient: no backward pass came before"))
    }

    pub(crate) fn apply(&mut self, version: u32, order: &Order) -> Result<()> {
        if version != self.version {
            return Err(refusal(format!("an order is for version {version}, but parameters are at {}", self.version)));
        }

        match *order {
            Order::Update { rate, frozen } => self.descend(rate, frozen)?,
            Order::Adam { rate } => {
                let gradients = self.take_gradients()?;
                let values = self.slots[0].as_mut().expect("slot zero is never emptied");
                self.adam.step(values, &gradients, self.moves + 1, rate, self.settings.penalty);
            }
            Order::Copy { from, to } => self.slots[usize::from(to)] = Some(self.slot(from)?.clone()),
            Order::Shift { from, to, direction, step } => {
                self.slots[usize::from(to)] = Some(self.shifted(from, direction, step)?);
            }
            Order::Breed { generation, deviation, ref elites, ref children } => {
                self.breed(generation, deviation, &elites.0, &children.0)?;
            }
            Order::Advance { node, rate } if node == self.model.node => self.advance(rate),
            Order::Advance { .. } => {}
        }
        self.best_atom = None;
        self.moves += u64::from(!matches!(order, Order::Copy { .. } | Order::Shift { .. }));
        self.gradients = None;
        self.version = self.version.wrapping_add(1);
        Ok(())
    }

    /// No tape is open between segments, and no gradient or atom is unspent, so none is saved.
    pub(crate) fn save(&self, snapshot: &mut SnapshotWriter<'_>) {
        let used = (0..=u8::MAX).zip(&self.slots).filter_map(|(slot, values)| Some((slot, values.as_ref()?)));
        let slots: SavedSlots =
            used.map(|(slot, values)| (slot, values.iter().cloned().map(Packed).collect())).collect();
        snapshot.put(&(self.version, self.moves, slots));
        self.adam.save(snapshot);
    }

    pub(crate) fn restore(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let form = |tensor: &Tensor| (tensor.rows(), tensor.columns(), tensor.precision());
        let forms = || self.model.parameters.iter().map(|parameter| form(&parameter.initial));
        let fits = |values: &[Packed]| values.iter().map(|value| form(&value.0)).eq(forms());
        let (version, moves, slots): (u32, u64, SavedSlots) = snapshot.take()?;
        if !slots.0.iter().all(|(_, values)| fits(&values.0)) {
            return Err(Snapshot::mismatch());
        }
        self.adam = Adam::restore(snapshot, fits)?;
        for (slot, values) in slots.0 {
            self.slots[usize::from(slot)] = Some(values.0.into_iter().map(|value| value.0).collect());
        }
        (self.version, self.moves) = (version, moves);

        Ok(())
    }
}

//! Every party's inputs, end to end, as the coordinator trains their weights.

use crate::family::Protect;
use std::ops::Range;

use base::error::Result;
use base::node::NodeId;

use super::descent::Problem;
use super::layout::{self, Layout};
use super::moments::{self, Moments};
use super::monotone::Bounds;
use super::partner::PartnerWeights;
use super::preconditioner::Preconditioner;
use super::weights::Weights;
use crate::family::{Opened, PartySettings, Setup};
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::linear::{InputColumn, Reply, Request};

pub(super) struct PartyInputs {
    pub(super) node: NodeId,
    columns: Vec<InputColumn>,
    pub(super) are_shown: bool,
    pub(super) layout: Layout,
    pub(super) moments: Moments,
    /// Among all parties' inputs.
    pub(super) inputs: Range<usize>,
}

/// By node.
pub(super) struct Parties(pub(super) Vec<PartyInputs>);

/// Under `both`: tells each worker what it needs of the `counts` of inputs, which go by node.
fn tell_inputs(channels: &mut Channels<'_>, counts: &[usize]) -> Result<()> {
    let all: usize = counts.iter().sum();
    channels.peers().try_for_each(|worker| {
        let request = match worker {
            _ if all == counts[0] => Request::Unshared,
            _ if worker == channels.crew.lead => Request::Inputs(counts.iter().map(|&count| count as u32).collect()),
            _ => Request::OthersInputs((all - counts[worker]) as u32),
        };
        channels.send(worker, &request)
    })
}

impl Parties {
    /// Takes what each worker says of its columns.
    pub(super) async fn meet(channels: &mut Channels<'_>, settings: &PartySettings, setup: &Setup) -> Result<Self> {
        let own = setup.quantized();
        let columns = layout::describe(settings, setup)?;
        let (layout, moments) = (Layout::of(&columns), Moments::of_table(&own));
        let mut all = vec![PartyInputs {
            node: NodeId::COORDINATOR,
            columns,
            are_shown: true,
            layout,
            moments,
            inputs: 0..own.inputs(),
        }];
        let mut described = Vec::new();
        for worker in channels.peers() {
            match channels.receive(worker, "prepare its columns").await? {
                Reply::Columns { columns: List(columns), are_shown } if layout::are_possible(&columns) => {
                    described.push((worker, columns, are_shown))
                }
                _ => {
                    return Err(
                        channels.unexpected(worker, "numbers, or columns of two or more bins, within the limit")
                    );
                }
            }
        }
        let counts = described.iter().map(|(_, columns, _)| Layout::of(columns).inputs());
        let counts = Vec::from_iter([own.inputs()].into_iter().chain(counts));
        setup.admit_workers(&counts, false)?;
        if setup.protect == Protect::Both {
            tell_inputs(channels, &counts)?;
        }
        for (node, columns, are_shown) in described {
            let layout = Layout::of(&columns);
            if setup.protect == Protect::Both && layout.inputs() > 0 {
                setup.guard.open(Opened { to_coordinator: moments::count(&layout) as u64, to_worker: 0 })?;
            }
            let moments = match channels.receive(node, "measure its inputs").await? {
                Reply::Moments(List(numbers)) => Moments::read(&layout, &numbers),
                _ => None,
            };
            let moments = moments
                .ok_or_else(|| channels.unexpected(node, "the shares of its bins, and the products of its numbers"))?;
            let first = all[all.len() - 1].inputs.end;
            all.push(PartyInputs { node, inputs: first..first + layout.inputs(), columns, are_shown, layout, moments });
        }
        Ok(Self(all))
    }

    pub(super) fn inputs(&self) -> usize {
        self.0[self.0.len() - 1].inputs.end
    }

    /// The coordinator's last input.
    pub(super) fn intercept(&self) -> usize {
        self.0[0].inputs.end - 1
    }

    pub(super) fn workers(&self) -> &[PartyInputs] {
        &self.0[1..]
    }

    /// The workers that have inputs.
    pub(super) fn contributors(&self) -> impl Iterator<Item = &PartyInputs> + Clone {
        self.workers().iter().filter(|worker| !worker.inputs.is_empty())
    }

    /// A row adds about this `curvature`. The score rises with the margin if `sign` is 1.
    pub(super) fn problem(&self, setup: &Setup, curvature: f64, sign: f64, noise: f64) -> Problem {
        let (mut preconditioner, mut bounds) = (Preconditioner::default(), Bounds::default());
        for PartyInputs { node, columns, moments, inputs, .. } in &self.0 {
            let rows = if node.is_coordinator() { setup.training.len() } else { setup.rows.held_by(*node) };
            preconditioner.add(&moments.blocks, inputs.start, rows, curvature);
            bounds.add(columns, inputs.start, sign);
        }
        Problem { preconditioner, bounds, penalties: Vec::new(), longest_move: setup.loss.longest_move / 2.0, noise }
    }

    /// The coordinator's own among some `weights`, which go by score.
    pub(super) fn own_weights(&self, weights: &[Vec<f64>]) -> Weights {
        let own = &self.0[0];
        let values = weights.iter().flat_map(|weights| &weights[own.inputs.clone()]).copied().collect();
        Weights::centred(values, &own.moments.means, weights.len())
    }
}

impl PartyInputs {
    /// A worker's own among all parties' `weights`, which go by score.
    pub(super) fn weights(&self, weights: &[Vec<f64>]) -> PartnerWeights {
        let means = &self.moments.means;
        let values = weights.iter().flat_map(|weights| self.layout.centred(&weights[self.inputs.clone()], means));
        PartnerWeights {
            layout: self.layout.clone(),
            continues: self.columns.iter().map(|column| column.continues).collect(),
            values: values.collect(),
            means: means.clone(),
        }
    }
}

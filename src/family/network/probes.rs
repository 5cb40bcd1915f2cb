//! A party's rows with some of their inputs blanked, which show what a network's output owes to those.
//!
//! Every party is sent the same row numbers. A number is `probe × rows + row`, and each party reads its own part from
//! it.

use std::sync::Arc;

use autodiff::tensor::{Features, Precision, Tensor};
use base::node::NodeId;
use table::Prepared;

use crate::family::explanation::Subject;

/// Which inputs are left as they are.
#[derive(Clone, Copy)]
pub(super) enum Probe {
    /// Those of the parties before this place, which may be the one after the last.
    Before(usize),
    /// Those of the parties from this place on. It is neither the first nor the one after the last.
    From(usize),
    /// All but those of one party's column.
    Without(NodeId, usize),
}

impl Probe {
    /// In a run of so many `parties`.
    pub(super) fn number(self, parties: usize) -> usize {
        match self {
            Self::Before(place) => place,
            Self::From(place) => parties + place,
            Self::Without(node, column) => (2 + column) * parties + node.index(),
        }
    }

    fn numbered(number: usize, parties: usize) -> Self {
        match number {
            _ if number <= parties => Self::Before(number),
            _ if number < 2 * parties => Self::From(number - parties),
            _ => Self::Without(NodeId::at(number % parties), number / parties - 2),
        }
    }
}

pub(super) struct Probes {
    table: Arc<Prepared>,
    precision: Precision,
    node: NodeId,
    parties: usize,
    /// By input: its column. Empty if the party does not show its columns.
    columns: Vec<usize>,
    /// What a blanked input becomes. Without these, it is that of the next row.
    usual: Option<Vec<f64>>,
}

impl Probes {
    /// None for a party without inputs.
    pub(super) fn of(
        subject: &Subject<'_>,
        precision: Precision,
        parties: usize,
        shows_columns: bool,
    ) -> Option<Arc<dyn Features>> {
        let table = subject.setup.prepared()?.clone();
        let columns = if shows_columns { table.columns_of_inputs() } else { Vec::new() };
        let usual = || subject.profile.map_or(vec![0.0; table.width()], |profile| profile.usual_inputs(&table));
        let usual = (!subject.is_sample).then(usual);
        Some(Arc::new(Self { table, precision, node: subject.setup.node, parties, columns, usual }))
    }

    fn keeps(&self, probe: Probe, input: usize) -> bool {
        match probe {
            Probe::Before(place) => self.node.index() < place,
            Probe::From(place) => self.node.index() >= place,
            Probe::Without(node, column) => node != self.node || self.columns.get(input) != Some(&column),
        }
    }
}

impl Features for Probes {
    fn rows(&self) -> usize {
        if self.table.rows() == 0 { 0 } else { u32::MAX as usize }
    }

    fn batch(&self, numbers: &[u32]) -> Tensor {
        let (count, width) = (self.table.rows(), self.table.width());
        let inputs = |shift: usize| {
            let rows = Vec::from_iter(numbers.iter().map(|&number| ((number as usize + shift) % count) as u32));
            super::inputs::batch(&self.table, &rows, Precision::F64).to_vec()
        };
        let (mut values, blanks) =
            (inputs(0), self.usual.as_ref().map_or_else(|| inputs(1), |usual| usual.repeat(numbers.len())));
        for ((row, blanks), &number) in values.chunks_mut(width).zip(blanks.chunks(width)).zip(numbers) {
            let probe = Probe::numbered(number as usize / count, self.parties);
            (0..width).filter(|&input| !self.keeps(probe, input)).for_each(|input| row[input] = blanks[input]);
        }
        Tensor::collect(self.precision, numbers.len(), width, values)
    }
}

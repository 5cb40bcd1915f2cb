//! Random circuits, each with a point at which it is smooth and the reference's derivative there.

use cotangent::{Builder, Circuit, Op, Precision, Pullback, Tensor, Wire};

use crate::dual::{self, Dual, Matrix};
use crate::numbers::{Draws, in_precision};

/// The variants of `Op` that are drawn.
pub const OPERATIONS: usize = 32;
/// Bounds every value and tangent, so that one tolerance fits all circuits and f32 does not overflow.
const LARGEST: f64 = 20.0;

pub struct Sample {
    pub circuit: Circuit,
    pub inputs: Vec<Matrix>,
    pub outputs: Vec<Matrix>,
    seeds: Vec<Tensor>,
    pub operations: Vec<(Op, Vec<Wire>)>,
}

impl Sample {
    pub fn new(seed: u64) -> Self {
        let mut draft = Draft::new(seed, true);
        for _ in 0..=draft.draws.below(3) {
            draft.fresh_input(None, None);
        }
        draft.finish()
    }

    /// A circuit whose inputs are exactly these.
    pub fn on(seed: u64, inputs: &[Matrix]) -> Self {
        let mut draft = Draft::new(seed, false);
        for input in inputs {
            draft.input(input.clone());
        }
        draft.finish()
    }

    /// The inputs' values and the outputs' seeds.
    pub fn point(&self, precision: Precision) -> (Vec<Tensor>, Vec<Tensor>) {
        let inputs: Vec<Tensor> = self.inputs.iter().map(Matrix::values).collect();
        (in_precision(&inputs, precision), in_precision(&self.seeds, precision))
    }

    pub fn pull_back(&self, precision: Precision) -> Pullback {
        let (inputs, seeds) = self.point(precision);
        self.circuit.pull_back(&inputs, &seeds).unwrap()
    }
}

struct Draft {
    draws: Draws,
    may_add_inputs: bool,
    builder: Builder,
    wires: Vec<(Wire, Matrix)>,
    inputs: Vec<Matrix>,
    operations: Vec<(Op, Vec<Wire>)>,
}

impl Draft {
    fn new(seed: u64, may_add_inputs: bool) -> Self {
        let (draws, builder) = (Draws::new(seed), Builder::new());
        Self { draws, may_add_inputs, builder, wires: vec![], inputs: vec![], operations: vec![] }
    }

    fn input(&mut self, matrix: Matrix) -> usize {
        let wire = self.builder.input(format!("w{}", self.wires.len()), matrix.rows, matrix.columns);
        self.inputs.push(matrix.clone());
        self.wires.push((wire, matrix));
        self.wires.len() - 1
    }

    fn fresh_input(&mut self, rows: Option<usize>, columns: Option<usize>) -> usize {
        let [rows, columns] = [rows, columns].map(|size| size.unwrap_or_else(|| 1 + self.draws.below(4)));
        let entries = (0..rows * columns).map(|_| Dual { value: self.draws.real(), tangent: self.draws.real() });
        let entries = entries.collect();
        self.input(Matrix { rows, columns, entries })
    }

    /// A wire of the given size: an old one if any fits, so that wires are shared.
    fn partner(&mut self, rows: Option<usize>, columns: Option<usize>) -> Option<usize> {
        let fits = |x: &Matrix| rows.is_none_or(|rows| rows == x.rows) && columns.is_none_or(|n| n == x.columns);
        let fitting: Vec<usize> = (0..self.wires.len()).filter(|&at| fits(&self.wires[at].1)).collect();
        if fitting.is_empty() {
            return self.may_add_inputs.then(|| self.fresh_input(rows, columns));
        }
        Some(fitting[self.draws.below(fitting.len())])
    }

    /// An operation whose first argument is m×n.
    fn operation(&mut self, m: usize, n: usize) -> Op {
        let draws = &mut self.draws;
        let (axis, count) = (draws.below(2), 1 + draws.below(4));
        let start = draws.below([m, n][axis]);
        #[rustfmt::skip]
        let choices: [Op; OPERATIONS] = [
            Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max, Op::Neg, Op::Tanh, Op::Sigmoid, Op::Softplus,
            Op::Relu, Op::Abs, Op::Exp, Op::Log, Op::Sqrt, Op::Matmul, Op::Transpose, Op::AddRow, Op::MulRow,
            Op::Sum, Op::Mean, Op::SquaredDistance, Op::LogSoftmax, Op::SoftCrossEntropy,
            Op::MinConst { with: draws.reals(m * n) },
            Op::MaxConst { with: draws.reals(m * n) },
            Op::Scale { by: 2.0 * draws.real() },
            Op::Concat { axis },
            Op::Slice { axis, start, end: start + 1 + draws.below([m, n][axis] - start) },
            Op::GatherRows { rows: draws.map(count, m) },
            Op::FibreSum { rows: draws.map(m, count), count },
            Op::CrossEntropy { labels: draws.map(m, n) },
        ];
        choices[draws.below(OPERATIONS)].clone()
    }

    /// Tries to add one operation.
    fn grow(&mut self) -> Option<()> {
        let first = self.draws.below(self.wires.len());
        let (m, n) = (self.wires[first].1.rows, self.wires[first].1.columns);
        let op = self.operation(m, n);
        let partners = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Min | Op::Max | Op::SoftCrossEntropy => {
                vec![(Some(m), Some(n))]
            }
            Op::Matmul => vec![(Some(n), None)],
            Op::AddRow | Op::MulRow => vec![(Some(1), Some(n))],
            Op::SquaredDistance => vec![(None, Some(n))],
            Op::Concat { axis } => vec![[(None, Some(n)), (Some(m), None)][axis]; 1 + self.draws.below(2)],
            _ => vec![],
        };
        let mut chosen = vec![first];
        for (rows, columns) in partners {
            chosen.push(self.partner(rows, columns)?);
        }
        let (wires, matrices): (Vec<_>, Vec<_>) =
            chosen.iter().map(|&at| (self.wires[at].0, &self.wires[at].1)).unzip();
        let tame = |entry: &Dual| entry.value.abs() < LARGEST && entry.tangent.abs() < LARGEST;
        let result = dual::apply(&op, &matrices).filter(|x| x.entries.len() <= 64 && x.entries.iter().all(tame))?;
        let wire = self.builder.apply(format!("w{}", self.wires.len()), op.clone(), &wires);
        self.wires.push((wire, result));
        self.operations.push((op, wires));
        Some(())
    }

    fn finish(mut self) -> Sample {
        let size = 1 + self.draws.below(30);
        while self.operations.len() < size {
            self.grow();
        }
        // Outputs are drawn with replacement, so some wires repeat and some go unused.
        let count = self.draws.below(size + 1);
        let mut chosen = self.draws.map(count, self.wires.len());
        chosen.push(self.wires.len() - 1);
        let (wires, outputs): (Vec<Wire>, Vec<Matrix>) = chosen.iter().map(|&at| self.wires[at].clone()).unzip();
        let seeds = outputs.iter().map(|output| self.draws.tensor(output.rows, output.columns)).collect();
        let circuit = self.builder.finish(&wires).unwrap();
        Sample { circuit, inputs: self.inputs, outputs, seeds, operations: self.operations }
    }
}

/// The circuit of one operation on inputs shaped like these.
pub fn single(op: Op, inputs: &[Tensor]) -> Circuit {
    let mut builder = Builder::new();
    let wires: Vec<Wire> =
        inputs.iter().enumerate().map(|(at, x)| builder.input(format!("x{at}"), x.rows(), x.columns())).collect();
    let result = builder.apply("y", op, &wires);
    builder.finish(&[result]).unwrap()
}

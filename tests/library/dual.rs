//! Forward-mode differentiation by dual numbers. It shares no code with the engine, and knows no transpose.

use std::ops::{Add, Div, Mul, Neg, Sub};

use cotangent::{Op, Tensor};

/// How far a point must stay from a kink, a pole or the edge of a domain.
const MARGIN: f64 = 0.05;

#[derive(Clone, Copy)]
pub struct Dual {
    pub value: f64,
    pub tangent: f64,
}

fn constant(value: f64) -> Dual {
    Dual { value, tangent: 0.0 }
}

impl Dual {
    fn chain(self, value: f64, slope: f64) -> Self {
        Self { value, tangent: slope * self.tangent }
    }

    fn exp(self) -> Self {
        self.chain(libm::exp(self.value), libm::exp(self.value))
    }

    fn log(self) -> Self {
        self.chain(libm::log(self.value), 1.0 / self.value)
    }

    /// Whether it is positive, unless it is too near zero to tell.
    fn positive(self) -> Option<bool> {
        (self.value.abs() > MARGIN).then_some(self.value > 0.0)
    }
}

impl Add for Dual {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, tangent: self.tangent + other.tangent }
    }
}

impl Neg for Dual {
    type Output = Self;
    fn neg(self) -> Self {
        self.chain(-self.value, -1.0)
    }
}

impl Sub for Dual {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { value: self.value - other.value, tangent: self.tangent - other.tangent }
    }
}

impl Mul for Dual {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self { value: self.value * other.value, tangent: self.tangent * other.value + self.value * other.tangent }
    }
}

impl Div for Dual {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        self * other.chain(1.0 / other.value, -1.0 / (other.value * other.value))
    }
}

#[derive(Clone)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub entries: Vec<Dual>,
}

impl Matrix {
    pub fn values(&self) -> Tensor {
        Tensor::new(self.rows, self.columns, self.entries.iter().map(|entry| entry.value).collect()).unwrap()
    }

    fn at(&self, row: usize, column: usize) -> Dual {
        self.entries[row * self.columns + column]
    }

    fn log_softmax(&self, row: usize, column: usize) -> Dual {
        self.at(row, column) - sum(self.columns, |k| self.at(row, k).exp()).log()
    }
}

pub fn tangents(matrices: &[Matrix]) -> Vec<f64> {
    matrices.iter().flat_map(|matrix| &matrix.entries).map(|entry| entry.tangent).collect()
}

fn sum(count: usize, term: impl Fn(usize) -> Dual) -> Dual {
    (0..count).map(term).fold(constant(0.0), Dual::add)
}

fn table(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> Dual) -> Matrix {
    Matrix { rows, columns, entries: (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect() }
}

fn pointwise(op: &Op, at: usize, x: Dual, y: Dual) -> Option<Dual> {
    let one = constant(1.0);
    let choose = |test: Dual, above, below| test.positive().map(|positive| if positive { above } else { below });
    Some(match op {
        Op::Add => x + y,
        Op::Sub => x - y,
        Op::Mul => x * y,
        Op::Div => y.positive().map(|_| x / y)?,
        Op::Min => choose(x - y, y, x)?,
        Op::Max => choose(x - y, x, y)?,
        Op::MinConst { with } => pointwise(&Op::Min, at, x, constant(with[at]))?,
        Op::MaxConst { with } => pointwise(&Op::Max, at, x, constant(with[at]))?,
        Op::Neg => -x,
        Op::Tanh => (x.exp() - (-x).exp()) / (x.exp() + (-x).exp()),
        Op::Sigmoid => one / (one + (-x).exp()),
        Op::Softplus => (one + x.exp()).log(),
        Op::Relu => choose(x, x, constant(0.0))?,
        Op::Abs => choose(x, x, -x)?,
        Op::Exp => x.exp(),
        Op::Log => x.positive()?.then(|| x.log())?,
        Op::Sqrt => x.positive()?.then(|| (x.log() * constant(0.5)).exp())?,
        Op::Scale { by } => x * constant(*by),
        _ => panic!("{op:?} has no reference here"),
    })
}

/// The operation's value and tangent; none near a point where it is not smooth.
pub fn apply(op: &Op, arguments: &[&Matrix]) -> Option<Matrix> {
    let (a, b) = (arguments[0], arguments[arguments.len() - 1]);
    let (m, n) = (a.rows, a.columns);
    Some(match op {
        Op::Matmul => table(m, b.columns, |i, j| sum(n, |k| a.at(i, k) * b.at(k, j))),
        Op::Transpose => table(n, m, |i, j| a.at(j, i)),
        Op::AddRow => table(m, n, |i, j| a.at(i, j) + b.at(0, j)),
        Op::MulRow => table(m, n, |i, j| a.at(i, j) * b.at(0, j)),
        Op::Sum => table(1, 1, |_, _| sum(m * n, |k| a.entries[k])),
        Op::Mean => table(1, 1, |_, _| sum(m * n, |k| a.entries[k]) / constant((m * n) as f64)),
        Op::Concat { axis: 0 } => {
            let entries: Vec<Dual> = arguments.iter().flat_map(|part| part.entries.clone()).collect();
            Matrix { rows: entries.len() / n, columns: n, entries }
        }
        Op::Concat { .. } => {
            let columns: Vec<_> = arguments.iter().flat_map(|part| (0..part.columns).map(move |j| (part, j))).collect();
            table(m, columns.len(), |i, j| columns[j].0.at(i, columns[j].1))
        }
        Op::Slice { axis: 0, start, end } => table(end - start, n, |i, j| a.at(start + i, j)),
        Op::Slice { start, end, .. } => table(m, end - start, |i, j| a.at(i, start + j)),
        Op::GatherRows { rows } => table(rows.len(), n, |i, j| a.at(rows[i], j)),
        Op::FibreSum { rows, count } => {
            table(*count, n, |i, j| sum(m, |k| if rows[k] == i { a.at(k, j) } else { constant(0.0) }))
        }
        Op::SquaredDistance => {
            table(m, b.rows, |i, j| sum(n, |k| (a.at(i, k) - b.at(j, k)) * (a.at(i, k) - b.at(j, k))))
        }
        Op::LogSoftmax => table(m, n, |i, j| a.log_softmax(i, j)),
        Op::CrossEntropy { labels } => table(m, 1, |i, _| -a.log_softmax(i, labels[i])),
        Op::SoftCrossEntropy => table(m, 1, |i, _| -sum(n, |k| b.at(i, k) * a.log_softmax(i, k))),
        _ => {
            let entries = (0..m * n).map(|at| pointwise(op, at, a.entries[at], b.entries[at]));
            Matrix { rows: m, columns: n, entries: entries.collect::<Option<_>>()? }
        }
    })
}

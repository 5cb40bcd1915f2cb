//! The embedded datasets and their split. Only preparing a study reaches the tables; a node knows just their sizes.

use base::random::Stream;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Dataset {
    Iris,
    Digits,
    Fashion,
}

/// A row's features, as the table spells them, and its class.
pub(super) type Row = (Vec<f64>, usize);

macro_rules! embedded {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../datasets/", $name)))),*]
    };
}

impl Dataset {
    pub(super) fn columns(self) -> usize {
        match self {
            Self::Iris => 4,
            Self::Digits => 64,
            Self::Fashion => 49,
        }
    }

    pub(super) fn classes(self) -> usize {
        if self == Self::Iris { 3 } else { 10 }
    }

    /// The numbers of training, validation and test rows. Shards hold them in that order.
    pub(super) fn sizes(self) -> [usize; 3] {
        match self {
            Self::Iris => [90, 30, 30],
            Self::Digits => [1074, 355, 368],
            Self::Fashion => [5000, 1000, 2000],
        }
    }

    /// What brings pixels to the range from 0 to 1.
    pub(super) fn divisor(self) -> f64 {
        match self {
            Self::Iris => 1.0,
            Self::Digits => 16.0,
            Self::Fashion => 4080.0,
        }
    }

    /// The name and text of each of its tables.
    pub(super) fn tables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Iris => embedded!("iris.csv"),
            Self::Digits => embedded!("digits.csv"),
            Self::Fashion => embedded!("fashion-train.csv", "fashion-test.csv"),
        }
    }

    /// The training, validation and test rows, split within each class. A second table is all test rows.
    pub(super) fn split(self, seed: u32) -> Vec<Row> {
        let mut tables = self.tables().iter().map(|(_, text)| parse(text));
        let (rows, test) = (tables.next().expect("a dataset has a table"), tables.next());
        let mut stream = Stream::new(seed.into(), "split");
        let mut parts = [Vec::new(), Vec::new(), Vec::new()];
        for class in 0..self.classes() {
            let mut members: Vec<Row> = rows.iter().filter(|row| row.1 == class).cloned().collect();
            stream.shuffle(&mut members);
            let count = members.len();
            let [training, validation] =
                if test.is_some() { [count * 5 / 6, count / 6] } else { [count * 3 / 5, count / 5] };
            parts[0].extend(members.drain(..training));
            parts[1].extend(members.drain(..validation));
            parts[2].extend(members);
        }
        parts[2].extend(test.into_iter().flatten());
        assert_eq!(parts.each_ref().map(Vec::len), self.sizes());
        parts.concat()
    }
}

fn parse(table: &str) -> Vec<Row> {
    let row = |line: &str| {
        let (features, label) = line.rsplit_once(',')?;
        Some((features.split(',').map(|cell| cell.parse().ok()).collect::<Option<_>>()?, label.parse().ok()?))
    };
    table.lines().skip(1).map(|line| row(line).expect("an embedded table is well formed")).collect()
}

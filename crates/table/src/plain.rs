//! A model's inputs in the table's own units and names, for a reader who has only the table.

use serde::Serialize;

use super::fitted::{Fitted, Inputs};
use super::markers::Markers;
use super::quantizer::{NUMBER_LIMIT, Rule};
use super::survey::Reading;
use super::{NUMBER_UNIT, Preprocessor, Quantizer};

/// A column, and the numbers of the model's inputs that come from it.
pub struct PlainColumn {
    pub name: String,
    /// Its values are then days since 1970.
    pub is_date: bool,
    /// Values that count as missing.
    pub markers: Vec<f64>,
    pub number: Option<(usize, Scaling)>,
    pub bins: Vec<(usize, Bin)>,
}

/// How a value becomes an input: it is limited, bent, and standardised.
#[derive(Clone, Serialize)]
pub struct Scaling {
    /// A value beyond these counts as the mean, like a missing one.
    #[serde(skip_serializing_if = "is_open")]
    usual: [Option<f64>; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    limits: Option<[f64; 2]>,
    /// With a centre c and a spread s, x becomes c + s asinh((x − c) / s).
    #[serde(skip_serializing_if = "Option::is_none")]
    bend: Option<[f64; 2]>,
    pub mean: f64,
    #[serde(skip)]
    pub deviation: f64,
}

fn is_open(ends: &[Option<f64>; 2]) -> bool {
    *ends == [None; 2]
}

/// The cells that set one input.
#[derive(Clone, Default, Serialize)]
pub struct Bin {
    #[serde(flatten)]
    pub range: Option<Range>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
    /// Whether it has the categories that no bin names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub other: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub missing: bool,
}

#[derive(Clone, Copy, Serialize)]
pub struct Range {
    above: Option<f64>,
    pub up_to: Option<f64>,
}

impl Scaling {
    /// None for a column of categories, or one whose present values are all the same.
    fn of(column: &Fitted) -> Option<Self> {
        let Inputs::Scaled { mean, deviation, .. } = column.inputs else { return None };
        let (usual, limits, bend) = column.robust().map(|it| (it.gaps, it.fences, it.bend)).unwrap_or_default();
        (deviation > 0.0).then_some(Self { usual, limits, bend, mean, deviation })
    }

    /// Narrows the limits to those of a quantized number.
    fn clipped(self) -> Self {
        let reach = self.deviation * f64::from(NUMBER_LIMIT) / NUMBER_UNIT;
        let unbent =
            |x: f64| self.bend.map_or(x, |[centre, spread]| centre + spread * libm::sinh((x - centre) / spread));
        let [low, high] = [self.mean - reach, self.mean + reach].map(unbent);
        let [lower, upper] = self.limits.unwrap_or([low, high]);
        Self { limits: Some([if lower > low { lower } else { low }, if upper < high { upper } else { high }]), ..self }
    }
}

impl Bin {
    fn between(above: Option<f64>, up_to: Option<f64>) -> Self {
        Self { range: Some(Range { above, up_to }), ..Self::default() }
    }
}

/// The bins between some edges, and after them one for `missing` values if they have their own.
fn ranges(edges: &[f64], missing: u8) -> Option<Vec<Bin>> {
    let between = |bin: usize| Bin::between(bin.checked_sub(1).map(|below| edges[below]), edges.get(bin).copied());
    let mut bins = Vec::from_iter((0..=edges.len()).map(between));
    bins.extend((usize::from(missing) == bins.len()).then(Bin::default));
    bins.get_mut(usize::from(missing))?.missing = true;
    Some(bins)
}

/// `places` has the bin of each of a column's categories, and then that of the others if they have one.
fn groups(column: &Fitted, places: &[usize]) -> Option<Vec<Bin>> {
    let Inputs::OneHot { categories, other } = &column.inputs else { return None };
    if places.len() != categories.len() + usize::from(*other) {
        return None;
    }
    let mut bins = vec![Bin::default(); places.iter().max()? + 1];
    for (category, &place) in categories.iter().zip(places) {
        match category.as_str() {
            "" => bins[place].missing = true,
            _ => bins[place].categories.push(category.clone()),
        }
    }
    if let Some(&place) = places.get(categories.len()) {
        bins[place].other = true;
        bins[place].missing |= !categories.iter().any(String::is_empty);
    }
    Some(bins)
}

impl Preprocessor {
    /// The columns of numbers, and those of categories.
    fn by_kind(&self) -> (Vec<&Fitted>, Vec<&Fitted>) {
        self.used().partition(|column| matches!(column.inputs, Inputs::Scaled { .. }))
    }

    fn plain_column(&self, column: &Fitted) -> PlainColumn {
        let mut markers = Vec::new();
        if column.reading != Reading::Text {
            markers = Markers::new(&self.missing).values(&column.reading);
            markers.retain(|marker| !marker.is_nan());
            markers.extend(column.found_markers());
        }
        let is_date = matches!(column.reading, Reading::Date { .. });
        PlainColumn { name: column.name.clone(), is_date, markers, number: None, bins: Vec::new() }
    }

    /// The inputs of a network.
    pub fn plain(&self) -> Vec<PlainColumn> {
        let (numbers, categories) = self.by_kind();
        let (mut columns, mut inputs) = (Vec::new(), numbers.len()..);
        for (input, column) in numbers.into_iter().enumerate() {
            let mut plain =
                PlainColumn { number: Scaling::of(column).map(|it| (input, it)), ..self.plain_column(column) };
            if let Inputs::Scaled { indicator: true, robust, .. } = &column.inputs {
                // Far groups have the mark of missing values.
                let [low, high] = robust.as_ref().map(|robust| robust.gaps).unwrap_or_default();
                let far =
                    [low.map(|gap| Bin::between(None, Some(gap.next_down()))), high.map(|_| Bin::between(high, None))];
                let marked = far.into_iter().flatten().chain([Bin { missing: true, ..Bin::default() }]);
                plain.bins = inputs.next().into_iter().cycle().zip(marked).collect();
            }
            columns.push(plain);
        }
        for column in categories {
            let bins = groups(column, &Vec::from_iter(0..column.width())).unwrap_or_default();
            let bins = bins.into_iter().zip(inputs.by_ref()).map(|(bin, input)| (input, bin)).collect();
            columns.push(PlainColumn { bins, ..self.plain_column(column) });
        }
        columns
    }
}

impl Quantizer {
    /// Its inputs, but for the constant. None if it was not fitted with this `encoding`.
    pub fn plain(&self, preprocessor: &Preprocessor) -> Option<Vec<PlainColumn>> {
        let (numbers, categories) = preprocessor.by_kind();
        let (mut columns, mut inputs) = (Vec::<PlainColumn>::new(), 0..);
        for rule in &self.0 {
            let (column, bins) = match rule {
                Rule::Constant => continue,
                Rule::Number { source, .. } => (*numbers.get(*source)?, None),
                Rule::Ranges { source, edges, missing, .. } => (*numbers.get(*source)?, Some(ranges(edges, *missing)?)),
                Rule::Categories { source, bins, .. } => {
                    let column = *categories.get(*source)?;
                    (column, Some(groups(column, &Vec::from_iter(bins.iter().map(|&bin| bin.into())))?))
                }
            };
            // A number and the bins of its missing values and far groups are one column.
            let mut plain =
                columns.pop_if(|last| last.name == column.name).unwrap_or_else(|| preprocessor.plain_column(column));
            match bins {
                None => plain.number = Some((inputs.next()?, Scaling::of(column)?.clipped())),
                Some(bins) => {
                    plain.bins = bins.into_iter().zip(inputs.by_ref()).map(|(bin, input)| (input, bin)).collect()
                }
            }
            columns.push(plain);
        }
        Some(columns)
    }

    /// Whether its last input is the constant.
    pub fn has_constant(&self) -> bool {
        matches!(self.0.last(), Some(Rule::Constant))
    }
}

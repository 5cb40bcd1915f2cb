//! A linear model as coefficients, and a scorecard as points.

use serde::Serialize;
use serde_json::{Value, json};
use table::{Bin, PlainColumn, Scaling};

use super::format::{VERSION, VERSION_KEY};
use crate::family::FamilyKind;
use crate::family::plain::{PlainPart, WeightedSum};
use crate::job::WholeModel;

/// A row has `points` when the odds against the positive class are `odds` to 1, and `pdo` more when they are double
/// that.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct PointScale {
    pub(crate) points: f64,
    pub(crate) odds: f64,
    pub(crate) pdo: f64,
}

/// How a margin is written: `factor` times it, plus `shift`.
#[derive(Clone, Copy)]
struct Unit {
    factor: f64,
    shift: f64,
    is_points: bool,
}

impl Unit {
    fn in_points(self, scale: PointScale) -> Self {
        let each_logit = scale.pdo / std::f64::consts::LN_2;
        let shift = scale.points - each_logit * libm::log(scale.odds);
        Self { factor: -each_logit * self.factor, shift, is_points: true }
    }
}

#[derive(Serialize)]
struct Column<'a> {
    name: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    date: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    duration: bool,
    /// The cells that count as missing.
    missing: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    markers: &'a [f64],
    #[serde(flatten)]
    number: Option<Coefficient<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bins: Vec<Value>,
}

#[derive(Serialize)]
struct Coefficient<'a> {
    coefficient: f64,
    #[serde(flatten)]
    scaling: &'a Scaling,
}

/// None if the shards do not fit together.
pub(super) fn document(model: &WholeModel, scale: PointScale) -> Option<Value> {
    let (factor, shift) = model.target.margin_scale(model.positive);
    let (mut unit, classes) = (Unit { factor, shift, is_points: false }, model.margin_classes());
    let link = match model.family {
        _ if model.target.outputs() <= 2 => model.target.loss().link,
        FamilyKind::Network => "softmax",
        FamilyKind::Trees | FamilyKind::Linear => "normalised-logistic",
    };
    let mut document = json!({VERSION_KEY: VERSION, "kind": model.kind, "model": model.run, "link": link});
    if model.kind == "scorecard" && classes[0].is_some() {
        unit = unit.in_points(scale);
        document["scale"] = json!(scale);
    }
    let scores = classes.iter().enumerate().map(|(margin, class)| score(model, margin, *class, unit));
    document["scores"] = scores.collect::<Option<_>>()?;
    Some(document)
}

fn score(model: &WholeModel, margin: usize, class: Option<&str>, unit: Unit) -> Option<Value> {
    let (mut intercept, mut columns, mut names) = (unit.shift, Vec::new(), model.columns().map(|(name, _)| name));
    for (_, shard) in &model.parties {
        let PlainPart::Sums(sums) = &shard.part else { return None };
        // A party that only computes has no part in the sum.
        if sums.is_empty() && shard.columns.is_empty() {
            continue;
        }
        let WeightedSum { offset, weights, .. } = sums.get(margin)?;
        intercept += unit.factor * offset;
        for plain in &shard.columns {
            let column = column(names.next()?, plain, weights, unit)?;
            intercept -= column.number.as_ref().map_or(0.0, |number| number.coefficient * number.scaling.mean);
            columns.push(column);
        }
    }
    Some(
        json!({"class": class, if unit.is_points { "base_points" } else { "intercept" }: intercept, "columns": columns}),
    )
}

fn column<'a>(name: String, plain: &'a PlainColumn, weights: &[f64], unit: Unit) -> Option<Column<'a>> {
    // Adding zero turns -0.0 into 0.0.
    let weight = |input: usize| weights.get(input).map(|weight| unit.factor * weight + 0.0);
    let bin = |(inputs, bin): &(Vec<usize>, Bin)| {
        let mut written = json!(bin);
        written[if unit.is_points { "points" } else { "weight" }] =
            json!(inputs.iter().map(|&input| weight(input)).sum::<Option<f64>>()?);
        Some(written)
    };
    let number = match &plain.number {
        Some((input, scaling)) => Some(Coefficient { coefficient: weight(*input)? / scaling.deviation, scaling }),
        None => None,
    };
    let bins = plain.bins.iter().map(bin).collect::<Option<_>>()?;
    Some(Column {
        name,
        date: plain.is_date,
        duration: plain.is_duration,
        missing: &plain.missing,
        markers: &plain.markers,
        number,
        bins,
    })
}

//! Where a model errs, on the rows that are judged: curves, residuals and confusion.

use super::chart::{self, Series};
use super::html::{Html, card, table};
use crate::job::filing::Models;
use crate::objective::{Assessment, Ranking};

/// The most points that a chart draws of one series.
const POINTS: usize = 500;

const MODELS: [&str; 2] = ["all parties", "label holder alone"];

pub(super) fn thinned(points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    let stride = points.len().div_ceil(POINTS).max(1);
    let kept = points.iter().enumerate().filter(|(at, _)| at % stride == 0 || at + 1 == points.len());
    kept.map(|(_, &point)| point).collect()
}

/// A line for each model, in the same style throughout a page.
pub(super) fn of_both(models: Models<'_>, points: impl Fn(&Assessment) -> Vec<(f64, f64)>) -> Vec<Series<'static>> {
    let series = |(style, model)| Series { name: MODELS[style], style, points: thinned(points(model)) };
    [models.joint].into_iter().chain(models.alone).enumerate().map(series).collect()
}

/// A point for each threshold, from the shares of the negative and of the positive rows that it flags, and its
/// precision.
fn curve(ranking: &Ranking, point: fn([f64; 3]) -> (f64, f64)) -> impl Iterator<Item = (f64, f64)> {
    let (positives, negatives) = (ranking.outcomes, ranking.weight - ranking.outcomes);
    ranking.flagged().map(move |[wrong, right]| point([wrong / negatives, right / positives, right / (right + wrong)]))
}

pub(super) fn errors(models: Models<'_>) -> Vec<Html> {
    let joint = models.joint;
    let classes @ [_, ..] = models.target.classes() else {
        let title = if joint.residuals.len() < joint.rows() { "Mean residual in each decile" } else { "Residuals" };
        return vec![card(title, chart::dots("prediction", "label − prediction", &thinned(joint.residuals.clone())))];
    };
    let shown = joint.confusion.len().min(classes.len());
    let title =
        if shown < classes.len() { format!("Confusion among the first {shown} classes") } else { "Confusion".into() };
    let mut cards = vec![card(&title, confusion(&joint.confusion, &classes[..shown]))];
    if let Some(positive) = joint.positive.filter(|_| joint.ranking.counts().is_some()).map(|class| &classes[class]) {
        let roc = of_both(models, |model| {
            [(0.0, 0.0)].into_iter().chain(curve(&model.ranking, |[wrong, right, _]| (wrong, right))).collect()
        });
        let precision =
            of_both(models, |model| curve(&model.ranking, |[_, right, precision]| (right, precision)).collect());
        cards.extend([
            card(
                &format!("ROC for {positive}"),
                chart::lines_with_legend("false positive rate", "true positive rate", &roc),
            ),
            card("Precision and recall", chart::lines_with_legend("recall", "precision", &precision)),
        ]);
    }
    cards
}

fn confusion(counts: &[Vec<usize>], classes: &[String]) -> Html {
    let headings: Vec<&str> = ["label ↓ predicted →"].into_iter().chain(classes.iter().map(String::as_str)).collect();
    let row = |(class, counts): (&String, &Vec<usize>)| {
        [class.clone()].into_iter().chain(counts.clone().into_iter().map(|count| count.to_string()))
    };
    table(&headings, classes.iter().zip(counts).map(row))
}

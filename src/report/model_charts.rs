//! Where a model errs, on the rows that are judged: curves, residuals and confusion.

use super::chart::{self, Series};
use super::html::{Html, card, table};
use crate::job::filing::Models;
use crate::objective::{Evaluation, Ranking};

/// The most points that a chart draws of one series.
const POINTS: usize = 500;
/// The most classes in the confusion matrix.
const CLASSES: usize = 30;
const MODELS: [&str; 2] = ["all parties", "label holder alone"];

pub(super) fn thinned(points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    let stride = points.len().div_ceil(POINTS).max(1);
    let kept = points.iter().enumerate().filter(|(at, _)| at % stride == 0 || at + 1 == points.len());
    kept.map(|(_, &point)| point).collect()
}

/// A line for each model, in the same style throughout a page.
pub(super) fn of_both(models: Models<'_>, points: impl Fn(&Evaluation<'_>) -> Vec<(f64, f64)>) -> Vec<Series<'static>> {
    let series = |(style, model)| Series { name: MODELS[style], style, points: thinned(points(model)) };
    [models.joint].into_iter().chain(models.alone).enumerate().map(series).collect()
}

/// A point for each threshold, from the shares of the negative and of the positive rows that it flags, and its
/// precision.
fn curve(ranking: &Ranking, point: fn([f64; 3]) -> (f64, f64)) -> impl Iterator<Item = (f64, f64)> {
    let (positives, negatives) = (ranking.outcomes, ranking.rows() as f64 - ranking.outcomes);
    ranking.flagged().map(move |[wrong, right]| point([wrong / negatives, right / positives, right / (right + wrong)]))
}

pub(super) fn errors(models: Models<'_>) -> Vec<Html> {
    let joint = models.joint;
    let classes @ [_, ..] = joint.target.classes() else {
        let points = thinned(joint.rows().map(|(amount, label)| (amount[0], label - amount[0])).collect());
        return vec![card("Residuals", chart::dots("prediction", "label − prediction", &points))];
    };
    let title = if classes.len() > CLASSES {
        format!("Confusion among the first {CLASSES} classes")
    } else {
        "Confusion".into()
    };
    let mut cards = vec![card(&title, confusion(joint, &classes[..classes.len().min(CLASSES)]))];
    let has_both = |ranking: &Ranking| 0.0 < ranking.outcomes && ranking.outcomes < ranking.rows() as f64;
    if let Some(positive) = joint.positive.filter(|_| has_both(joint.ranking())).map(|class| &classes[class]) {
        let roc = of_both(models, |model| {
            [(0.0, 0.0)].into_iter().chain(curve(model.ranking(), |[wrong, right, _]| (wrong, right))).collect()
        });
        let precision =
            of_both(models, |model| curve(model.ranking(), |[_, right, precision]| (right, precision)).collect());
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

fn confusion(model: &Evaluation<'_>, classes: &[String]) -> Html {
    let mut counts = vec![vec![0_usize; classes.len()]; classes.len()];
    let pairs = model.rows().map(|(probabilities, label)| (label as usize, model.target.decide(probabilities)));
    pairs
        .filter(|&(label, guess)| label.max(guess) < classes.len())
        .for_each(|(label, guess)| counts[label][guess] += 1);
    let headings: Vec<&str> = ["label ↓ predicted →"].into_iter().chain(classes.iter().map(String::as_str)).collect();
    let row = |(class, counts): (&String, Vec<usize>)| {
        [class.clone()].into_iter().chain(counts.into_iter().map(|count| count.to_string()))
    };
    table(&headings, classes.iter().zip(counts).map(row))
}

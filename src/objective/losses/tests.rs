//! The laws of every loss. A new one is covered without new test code.

use super::{ALL, Target};
use crate::objective::{LabelTask, Labels, LossGrid, TrainingLabels, outputs_from_margins};

const ROWS: [u32; 5] = [0, 1, 2, 3, 4];

fn each_loss(check: impl Fn(&Target, TrainingLabels<'_>)) {
    for loss in ALL {
        let (labels, class_weights) = match loss.task {
            LabelTask::Classification => {
                (Labels::new(Some(vec!["a".into(), "b".into()]), vec![0.0, 1.0, 0.0, 0.0, 1.0]), &[1.0; 2][..])
            }
            LabelTask::Regression => (Labels::new(None, vec![0.5, 1.0, 2.0, 3.0, 7.0]), &[][..]),
        };
        let target = Target::fit(loss, None, &labels, &ROWS).unwrap();
        check(&target, TrainingLabels { labels: &labels, training: &ROWS, class_weights, kept: 1.0 });
    }
}

#[test]
fn a_gradient_is_the_derivative_of_its_loss_and_a_grid_holds_both() {
    each_loss(|target, given| {
        let margins = [-1.5, -0.25, 0.0, 2.0];
        let grid = LossGrid::new(target, given, &ROWS, margins.into());
        // A quadratic loss is computed exactly, and has no use for the grid.
        let has_grid = !target.loss().is_quadratic;
        for (row, &label) in given.labels.values.iter().enumerate() {
            for (point, margin) in margins.into_iter().enumerate() {
                let [below, here, above] = [-1e-6, 0.0, 1e-6].map(|step| target.at(label, margin + step, 1.0));
                assert!(((above.loss - below.loss) / 2e-6 - here.gradient).abs() < 1e-6, "{target:?} at {margin}");
                // A grid of amounts measures each row's loss from that of a perfect prediction, and cuts what is too large.
                let (entry, largest) = (grid.row(row, 0).at(point), grid.largest);
                let due = [
                    (here.loss - target.least_loss(label), largest.loss),
                    (here.gradient, largest.gradient),
                    (here.hessian, largest.hessian),
                ];
                for (found, (due, most)) in
                    [entry.loss, entry.gradient, entry.hessian].into_iter().zip(due).filter(|_| has_grid)
                {
                    assert!((found - due.clamp(-most, most)).abs() < 1e-12, "{target:?} at {margin}");
                    assert!(due.abs() <= most || target.loss().is_regression());
                }
            }
        }
    });
}

#[test]
fn the_first_margin_is_the_best_constant_and_predicts_the_mean() {
    each_loss(|target, given| {
        let margins = target.start(given).margins;
        let gradient: f64 = given.labels.values.iter().map(|&label| target.at(label, margins[0], 1.0).gradient).sum();
        assert!(gradient.abs() < 1e-12, "{target:?}: {gradient}");
        let mean = given.labels.prior(&ROWS);
        let linked = Vec::from_iter(mean.iter().map(|&value| target.link(value)));
        for outputs in [outputs_from_margins(margins, target.outputs()), linked] {
            assert!(target.predictions(outputs).iter().zip(&mean).all(|(a, b)| (a - b).abs() < 1e-12), "{target:?}");
        }
    });
}

"""The scores of `evaluate`, against scikit-learn's and SciPy's."""

import json
import unittest

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from runs import Run, applicants

# So few trees give many equal scores.
FEW_TREES = "depth = 2\n[train]\nsteps = 3"


def evaluate(run):
    run.use(applicants(2, 2003, shift=0.5))
    return json.loads(run.command("evaluate job.toml --model model --out new --json")), run.csv("new/predictions.csv")


def ranking_scores(is_positive, score):
    auc = metrics.roc_auc_score(is_positive, score)
    return {
        "auc": auc,
        "gini": 2 * auc - 1,
        "ks": stats.ks_2samp(score[is_positive], score[~is_positive]).statistic,
        "average_precision": metrics.average_precision_score(is_positive, score),
    }


def class_scores(labels, rows, prefix, positive):
    classes = sorted(set(labels))
    chances = rows[[f"{prefix}p_{name}" for name in classes]].to_numpy()
    return {
        "accuracy": metrics.accuracy_score(labels, rows[f"{prefix}prediction"]),
        "nll": metrics.log_loss(labels, chances),
        "brier": metrics.brier_score_loss(labels, chances),
        **ranking_scores((labels == positive).to_numpy(), rows[f"{prefix}p_{positive}"].to_numpy()),
    }


class Scores(unittest.TestCase):
    def assert_same(self, ours, theirs):
        ours = {name: value for name, value in ours.items() if value is not None}
        self.assertEqual(ours.keys(), theirs.keys())
        for name, value in theirs.items():
            assert_allclose(ours[name], value, rtol=1e-9, err_msg=name)

    def check_deciles(self, deciles, is_positive, score):
        observed, predicted = calibration_curve(is_positive, score, n_bins=10, strategy="quantile")
        assert_allclose([decile["observed"] for decile in deciles], observed[::-1], rtol=1e-9)
        assert_allclose([decile["predicted"] for decile in deciles], predicted[::-1], rtol=1e-9)
        assert_allclose([decile["lift"] for decile in deciles], observed[::-1] / is_positive.mean(), rtol=1e-9)
        for decile in deciles:
            assert_allclose(decile["gain"], metrics.recall_score(is_positive, score >= decile["lowest"]), rtol=1e-9)

    def check_thresholds(self, thresholds, is_positive, score):
        self.assertGreater(len(thresholds), 3)
        for row in thresholds:
            is_flagged = score >= row["threshold"]
            precision = metrics.precision_score(is_positive, is_flagged, zero_division=0)
            assert_allclose(row["approval_rate"], 1 - is_flagged.mean(), atol=1e-12)
            assert_allclose(row["precision"] or 0, precision, rtol=1e-9)
            assert_allclose(row["recall"], metrics.recall_score(is_positive, is_flagged), rtol=1e-9)

    def test_deviances_with_weights_and_exposures(self):
        def policies(seed, rows):
            table = applicants(seed, rows)
            return table.assign(years=(1 + table.index % 7) / 7, share=1 + table.index % 3)

        owners = {"coordinator": ["age", "years", "share"], "bureau": ["debt", "region"]}
        keys = "exposure = 'years'\nweight = 'share'"
        for loss, power in [("'poisson'", 1), ("'gamma'", 2), ("'tweedie'\npower = 1.3", 1.3)]:
            with (
                self.subTest(loss),
                Run("linear", "amount", keys, f"loss = {loss}", ["bureau"], policies, owners) as run,
            ):
                run.use(policies(2, 900))
                scores = json.loads(run.command("evaluate job.toml --model model --out new --json"))["scores"]
                table, found = run.table, run.csv("new/predictions.csv").prediction
                theirs = {
                    "deviance": metrics.mean_tweedie_deviance(
                        table.amount, found, sample_weight=table.share, power=power
                    ),
                    "balance": (table.share @ found) / (table.share @ table.amount),
                    "rmse": metrics.root_mean_squared_error(table.amount, found, sample_weight=table.share),
                    "mae": metrics.mean_absolute_error(table.amount, found, sample_weight=table.share),
                    "r2": metrics.r2_score(table.amount, found, sample_weight=table.share),
                }
                self.assert_same(scores, theirs)

    def test_classes(self):
        cases = [
            ("trees", "late", "bad", FEW_TREES),
            ("linear", "late", "good", ""),
            ("scorecard", "grade", "c", ""),
            ("mlp", "late", "bad", "[train]\nsteps = 60"),
        ]
        for kind, label, positive, settings in cases:
            with self.subTest(kind), Run(kind, label, f"positive = '{positive}'", settings) as run:
                found, rows = evaluate(run)
                labels, score = run.table[label], rows[f"p_{positive}"].to_numpy()
                self.assertEqual(found["rows"], len(labels))
                self.assert_same(found["scores"], class_scores(labels, rows, "", positive))
                self.assert_same(found["alone"], class_scores(labels, rows, "alone_", positive))
                self.check_deciles(found["deciles"], labels == positive, score)
                self.check_thresholds(found["thresholds"], labels == positive, score)

    def test_amounts(self):
        with Run("linear", "amount") as run:
            found, rows = evaluate(run)
            pair = run.table.amount, rows.prediction
            theirs = {
                "rmse": metrics.root_mean_squared_error(*pair),
                "mae": metrics.mean_absolute_error(*pair),
                "r2": metrics.r2_score(*pair),
            }
            self.assert_same(found["scores"], theirs)

    def test_stability_is_the_divergence_from_the_validation_deciles_both_ways(self):
        with Run("linear", "late", "positive = 'bad'") as run:
            found, rows = evaluate(run)
            old = run.csv("model/predictions.csv").query("split == 'validation'").p_bad
            edges = np.percentile(old, range(10, 100, 10))
            old, new = (np.bincount(np.searchsorted(edges, score)) for score in (old, rows.p_bad))
            assert_allclose(found["stability"], stats.entropy(old, new) + stats.entropy(new, old), rtol=1e-9)

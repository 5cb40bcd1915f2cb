"""An export gives the model's own scores to a reader who has nothing else: XGBoost, or the rules of docs/export.md."""

import json
import unittest

import numpy as np
import pandas as pd
import xgboost
from numpy.testing import assert_allclose
from scipy import special

from runs import Run, applicants

TASKS = [("late", ""), ("late", "positive = 'bad'"), ("grade", ""), ("amount", "")]


def export(run, options=""):
    """Also gives the predictions and the contributions for new rows."""
    run.command(f"export model --to model.json {options}")
    run.use(applicants(2, 700))
    run.command("predict job.toml --model model --explain --out new")
    return run.folder / "model.json", run.csv("new/predictions.csv"), run.csv("new/contributions.csv")


def cells(run, name, markers):
    column = run.table[name.split(".")[1]]
    return column.mask(column.isin(markers))


def matrix(run, booster, order):
    categories, markers = (json.loads(booster.attr(key)) for key in ("categories", "markers"))
    frame = pd.DataFrame({name: cells(run, name, markers.get(name, [])) for name in booster.feature_names})
    for name, known in categories.items():
        is_known = frame[name].isin(known) | frame[name].isna()
        frame[name] = pd.Categorical(frame[name].where(is_known, "(other)"), known[::order])
    return xgboost.DMatrix(frame, enable_categorical=True)


def term(column, values, unit):
    total = np.zeros(len(values))
    if "coefficient" in column:
        low, high = (np.nan if end is None else end for end in column.get("usual", [None, None]))
        number = values.mask((values < low) | (values > high)).clip(*column.get("limits", [None, None]))
        if "bend" in column:
            centre, spread = column["bend"]
            number = centre + spread * np.arcsinh((number - centre) / spread)
        total += column["coefficient"] * number.fillna(column["mean"])
    named = [name for group in column.get("bins", []) for name in group.get("categories", [])]
    for group in column.get("bins", []):
        inside = values.isin(group.get("categories", [])) | values.isna() & group.get("missing", False)
        inside |= values.notna() & ~values.isin(named) & group.get("other", False)
        if "up_to" in group:
            above, up_to = (np.nan if group[end] is None else group[end] for end in ("above", "up_to"))
            inside |= values.notna() & ~(values <= above) & ~(values > up_to)
        total += group[unit] * inside
    return total


def sums(run, document):
    """A column for each of the document's scores."""
    first, unit = ("base_points", "points") if "scale" in document else ("intercept", "weight")

    def total(score):
        terms = (
            term(column, cells(run, column["name"], column.get("markers", [])), unit) for column in score["columns"]
        )
        return score[first] + sum(terms)

    return np.column_stack([total(score) for score in document["scores"]])


def predicted(rows, classes):
    return rows[[f"p_{name}" for name in classes] or ["prediction"]].to_numpy()


def normalised(chances):
    return chances / chances.sum(axis=1, keepdims=True)


class Export(unittest.TestCase):
    def check_trees(self, run, order=1):
        path, rows, ours = export(run)
        booster = xgboost.Booster(model_file=path)
        table, classes = matrix(run, booster, order), json.loads(booster.attr("classes"))
        outputs = booster.predict(table).reshape(len(rows), -1)
        theirs = booster.predict(table, pred_contribs=True)
        if len(classes) > 1:
            outputs, theirs = normalised(outputs), theirs[rows.index, ours["class"].map(classes.index)]
        assert_allclose(outputs, predicted(rows, classes), rtol=2e-5)
        assert_allclose(theirs, ours[[*booster.feature_names, "base"]], atol=2e-6 * np.abs(theirs).max())
        return booster

    def test_xgboost_gives_the_same_predictions_and_contributions(self):
        for label, keys in TASKS:
            with self.subTest(label + keys), Run("trees", label, keys, "depth = 5\n[train]\nsteps = 25") as run:
                booster = self.check_trees(run)
                self.assertEqual(len(booster.get_score()), 8, "every column is tested")

    def test_trees_that_were_trained_on_shares_and_categories_in_another_order(self):
        with Run("trees", "late", settings="[train]\nsteps = 4", workers=["bureau"]) as run:
            self.assertEqual(run.summary["protect"], "both")
            self.assertIn("bureau.region", self.check_trees(run, order=-1).get_score())

    def test_coefficients_give_the_same_predictions(self):
        links = {
            "identity": lambda margins: margins,
            "logistic": special.expit,
            "normalised-logistic": lambda margins: normalised(special.expit(margins)),
            "softmax": lambda margins: special.softmax(margins, axis=1),
        }
        # A model of L-BFGS rounds its inputs and its workers' terms.
        methods = [("", 5e-3), ("[train]\noptimizer = 'adam'\nsteps = 90", 1e-5)]
        for (settings, tolerance), (label, keys) in ((method, task) for method in methods for task in TASKS):
            with self.subTest((settings, label, keys)), Run("linear", label, keys, settings) as run:
                path, rows, _ = export(run)
                document = json.loads(path.read_text())
                ours = predicted(rows, [score["class"] for score in document["scores"] if score["class"]])
                assert_allclose(links[document["link"]](sums(run, document)), ours, atol=tolerance * ours.max())

    def test_points_follow_the_odds(self):
        for options, (points, odds, pdo) in [("", (600, 50, 20)), ("--points 500 --odds 20 --pdo 40", (500, 20, 40))]:
            with self.subTest(options), Run("scorecard", "late", "positive = 'bad'") as run:
                path, rows, _ = export(run, options)
                wanted = points + pdo * np.log2(rows.p_good / rows.p_bad / odds)
                assert_allclose(sums(run, json.loads(path.read_text()))[:, 0], wanted, atol=pdo / 80)

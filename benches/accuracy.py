"""Test scores of untouched defaults, beside XGBoost and scikit-learn on pooled columns, tuned on the validation rows.

python3 benches/accuracy.py [JOB]...     # these jobs too; each has only its parties, with `split` and `task`
"""

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from sklearn import linear_model, metrics

from harness import BINARY, print_table
from public import Pooled, pool, write_jobs


def loss(model: Any, table: Pooled, part: str) -> float:
    features, labels = table.part(part)
    if table.is_amount:
        return float(metrics.root_mean_squared_error(labels, model.predict(features)))
    return float(metrics.log_loss(labels, model.predict_proba(features), labels=model.classes_))


def headline(model: Any, table: Pooled, part: str) -> float:
    features, labels = table.part(part)
    if table.is_amount:
        return loss(model, table, part)
    if table.labels.max() == 1:
        return float(metrics.roc_auc_score(labels, model.predict_proba(features)[:, 1]))
    return float(metrics.accuracy_score(labels, model.predict(features)))


def tuned_trees(table: Pooled, part: str) -> float:
    kind, models = xgboost.XGBRegressor if table.is_amount else xgboost.XGBClassifier, []
    for depth, weight in itertools.product([3, 4, 6, 8], [1, 10]):
        model = kind(n_estimators=2000, learning_rate=0.1, max_depth=depth, min_child_weight=weight, n_jobs=1)
        model.set_params(early_stopping_rounds=30, enable_categorical=True)
        models.append(model.fit(*table.part("train"), eval_set=[table.part("validation")], verbose=False))
    return headline(min(models, key=lambda model: loss(model, table, "validation")), table, part)


def tuned_linear(table: Pooled, part: str) -> float:
    numbers = table.features.select_dtypes("number")
    training = numbers[table.parts == "train"]
    scaled = ((numbers - training.mean()) / training.std().replace(0, np.inf)).fillna(0)
    text = table.features.drop(columns=numbers.columns)
    categories = [pd.get_dummies(text, dummy_na=True)] if len(text.columns) else []
    inputs = pd.concat([scaled, numbers.isna().add_suffix(" missing"), *categories], axis=1).astype(float)
    table, models = Pooled(inputs.to_numpy(), table.labels, table.parts, table.is_amount), []
    for penalty in [1000, 100, 10, 1, 0.1, 0.01]:
        model = linear_model.LogisticRegression(C=1 / penalty, max_iter=3000)
        models.append((linear_model.Ridge(penalty) if table.is_amount else model).fit(*table.part("train")))
    return headline(min(models, key=lambda model: loss(model, table, "validation")), table, part)


def train(job: Path, settings: str, scratch: Path) -> Any:
    """The summary of a job with the defaults. Every level of protection gives the same model, so it takes the quickest."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(job.parent, scratch)
    # The peers have only the rows that every party holds.
    text = job.read_text().replace("[coordinator]", '[coordinator]\nrows = "matched"')
    (scratch / "run.toml").write_text(f'{text}\n[privacy]\nprotect = "none"\n{settings}')
    command = [BINARY, "train", "run.toml", "--json"]
    return json.loads(subprocess.run(command, cwd=scratch, check=True, capture_output=True).stdout)


def metric_of(scores: dict[str, float]) -> str:
    return next(name for name in ["rmse", "auc", "accuracy"] if name in scores)


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for job in [*map(Path, sys.argv[1:]), *write_jobs(Path(name))]:
            kinds = ["trees", "linear", "scorecard"]
            runs = [train(job, f'[model]\nkind = "{kind}"\n', Path(name) / "run") for kind in kinds]
            metric, table = metric_of(runs[0]["test"]), pool(job)
            trees, linear, scorecard = (run["test"][metric] for run in runs)
            scores = [trees, tuned_trees(table, "test"), linear, tuned_linear(table, "test"), scorecard]
            figures = [f"{score:,.0f}" if score > 999 else f"{score:#.3g}".rstrip(".") for score in scores]
            rows.append([job.parent.name, f"{runs[0]['rows']['train']:,}", metric, *figures])
    print_table(["Table", "Training rows", "Metric", "Trees", "XGBoost", "Linear", "scikit-learn", "Scorecard"], rows)


if __name__ == "__main__":
    main()

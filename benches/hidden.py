"""What it costs to hide ids: in training, in scoring against a large table, and in accuracy where populations differ."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import synthetic
from harness import BINARY, print_table, run_nodes, write_job

COLUMNS = 10
IDS = ["shared", "hidden"]


def run(*arguments: object) -> Any:
    command = [BINARY, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def job(folder: Path, kind: str, privacy: str, train: str = "") -> Path:
    path = write_job(folder, ["partner"], f'[model]\nkind = "{kind}"\n[train]\n{train}\n[privacy]\n{privacy}\n')
    path.write_text(path.read_text().replace('label = "y"', 'label = "y"\nsplit = "split"'))
    return path


def test_auc(folder: Path, kind: str, ids: str) -> float:
    path = job(folder, kind, f'protect = "none"\nids = "{ids}"')
    return float(run("train", path, "--out", tempfile.mkdtemp(dir=folder))["test"]["auc"])


def keep_lines(path: Path, step: int) -> None:
    header, *lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([header, *lines[::step]]))


def training(folder: Path) -> None:
    """Between separate nodes. A row's cost is the difference between two sizes, so it leaves out what does not follow the rows."""
    table = []
    for kind, steps in [("trees", "steps = 32"), ("scorecard", "steps = 32\npenalty = 1")]:
        for ids in IDS:
            runs = []
            for rows in (10_000, 20_000):
                synthetic.write_graded_tables(folder, rows, COLUMNS, classes=2)
                settings = f'[model]\nkind = "{kind}"\n[train]\n{steps}\n[privacy]\nids = "{ids}"\n'
                out = Path(tempfile.mkdtemp(dir=folder))
                run_nodes(write_job(folder, ["partner"], settings), ["partner"], out)
                summary = json.loads((out / "summary.json").read_text())
                runs.append([summary.get("slots", summary["rows"]["train"]), *summary["traffic"].values()])
            more_slots, more_bytes, _ = np.subtract(runs[1], runs[0])
            slots, total, trips = runs[0]
            table.append([kind, ids, f"{slots:,}", trips, f"{total / 1e6:.1f}", f"{more_bytes / more_slots:,.0f}"])
    print_table(["Kind", "Ids", "Training rows, or slots", "Round trips", "MB", "Bytes for one more"], table)


def scoring(folder: Path) -> None:
    """The trees are 100 of depth 4, and each party has 20 columns."""
    synthetic.write_tables(folder, 20_000, 2 * COLUMNS)
    for kind, steps in [("trees", "steps = 100"), ("scorecard", "")]:
        run("train", job(folder, kind, 'protect = "none"', steps), "--out", folder / kind)
    synthetic.write_tables(folder, 1_000_000, 2 * COLUMNS)
    keep_lines(folder / "labels.csv", 100)
    table = []
    for privacy in ['ids = "hidden"', "crowd = 16", 'ids = "shared"']:
        row = [f"`{privacy}`"]
        for kind in ("trees", "scorecard"):
            out, started = tempfile.mkdtemp(dir=folder), time.perf_counter()
            summary = run("predict", job(folder, kind, privacy), "--model", folder / kind, "--out", out)
            assert summary["scored"] == 10_000
            row.append(f"{time.perf_counter() - started:.1f}")
        table.append(row)
    print_table(["10,000 rows against a million", "Trees, seconds", "Scorecard"], table)


def populations(folder: Path) -> None:
    """The partner has four other rows for each customer. Their values are moved by so many of the customers' deviations."""
    own, partner, scores = synthetic.noisy_scores(0, 100_000, COLUMNS)
    is_customer = np.arange(len(own)) % 5 == 0
    parts = np.resize(["train", "train", "validation", "test"], len(own))
    labelled = pd.DataFrame(own).assign(y=(scores > 0).astype(int), split=parts)
    labelled[is_customer].to_csv(folder / "labels.csv", index_label="id")
    table = []
    for shift in (0, 1, 4):
        moved = partner + np.where(is_customer, 0, 289 * shift)[:, None]
        pd.DataFrame(moved).to_csv(folder / "partner.csv", index_label="id")
        cases = [(kind, ids) for kind in ("trees", "scorecard", "linear") for ids in IDS]
        table.append([shift, *(f"{test_auc(folder, kind, ids):.4f}" for kind, ids in cases)])
    print_table(["Deviations apart", *(f"{kind}, {ids}" for kind, ids in cases)], table)


def main() -> None:
    for part in (training, scoring, populations):
        with tempfile.TemporaryDirectory() as name:
            part(Path(name))


if __name__ == "__main__":
    main()

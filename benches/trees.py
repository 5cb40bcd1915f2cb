"""Seconds a tree at each level of protection, beside SecretFlow's two kinds of trees and XGBoost on pooled columns.

python3 benches/trees.py [ROWS]...       # SECRETFLOW names a Python 3.10 that has it, which runs the first size only
python3 benches/trees.py shares          # beside SecretFlow's SS-XGB, on a narrow table
python3 benches/trees.py traffic         # bytes and round trips under `both`, foretold and spent
python3 benches/trees.py job JOB [KIND]  # that job's defaults on loopback, and at 20 ms each way and 100 Mbit/s
"""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

import synthetic
from harness import Cost, free_port, print_table, run_nodes, write_job
from relay import SLOW_BYTES, delayed_address
from work import records

COLUMNS, DEPTH, BINS = 50, 5, 32
LEVELS = ["both", "labels", "none"]
# Trees between two records of time.
PERIOD = 8


def train(folder: Path, protect: str, settings: str, ids: str = "shared") -> tuple[Cost, Any]:
    """The peers show a partner which ids are shared, so by default this does too."""
    job = write_job(folder, ["partner"], f'{settings}\n[privacy]\nprotect = "{protect}"\nids = "{ids}"\n')
    with (folder / "labels.csv").open() as labels:
        if "split" in labels.readline():
            job.write_text(job.read_text().replace('label = "y"', 'label = "y"\nsplit = "split"'))
    shutil.rmtree(folder / "out", ignore_errors=True)
    return run_nodes(job, ["partner"], folder / "out"), json.loads((folder / "out/summary.json").read_text())


def every_column(trees: int, model: str = "") -> str:
    return f"[model]\ndepth = {DEPTH}\nbins = {BINS}\ncolumns = {2 * COLUMNS}\n{model}\n[train]\nsteps = {trees}"


def later_megabytes(folder: Path) -> float:
    """Of the periods after the first."""
    links = [record["links"]["partner"] for record in records(folder / "out/coordinator.log", "protected")[1:-1]]
    return float(sum(link[way]["bytes"] for link in links for way in ("down", "up")) / 1e6)


def ours(folder: Path, protect: str, trees: int, model: str = "") -> tuple[float, float]:
    """Seconds and megabytes a tree, with checkpoints. The first period, which has the set-up, is left out."""
    train(folder, protect, every_column(PERIOD + trees, model))
    log = folder / "out/coordinator.log"
    seconds = sum(record["seconds"] for record in records(log, "time")[1:-1])
    return seconds / trees, later_megabytes(folder) / trees


def pooled(rows: int) -> float:
    own, partner, labels = synthetic.arrays(rows, COLUMNS)
    table = xgboost.QuantileDMatrix(np.hstack([own, partner]), labels, max_bin=BINS)
    settings, started = {"objective": "binary:logistic", "max_depth": DEPTH, "max_bin": BINS}, time.perf_counter()
    xgboost.train(settings, table, 50)
    return (time.perf_counter() - started) / 50


def secretflow(method: str, rows: int, columns: int, folder: Path) -> float:
    script = Path(__file__).resolve().with_name("secretflow_trees.py")
    sizes = [rows, columns, DEPTH, BINS, *(free_port() for _ in range(4))]
    commands = [
        [os.environ["SECRETFLOW"], str(script), method, name, *map(str, sizes)] for name in ("holder", "partner")
    ]
    partner = subprocess.Popen(commands[1], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        holder = subprocess.run(commands[0], cwd=folder, capture_output=True, text=True, timeout=3000, check=False)
    finally:
        partner.kill()
    if holder.returncode:
        raise SystemExit(f"SecretFlow failed:\n{holder.stderr[-3000:]}")
    return float(re.findall(r"seconds a tree: (\S+)", holder.stdout)[0])


def speed(folder: Path, sizes: list[int]) -> None:
    table = []
    for rows in sizes:
        synthetic.write_tables(folder, rows, COLUMNS)
        has_peer = rows == sizes[0] and "SECRETFLOW" in os.environ
        runs = [ours(folder, "both", PERIOD, model) for model in ("", 'thresholds = "all"')]
        runs += [ours(folder, level, PERIOD * (6 if rows < 50_000 else 1)) for level in LEVELS[1:]]
        row = [f"{rows:,}", *(f"{seconds:.3f} ({megabytes:,.1f} MB)" for seconds, megabytes in runs)]
        peer = f"{secretflow('secureboost', rows, COLUMNS, folder):.1f}" if has_peer else ""
        table.append([*row, f"{pooled(rows):.3f}", peer])
    levels = ["`both`", '`both`, `thresholds = "all"`', "`labels`", "`none`"]
    print_table(["Training rows", *levels, "XGBoost, pooled", "SecureBoost"], table)


def beside_shares(folder: Path) -> None:
    rows, columns = 10_000, 10
    synthetic.write_tables(folder, rows, columns)
    seconds = [ours(folder, "both", 2 * PERIOD, model)[0] for model in ("", 'thresholds = "all"')]
    peer = secretflow("ssxgb", rows, columns, folder)
    print_table(["`both`", '`both`, `thresholds = "all"`', "SS-XGB"], [[f"{it:.3f}" for it in [*seconds, peer]]])


def traffic(folder: Path) -> None:
    table = []

    def measure(work: str, settings: str) -> None:
        summary = train(folder, "both", settings)[1]
        spent = summary["traffic"]
        foretold = re.findall(r"expect about (.*) a step", (folder / "coordinator.err").read_text())[0]
        each = f"{later_megabytes(folder) / (summary['steps'] - PERIOD):.2f}"
        table.append(
            [work, summary["steps"], f"{spent['round_trips']:,}", f"{spent['bytes'] / 1e6:,.0f}", each, foretold]
        )

    synthetic.write_graded_tables(folder, 5000, 10, classes=0)
    measure("An amount, 5,000 rows", "")
    for classes in (2, 10):
        synthetic.write_graded_tables(folder, 5000, 10, classes)
        measure(f"{classes} classes, 5,000 rows", "[train]\nsteps = 16")
    synthetic.write_tables(folder, 1_000_000, 10)
    measure("A million training rows, 16 bins", f"[model]\nbins = 16\n[train]\nsteps = {2 * PERIOD}")
    print_table(["Work", "Steps", "Round trips", "MB", "MB a later step", "Foretold a step"], table)


def default_job(folder: Path, given: Path, kinds: list[str]) -> None:
    shutil.copytree(given.parent, folder, dirs_exist_ok=True)
    job, table = folder / "default.toml", []
    ways = [("both", "hidden"), ("both", "shared"), ("labels", "hidden")]
    for (level, ids), kind in itertools.product(ways, kinds or ["trees", "linear", "scorecard"]):
        text = given.read_text().replace("[coordinator]", f'[coordinator]\naddress = "127.0.0.1:{free_port()}"')
        job.write_text(f'{text}\n[model]\nkind = "{kind}"\n[privacy]\nprotect = "{level}"\nids = "{ids}"\n')
        workers, out = re.findall(r'^name = "(.+)"', text, re.MULTILINE), folder / f"{kind}-{level}-{ids}"
        near = run_nodes(job, workers, out).seconds
        far = run_nodes(job, workers, folder / f"far-{out.name}", dial=delayed_address(job, [], SLOW_BYTES)).seconds
        summary = json.loads((out / "summary.json").read_text())
        cost = [f"{summary['traffic']['round_trips']:,}", f"{summary['traffic']['bytes'] / 1e6:.0f}"]
        table.append([f"`{level}`", ids, kind, summary["steps"], *cost, f"{near:.1f}", f"{far:.1f}"])
    print_table(
        ["Level", "Ids", "Kind", "Steps", "Round trips", "MB", "Seconds on loopback", "On the slow link"], table
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        match sys.argv[1:]:
            case ["traffic"]:
                traffic(Path(name))
            case ["shares"]:
                beside_shares(Path(name))
            case ["job", job, *kinds]:
                default_job(Path(name), Path(job), kinds)
            case sizes:
                speed(Path(name), list(map(int, sizes)) or [20_000, 100_000])


if __name__ == "__main__":
    main()

"""Seconds a tree at each level of protection, beside SecretFlow's SecureBoost and XGBoost on pooled columns.

python3 benches/trees.py [ROWS]...       # SECRETFLOW names a Python 3.10 that has it, which runs the first size only
python3 benches/trees.py memory          # peak memory on two large tables
python3 benches/trees.py traffic         # bytes a row and round trips, for a narrow table
python3 benches/trees.py job JOB         # that job's defaults on loopback, and at 20 ms each way and 100 Mbit/s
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
from relay import delayed_address
from work import records

COLUMNS, DEPTH, BINS = 50, 5, 32
LEVELS = ["both", "labels", "none"]
# Trees between two records of time.
PERIOD = 5
# A second's worth, each way, on the slow link.
SLOW_BYTES = 100e6 / 8


def train(folder: Path, protect: str, trees: int, depth: int = DEPTH) -> tuple[Cost, Any]:
    model = f'[model]\nkind = "trees"\ndepth = {depth}\nbins = {BINS}\ncolumns = {2 * COLUMNS}\n'
    job = write_job(folder, ["partner"], f'{model}[train]\nsteps = {trees}\n[privacy]\nprotect = "{protect}"\n')
    job.write_text(job.read_text().replace('label = "y"', 'label = "y"\nsplit = "split"'))
    shutil.rmtree(folder / "out", ignore_errors=True)
    return run_nodes(job, ["partner"], folder / "out"), json.loads((folder / "out/summary.json").read_text())


def ours(folder: Path, protect: str, trees: int) -> tuple[float, float]:
    """Seconds and megabytes a tree, with checkpoints. The first period, which has the set-up, is left out."""
    train(folder, protect, PERIOD + trees)
    log = folder / "out/coordinator.log"
    seconds = sum(record["seconds"] for record in records(log, "time")[1:-1])
    links = [record["links"]["partner"] for record in records(log, "protected")[1:-1]]
    return seconds / trees, sum(link[way]["bytes"] for link in links for way in ("down", "up")) / trees / 1e6


def pooled(rows: int) -> float:
    own, partner, labels = synthetic.arrays(rows, COLUMNS)
    table = xgboost.QuantileDMatrix(np.hstack([own, partner]), labels, max_bin=BINS)
    settings, started = {"objective": "binary:logistic", "max_depth": DEPTH, "max_bin": BINS}, time.perf_counter()
    xgboost.train(settings, table, 50)
    return (time.perf_counter() - started) / 50


def secureboost(rows: int, folder: Path) -> float:
    script, sizes = Path(__file__).resolve().with_name("sgb.py"), [free_port(), free_port(), rows, COLUMNS, DEPTH, BINS]
    commands = [[os.environ["SECRETFLOW"], str(script), name, *map(str, sizes)] for name in ("holder", "partner")]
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
        peer = secureboost(rows, folder) if rows == sizes[0] and "SECRETFLOW" in os.environ else None
        counts = [PERIOD if level == "both" else 50 if rows < 50_000 else 10 for level in LEVELS]
        runs = [ours(folder, level, count) for level, count in zip(LEVELS, counts, strict=True)]
        row = [f"{rows:,}", *(f"{seconds:.3f} ({megabytes:,.1f} MB)" for seconds, megabytes in runs)]
        ratios = f"{peer:.1f} ({peer / runs[0][0]:.1f}× and {peer / runs[1][0]:.0f}×)" if peer else ""
        table.append([*row, f"{pooled(rows):.3f}", ratios])
    print_table(["Training rows", *(f"`{level}`" for level in LEVELS), "XGBoost, pooled", "SecretFlow"], table)


def memory(folder: Path) -> None:
    table = []
    for level, rows, columns in [("both", 1_000_000, COLUMNS), ("labels", 10_000_000, 20)]:
        synthetic.write_tables(folder, rows, columns)
        peaks = train(folder, level, 2)[0].peak_mb.values()
        table.append([f"`{level}`", f"{rows:,}", columns, *(f"{peak:,.0f}" for peak in peaks)])
    print_table(["Level", "Rows", "Columns a party", "Coordinator's peak, MB", "Worker's peak, MB"], table)


def traffic(folder: Path) -> None:
    """Two runs that differ by ten trees, so that the set-up cancels."""
    rows, table = 40_000, []
    synthetic.write_tables(folder, rows, 5)
    for level in LEVELS:
        few, more = (train(folder, level, trees, depth=4)[1]["traffic"] for trees in (5, 15))
        each = {key: (more[key] - few[key]) / 10 for key in more}
        table.append([f"`{level}`", f"{each['bytes'] / rows:.0f}", f"{each['round_trips']:.0f}"])
    print_table(["Level", "Bytes a training row and tree", "Round trips a tree"], table)


def default_job(folder: Path, given: Path) -> None:
    shutil.copytree(given.parent, folder, dirs_exist_ok=True)
    job, table = folder / "default.toml", []
    for level, kind in itertools.product(LEVELS[:2], ["trees", "linear", "scorecard"]):
        text = given.read_text().replace("[coordinator]", f'[coordinator]\naddress = "127.0.0.1:{free_port()}"')
        job.write_text(f'{text}\n[model]\nkind = "{kind}"\n[privacy]\nprotect = "{level}"\n')
        workers, out = re.findall(r'^name = "(.+)"', text, re.MULTILINE), folder / f"{kind}-{level}"
        near = run_nodes(job, workers, out).seconds
        far = run_nodes(job, workers, folder / f"far-{kind}-{level}", dial=delayed_address(job, [], SLOW_BYTES)).seconds
        summary = json.loads((out / "summary.json").read_text())
        cost = [f"{summary['traffic']['round_trips']:,}", f"{summary['traffic']['bytes'] / 1e6:.0f}"]
        table.append([f"`{level}`", kind, summary["steps"], *cost, f"{near:.1f}", f"{far:.1f}"])
    print_table(["Level", "Kind", "Steps", "Round trips", "MB", "Seconds on loopback", "On the slow link"], table)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        match sys.argv[1:]:
            case ["memory"]:
                memory(Path(name))
            case ["traffic"]:
                traffic(Path(name))
            case ["job", job]:
                default_job(Path(name), Path(job))
            case sizes:
                speed(Path(name), list(map(int, sizes)) or [20_000, 100_000, 1_000_000])


if __name__ == "__main__":
    main()

"""Holds the figures that two sites get from a tally against those of the rows themselves, and weighs what that costs.

python3 benches/tally.py [JOB]...     # a job has only its parties, and one worker
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import public
from harness import BINARY, free_port, print_table, run_nodes

KINDS = ["trees", "scorecard"]
# Errors are in the label's unit, so their gaps are taken as shares.
RELATIVE = ["rmse", "mae"]
# One row that changes places can move these by more than the others.
JUMPY = ["ks", "average_precision"]


def gaps(tallied: dict[str, float], exact: dict[str, float]) -> dict[str, float]:
    return {name: abs(tallied[name] - value) / (value if name in RELATIVE else 1) for name, value in exact.items()}


def width(summary: Any) -> float:
    return float(summary["gain"]["high"] - summary["gain"]["low"])


def compare(given: Path, kind: str, folder: Path) -> list[object]:
    shutil.copytree(given.parent, folder)
    job = folder / "tally.toml"
    text = given.read_text().replace("[coordinator]", f'[coordinator]\naddress = "127.0.0.1:{free_port()}"')
    job.write_text(f'{text}\n[model]\nkind = "{kind}"\n')
    command = [BINARY, "train", str(job), "--out", str(folder / "together"), "--json"]
    exact = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    run_nodes(job, exact["workers"], folder / "apart")
    tallied = json.loads((folder / "apart/summary.json").read_text())

    found = gaps(tallied["test"], exact["test"])
    smooth = max(gap for name, gap in found.items() if name not in JUMPY)
    cost = [tallied["traffic"][what] / exact["traffic"][what] - 1 for what in ("bytes", "round_trips")]
    cells = [f"{smooth:.4f}", *(f"{found[name]:.4f}" if name in found else "" for name in JUMPY)]
    ratio = f"{width(tallied) / width(exact):.2f}" if width(exact) else ""
    return [given.parent.name, kind, exact["rows"]["test"], *cells, ratio, *(f"{share:.1%}" for share in cost)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        jobs = list(map(Path, sys.argv[1:])) or public.write_jobs(Path(name))
        table = [
            compare(job, kind, Path(name) / f"{number}-{kind}") for number, job in enumerate(jobs) for kind in KINDS
        ]
    heading = ["Largest other gap", "KS", "Average precision", "Interval's width", "More bytes", "More round trips"]
    print_table(["Table", "Kind", "Test rows", *heading], table)


if __name__ == "__main__":
    main()

"""Test AUC and the measured label leak against ε, for each two-class job file named. Means over three fresh secrets."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BINARY, print_table


def train(job: Path, epsilon: float | None) -> tuple[float, float, float]:
    """The job must have no [model] or [privacy] table. Its copy lies beside it, since its paths are relative."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.NamedTemporaryFile("w", dir=job.parent) as copy:
        network = "\n[model]\nkind = 'mlp'\n[privacy]\nprotect = 'none'\n"
        noise = f"label_epsilon = {epsilon}\nsecret = '{scratch}/secret'\n"
        copy.write(job.read_text() + network + (noise if epsilon else ""))
        copy.flush()
        command = [BINARY, "train", copy.name, "--out", f"{scratch}/out", "--json"]
        summary = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return summary["test"]["auc"], summary["leak"]["recovered"], summary["leak"]["bound"]


def main() -> None:
    rows = []
    for job in map(Path, sys.argv[1:]):
        for epsilon in (None, 3.0, 2.0, 1.0, 0.5):
            runs = [train(job, epsilon) for _ in range(3 if epsilon else 1)]
            auc, leak, bound = map(statistics.mean, zip(*runs, strict=True))
            lowest = min(run[0] for run in runs)
            rows.append(
                [job.parent.name, epsilon or "none", f"{auc:.3f} ({lowest:.3f})", f"{leak:.1%}", f"{bound:.1%}"]
            )
    print_table(["Table", "ε", "Test AUC (lowest)", "Leak", "Bound"], rows)


if __name__ == "__main__":
    main()

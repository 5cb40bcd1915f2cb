"""A whole job of one SGD step, beside SecretFlow's matching alone. Nine tenths of the smaller set are shared.

python3 benches/ids.py [OURS:THEIRS[:MEMORY]]...     # SECRETFLOW names a Python 3.10 that has it
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import free_port, print_table, run_nodes, write_job
from synthetic import cells

SIZES = ["100000:100000", "1000000:1000000", "10000000:10000000", "10000:10000000", "50000000:50000000:1900MB"]


def write_table(path: Path, header: str, first: int, count: int) -> None:
    """Shuffled ids of ten characters, and as many columns of digits as the header names. A label is 0 or 1."""
    draws = np.random.default_rng(first)
    columns = [cells(draws.integers(2 if name == "y" else 10, size=count), 1) for name in header.split(",")[1:]]
    lines = np.hstack([np.full((count, 1), ord("C"), np.uint8), cells(first + draws.permutation(count), 9), *columns])
    lines[:, -1] = ord("\n")
    path.write_bytes(f"{header}\n".encode() + lines.tobytes())


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def figures(seconds: float, since: int) -> str:
    return f"{seconds:.1f} s, {(loopback_bytes() - since) / 1e6:,.0f} MB"


def ours(folder: Path, shared: int, memory: list[str]) -> list[str]:
    settings = '[model]\nkind = "linear"\n[train]\noptimizer = "sgd"\nsteps = 1\n[privacy]\nprotect = "none"\n'
    job = write_job(folder, ["partner"], settings)
    job.write_text(job.read_text().replace('label = "y"', 'label = "y"\nrows = "matched"'))
    options = [f"--memory={size}" for size in memory]
    shutil.rmtree(folder / "out", ignore_errors=True)
    before, cost = loopback_bytes(), run_nodes(job, ["partner"], folder / "out", options=options)
    assert sum(json.loads((folder / "out/summary.json").read_text())["rows"].values()) == shared
    return [figures(cost.seconds, before), ", ".join(f"{peak:,.0f}" for peak in cost.peak_mb.values())]


def peer(folder: Path, protocol: str, shared: int) -> str:
    script, ports = Path(__file__).resolve().with_name("psi.py"), [str(free_port()), str(free_port())]
    files = {rank: [str(folder / f"{name}{rank}.csv") for name in ("ids", "shared")] for rank in "01"}
    commands = [[os.environ["SECRETFLOW"], str(script), rank, *ports, protocol, *files[rank]] for rank in "01"]
    before = loopback_bytes()
    other = subprocess.Popen(commands[1], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        said = subprocess.check_output(commands[0], cwd=folder, stderr=subprocess.DEVNULL, text=True, timeout=3000)
    finally:
        other.kill()
    return figures(float(re.findall(rf"matched {shared} in (\S+)", said)[0]), before)


def main() -> None:
    rows, protocols = [], ["RR22", "KKRT"] if "SECRETFLOW" in os.environ else []
    for sizes in sys.argv[1:] or SIZES:
        own, theirs = map(int, sizes.split(":")[:2])
        memory = sizes.split(":")[2:]
        shared = min(own, theirs) * 9 // 10
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for file, header in [("labels.csv", "id,x,y"), ("ids0.csv", "id")]:
                write_table(folder / file, header, 0, own)
            for file, header in [("partner.csv", "id,x"), ("ids1.csv", "id")]:
                write_table(folder / file, header, own - shared, theirs)
            peers = ["" if memory else peer(folder, protocol, shared) for protocol in protocols]
            rows.append([f"{own:,}", f"{theirs:,}", "".join(memory), *ours(folder, shared, memory), *peers])
    print_table(["Label holder's ids", "Partner's", "--memory", "Our whole job", "Our peaks, MB", *protocols], rows)


if __name__ == "__main__":
    main()

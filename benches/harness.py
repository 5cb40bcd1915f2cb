"""Writes jobs and runs the binary, for every benchmark."""

import os
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

BINARY = os.environ.get("COTANGENT", "cotangent")
# Nodes keep their ledgers here, and not among the user's own.
STATE = tempfile.TemporaryDirectory()
os.environ["XDG_STATE_HOME"] = STATE.name


@dataclass
class Cost:
    seconds: float
    peak_mb: dict[str, float]
    cpu_seconds: dict[str, float]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def write_job(folder: Path, workers: Sequence[str], settings: str) -> Path:
    """The label holder's table is labels.csv, and each worker's is NAME.csv."""
    text = f'[coordinator]\naddress = "127.0.0.1:{free_port()}"\ndata = "labels.csv"\nid = "id"\nlabel = "y"\n'
    for name in workers:
        text += f'[[worker]]\nname = "{name}"\nrole = "worker-feature"\ndata = "{name}.csv"\nid = "id"\n'
    job = folder / "job.toml"
    job.write_text(text + settings)
    return job


def high_water_mb(pid: int) -> float:
    """The kernel's own figure for the program. `ru_maxrss` would include this script's memory from before the exec."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0.0
    return max((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), default=0.0)


def with_wide_terms(job: Path) -> Path:
    """A copy of the job in which no party's terms end a run early. Every worker has a table."""
    lines = "sums = 1000000000\nmax_inputs = 1000000\nruns = 100000\n"
    text = job.read_text().replace("[coordinator]\n", f"[coordinator]\n{lines}")
    wide = job.with_suffix(".wide.toml")
    wide.write_text(text.replace("[[worker]]\n", f"[[worker]]\n{lines}max_ids = 1000000000\nmax_models = 1000\n"))
    return wide


def run_nodes(job: Path, workers: Sequence[str], out: Path, dial: str = "", options: Sequence[str] = ()) -> Cost:
    """Runs each party as its own `node` with these `options`, and watches their memory. Workers may `dial` another address."""
    job = with_wide_terms(job)
    started = time.perf_counter()
    nodes = {}
    for name in ["coordinator", *workers]:
        role = "coordinator" if name == "coordinator" else "worker-feature"
        command = [BINARY, "node", "--role", role, "--name", name, "--config", str(job), "--out", str(out)]
        command += ["--address", dial] if dial and name != "coordinator" else []
        command += options
        with (job.parent / f"{name}.err").open("w") as errors:
            nodes[name] = subprocess.Popen(command, stdout=errors, stderr=errors)
    peaks, cpu_seconds = dict.fromkeys(nodes, 0.0), dict[str, float]()
    while running := [name for name in nodes if name not in cpu_seconds]:
        time.sleep(0.02)
        for name in running:
            peaks[name] = max(peaks[name], high_water_mb(nodes[name].pid))
            ended, status, usage = os.wait4(nodes[name].pid, os.WNOHANG)
            if ended:
                nodes[name].returncode, cpu_seconds[name] = status, usage.ru_utime + usage.ru_stime
    for name, node in nodes.items():
        if node.returncode:
            raise SystemExit((job.parent / f"{name}.err").read_text())
    return Cost(time.perf_counter() - started, peaks, cpu_seconds)


def received(job: Path, out: Path) -> Iterator[tuple[int, bytes]]:
    """Trains a job, and gives each message that is protected or matches ids, after the number of its receiver."""
    with subprocess.Popen([os.environ["VIEWS"], str(job), str(out)], stdout=subprocess.PIPE) as run:
        while run.stdout and (header := run.stdout.read(5)):
            node, length = struct.unpack("<BI", header)
            yield node, run.stdout.read(length)
    if run.returncode:
        raise SystemExit(f"{job} failed")


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [heading, ["---"] * len(heading), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)

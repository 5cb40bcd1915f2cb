"""The work that is timed: each worker computes logits through one hidden layer, and the coordinator sums them."""

import json
import random
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BINARY, write_job

ROWS = 4000
CLASSES = 10
LEARNING_RATE = 0.05


@dataclass
class Size:
    columns: int
    hidden: int
    activation: str
    batch: int
    precision: str
    steps: int


SIZES = {"small": Size(32, 16, "tanh", 48, "f64", 20_000), "large": Size(392, 256, "relu", 256, "f32", 1000)}


def names(workers: int) -> list[str]:
    return [f"w{number}" for number in range(workers)]


def prepare(folder: Path, size: Size, workers: int = 2, rows: int = ROWS) -> Path:
    """Random tables with a seeded split, and their job."""
    draws = random.Random(1)
    folder.mkdir()
    (folder / "labels.csv").write_text("id,y\n" + "".join(f"r{row},{row % CLASSES}\n" for row in range(rows)))
    for name in names(workers):
        lines = ["id," + ",".join(f"x{column}" for column in range(size.columns))]
        lines += [f"r{row}," + ",".join(f"{draws.random():.3f}" for _ in range(size.columns)) for row in range(rows)]
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
    model = f'hidden = [{size.hidden}]\ntop = []\nactivation = "{size.activation}"\nprecision = "{size.precision}"\n'
    train = f'optimizer = "sgd"\nbatch = {size.batch}\nlearning_rate = {LEARNING_RATE}\nsteps = {size.steps}\n'
    return write_job(
        folder, names(workers), f'[model]\nkind = "mlp"\n{model}[train]\n{train}[privacy]\nprotect = "none"\n'
    )


def with_keys(job: Path) -> Path:
    """A copy of the job whose links are encrypted."""

    def keyed(match: re.Match[str]) -> str:
        command = [BINARY, "keygen", str(job.with_name(f"{match[1] or 'coordinator'}.key"))]
        key = subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
        return f'{match[0]}\nkey = "{key}"'

    copy = job.with_name("keyed.toml")
    copy.write_text(re.sub(r'\[coordinator\]|name = "(\w+)"', keyed, job.read_text()))
    return copy


def records(log: Path, kind: str) -> list[dict[str, Any]]:
    every = (json.loads(line.split(" ", 3)[3]) for line in log.read_text().splitlines())
    return [record for record in every if record["record"] == kind]


def steps_a_second(out: Path) -> float:
    """From the log's own times, with validation and checkpoints. The first period, which has start-up, is left out."""
    steps = [record["values"]["step"] for record in records(out / "coordinator.log", "outcome")[:-1]]
    seconds = [record["seconds"] for record in records(out / "coordinator.log", "time")]
    return float((steps[-1] - steps[0]) / sum(seconds[1 : len(steps)]))


def train(job: Path) -> float:
    """Runs `train` as users do, and returns its steps a second."""
    shutil.rmtree(job.parent / "out", ignore_errors=True)
    subprocess.run([BINARY, "train", str(job), "--out", str(job.parent / "out")], check=True, capture_output=True)
    return steps_a_second(job.parent / "out")

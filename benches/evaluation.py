"""What `evaluate` adds to `predict`, on a million rows of 20 columns a party."""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BINARY, print_table, write_job
from synthetic import write_tables

KINDS = {"trees": "steps = 100", "scorecard": "", "mlp": "epochs = 3"}
REPEATS = 5


def make(folder: Path, rows: int, kind: str) -> Path:
    if not folder.exists():
        folder.mkdir()
        write_tables(folder, rows, 20)
    level = "none" if kind == "mlp" else "labels"
    settings = f"explain = true\n[model]\nkind = '{kind}'\n[train]\n{KINDS[kind]}\n[privacy]\nprotect = '{level}'\nids = 'shared'\n"
    job = write_job(folder, ["partner"], settings)
    job.write_text(job.read_text().replace('label = "y"', 'label = "y"\nignore = ["split"]'))
    return job


def seconds(arguments: list[str], out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    subprocess.run([BINARY, *arguments, "--out", str(out)], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        old, new, model, out = (Path(scratch, name) for name in ("old", "new", "model", "out"))
        for kind in KINDS:
            seconds(["train", str(make(old, 20_000, kind))], model)
            job = [str(make(new, 1_000_000, kind)), "--model", str(model)]
            pairs = [[seconds([command, *job], out) for command in ("predict", "evaluate")] for _ in range(REPEATS)]
            medians = [statistics.median(times) for times in zip(*pairs, strict=True)]
            results.append([kind, *(f"{it:.1f}" for it in medians)])
    print_table(["Model", "`predict`", "`evaluate`"], results)


if __name__ == "__main__":
    main()

"""The same columns at one partner and at several: traffic, time and serving.

python3 benches/partners.py           # on random tables
python3 benches/partners.py JOB...    # those jobs' defaults at each level, and their scores without each partner
"""

import contextlib
import json
import re
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

import serving
import synthetic
from harness import free_port, print_table, run_nodes, write_job
from serving import run

ROWS, COLUMNS = 10_000, 24
MODELS = {"trees": "steps = 32", "scorecard": "steps = 16\npenalty = 1", "linear": "steps = 16\npenalty = 1"}


def divide(folder: Path, partners: int) -> list[str]:
    """Deals the columns of partner.csv out among so many tables, and gives their names."""
    table = pd.read_csv(folder / "partner.csv", index_col="id", dtype=str)
    names = [f"p{number}" for number in range(partners)]
    for number, name in enumerate(names):
        table.iloc[:, number::partners].to_csv(folder / f"{name}.csv")
    return names


def trained(job: Path, workers: list[str]) -> tuple[float, Any]:
    out = Path(tempfile.mkdtemp(dir=job.parent))
    return run_nodes(job, workers, out).seconds, json.loads((out / "summary.json").read_text())


def traffic(folder: Path) -> None:
    """Between separate nodes, with hidden ids. The bytes are those of all links."""
    synthetic.write_graded_tables(folder, ROWS, COLUMNS, classes=2)
    table = []
    for kind, steps in MODELS.items():
        for partners in (1, 2, 3, 8):
            workers = divide(folder, partners)
            seconds, summary = trained(
                write_job(folder, workers, f'[model]\nkind = "{kind}"\n[train]\n{steps}'), workers
            )
            trips, size = summary["traffic"]["round_trips"], summary["traffic"]["bytes"] / 1e6
            if partners == 1:
                first_trips, first_size = trips, size
            ratios = [f"{trips / first_trips:.2f}", f"{size:.0f}", f"{size / first_size:.2f}"]
            table.append([kind, partners, trips, *ratios, f"{seconds:.1f}"])
    print_table(["Kind", "Partners", "Round trips", "Times one's", "MB", "Times one's", "Seconds on loopback"], table)


def with_keys(folder: Path, workers: list[str], settings: str) -> Path:
    job = write_job(folder, workers, settings)
    keys = iter(run("keygen", "--show", folder / f"{name}.key").strip() for name in ["coordinator", *workers])
    text = re.sub('id = "id"\n', lambda _: f'id = "id"\nkey = "{next(keys)}"\n', job.read_text())
    job.write_text(text.replace("[[worker]]\n", "[[worker]]\nrepeats = 1000000\nmax_models = 1000\n"))
    return job


def served(root: Path) -> None:
    """As in serving.py, with that partner's columns divided among three."""
    serving.prepare(root)
    workers, table = divide(root / "old", 3), []
    divide(root / "new", 3)
    for name in ["coordinator", *workers]:
        run("keygen", root / "new" / f"{name}.key")
    for kind, model in serving.MODELS.items():
        job = write_job(root / "old", workers, f"[model]\n{model}\n[privacy]\nprotect = 'none'")
        job.write_text(job.read_text().replace('label = "y"', 'label = "y"\nsplit = "split"'))
        run("train", job, "--out", root / f"three-{kind}")
        for ids in ("hidden", "shared"):
            job, address = with_keys(root / "new", workers, f"[privacy]\nids = '{ids}'"), f"127.0.0.1:{free_port()}"
            nodes = [["coordinator", "--listen", address], *(["worker-feature", "--name", name] for name in workers)]
            with contextlib.ExitStack() as stack:
                for node in nodes:
                    stack.enter_context(serving.running(*serving.node(job, root / f"three-{kind}", *node)))
                table.append([kind, ids, *serving.under_load(f"http://{address}", root / "ours")])
    print_table(["Kind", "Ids", *serving.HEADINGS], table)


def quality(labels: Any, scores: Any, prefix: str) -> str:
    if labels.nunique() > 2:
        return f"{r2_score(labels.astype(float), scores[f'{prefix}prediction']):.3f}"
    return f"{roc_auc_score(labels == labels.max(), scores[f'{prefix}p_{labels.max()}']):.3f}"


def real_job(given: Path, folder: Path) -> list[list[object]]:
    """The job has only its parties, a `split` column, and two classes or an amount."""
    shutil.copytree(given.parent, folder)
    parties, job, rows = tomllib.loads(given.read_text()), folder / "level.toml", list[list[object]]()
    holder, workers = parties["coordinator"], [worker["name"] for worker in parties["worker"]]
    own = pd.read_csv(folder / holder["data"], index_col=holder["id"], dtype=str)
    labels = own[own[holder["split"]] == "test"][holder["label"]]
    for kind in ("trees", "scorecard"):
        runs = []
        for level in ("both", "labels"):
            text = given.read_text().replace("[coordinator]", f'[coordinator]\naddress = "127.0.0.1:{free_port()}"')
            job.write_text(f'{text}\n[model]\nkind = "{kind}"\n[privacy]\nprotect = "{level}"')
            runs.append(trained(job, workers))
        model = folder / kind
        assert json.loads(run("train", job, "--out", model, "--json"))["digest"] == runs[0][1]["digest"]

        figures = []
        for absent in [None, *parties["worker"]]:
            if absent:
                (folder / "few.csv").write_text("".join((folder / absent["data"]).read_text().splitlines(True)[:2]))
            (folder / "new.toml").write_text(
                job.read_text().replace(absent["data"], "few.csv") if absent else job.read_text()
            )
            out = Path(tempfile.mkdtemp(dir=folder))
            run("predict", folder / "new.toml", "--model", model, "--out", out)
            scores = pd.read_csv(out / "predictions.csv", index_col=0, dtype={holder["id"]: str}).loc[labels.index]
            figures.append(quality(labels, scores, ""))
        times = [f"{seconds:.1f}" for seconds, _ in runs]
        rows.append(
            [given.parent.name, kind, *times, figures[0], " and ".join(figures[1:]), quality(labels, scores, "alone_")]
        )
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        jobs = [real_job(Path(job), Path(name) / str(number)) for number, job in enumerate(sys.argv[1:])]
        if jobs:
            heading = ["Table", "Kind", "`both`, seconds", "`labels`", "AUC or R²", "Without each partner", "Own model"]
            print_table(heading, [row for rows in jobs for row in rows])
    for part in () if jobs else (traffic, served):
        with tempfile.TemporaryDirectory() as name:
            part(Path(name))


if __name__ == "__main__":
    main()

"""Seeded tables, and runs of the program on them. COTANGENT names the binary."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

OWNERS = {"coordinator": ["age", "branch"], "bureau": ["debt", "gap", "region", "cards"], "shop": ["spend", "level"]}


def applicants(seed, rows, shift=0.0):
    """With missing values, a special code, a far group, a long tail, ties, and categories that are rare or not ASCII."""
    draw = np.random.default_rng(seed)
    table = pd.DataFrame({"id": [f"a{seed}-{row:05}" for row in range(rows)]})
    table["age"] = draw.integers(18, 80, rows).astype(float)
    table["branch"] = draw.choice(["east", "west", "mid"], rows)
    table["debt"] = np.round(draw.normal(shift, 1, rows), 1)
    table["gap"] = np.where(draw.random(rows) < 0.2, np.nan, np.round(draw.normal(5, 2, rows), 3))
    table["gap"] += np.where(table.index % 19 == 3, 100, 0)
    table["region"] = draw.choice(["north", "south", "coast", None], rows)
    table.loc[table.index % 150 == 7, "region"] = [f"rare {seed} {row}" for row in range(7, rows, 150)]
    table["cards"] = np.where(draw.random(rows) < 0.05, 9999, draw.integers(0, 30, rows)).astype(float)
    table["spend"] = np.round(np.exp(draw.normal(3, 1.6, rows)), 2)
    table["level"] = draw.choice(["élevé", "bas", "中"], rows)
    risk = (
        table.debt * (1 + (table.branch == "east"))
        - (table.age - 45) / 25
        + table.gap.isna() * 1.5
        + table.region.map({"north": 1.0, "south": -1.0}).fillna(0)
        - table.region.isna()
        + (table.cards == 9999) * 1.5
        + np.log(table.spend) / 3
        + (table.level == "中")
        + draw.normal(0, 1, rows)
    )
    table["amount"] = np.round(1000 + 100 * risk, 2)
    table["late"] = np.where(risk > 2.5, "bad", "good")
    table["grade"] = pd.cut(risk, [-99, 0.5, 2.5, 99], labels=["a", "b", "c"]).astype(str)
    return table


def with_thin_files(seed, rows):
    """The bureau lacks some applicants, more of whom are late."""
    table = applicants(seed, rows)
    lacks = np.random.default_rng(seed).random(rows) < np.where(table.late == "bad", 0.35, 0.15)
    table.loc[lacks, OWNERS["bureau"]] = None
    return table.assign(missing_from_bureau=lacks.astype(int))


class Run:
    """A model of one `label`, trained in a folder of its own.

    `keys` go under [coordinator], and `make` draws tables. A party lacks the rows that have 1 in `missing_from_PARTY`.
    """

    def __init__(
        self, kind, label, keys="", settings="", workers=("bureau", "shop"), make=applicants, owners=OWNERS, rows=1500
    ):
        self.make, self.owners = make, owners
        self.scratch = tempfile.TemporaryDirectory()
        self.folder, self.label, self.workers = Path(self.scratch.name), label, workers
        is_network = kind == "mlp" or "adam" in settings
        level = "none" if is_network else "labels" if len(workers) > 1 else "both"
        job = f"[privacy]\nprotect = '{level}'\n[model]\nkind = '{kind}'\n{settings}\n"
        job += f"[coordinator]\ndata = 'coordinator.csv'\nid = 'id'\nlabel = '{label}'\n{keys}\n"
        for name in workers:
            job += f"[[worker]]\nname = '{name}'\nrole = 'worker-feature'\ndata = '{name}.csv'\nid = 'id'\n"
            job += "explain = true\n"
        (self.folder / "job.toml").write_text(job)
        self.use(make(1, rows))
        self.summary = json.loads(self.command("train job.toml --out model --json"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.scratch.cleanup()

    def use(self, table):
        self.table = table
        for party, columns in self.owners.items():
            label = [self.label] if party == "coordinator" else []
            held = table[table.get(f"missing_from_{party}", 0 * table.index) == 0]
            held[["id", *columns, *label]].to_csv(self.folder / f"{party}.csv", index=False)

    def command(self, line):
        command = [os.environ["COTANGENT"], *line.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def csv(self, name):
        """In the order of the table's ids."""
        return pd.read_csv(self.folder / name).sort_values("id", ignore_index=True)

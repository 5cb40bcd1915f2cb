"""Large random tables for two parties, written quickly."""

from pathlib import Path
from typing import Any

import numpy as np

# Rows are made and written so many at a time.
STRETCH = 100_000


def noisy_scores(first: int, rows: int, columns: int) -> tuple[Any, Any, Any]:
    """Each party's whole numbers below 1,000, and a score that depends on both."""
    draws = np.random.default_rng(first)
    own, partner = draws.integers(1000, size=(2, rows, columns), dtype=np.int16)
    a, b = (own[:, :5] - 500) / 289, (partner[:, :5] - 500) / 289
    logits = a.sum(axis=1) + b.sum(axis=1) + 2 * a[:, 0] * b[:, 0]
    return own, partner, logits + draws.logistic(size=rows)


def stretch(first: int, rows: int, columns: int) -> tuple[Any, Any, Any]:
    own, partner, scores = noisy_scores(first, rows, columns)
    return own, partner, (scores > 0).astype(np.int16)


def arrays(rows: int, columns: int) -> list[Any]:
    parts = [stretch(first, min(STRETCH, rows - first), columns) for first in range(0, rows, STRETCH)]
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def cells(values: Any, digits: int) -> Any:
    """Each row's numbers as bytes, with a comma after each."""
    places = [values // 10**place % 10 + ord("0") for place in reversed(range(digits))]
    return np.stack([*places, np.full_like(values, ord(","))], axis=-1).astype(np.uint8).reshape(len(values), -1)


def write_tables(folder: Path, rows: int, columns: int) -> None:
    """labels.csv has the label `y` and the column `split`, by which every row trains. partner.csv has neither."""
    names = "id," + ",".join(f"x{column}" for column in range(columns))
    with (folder / "labels.csv").open("wb") as labels_file, (folder / "partner.csv").open("wb") as partner_file:
        labels_file.write(f"{names},y,split\n".encode())
        partner_file.write(f"{names}\n".encode())
        for first in range(0, rows, STRETCH):
            own, partner, labels = stretch(first, min(STRETCH, rows - first), columns)
            ids = cells(np.arange(first, first + len(own)), 9)
            split = np.tile(np.frombuffer(b"train\n", np.uint8), (len(own), 1))
            labels_file.write(np.hstack([ids, cells(own, 3), cells(labels, 1), split]).tobytes())
            partner_file.write(np.hstack([ids, cells(partner, 3)[:, :-1], split[:, -1:]]).tobytes())


def write_graded_tables(folder: Path, rows: int, columns: int, classes: int) -> None:
    """The label `y` is the score itself, or its grade among so many `classes`. There is no `split`."""
    own, partner, scores = noisy_scores(0, rows, columns)
    grades = [f"grade {rank * classes // rows}" for rank in scores.argsort().argsort()]
    names = ["id", *(f"x{column}" for column in range(columns))]
    labelled = np.column_stack([np.arange(rows), own, grades if classes else scores.round(3).astype(str)])
    for file, table, header in [
        ("labels.csv", labelled, [*names, "y"]),
        ("partner.csv", np.column_stack([np.arange(rows), partner]), names),
    ]:
        np.savetxt(folder / file, table, "%s", ",", header=",".join(header), comments="")

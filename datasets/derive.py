#!/usr/bin/env python3
"""Derive the study's four tables, and their checksums, from the published files."""

import argparse
import gzip
import hashlib
import importlib.util
import struct
import sys
from collections import Counter
from pathlib import Path

SIDE = 28
BLOCK = 4
BLOCKS = SIDE // BLOCK
CLASSES = 10


def scikit_learn_data() -> Path:
    spec = importlib.util.find_spec("sklearn")
    if spec is None or spec.origin is None:
        sys.exit("Iris and digits come from scikit-learn: pip install scikit-learn")
    return Path(spec.origin).parent / "datasets" / "data"


def table(features: list[str], rows: list[str]) -> bytes:
    lines = [",".join([*features, "label"]), *rows]
    return "".join(f"{line}\n" for line in lines).encode("ascii")


def grid(prefix: str, side: int) -> list[str]:
    return [f"{prefix}_{row}_{column}" for row in range(side) for column in range(side)]


def iris(folder: Path) -> bytes:
    # The first line gives the shape and the class names.
    rows = (folder / "iris.csv").read_text(encoding="ascii").splitlines()[1:]
    return table(["sepal_length", "sepal_width", "petal_length", "petal_width"], rows)


def digits(folder: Path) -> bytes:
    text = gzip.decompress((folder / "digits.csv.gz").read_bytes()).decode("ascii")
    return table(grid("pixel", 8), text.splitlines())


def read_idx(path: Path, dimensions: int) -> bytes:
    """The cells of a gzipped IDX file of unsigned bytes."""
    if not path.is_file():
        sys.exit(f"{path}: not found. Install dataset-fashion-mnist or pass --fashion.")
    data = gzip.decompress(path.read_bytes())
    if not data.startswith(struct.pack(">HBB", 0, 8, dimensions)):
        sys.exit(f"{path}: not an IDX file of bytes in {dimensions} dimensions.")
    return data[4 + 4 * dimensions :]


def block_sums(image: bytes) -> list[int]:
    sums = [0] * BLOCKS**2
    for index, pixel in enumerate(image):
        row, column = divmod(index, SIDE)
        sums[row // BLOCK * BLOCKS + column // BLOCK] += pixel
    return sums


def fashion(folder: Path, part: str, rows_per_class: int) -> bytes:
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz", 3)
    labels = read_idx(folder / f"{part}-labels-idx1-ubyte.gz", 1)
    taken: Counter[int] = Counter()
    rows = []
    for index, label in enumerate(labels):
        if taken[label] < rows_per_class:
            taken[label] += 1
            image = images[index * SIDE**2 : (index + 1) * SIDE**2]
            rows.append(",".join(map(str, [*block_sums(image), label])))
    if len(rows) != CLASSES * rows_per_class:
        sys.exit(f"{folder}: {part} lacks {rows_per_class} images of each class.")
    return table(grid("block", BLOCKS), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--fashion",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="folder of Fashion-MNIST's four .gz files (default: %(default)s)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(__file__).parent,
        help="where to write (default: beside this script)",
    )
    arguments = parser.parse_args()

    bundled = scikit_learn_data()
    tables = {
        "digits.csv": digits(bundled),
        "fashion-test.csv": fashion(arguments.fashion, "t10k", 200),
        "fashion-train.csv": fashion(arguments.fashion, "train", 600),
        "iris.csv": iris(bundled),
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    sums = ""
    for name, content in tables.items():
        (arguments.out / name).write_bytes(content)
        sums += f"{hashlib.sha256(content).hexdigest()}  {name}\n"
    (arguments.out / "SHA256SUMS").write_bytes(sums.encode("ascii"))


if __name__ == "__main__":
    main()

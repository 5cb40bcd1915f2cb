"""Time and memory of a whole job against its rows: two parties of 50 columns, the default model, three epochs."""

import random
import tempfile
from pathlib import Path

from harness import print_table, run_nodes, write_job

COLUMNS = 50

NETWORK = '[model]\nkind = "mlp"\n[train]\nepochs = 3\n[privacy]\nprotect = "none"\n'


def write_tables(folder: Path, rows: int) -> None:
    """Each row's values are one of a few thousand, so that writing the tables takes less time than training."""
    draws = random.Random(1)
    patterns = [[draws.gauss(0, 1) for _ in range(COLUMNS)] for _ in range(4096)]
    texts = [",".join(f"{value:.5f}" for value in pattern) for pattern in patterns]
    heading = ",".join(f"x{column}" for column in range(COLUMNS))
    with (folder / "labels.csv").open("w") as labels, (folder / "partner.csv").open("w") as partner:
        labels.write(f"id,y,{heading}\n")
        partner.write(f"id,{heading}\n")
        for row in draws.sample(range(rows), rows):
            ours, theirs = draws.getrandbits(12), draws.getrandbits(12)
            label = int(patterns[ours][0] + patterns[theirs][0] + draws.gauss(0, 1) > 0)
            labels.write(f"C{row:08},{label},{texts[ours]}\n")
            partner.write(f"C{row:08},{texts[theirs]}\n")


def main() -> None:
    results = []
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_tables(folder, rows)
            cost = run_nodes(write_job(folder, ["partner"], NETWORK), ["partner"], folder / "out")
        peaks = [f"{peak:.0f}" for peak in cost.peak_mb.values()]
        results.append([f"{rows:,}", f"{cost.seconds:.1f}", rows * COLUMNS * 8 // 10**6, *peaks])
    print_table(["Rows", "Seconds", "A party's values, MB", "Coordinator's peak, MB", "Worker's peak, MB"], results)


if __name__ == "__main__":
    main()

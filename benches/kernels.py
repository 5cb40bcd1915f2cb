"""Matrix products in the three layouts that training uses, in GFLOP/s, by medians of interleaved runs."""

import os
import statistics
import subprocess
import time

import torch

from harness import print_table

# The large size's first layer: its value, its weights' cotangent and its input's cotangent.
LAYOUTS = {"plain": (256, 392, 256), "left": (392, 256, 256), "right": (256, 256, 392)}
CORES = os.cpu_count() or 1


def native(precision: str, layout: str, threads: int) -> list[float]:
    command = [os.environ["PRODUCTS"], precision, layout, *map(str, LAYOUTS[layout])]
    environment = {**os.environ, "COTANGENT_THREADS": str(threads)}
    return list(map(float, subprocess.run(command, env=environment, check=True, capture_output=True).stdout.split()))


def pytorch(precision: str, layout: str, threads: int) -> float:
    (m, k, n), kind = LAYOUTS[layout], torch.float32 if precision == "f32" else torch.float64
    a = torch.rand(k, m, dtype=kind).T if layout == "left" else torch.rand(m, k, dtype=kind)
    b = torch.rand(n, k, dtype=kind).T if layout == "right" else torch.rand(k, n, dtype=kind)
    torch.set_num_threads(threads)
    out = a @ b
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < 0.1:
        torch.mm(a, b, out=out)
        count += 1
    return 2 * m * k * n * count / (time.perf_counter() - started) / 1e9


def sample(precision: str, layout: str) -> list[float]:
    alone = [*native(precision, layout, 1), pytorch(precision, layout, 1)]
    return [*alone, native(precision, layout, CORES)[0], pytorch(precision, layout, CORES)]


def main() -> None:
    rows = []
    for precision in ("f32", "f64"):
        for layout in LAYOUTS:
            rates = [
                statistics.median(each) for each in zip(*(sample(precision, layout) for _ in range(5)), strict=True)
            ]
            cells = [f"{rate:.0f}" for rate in rates]
            rows.append([f"{precision} {layout}", *cells[:3], f"{rates[0] / max(rates[1:3]):.0%}", *cells[3:]])
    threaded = [f"{name}, {CORES} threads" for name in ("Ours", "PyTorch")]
    print_table(["Product", "Ours", "matrixmultiply", "PyTorch", "Ours against the faster", *threaded], rows)


if __name__ == "__main__":
    main()

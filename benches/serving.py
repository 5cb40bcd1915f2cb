"""`serve` under wrk, for 100 trees of depth 4 and a partner with a million rows, beside MLServer with pooled XGBoost.

    serving.py [speed|soak]...

MLSERVER names that program, which needs an environment of its own.
"""

import contextlib
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import BINARY, free_port, print_table, write_job
from relay import delayed_address
from synthetic import arrays, write_tables

ROWS, COLUMNS, TRAINING_ROWS = 1_000_000, 20, 20_000
# Requests go through so many ids, which are spread over the partner's table.
ASKED = 50_000
CALLERS, SECONDS, SOAK_SECONDS = (
    64,
    int(os.environ.get("LOAD_SECONDS", "15")),
    int(os.environ.get("SOAK_SECONDS", "600")),
)
MODELS = {"trees": "kind = 'trees'\ndepth = 4\n[train]\nsteps = 100", "linear": "kind = 'linear'"}
HEADINGS = ["One caller: median, ms", "p99", f"{CALLERS} callers: requests a second", "p99, ms", "Round trips a batch"]


@dataclass
class Load:
    requests: float
    seconds: float
    median_us: float
    p99_us: float
    longest_us: float
    failed: float
    wrong: float


def job(folder: Path, kind: str, level: str, seed: int = 0, ids: str = "hidden") -> Path:
    path = write_job(
        folder,
        ["partner"],
        f"repeats = 1000000\nmax_models = 1000\n[model]\n{MODELS[kind]}\n[privacy]\nprotect = '{level}'\nids = '{ids}'\n",
    )
    keys = iter(run("keygen", "--show", folder.parent / f"{name}.key").strip() for name in ("coordinator", "partner"))
    text = re.sub('id = "id"\n', lambda _: f'id = "id"\nkey = "{next(keys)}"\n', path.read_text())
    own = 'split = "split"' if folder.name == "old" else ""
    path.write_text(f"seed = {seed}\n" + text.replace('label = "y"', f'label = "y"\n{own}'))
    for name in ("coordinator.key", "partner.key"):
        shutil.copy(folder.parent / name, folder)
    return path


def run(*arguments: object) -> str:
    return subprocess.run([BINARY, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def prepare(root: Path) -> None:
    """The label holder's new table has just the rows that are asked for, and requests give them."""
    for name, rows in [("old", TRAINING_ROWS), ("new", ROWS)]:
        (root / name).mkdir()
        write_tables(root / name, rows, COLUMNS)
    for name in ("coordinator", "partner"):
        run("keygen", root / f"{name}.key")
    for name, kind, seed in [("trees", "trees", 0), ("other", "trees", 1), ("linear", "linear", 0)]:
        run("train", job(root / "old", kind, "none", seed), "--out", root / name)
    lines = (root / "new/labels.csv").read_text().splitlines(keepends=True)
    (root / "new/labels.csv").write_text("".join([lines[0], *lines[1 :: ROWS // ASKED]]))
    own, partner, _ = arrays(ROWS, COLUMNS)
    with (root / "ours").open("w") as ours, (root / "pooled").open("w") as pooled:
        for row in (place * 7919 % ASKED * (ROWS // ASKED) for place in range(ASKED)):
            columns = {f"x{column}": int(value) for column, value in enumerate(own[row])}
            print(json.dumps({"id": f"{row:09}", "columns": columns}), file=ours)
            data = [*columns.values(), *partner[row].tolist()]
            print(
                json.dumps({"inputs": [{"name": "x", "shape": [1, len(data)], "datatype": "FP32", "data": data}]}),
                file=pooled,
            )


def start_wrk(url: str, callers: int, seconds: int, *files: Path) -> subprocess.Popen[str]:
    script = Path(__file__).with_name("load.lua")
    command = [
        "wrk",
        "-t1",
        f"-c{callers}",
        f"-d{seconds}",
        "--timeout",
        "10",
        "-s",
        str(script),
        url,
        "--",
        *map(str, files),
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish(wrk: subprocess.Popen[str]) -> Load:
    return Load(*map(float, wrk.communicate()[0].splitlines()[-1].split()))


def fetch(url: str) -> str:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return str(response.read().decode())
    except OSError:
        return ""


def metric(url: str, series: str) -> float:
    found = re.search(f"^cotangent_{re.escape(series)} (.*)$", fetch(f"{url}/metrics"), re.MULTILINE)
    return float(found[1]) if found else 0.0


@contextlib.contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
            # MLServer does not always end by itself.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()


def node(config: Path, model: Path, role: str, *more: object) -> list[object]:
    return [
        BINARY,
        "node",
        "--config",
        config,
        "--serve",
        model,
        "--out",
        config.parent / "counts",
        "--role",
        role,
        *more,
    ]


def await_partner(url: str) -> None:
    while not metric(url, "partners_up"):
        time.sleep(0.1)


def measure(url: str, bodies: Path) -> list[str]:
    one, many = (finish(start_wrk(url, callers, SECONDS, bodies)) for callers in (1, CALLERS))
    if one.failed or many.failed:
        raise SystemExit(f"{url}: some requests failed")
    times = [f"{time / 1000:.2f}" for time in (one.median_us, one.p99_us)]
    return [*times, f"{many.requests / many.seconds:,.0f}", f"{many.p99_us / 1000:.1f}"]


def under_load(url: str, bodies: Path) -> list[str]:
    await_partner(url)
    figures = measure(f"{url}/score", bodies)
    if any(metric(url, f'rows_total{{status="{status}"}}') for status in ("unavailable", "unmatched", "over-quota")):
        raise SystemExit("some rows were answered without a partner")
    return [*figures, f"{metric(url, 'round_trips_total') / metric(url, 'batches_total'):.2f}"]


def ours(root: Path, kind: str, level: str, ids: str, is_far: bool = False) -> list[str]:
    config, address = job(root / "new", kind, level, ids=ids), f"127.0.0.1:{free_port()}"
    url, dial = f"http://{address}", ["--address", delayed_address(config, [])] if is_far else []
    with (
        running(*node(config, root / kind, "coordinator", "--listen", address)),
        running(*node(config, root / kind, "worker-feature", *dial)),
    ):
        figures = under_load(url, root / "ours")
    return [f"{kind}, `{level}`, {ids} ids{', 40 ms apart' if is_far else ''}", *figures]


def mlserver(root: Path, workers: int) -> list[str]:
    import xgboost

    folder, port = root / f"mlserver{workers}", free_port()
    folder.mkdir()
    own, partner, labels = arrays(TRAINING_ROWS, COLUMNS)
    pooled = [[*ours, *theirs] for ours, theirs in zip(own.tolist(), partner.tolist(), strict=True)]
    xgboost.XGBClassifier(n_estimators=100, max_depth=4).fit(pooled, labels).save_model(folder / "model.json")
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    settings |= {"debug": False, "parallel_workers": workers, "metrics_dir": str(folder / "metrics")}
    (folder / "settings.json").write_text(json.dumps(settings))
    model = {"name": "m", "implementation": "mlserver_xgboost.XGBoostModel", "parameters": {"uri": "model.json"}}
    batching = {"max_batch_size": CALLERS, "max_batch_time": 0.002}
    url, results = f"http://127.0.0.1:{port}/v2/models/m", []
    for more in ({}, batching):
        (folder / "model-settings.json").write_text(json.dumps(model | more))
        with contextlib.chdir(folder), running("env", "OMP_NUM_THREADS=1", os.environ["MLSERVER"], "start", "."):
            while not fetch(url):
                time.sleep(0.5)
            time.sleep(10)
            results.append(measure(f"{url}/infer", root / "pooled"))
    # Batching helps only under load, so each half of the line has its better setting.
    loaded = max(results, key=lambda figures: float(figures[2].replace(",", "")))
    return [f"MLServer, pooled XGBoost, {workers} worker processes", *results[0][:2], *loaded[2:], ""]


def speed(root: Path) -> None:
    cases = [("trees", "both"), ("trees", "labels"), ("linear", "both")]
    rows = [ours(root, *case, ids) for ids in ("hidden", "shared") for case in cases]
    rows += [ours(root, "trees", "both", "hidden", is_far=True)]
    rows += [mlserver(root, workers) for workers in (0, 2) if "MLSERVER" in os.environ]
    print_table(["Server", *HEADINGS], rows)


def write_answers(root: Path) -> None:
    with (root / "answers").open("w") as answers:
        for name in ("trees", "other"):
            out = root / f"{name}-scores"
            digest = json.loads(
                run("predict", job(root / "new", "trees", "labels"), "--model", root / name, "--out", out, "--json")
            )["model"]
            for row in csv.DictReader((out / "predictions.csv").read_text().splitlines()):
                print(
                    f"{digest} {row['id']} true {row['p_1']}\n{digest} {row['id']} false {row['alone_p_1']}",
                    file=answers,
                )


def resident_mb(process: subprocess.Popen[bytes]) -> int:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6


def soak(root: Path) -> None:
    """The last swaps follow each other without a restart, which would hide any growth of the worker's memory."""
    write_answers(root)
    config, address, link, rows = job(root / "new", "trees", "both"), f"127.0.0.1:{free_port()}", root / "current", []
    link.symlink_to("trees")
    url, start_worker = f"http://{address}", node(config, link, "worker-feature")
    with contextlib.ExitStack() as stack:
        coordinator = stack.enter_context(running(*node(config, link, "coordinator", "--listen", address)))
        worker = stack.enter_context(running(*start_worker))
        await_partner(url)
        wrk = start_wrk(f"{url}/score", CALLERS, SOAK_SECONDS, root / "ours", root / "answers")
        for tenth, event in enumerate(["", *["Worker killed", "Model swapped"] * 2, *["Model swapped"] * 5]):
            before = metric(url, 'rows_total{status="unavailable"}')
            if event == "Worker killed":
                worker.kill()
                worker.wait()
                worker = stack.enter_context(running(*start_worker))
            elif event:
                (root / "next").symlink_to("other" if link.resolve().name == "trees" else "trees")
                (root / "next").replace(link)
            time.sleep(SOAK_SECONDS / 10)
            alone = metric(url, 'rows_total{status="unavailable"}') - before
            model = re.findall('model="(\\w{6})', fetch(f"{url}/metrics"))[0]
            rows.append([tenth + 1, event, model, f"{alone:,.0f}", resident_mb(coordinator), resident_mb(worker)])
        load = finish(wrk)
    print_table(["Tenth", "Began with", "Model", "Rows answered alone", "Coordinator, MB", "Worker, MB"], rows)
    print(
        f"{load.requests:,.0f} requests, {load.failed:.0f} failed, {load.wrong:.0f} wrong; the slowest took {load.longest_us / 1000:.0f} ms.\n"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch))
        for part in sys.argv[1:] or ["speed", "soak"]:
            {"speed": speed, "soak": soak}[part](Path(scratch))


if __name__ == "__main__":
    main()

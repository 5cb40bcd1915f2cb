"""Matching 100,000 ids with 100,000, of which nine tenths are shared, against openmined.psi."""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import private_set_intersection.python as psi

from harness import print_table, run_nodes, write_job

COUNT = 100_000
OURS, THEIRS = ([f"C{row:08}" for row in range(first, first + COUNT)] for first in (0, COUNT // 10))


def server_setup(key: bytes) -> bytes:
    setup = psi.server.CreateFromKey(key, True).CreateSetupMessage(1e-9, COUNT, THEIRS, psi.DataStructure.RAW)
    return bytes(setup.SerializeToString())


def peer() -> float:
    """With no network, and with the server's set blinded on a second core while the client blinds its own."""
    started = time.perf_counter()
    client, server = psi.client.CreateWithNewKey(True), psi.server.CreateWithNewKey(True)
    with ProcessPoolExecutor(1) as pool:
        pending = pool.submit(server_setup, server.GetPrivateKeyBytes())
        response, setup = server.ProcessRequest(client.CreateRequest(OURS)), psi.ServerSetup()
        setup.ParseFromString(pending.result())
    assert len(client.GetIntersection(setup, response)) == COUNT * 9 // 10
    return time.perf_counter() - started


def ours() -> float:
    """A whole job of one step: reading the tables and writing the results are included."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "labels.csv").write_text("id,y\n" + "".join(f"{key},{at % 2}\n" for at, key in enumerate(OURS)))
        (folder / "partner.csv").write_text("id,x\n" + "".join(f"{key},{at % 7}\n" for at, key in enumerate(THEIRS)))
        job = write_job(folder, ["partner"], '[model]\nkind = "linear"\n[train]\nsteps = 1\n')
        return run_nodes(job, ["partner"], folder / "out").seconds


def main() -> None:
    times = {"Cotangent": ours(), f"openmined.psi {psi.__version__}": peer()}
    rows = [[name, f"{seconds:.1f}", f"{seconds / times['Cotangent']:.1f}×"] for name, seconds in times.items()]
    print_table([f"{os.cpu_count()} cores", "Seconds", "Cotangent against it"], rows)


if __name__ == "__main__":
    main()

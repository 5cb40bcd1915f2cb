"""Running the program, and making sure that it ends."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

from ._errors import DivergedError, Error, InputError
from ._progress import Progress

BAD_INPUT, DIVERGED = 2, 3
REPORT_DIVERGENCE = f"--diverged-status={DIVERGED}"
# After an interrupt, the parties have this long to write a checkpoint.
STOP_SECONDS = 15
BINARY_VARIABLE = "COTANGENT_BINARY"
PROXY_VARIABLE = "COTANGENT_PROXY"


def binary() -> Path:
    """The one that the environment names. Otherwise this package's own, even if another comes first on the path."""
    if named := os.environ.get(BINARY_VARIABLE):
        if found := shutil.which(os.path.expanduser(named)):
            return Path(found).resolve()
        raise Error(f"{BINARY_VARIABLE} is {named!r}, which is not a program that can be run.")
    files = next((found.files for found in distributions(name="cotangent")), None)
    recorded = [Path(str(file.locate())) for file in files or [] if file.name == "cotangent"]
    # `pip install --target` moves it beside the package, and leaves the record as it was.
    for path in [*recorded, Path(__file__).parents[1] / "bin" / "cotangent"]:
        if path.is_file():
            return path.resolve()
    raise Error(f"the package lacks its program. Install it again, or set {BINARY_VARIABLE} to the program's path.")


def options(**values: str | os.PathLike[str] | int | None) -> list[str]:
    """Each option is one argument, so that no value can be taken for another option."""
    given = {name: value for name, value in values.items() if value is not None and value is not False}
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]


def run(
    arguments: Sequence[str], folder: Path, descriptors: Sequence[int] = (), *, quiet: bool, proxy: str | None = None
) -> None:
    """Runs the program in a `folder`, with some open files."""
    # Other users could read a proxy's password on a command line.
    chosen = {} if proxy is None else {PROXY_VARIABLE: proxy}
    with (
        Progress(quiet) as progress,
        subprocess.Popen(
            [binary(), *arguments],
            cwd=folder,
            pass_fds=descriptors,
            # The program ends when this pipe closes, so it cannot outlive this process.
            env=os.environ | chosen | {"COTANGENT_WATCH_STDIN": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        ) as process,
    ):
        try:
            causes = _follow(process, progress)
            status = process.wait()
        except BaseException:
            _stop(process)
            raise
    if status != 0:
        kind = {BAD_INPUT: InputError, DIVERGED: DivergedError}.get(status, Error)
        raise kind("\n".join(causes) or f"the program ended with status {status}")


def _follow(process: "subprocess.Popen[str]", progress: Progress) -> list[str]:
    """Shows the program's messages until it ends, and gives its errors."""
    causes = []
    for line in process.stderr or []:
        if line.startswith("error: "):
            causes.append(line.removeprefix("error: ").rstrip())
        else:
            progress.show(line.rstrip())
    return causes


def _stop(process: "subprocess.Popen[str]") -> None:
    """A second interrupt ends the wait."""
    try:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
    finally:
        process.kill()
        process.wait()

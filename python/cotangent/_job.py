"""The job file of a run that starts from Python. The program checks all that it says."""

import contextlib
import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from ._errors import InputError
from ._tables import COORDINATOR, Tables, absolute, frame_name

FILE_NAME = "job.toml"
# By section. They are relative to the caller's folder, and the file is written in another.
PATH_KEYS = {"model": "file", "privacy": "secret"}


def write(settings: Mapping[str, Any] | None, tables: Tables, id: str | Sequence[str], label: str | None) -> Path:
    """Puts the job beside the `tables`."""
    file = tables.folder / FILE_NAME
    file.write_text(_text(settings or {}, tables.paths, id, label), encoding="utf-8")
    return file


def _text(settings: Mapping[str, Any], paths: Mapping[str, Path], id: str | Sequence[str], label: str | None) -> str:
    """The caller's `settings`, with a section for each party that has a table."""
    if not isinstance(settings, Mapping):
        raise TypeError("`job` must be a dict of settings. To use a job file's, read it with `tomllib`.")
    job = {"version": 2, **_plain(settings)}
    workers = job.get("worker", [])
    if not isinstance(workers, list) or not all(isinstance(it, dict) and "name" in it for it in workers):
        raise InputError('`worker` must be a list of settings with names, as in [{"name": "bureau", "explain": True}]')
    for name in (COORDINATOR, *PATH_KEYS):
        if not isinstance(job.setdefault(name, {}), dict):
            raise InputError(f"`{name}` must be a dict of settings")
    job[COORDINATOR] |= _plain({"data": paths[COORDINATOR], "id": id, "label": label})
    named = {worker["name"] for worker in workers}
    workers += [{"name": name} for name in paths if name != COORDINATOR and name not in named]
    for worker in workers:
        _complete(worker, paths.get(worker["name"]), _plain(id))
    for name, party in [(COORDINATOR, job[COORDINATOR]), *((worker["name"], worker) for worker in workers)]:
        if "key" in party and isinstance(path := party.get("secret_key", f"{name}.key"), str):
            party["secret_key"] = str(absolute(path))
    if "label_epsilon" in job["privacy"]:
        # A new secret for each run would spend the labels' privacy again.
        job["privacy"].setdefault("secret", "labels.secret")
    for name, key in PATH_KEYS.items():
        if isinstance(job[name].get(key), str):
            job[name][key] = str(absolute(job[name][key]))
    try:
        return tomli_w.dumps(job | {"worker": workers})
    except TypeError as error:
        raise InputError(f"`job`: {error}") from error


def _complete(worker: dict[str, Any], table: Path | None, id: object) -> None:
    """A table among the arguments takes the place of one in the settings."""
    if table is not None:
        worker |= {"role": "worker-feature", "id": id} | worker | {"data": str(table)}
    elif isinstance(worker.get("data"), str):
        worker["data"] = str(absolute(worker["data"]))
    elif "role" not in worker:
        raise InputError(f"`job` has a worker named {worker['name']!r}, but no partner's table has that name")


def _plain(value: Any) -> Any:
    """A copy in TOML's own types, without the settings that are None."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    # NumPy's numbers and arrays, and pandas's lists of columns.
    return value.tolist() if hasattr(value, "tolist") else value


def with_best_settings(job: Path, search: Path) -> str:
    """The text of a `job`, with what the search in that folder chose."""
    best = _read(search / "best.toml")
    return tomli_w.dumps(_read(job) | {section: best[section] for section in ("model", "train") if section in best})


def store(text: str, folder: Path) -> None:
    """Puts the job where `load` finds it. The model needs it, so it is written whole and durably, as the shards are."""
    partial = folder / f"{FILE_NAME}.partial"
    with partial.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(folder / FILE_NAME)
    descriptor = os.open(folder, os.O_RDONLY)
    # Some file systems cannot sync a folder.
    with contextlib.suppress(OSError):
        os.fsync(descriptor)
    os.close(descriptor)


def _read(job: Path) -> dict[str, Any]:
    """Nothing if Python cannot read it. The program reads more encodings, and says what else is wrong."""
    try:
        return tomllib.loads(job.read_text(encoding="utf-8-sig"))
    except (ValueError, OSError):
        return {}


def id_columns(job: Path) -> list[str]:
    """The coordinator's, in a job that has run."""
    names = _read(job).get(COORDINATOR, {}).get("id", [])
    return [names] if isinstance(names, str) else list(names)


def parties_with_frames(job: Path) -> set[str]:
    """The workers whose tables were frames when `train` wrote this job."""
    workers = _read(job).get("worker", [])
    names = {it["name"] for it in workers if isinstance(it, dict) and it.get("data") == frame_name(it.get("name", ""))}
    return {name for name in names if not job.with_name(frame_name(name)).exists()}

"""A stored model, with every party's shard on this machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _job, _tables
from ._errors import InputError
from ._program import options
from ._results import Run, read_run
from ._tables import PathLike, Table, absolute


@dataclass(frozen=True)
class Model:
    """Its methods take tables as `train` does. They keep their files in `out` if it is given, and otherwise leave none."""

    folder: Path
    job: Path

    def predict(
        self,
        labels: Table,
        partners: Mapping[str, Table] | None = None,
        *,
        out: PathLike | None = None,
        quiet: bool = False,
        alone: bool = False,
    ) -> Any:
        """A frame with a prediction and a status for each of the label holder's rows, in order. They need no label.

        With `alone`, the label holder's own model scores them, and no partner's table is needed.
        """
        return self._score(
            ["predict", *options(alone=alone)], _tables.by_party(labels, partners or {}), out, quiet
        ).predictions

    def explain(
        self, labels: Table, partners: Mapping[str, Table], *, out: PathLike | None = None, quiet: bool = False
    ) -> Run:
        """The run's `predictions` have each row's strongest reasons, and its `contributions` what every column adds."""
        return self._score(["predict", "--explain"], _tables.by_party(labels, partners), out, quiet)

    def evaluate(
        self, labels: Table, partners: Mapping[str, Table], *, out: PathLike | None = None, quiet: bool = False
    ) -> Run:
        """Judges the model on new labelled rows, beside the label holder's own model."""
        return self._score(["evaluate"], _tables.by_party(labels, partners), out, quiet)

    def _score(self, command: Sequence[str], given: Mapping[str, Table], out: PathLike | None, quiet: bool) -> Run:
        if "--alone" not in command and (lacking := _job.parties_with_frames(self.job) - given.keys()):
            raise InputError(
                f"give a table for {', '.join(sorted(lacking))}, since the frames of training were not kept"
            )
        with _tables.opened(given) as tables:
            out = tables.folder / "results" if out is None else absolute(out)
            tables.run([*command, str(self.job), *options(model=self.folder, out=out)], quiet=quiet)
            return read_run(out, self.job, tables)


def load(folder: PathLike, job: PathLike | None = None) -> Model:
    """Opens the model in a `folder`. One that the command line trained also needs its `job` file."""
    folder = absolute(folder)
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}. Give the `out` of a finished training run.")
    if any(folder.glob("*.checkpoint")) and not any(folder.glob("*.safetensors")):
        raise InputError(f"the run in {folder} has not finished. Train again with resume=True.")
    if job is None and not (folder / _job.FILE_NAME).exists():
        raise InputError(f"{folder} has no {_job.FILE_NAME}. Give the job file that trained the model as `job`.")
    return Model(folder, folder / _job.FILE_NAME if job is None else absolute(job))

"""Handing tables to the program. A frame goes as Parquet in memory, so no disk ever holds a copy."""

import contextlib
import ctypes
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy
import pandas
import pyarrow
import pyarrow.parquet

from . import _program
from ._errors import InputError

if TYPE_CHECKING:
    import polars

COORDINATOR = "coordinator"
MFD_CLOEXEC = 1

PathLike: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = "pandas.DataFrame | polars.DataFrame | PathLike"


@dataclass
class Tables:
    """The tables of one run, and the scratch folder in which the program finds them."""

    folder: Path
    # By party. A frame's is a link in the folder.
    paths: dict[str, Path] = field(default_factory=dict)
    descriptors: list[int] = field(default_factory=list)
    # The label holder's, if its table is a frame.
    frame: Any = None

    def run(self, arguments: Sequence[str], *, quiet: bool, proxy: str | None = None) -> None:
        """Runs a command with these tables in place of those that its job names."""
        tables = [f"--data={party}={path}" for party, path in self.paths.items()]
        _program.run([*arguments, *tables, "--lines"], self.folder, self.descriptors, quiet=quiet, proxy=proxy)


def absolute(path: PathLike) -> Path:
    """The program runs in another folder."""
    return Path(path).expanduser().absolute()


def frame_name(party: str) -> str:
    return party.replace("/", "%")[:100] + ".parquet"


def by_party(labels: Table, partners: Mapping[str, Table]) -> dict[str, Table]:
    if not isinstance(partners, Mapping):
        raise TypeError('give the partners\' tables by name, as in {"bureau": table}')
    if COORDINATOR in partners:
        raise InputError(f'"{COORDINATOR}" is the label holder\'s name. Give the partner another.')
    return {COORDINATOR: labels, **partners}


def _file_in_memory() -> int:
    """The C library is asked, since some builds of Python, such as conda-forge's, have no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"cotangent", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"cannot make a file in memory: {os.strerror(ctypes.get_errno())}")
    return descriptor


@contextlib.contextmanager
def opened(given: Mapping[str, Table]) -> Iterator[Tables]:
    with contextlib.ExitStack() as stack:
        tables = Tables(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cotangent-"))))
        for party, table in given.items():
            if isinstance(table, str | os.PathLike):
                tables.paths[party] = absolute(table)
                continue
            file = stack.enter_context(open(_file_in_memory(), "wb"))
            _write(party, table, file)
            tables.descriptors.append(file.fileno())
            # The link gives the table a name in messages and reports.
            tables.paths[party] = Path(frame_name(party))
            (tables.folder / tables.paths[party]).symlink_to(f"/proc/self/fd/{file.fileno()}")
            if party == COORDINATOR:
                tables.frame = table
        yield tables


def _storable(frame: pandas.DataFrame) -> pandas.DataFrame:
    """Parquet needs dense columns, and text for their names and for categories such as the intervals of `pandas.cut`."""
    frame = frame.rename(columns=str)
    for place, kind in enumerate(frame.dtypes):
        if isinstance(kind, pandas.SparseDtype):
            frame.isetitem(place, numpy.asarray(frame.iloc[:, place].array))
        elif isinstance(getattr(kind, "categories", None), pandas.IntervalIndex | pandas.PeriodIndex):
            frame.isetitem(place, frame.iloc[:, place].cat.rename_categories(str))
    return frame


def _to_arrow(party: str, frame: Any) -> Any:
    if isinstance(frame, pandas.DataFrame):
        # An index that also is a column would be stored twice.
        has_index = any(name is not None and name not in frame.columns for name in frame.index.names)
        return pyarrow.Table.from_pandas(_storable(frame), preserve_index=has_index)
    if "polars" in sys.modules and isinstance(frame, sys.modules["polars"].DataFrame):
        return frame.to_arrow()
    raise TypeError(f"{party}: give a pandas or Polars DataFrame, or a path, not a {type(frame).__name__}")


def _write(party: str, frame: Any, file: Any) -> None:
    try:
        table = _to_arrow(party, frame)
        # Parquet has no type for categories, so those that look like numbers would be taken for amounts.
        categorical = [column.name for column in table.schema if pyarrow.types.is_dictionary(column.type)]
        notes = (table.schema.metadata or {}) | {"cotangent.categorical": json.dumps(categorical)}
        pyarrow.parquet.write_table(table.replace_schema_metadata(notes), file)
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"{party}: the frame cannot be read: {'; '.join(map(str, error.args))}") from error
    file.flush()

"""What comes before a contract, and the relay at which sites meet."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _job, _program, _tables
from ._program import options
from ._results import Screening, read_screening, read_summary
from ._tables import PathLike, Table, absolute


def overlap(
    labels: Table,
    partners: Mapping[str, Table],
    *,
    id: str | Sequence[str],
    job: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """About how many ids each partner shares with the label holder, whose table needs no label.

    Under `partners` and each name, the result has `shared` and its `interval`. The arguments are those of `train`.
    """
    with _tables.opened(_tables.by_party(labels, partners)) as tables:
        _job.write(job, tables, id, None)
        tables.run(["overlap", _job.FILE_NAME, "--out=results"], quiet=quiet)
        return read_summary(tables.folder / "results")


def screen(
    labels: Table,
    partners: Mapping[str, Table],
    *,
    id: str | Sequence[str],
    label: str,
    job: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    quiet: bool = False,
) -> Screening:
    """What each of the partners' columns would add to the label holder's own model.

    The arguments are those of `train`. Without `out`, it leaves no file.
    """
    with _tables.opened(_tables.by_party(labels, partners)) as tables:
        out = tables.folder / "results" if out is None else absolute(out)
        _job.write(job, tables, id, label)
        tables.run(["screen", _job.FILE_NAME, *options(out=out)], quiet=quiet)
        return read_screening(out)


def relay(listen: str, allow: Sequence[str], *, quiet: bool = False) -> None:
    """Joins the nodes whose public keys it is to `allow`, until it is interrupted. `listen` is HOST:PORT."""
    keys = [allow] if isinstance(allow, str) else allow
    _program.run(["relay", *options(listen=listen, allow=",".join(keys))], Path.cwd(), quiet=quiet)

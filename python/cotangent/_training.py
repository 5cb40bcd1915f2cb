"""Training with every party here, and running one party of a job between sites."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import _job, _tables
from ._program import REPORT_DIVERGENCE, options
from ._results import Report, Run, read_report, read_run
from ._tables import COORDINATOR, PathLike, Table, absolute


def train(
    labels: Table,
    partners: Mapping[str, Table],
    *,
    id: str | Sequence[str],
    label: str,
    out: PathLike,
    job: Mapping[str, Any] | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> Run:
    """Trains a model into the new folder `out`, with each party as a process on this machine.

    `labels` is the label holder's table, and `partners` has each partner's under its name. `id` names the column, or the
    columns, by which their rows are matched. `job` holds any other settings, laid out as in a job file. With `resume`, a
    run that was stopped goes on from its last checkpoint. With `quiet`, only warnings are shown.
    """
    out = absolute(out)
    with _tables.opened(_tables.by_party(labels, partners)) as tables:
        text, file = _job.text(job or {}, tables.paths, id, label), tables.folder / _job.FILE_NAME
        file.write_text(text, encoding="utf-8")
        tables.run(["train", file.name, REPORT_DIVERGENCE, *options(out=out, resume=resume)], quiet=quiet)
        _job.store(text, out)
        return read_run(out, file, tables)


def node(
    job: PathLike,
    *,
    name: str,
    out: PathLike,
    data: "Table | None" = None,
    predict: PathLike | None = None,
    evaluate: PathLike | None = None,
    explain: bool = False,
    alone: bool = False,
    resume: bool = False,
    key: PathLike | None = None,
    ledger: PathLike | None = None,
    address: str | None = None,
    quiet: bool = False,
) -> Run | Report:
    """Runs the party `name` of a job file until the run ends. The label holder is named "coordinator".

    `data` takes the place of the table that the job names. The party trains, unless `predict` or `evaluate` names its
    model's folder. The other arguments are the options of `cotangent node`. As there, the party keeps its ledger under
    the user's home, unless `ledger` names another lasting folder.

    The label holder gets its `Run`, and a partner its own `Report`.
    """
    job, out = absolute(job), absolute(out)
    given = {"predict": predict, "evaluate": evaluate, "key": key, "ledger": ledger}
    paths = {option: absolute(path) for option, path in given.items() if path is not None}
    chosen = options(
        config=job, name=name, out=out, explain=explain, alone=alone, resume=resume, address=address, **paths
    )
    with _tables.opened({} if data is None else {name: data}) as tables:
        tables.run(["node", REPORT_DIVERGENCE, *chosen], quiet=quiet)
        return read_run(out, job, tables) if name == COORDINATOR else read_report(out / f"{name}.report.html")

"""Reading the program's CSV files back into frames, with the order, the ids and the types that went in."""

import csv
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas
import pyarrow
import pyarrow.compute
import pyarrow.csv

# By file. Any other column holds floats, since one of contributions may be named after a party.
CLASS_COLUMNS = {"predictions": "(alone_)?prediction", "contributions": "class"}
TEXT_COLUMNS = {"predictions": r"id|split|status|missing_from|reason_\d|reasons_from", "contributions": "id"}
# The program puts an apostrophe before text that a spreadsheet would run.
ID_GUARD = "^()'([-=+@\t\r].)"
GUARD = "(^|[;\t\n\r])'([-=+@\"].|$)"
EMPTY_IS_MISSING = {"null_values": [""], "strings_can_be_null": True}
# These keep their type beside a missing value.
NULLABLE = {pyarrow.int64(): pandas.Int64Dtype(), pyarrow.bool_(): pandas.BooleanDtype()}


def _unguarded(text: Any, guard: str = GUARD) -> Any:
    return pyarrow.compute.replace_substring_regex(text, f"(?s){guard}", r"\1\2")


def _headings(path: Path) -> list[str]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(_unguarded(pyarrow.array(next(csv.reader(file)))).to_pylist())


def _class_type(folder: Path) -> Any:
    """The narrowest type that loses nothing of the classes' spelling. Without classes, the prediction is an amount."""
    classes = [name.removeprefix("p_") for name in _headings(folder / "predictions.csv") if name.startswith("p_")]
    if not classes:
        return pyarrow.float64()
    if classes == ["false", "true"]:
        return pyarrow.bool_()
    if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in classes):
        return pyarrow.int64()
    return pyarrow.string()


def read(path: Path) -> Any:
    """An Arrow table."""
    names, class_type = _headings(path), _class_type(path.parent)
    types = {name: pyarrow.float64() for name in names}
    types |= {name: pyarrow.string() for name in names if re.fullmatch(TEXT_COLUMNS[path.stem], name)}
    types |= {name: class_type for name in names if re.fullmatch(CLASS_COLUMNS[path.stem], name)}
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=names, skip_rows_after_names=1),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=types, **EMPTY_IS_MISSING),
    )
    columns = [_unguarded(column) if column.type == pyarrow.string() else column for column in table.columns[1:]]
    return pyarrow.table([_unguarded(table["id"], ID_GUARD), *columns], names)


def split_lines(predictions: Any) -> tuple[Any, Any]:
    """The predictions without their `line`, and that column. It is None if the command line began the run."""
    if "line" not in predictions.column_names:
        return predictions, None
    return predictions.drop_columns("line"), predictions["line"].cast(pyarrow.int64())


def explained_lines(predictions: Any, lines: Any) -> Any:
    """The lines of the rows that have a prediction. The contributions are those rows', in the same order."""
    return None if lines is None else lines.filter(predictions["prediction"].is_valid())


def like(source: Any, id_columns: Sequence[str], table: Any, lines: Any) -> Any:
    """A frame of the `source` frame's kind, with its order, index and id columns. Without one, a pandas frame."""
    if lines is None:
        return table.to_pandas(types_mapper=NULLABLE.get)
    order = pyarrow.compute.sort_indices(lines)
    rows, table = lines.take(order).to_numpy() - 1, table.take(order)
    if source is None:
        return table.to_pandas(types_mapper=NULLABLE.get)
    ids = [name for name in source.columns if str(name) in id_columns]
    if not isinstance(source, pandas.DataFrame):
        result = sys.modules["polars"].from_arrow(table)
        return source[ids][rows].hstack(result.drop("id")) if ids else result
    result = table.to_pandas(types_mapper=NULLABLE.get).set_axis(source.index[rows])
    is_named = ids or set(source.index.names) & set(id_columns)
    return pandas.concat([source[ids].iloc[rows], result.drop(columns="id")], axis=1) if is_named else result

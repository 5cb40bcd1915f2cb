"""Writes small tables as several programs save them.

It needs duckdb, fastparquet, openpyxl, pandas, polars and xlsxwriter.
"""

import datetime as dt
import json
import random
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

HERE = Path(__file__).parent
ROWS = 60


def loans() -> pa.Table:
    draws = random.Random(1)
    start = dt.datetime.fromisoformat("2024-01-31")
    pay = [None if row % 9 == 4 else draws.randrange(1000, 9000) / 1000 for row in range(ROWS)]
    return pa.table(
        {
            "id": range(101, 101 + ROWS),
            "pay": pay,
            "rate": pa.array([draws.randrange(99) / 10 for _ in pay], pa.float32()),
            "debt": pa.array([Decimal(draws.randrange(-9999, 99999)) / 100 for _ in pay], pa.decimal128(20, 2)),
            "owner": [draws.random() < 0.5 for _ in pay],
            "town": [draws.choice(["Évry", "Ely, UK", "大阪", None]) for _ in pay],
            "opened": [(start - dt.timedelta(days=draws.randrange(30000))).date() for _ in pay],
            "seen": [start + dt.timedelta(seconds=draws.randrange(10**7) / 4) for _ in pay],
            "loss": [round((amount or 5) + draws.random(), 3) for amount in pay],
        }
    )


def write_parquet(table: pa.Table) -> None:
    small = {"row_group_size": 25, "store_schema": False}
    pq.write_table(table, HERE / "snappy.parquet", **small)
    pq.write_table(table, HERE / "gzip.parquet", compression="gzip", data_page_version="2.0", store_schema=False)
    pq.write_table(table, HERE / "lz4.parquet", compression="lz4", use_deprecated_int96_timestamps=True, **small)
    deltas = {"id": "DELTA_BINARY_PACKED", "town": "DELTA_BYTE_ARRAY", "pay": "BYTE_STREAM_SPLIT"}
    packing = {"compression": "brotli", "use_dictionary": False, "column_encoding": deltas, "write_page_checksum": True}
    pq.write_table(table, HERE / "brotli.parquet", store_schema=False, **packing)
    frame = pl.DataFrame(table).with_columns(pl.col("town").cast(pl.Categorical))
    frame.with_columns(pl.col("seen").dt.replace_time_zone("UTC")).write_parquet(HERE / "polars.parquet")
    frame.with_columns(tags=pl.lit([1, 2]), home=pl.struct("town", "pay")).write_parquet(HERE / "nested.parquet")
    duckdb.from_arrow(table).write_parquet(str(HERE / "duckdb.parquet"), compression="zstd")
    table.to_pandas().drop(columns="id").set_index(pd.RangeIndex(101, 101 + ROWS, name="id")).to_parquet(
        HERE / "pandas-range.parquet"
    )
    table.to_pandas().sample(frac=1, random_state=1).to_parquet(HERE / "pandas-shuffled.parquet")


def write_workbook(table: pa.Table, name: str, from_1904: bool) -> None:
    with xlsxwriter.Workbook(HERE / name, {"default_date_format": "d/m/yy", "date_1904": from_1904}) as book:
        book.add_worksheet("Cover").write_column(0, 0, ["Loans", "Made for the tests"])
        sheet = book.add_worksheet("Export")
        sheet.merge_range(0, 1, 0, 5, "Loans, by id")
        sheet.write_row(2, 1, table.column_names)
        for line, row in enumerate(table.to_pylist(), 3):
            sheet.write_row(line, 1, {**row, "rate": round(row["rate"], 1)}.values())
        sheet.write_formula(3, 2, "=1*1", None, table["pay"][0].as_py())
        sheet.write_formula(7, 2, "=NA()", None, "#N/A")
        faults = book.add_worksheet("Long ids")
        faults.write_row(0, 0, ["id", "loss"])
        faults.write_row(1, 0, [1234567890123456789, 1])


def write_types() -> None:
    columns = {
        "u32": pa.array([2**32 - 1], pa.uint32()),
        "u64": pa.array([2**64 - 1], pa.uint64()),
        "i64": pa.array([-(2**53) - 1]),
        "half": pa.array([1.5], pa.float16()),
        "infinite": pa.array([float("-inf")]),
        "nan": pa.array([float("nan")]),
        "null": pa.nulls(1),
        "small": pa.array([Decimal("-0.05")], pa.decimal128(4, 2)),
        "wide": pa.array([Decimal("1" * 50)], pa.decimal256(60, 0)),
        "time": pa.array([dt.time(9, 30, 1, 500000)]),
        "nanos": pa.array([-1], pa.timestamp("ns", "Asia/Tokyo")),
        "last": pa.array([dt.date.max]),
        "uuid": pa.array([uuid.UUID(int=255).bytes], pa.uuid()),
        "bytes": pa.array([b"\0\1"]),
    }
    pq.write_table(pa.table(columns), HERE / "types.parquet", store_decimal_as_integer=True, store_schema=False)


def write_durations() -> None:
    folder = HERE / "durations"
    folder.mkdir(exist_ok=True)
    ids, spans = ["a", "b", "c"], [dt.timedelta(hours=hours) for hours in (6, 24, 972)]
    for unit in ["ns", "us", "ms", "s"]:
        pq.write_table(pa.table({"id": ids, "x": pa.array(spans, pa.duration(unit))}), folder / f"{unit}.parquet")
    pl.DataFrame({"id": ids, "x": spans}).write_parquet(folder / "polars.parquet")
    pd.DataFrame({"id": ids, "x": spans}).to_parquet(folder / "fastparquet.parquet", engine="fastparquet")
    rows = "('a', interval '6 hours'), ('b', interval '1 day'), ('c', interval '1 month 10 days 12 hours')"
    duckdb.sql(f"select * from (values {rows}) t(id, x)").write_parquet(str(folder / "duckdb.parquet"))
    # As Spark stores an interval: a count of microseconds, and its own note.
    counts = pa.table({"id": ids, "x": [span // dt.timedelta(microseconds=1) for span in spans]})
    fields = [{"name": "id", "type": "string"}, {"name": "x", "type": "interval day to second"}]
    with pq.ParquetWriter(folder / "spark.parquet", counts.schema, store_schema=False) as writer:
        writer.write_table(counts)
        writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": json.dumps({"fields": fields})})


def write_extremes() -> None:
    ids = pa.array([Decimal(text) for text in ["0", "7", "7.5", "70"]], pa.decimal128(38, 10))
    pq.write_table(pa.table({"id": ids, "x": range(4)}), HERE / "decimal-ids.parquet", store_schema=False)
    rows = "('a', '2024-01-31'), ('b', 'infinity'), ('c', '-infinity')"
    query = f"select id, x::date as day, x::timestamp_ns as moment from (values {rows}) t(id, x)"
    duckdb.sql(query).write_parquet(str(HERE / "infinite-dates.parquet"))
    far = pa.array([1_706_659_200_000_000, 9 * 10**18, -(10**17)], pa.timestamp("us"))
    table = pa.table({"id": ["a", "b", "c"], "day": far, "moment": far})
    pq.write_table(table, HERE / "far-int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)


def write_cells() -> None:
    with xlsxwriter.Workbook(HERE / "cells.xlsx") as book:
        sheets = {name: book.add_worksheet(name) for name in ["Merged", "Formulas", "Durations", "Percent"]}
        for name, sheet in sheets.items():
            sheet.write_column(0, 0, ["id", *("abcdef" if name == "Merged" else "abc")])
            sheet.write(0, 1, "x")
        sheets["Merged"].write_column(0, 2, ["y", 5, 6, 8])
        sheets["Merged"].merge_range("B2:B4", 1)
        sheets["Merged"].merge_range("B5:C6", 3)
        sheets["Merged"].write("C7", 9)
        sheets["Formulas"].write_column(1, 1, [2, "=B2*3", 0])
        sheets["Durations"].write_column(1, 1, [0.25, 1, 40.5], book.add_format({"num_format": "[h]:mm:ss"}))
        sheets["Percent"].write_column(1, 1, [0.05, 0.07, 0.06], book.add_format({"num_format": "0%"}))
    other = openpyxl.Workbook()
    for row in [["id", "x"], ["a", 2], ["b", "=B2*3"]]:
        other.active.append(row)
    other.save(HERE / "openpyxl.xlsx")


def write_bombs() -> None:
    """Each is a few kilobytes."""
    text = pa.DictionaryArray.from_arrays(pa.array([0] * 1000), pa.array(["x" * 10**6]))
    pq.write_table(pa.table({"id": range(1000), "loss": text}), HERE / "long-cells.parquet", compression="brotli")
    zeros = pa.repeat(0, 90_000_000)
    many = {"row_group_size": 2**26, "max_rows_per_page": 2**26, "compression": "zstd"}
    pq.write_table(pa.table({"id": zeros, "loss": zeros}), HERE / "many-rows.parquet", **many)
    (HERE / "zeros.br").write_bytes(pa.compress(bytes(2**30), "brotli", asbytes=True))
    with zipfile.ZipFile(HERE / "archive.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("loans.csv"), "id,loss\n1,2\n")


def main() -> None:
    table = loans()
    pl.DataFrame(table).write_csv(HERE / "loans.csv")
    write_parquet(table)
    write_workbook(table, "loans.xlsx", from_1904=False)
    write_workbook(table, "from-1904.xlsx", from_1904=True)
    write_types()
    write_durations()
    write_extremes()
    write_cells()
    write_bombs()


if __name__ == "__main__":
    main()

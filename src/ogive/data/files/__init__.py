"""Tables from files: whole with `read`, or in batches with `scan`.

`locate` finds the files, and each format has a kind of Scan: `parquet`, `formats` for what a
library loads whole, and `text`, which also reads what `excel` gives it. Text is read in steps:

1. `records` and `layout`: the separator, titles, header and row names, from the first lines.
2. `column_types`: which of the `readings` fit each column, from its first values.
3. `chunks` and `parsing`: the rows, through polars; `footers` refuses those that are not data.
"""

import os
import re
from contextlib import suppress
from typing import Unpack

import polars as pl

from ogive.data.files.excel import sheet_as_csv
from ogive.data.files.formats import LoadedScan
from ogive.data.files.locate import Location, find_files
from ogive.data.files.options import ReadOptions, checked
from ogive.data.files.parquet import ParquetScan, is_large
from ogive.data.files.scans import LazyScan, Scan, retrying
from ogive.data.files.text import TextScan
from ogive.data.forks import fork_safe
from ogive.errors import OgiveError

__all__ = ["ReadOptions", "Scan", "read", "retrying", "scan"]

_NOT_APPLYING = {"text": {"sheet"}, "excel": {"sep", "quote", "encoding"}}


@fork_safe
def read(path: Location, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """A local file, folder or glob, an open file or "-" (standard input) as a polars frame.

    Reads delimited and space-aligned text, Excel, Parquet, Arrow, JSON Lines, Stata, SPSS
    and RDS. Options are needed only where a message asks for one:

    sep, quote, encoding: the separator (" " for any spaces), quote character and text encoding.
    skip, footer: the number of lines to leave out above and below the table.
    header, units: whether the first row holds column names, and the next one units.
    names: names for all columns. row_names: keeps R's row names, as a column of this name.
    decimal: "." or ",". day_first: whether 03/04/2020 is in April.
    na: the spellings of a missing value. types: "text", "number" or "date" for some columns.
    sheet: the name of a worksheet, or its number from 1.

    >>> import io
    >>> read(io.StringIO("Survey of 2024\\n\\nage;height\\n7;1,25\\n9;NA\\n")).rows()
    [(7, 1.25), (9, None)]
    """
    table = _open(path, checked(options), whole=True)
    frame = table.collect()
    table.check_columns(table.names)
    return frame


@fork_safe
def scan(source: Location | pl.LazyFrame, **options: Unpack[ReadOptions]) -> Scan:
    """Like `read`, for inputs of any length: the rows are read in batches, when they are needed.

    >>> import io
    >>> sum(batch["y"].sum() for batch in scan(io.StringIO("x,y\\n1,2\\n3,4\\n")).batches(["y"]))
    6
    """
    if not isinstance(source, pl.LazyFrame):
        return _open(source, checked(options), whole=False)
    if options:
        raise OgiveError("A LazyFrame takes no options. Give them to polars, where it is made.")
    path = _parquet_behind(source)
    return scan(path) if path else LazyScan(source)


def _open(where: Location, options: ReadOptions, whole: bool) -> Scan:
    """The Scan for the format of some files. `whole` says that all of them will be loaded."""
    listed = find_files(where)
    files = [file for file in listed.files if file.size] or listed.files[:1]  # empty partitions
    by_format = {file.format: file for file in files}
    if len(by_format) > 1:
        one, other, *_ = (file.name for file in by_format.values())
        raise OgiveError(f"'{one}' and '{other}' differ in format. Give a glob such as '*.csv'.")
    (kind,) = by_format
    for name in options.keys() & _NOT_APPLYING.get(kind, options):
        raise OgiveError(f"{name}= does not apply to '{files[0].name}' ({kind}). Leave it out.")
    if kind == "excel":
        files = [sheet_as_csv(file, options.get("sheet")) for file in files]
        return TextScan(listed, files, options | {"sep": ",", "encoding": "utf-8"})
    if kind == "text":
        return TextScan(listed, files, options)
    is_streamed = kind == "parquet" and not whole and is_large(files)
    return (ParquetScan if is_streamed else LoadedScan)(listed, files)


def _parquet_behind(query: pl.LazyFrame) -> str | None:
    """The file of a query that only scans one, which we read in less memory than polars does."""
    with suppress(pl.exceptions.PolarsError, OSError):
        plan = query.explain(optimized=False)
        found = re.match(r"Parquet SCAN \[(.+)\]", plan)
        if found and os.path.isfile(found[1]):
            plain = pl.scan_parquet(found[1], glob=False)
            same_columns = plain.collect_schema() == query.collect_schema()
            return found[1] if same_columns and plain.explain(optimized=False) == plan else None
    return None

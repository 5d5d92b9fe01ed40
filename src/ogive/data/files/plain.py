"""A table as a program writes it, read by polars in one call.

Most files are of this kind: UTF-8, commas or tabs, names on the first line and numbers below. They
need no sniffing. At any doubt the answer is None, and the careful reader in `delimited` takes over:
it gives the same frame, and has all the messages.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from ogive.data.files.column_types import ColumnType, Style, joined, without_nan
from ogive.data.files.footers import may_be_footer
from ogive.data.files.layout import NO_VALUE
from ogive.data.files.locate import File
from ogive.data.files.options import Options
from ogive.data.files.readings import COMMA, DECIMAL, INTEGER
from ogive.data.files.regularity import count

_START_BYTES, _SAMPLE_ROWS = 2**18, 20
_NAME = re.compile(r'(?!(?i:inf|infinity)$)[^\W\d][^,;|"\x00-\x1f\u0300-\u036f]*(?<!\s)')
_STYLE = Style.of(Options(), ",", [])


def read_plain(file: File) -> pl.DataFrame | None:
    """The whole table, if the file is plain."""
    try:
        with file.raw() as stream:
            start = stream.read(_START_BYTES)
        head = _head(start)
        return None if head is None else _read(file, start, head)
    except (OSError, UnicodeError, csv.Error, pl.exceptions.PolarsError):
        return None


class _Head(NamedTuple):
    separator: str
    names: list[str]
    cells: list[tuple[str, ...]]  # the first of each column
    dtypes: list[Any]


def _head(start: bytes) -> _Head | None:
    *lines, _ = start.split(b"\n", _SAMPLE_ROWS + 1)
    if len(lines) < 2:
        return None
    separator = "\t" if b"\t" in lines[0] else ","
    text = [lines[0].decode("utf-8-sig"), *map(bytes.decode, lines[1:])]
    names, *rows = csv.reader(text, delimiter=separator)
    if len(names) < 2 or set(map(len, rows)) != {len(names)} or not _are_names(names):
        return None
    cells = list(zip(*rows, strict=True))
    dtypes = list(map(_dtype, cells))
    if names[0] == "" and dtypes[0] is not pl.Int64:
        return None
    # A number in the first row shows that it holds neither units nor the names below a title.
    numbers = (rows[0][at] for at, it in enumerate(dtypes) if names[at] and it is not pl.String)
    return None if NO_VALUE.issuperset(numbers) else _Head(separator, names, cells, dtypes)


def _read(file: File, start: bytes, head: _Head) -> pl.DataFrame | None:
    separator, names, cells, dtypes = head
    # polars is faster where it need not look for quotes and for NA.
    has_quotes, has_na = (start.find(it, start.index(b"\n")) > 0 for it in (b'"', b"N"))
    frame = pl.read_csv(
        start if len(start) < _START_BYTES else file.content,
        has_header=False,
        skip_lines=1,
        separator=separator,
        quote_char='"' if has_quotes else None,
        schema=dict(zip(names, dtypes, strict=True)),
        null_values="NA" if has_na else None,
        glob=False,
    )
    if not _is_regular(file, frame, separator, has_quotes):
        return None
    if names[0] == "":
        if frame[""].has_nulls() or not (frame[""].diff() > 0).all():
            return None
        frame, cells, dtypes = frame.drop(""), cells[1:], dtypes[1:]
    for at, column in enumerate(frame.get_columns()):
        values = _typed(column, cells[at]) if dtypes[at] is pl.String else without_nan(column)
        if values is None:
            return None
        if values is not column:
            frame.replace_column(at, values)
    return None if may_be_footer(frame.row(-1)) or _has_blank_row(frame) else frame


def _are_names(names: Sequence[str]) -> bool:
    """Distinct words. The first may be absent, above the row numbers of R or pandas."""
    words = names[1:] if names[0] == "" else names
    are_words = all(map(_NAME.fullmatch, words)) and NO_VALUE.isdisjoint(words)
    return are_words and len(set(words)) == len(words)


def _dtype(cells: Sequence[str]) -> Any:
    values = set(cells) - {"", "NA"}
    if values and INTEGER.matches(values):
        return pl.Int64
    return pl.Float64 if values and DECIMAL.matches(values) else pl.String


def _is_regular(file: File, frame: pl.DataFrame, separator: str, has_quotes: bool) -> bool:
    """polars refuses a long row, but pads a short one and merges rows at a stray quote."""
    columns = frame.get_columns()
    texts = [joined(column) for column in columns if column.dtype == pl.String]
    if any('"' in text for text in texts):
        return False
    if not has_quotes and not columns[-1].has_nulls():
        return True
    quoted = sum(text.count(separator) for text in texts if separator in text)
    with file.raw() as stream:
        found = sum(count(piece, separator) for piece in iter(lambda: stream.read(2**18), b""))
    return found - quoted == (frame.height + 1) * (frame.width - 1)


def _typed(text: pl.Series, cells: Sequence[str]) -> pl.Series | None:
    """Text that is cleaned, or read as dates and the like."""
    column = ColumnType(text.name, _STYLE, list(filter(None, map(str.strip, cells))), None)
    values = column.convert(text) if column.is_settled else None
    if values is None:
        column.narrow(text, 0, "")
        values = column.convert(text)
    if values is None or column.ambiguity or column.doubt(values):
        return None
    return None if column.reading and column.reading.convention == COMMA else values


def _has_blank_row(frame: pl.DataFrame) -> bool:
    is_blank = pl.all_horizontal(pl.all().is_null())
    return all(column.has_nulls() for column in frame) and frame.select(is_blank.any()).item()

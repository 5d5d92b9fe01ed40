"""A table as a program writes it, read by polars in one call.

Most files are of this kind: UTF-8, commas or tabs, names on the first line and numbers below. They
need no sniffing. At any doubt the answer is None, and the careful reader in `delimited` takes over:
it gives the same frame, and has all the messages.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from ogive.data.files.column_types import ColumnType, Style, joined, without_nan
from ogive.data.files.footers import may_be_footer
from ogive.data.files.layout import NO_VALUE, are_row_names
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
        return _read(file, start)
    except (OSError, UnicodeError, csv.Error, pl.exceptions.PolarsError):
        return None


def _read(file: File, start: bytes) -> pl.DataFrame | None:
    *lines, _ = start.split(b"\n", _SAMPLE_ROWS + 1)
    if len(lines) < 2:
        return None
    separator = "\t" if b"\t" in lines[0] else ","
    text = [lines[0].decode("utf-8-sig"), *map(bytes.decode, lines[1:])]
    names, *rows = csv.reader(text, delimiter=separator)
    if len(names) < 2 or set(map(len, rows)) != {len(names)} or not _are_names(names):
        return None
    sample = dict(zip(names, zip(*rows, strict=True), strict=True))
    schema = {name: _dtype(cells) for name, cells in sample.items()}
    # A number in the first row shows that it holds neither units nor the names below a title.
    if all(schema[name] is pl.String or sample[name][0] in NO_VALUE for name in names if name):
        return None
    if "" in sample and not are_row_names(list(filter(None, sample[""])), len(rows), True):
        return None
    quote = '"' if start.find(b'"', len(lines[0])) > 0 else None
    has_na = start.find(b"N", len(lines[0])) > 0  # looking for it in each cell slows polars down
    frame = pl.read_csv(
        start if len(start) < _START_BYTES else file.content,
        has_header=False,
        skip_lines=1,
        separator=separator,
        quote_char=quote,
        schema=schema,
        null_values="NA" if has_na else None,
        glob=False,
    )
    if not _is_regular(file, frame, separator, quote):
        return None
    columns = [_typed(it, sample[it.name]) for it in frame.get_columns() if it.name]
    typed = [column for column in columns if column is not None]
    if len(typed) < len(columns):
        return None
    frame = pl.DataFrame(typed)
    return None if may_be_footer(frame.row(-1)) or _has_blank_row(typed) else frame


def _are_names(names: Sequence[str]) -> bool:
    """Distinct words. The first may be absent, above row names."""
    words = names[1:] if names[0] == "" else names
    are_words = all(map(_NAME.fullmatch, words)) and NO_VALUE.isdisjoint(words)
    return are_words and len(set(words)) == len(words)


def _dtype(cells: Sequence[str]) -> Any:
    values = set(cells) - {"", "NA"}
    if values and INTEGER.matches(values):
        return pl.Int64
    return pl.Float64 if values and DECIMAL.matches(values) else pl.String


def _is_regular(file: File, frame: pl.DataFrame, separator: str, quote: str | None) -> bool:
    """polars refuses a long row, but pads a short one and merges rows at a stray quote."""
    columns = frame.get_columns()
    texts = [joined(column) for column in columns if column.dtype == pl.String]
    if any('"' in text for text in texts):
        return False
    if not quote and not columns[-1].has_nulls():
        return True
    quoted = sum(text.count(separator) for text in texts if separator in text)
    with file.raw() as stream:
        found = sum(count(piece, separator) for piece in iter(lambda: stream.read(2**18), b""))
    return found - quoted == (frame.height + 1) * (frame.width - 1)


def _typed(text: pl.Series, cells: Sequence[str]) -> pl.Series | None:
    """A column with its text cleaned, or read as dates and the like."""
    if text.dtype != pl.String:
        return without_nan(text)
    column = ColumnType(text.name, _STYLE, list(filter(None, map(str.strip, cells))), None)
    values = column.convert(text) if column.is_settled else None
    if values is None:
        column.narrow(text, 0, "")
        values = column.convert(text)
    if values is None or column.ambiguity or column.doubt(values):
        return None
    return None if column.reading and column.reading.convention == COMMA else values


def _has_blank_row(columns: Sequence[pl.Series]) -> bool:
    if not all(column.has_nulls() for column in columns):
        return False
    return pl.select(pl.all_horizontal(column.is_null() for column in columns).any()).item()

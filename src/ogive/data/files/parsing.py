"""The columns in a chunk of text, or in a whole file.

polars parses text in which every row is regular. It would pad a short row or merge rows at a
stray quote without a word, so what it gives is checked, and any other chunk is split row by row.
"""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import and_
from pathlib import Path

import numpy as np
import polars as pl

from ogive.data.files.chunks import Chunk, count
from ogive.data.files.column_types import joined
from ogive.data.files.footers import TAIL_BYTES, ends_with_data
from ogive.data.files.layout import Layout, ragged
from ogive.data.files.locate import File
from ogive.data.files.readings import DECIMAL, DECIMAL_COMMA, Reading
from ogive.errors import OgiveError

# By their positions among the fields; None stands for text.
type Wanted = Mapping[int, Reading | None]
type Columns = dict[int, pl.Series]

START_BYTES = 2**18
_TEXT: pl.DataType = pl.String()


def parse(chunk: Chunk, wanted: Wanted, missing: Sequence[str] = ()) -> Columns:
    """Some columns: as numbers where polars knows their reading and it fits, or as text."""
    layout = chunk.layout
    wanted = {**dict.fromkeys(layout.blank), **wanted}
    with chunk.file.explained():
        columns = _parse_regular(chunk, wanted, missing) or _parse_by_row(chunk, wanted)
    for at in layout.blank:
        if joined(columns[at]).strip():
            raise OgiveError(
                f"Column {at + 1} of '{chunk.file.name}' has values but no name. "
                f"Name it in the file, or give {layout.width} names with names=."
            )
    return columns


def parse_whole(file: File, layout: Layout, wanted: Wanted, missing: Sequence[str]) -> Columns:
    """All columns of a long, regular file, which polars reads faster by itself; or else none."""
    path, is_plain = file.content, not (layout.encoding or layout.blank or file.compression)
    if not (is_plain and isinstance(path, Path) and file.size > START_BYTES):
        return {}
    with file.open() as stream, suppress(pl.exceptions.PolarsError):
        stream.seek(-TAIL_BYTES, io.SEEK_END)
        end = stream.read()
        stream.seek(0)
        offset = sum(len(stream.readline()) for _ in range(layout.first_line - 1))
        start = stream.read(START_BYTES)
        if layout.dialect.separator == " " or not ends_with_data(end, layout):
            return {}

        def pieces() -> Iterable[bytes]:
            stream.seek(offset)
            return iter(lambda: stream.read(START_BYTES), b"")

        comma = DECIMAL_COMMA in wanted.values() and _can_tell_commas(pieces(), layout, wanted)
        everything = {**dict.fromkeys(range(layout.width)), **wanted}
        columns = _by_polars(path, start, layout, everything, missing, comma)
        if not _may_have_blank_row(columns) and _is_even(columns, layout, pieces(), True):
            return columns
    return {}


def _parse_regular(chunk: Chunk, wanted: Wanted, missing: Sequence[str]) -> Columns:
    data, layout = chunk.data, chunk.layout
    if layout.dialect.separator == " " and data:
        data = _single_spaced(data)
        if data != chunk.data and (layout.dialect.quote or "\0").encode() in data:
            return {}  # the spaces may have been inside quotes
    if not data:
        return {}
    is_checked = chunk.first_line in layout.regular
    wanted = wanted if is_checked else {layout.width - 1: None, **wanted}
    comma = DECIMAL_COMMA in wanted.values() and _can_tell_commas([data], layout, wanted)
    for attempt in (wanted, dict.fromkeys(wanted)):
        with suppress(pl.exceptions.PolarsError):
            columns = _by_polars(data, data, layout, attempt, missing, comma)
            if not (is_checked or _is_regular(chunk._replace(data=data), columns)):
                break
            layout.regular.add(chunk.first_line)
            return columns
    return {}


def _single_spaced(data: bytes) -> bytes:
    """Aligned columns with one space between them, and none at either end of a line."""
    text = np.frombuffer(data.replace(b"\t", b" ").lstrip(b" "), np.uint8)
    for side in (-1, 1):  # first the spaces before a blank, then those after one
        is_spare = (text == ord(" ")) & np.roll(text <= ord(" "), side)
        text = text[~is_spare] if is_spare.any() else text
    return text.tobytes()


def _can_tell_commas(pieces: Iterable[bytes], layout: Layout, wanted: Wanted) -> bool:
    """Told of decimal commas, polars still takes the point in 1.234 for a decimal one."""
    is_clear = layout.dialect.separator != "," and DECIMAL not in wanted.values()
    return is_clear and not any(b"." in piece for piece in pieces)


def _by_polars(
    source: bytes | Path,
    start: bytes,
    layout: Layout,
    wanted: Wanted,
    missing: Sequence[str],
    comma: bool,
) -> Columns:
    """It is faster where it need not look for quotes and for NA, so `start` must show them."""
    quote = layout.dialect.quote
    quote = quote if quote and quote.encode() in start else None
    schema = dict.fromkeys(map(str, range(layout.width)), _TEXT)
    for at, way in wanted.items():
        if way and way.native and (comma or way is not DECIMAL_COMMA):
            schema[str(at)] = way.native
    positions = sorted(wanted)
    frame = pl.read_csv(
        source,
        has_header=False,
        skip_lines=layout.first_line - 1 if isinstance(source, Path) else 0,
        separator=layout.dialect.separator,
        quote_char=quote,
        decimal_comma=comma,
        schema=schema,
        columns=None if len(positions) == layout.width else positions,
        null_values=[it for it in missing if all(map(start.__contains__, it.encode()))] or None,
        glob=False,
    )
    return dict(zip(positions, frame.get_columns(), strict=True))


def _is_regular(chunk: Chunk, columns: Columns) -> bool:
    """Whether every row has all its fields and none is blank, given the last column and others."""
    data, layout = chunk.data, chunk.layout
    separator, quote = layout.dialect.separator, layout.dialect.quote or ""
    if _may_have_blank_row(columns):
        filler = re.escape(separator + quote).encode()
        if re.search(rb"\n[ \t\r%b]*\n" % filler, b"\n" + data):
            return False
    rows, quote = len(columns[layout.width - 1]), quote if quote.encode() in data else ""
    if rows == chunk.lines and _is_even(columns, layout, [data], bool(quote)):
        return True
    return has_shape(data, separator, quote, rows, layout.width)


def _may_have_blank_row(columns: Columns) -> bool:
    def blanks(column: pl.Series) -> pl.Series:
        return (column < "!").fill_null(True) if column.dtype == _TEXT else column.is_null()

    some = (it.has_nulls() or (it.dtype == _TEXT and blanks(it).any()) for it in columns.values())
    return all(some) and reduce(and_, map(blanks, columns.values())).any()


def _is_even(columns: Columns, layout: Layout, pieces: Iterable[bytes], may_quote: bool) -> bool:
    """A quick proof that no row is short or long, and that no quote is astray."""
    separator, quote = layout.dialect.separator, layout.dialect.quote
    texts = "".join(joined(it) for it in columns.values() if may_quote and it.dtype == _TEXT)
    if quote and quote in texts:
        return False
    # polars refuses a long row if it reads all columns, and pads a short one with nulls.
    last = columns[layout.width - 1]
    none_long, none_short = len(columns) == layout.width, not last.has_nulls()
    if none_long == none_short:
        return none_long
    quoted = texts.count(separator) if separator in texts else 0
    return sum(count(it, separator) for it in pieces) - quoted == len(last) * (layout.width - 1)


def has_shape(data: bytes, separator: str, quote: str, rows: int, width: int) -> bool:
    """Whether there are `rows` rows of `width` fields, with quotes only around whole fields."""
    text = np.frombuffer(data, np.uint8)
    is_mark = (text == ord("\n")) | (text == ord(separator))
    if quote:
        is_mark |= text == ord(quote)
    places = np.flatnonzero(is_mark)
    marks = text[places]
    if quote:
        is_quote = marks == ord(quote)
        if not is_mark[places[is_quote][::2] - 1].all():
            return False
        marks = marks[~(is_quote | np.logical_xor.accumulate(is_quote))]
    return marks.tobytes() == (separator * (width - 1) + "\n").encode() * rows


def _parse_by_row(chunk: Chunk, wanted: Wanted) -> Columns:
    layout, rows = chunk.layout, []
    lines = io.StringIO(chunk.data.decode(), newline=None)
    for record in layout.dialect.records(lines, chunk.first_line, chunk.file.name):
        if len(record.fields) != layout.width:
            absent = range(len(record.fields), layout.width)
            if not absent or any(at not in layout.blank for at in absent):
                remaining = chunk.first_line + chunk.lines - record.line
                is_below = remaining < 20 and not ends_with_data(chunk.data, layout)
                option = f"footer={remaining}" if is_below else "footer="
                raise ragged(record, layout.width, chunk.file.name, option)
            record.fields.extend([""] * len(absent))
        rows.append(record.fields)
    return {at: pl.Series([row[at] for row in rows], dtype=_TEXT) for at in wanted}

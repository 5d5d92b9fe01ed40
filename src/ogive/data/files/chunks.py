"""A text file in chunks of whole rows, and the columns of one chunk.

polars parses a chunk in which every row is regular. It would pad a short row or merge rows at a
stray quote without a word, so any other chunk is split row by row instead.
"""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple

import polars as pl

from ogive.data.files.footers import refuse_footer
from ogive.data.files.layout import Layout, ragged
from ogive.data.files.locate import File, as_bytes
from ogive.data.files.records import Record
from ogive.data.files.regularity import count, has_shape
from ogive.errors import OgiveError

CHUNK_BYTES = 2**22
_MOST_LINES_IN_A_FIELD = 1000


class Chunk(NamedTuple):
    """UTF-8 text that ends with a line end."""

    data: bytes
    first_line: int
    lines: int
    file: File
    layout: Layout


def chunks(file: File, layout: Layout, footer: int | None) -> Iterator[Chunk]:
    """The data of a file; at least one chunk."""
    line = layout.first_line
    with file.open() as stream:
        text = io.TextIOWrapper(stream, layout.encoding) if layout.encoding else stream
        pieces = _whole_rows(text, layout)
        data = next(pieces, b"")
        for following in pieces:
            if len(following) < CHUNK_BYTES // 2:  # keeps a footer in one piece
                data += following
                continue
            chunk = Chunk(data, line, count(data, "\n"), file, layout)
            yield chunk
            data, line = following, line + chunk.lines
        data = data.rstrip(b"\r\n")
        if footer:
            data = b"".join(data.rstrip().splitlines(keepends=True)[:-footer]).rstrip(b"\r\n")
        data += b"\n" if data else b""
        chunk = Chunk(data, line, count(data, "\n"), file, layout)
        if footer is None:
            refuse_footer(data, line + chunk.lines - 1, layout, file.name)
        yield chunk


def _whole_rows(text: IO[Any], layout: Layout) -> Iterator[bytes]:
    for _ in range(layout.first_line - 1):
        text.readline()
    quote = layout.dialect.quote
    while data := as_bytes(text.read(CHUNK_BYTES) + text.readline()):
        # An odd number of quotes means a line break inside a field or, if it lasts, a stray quote.
        if quote and quote.encode() in data and count(data, quote) % 2:
            rest = []
            for line in map(as_bytes, islice(text, _MOST_LINES_IN_A_FIELD)):
                rest.append(line)
                if line.count(quote.encode()) % 2:
                    break
            data += b"".join(rest)
        yield data.removeprefix(codecs.BOM_UTF8)


def parse(chunk: Chunk, dtypes: Mapping[str, Any], missing: Sequence[str]) -> pl.DataFrame:
    """The named columns, each of its dtype if polars can read it so, and otherwise text."""
    with chunk.file.explained():
        frame = _parse_regular(chunk, dtypes, missing)
        if frame is None:
            frame = _parse_by_row(chunk, list(dtypes))
    layout = chunk.layout
    for at in layout.blank:
        if (frame[str(at)].str.strip_chars() != "").any():
            raise OgiveError(
                f"Column {at + 1} of '{chunk.file.name}' has values but no name. "
                f"Name it in the file, or give {layout.width} names with names=."
            )
    return pl.DataFrame([frame[str(layout.columns[name])].alias(name) for name in dtypes])


def _parse_regular(
    chunk: Chunk, dtypes: Mapping[str, Any], missing: Sequence[str]
) -> pl.DataFrame | None:
    data, layout = chunk.data, chunk.layout
    separator = layout.dialect.separator
    if not data or (separator == " " and _is_padded(data)):
        return None
    wanted = dict.fromkeys(layout.blank, pl.String)
    wanted |= {layout.columns[name]: dtype for name, dtype in dtypes.items()}
    frame = None
    for types in (wanted, {}):
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                quote_char=layout.dialect.quote,
                schema={str(at): types.get(at, pl.String) for at in range(layout.width)},
                columns=None if len(wanted) == layout.width else sorted(wanted),
                null_values=list(missing) or None,
            )
            break
    if frame is None or not (chunk.first_line in layout.regular or _is_regular(chunk, frame)):
        return None
    layout.regular.add(chunk.first_line)
    return frame


def _is_padded(data: bytes) -> bool:
    return data.startswith(b" ") or any(
        gap in data for gap in (b"  ", b"\t", b"\n ", b" \n", b" \r")
    )


def _is_regular(chunk: Chunk, frame: pl.DataFrame) -> bool:
    """Whether every row has all its fields, and none is blank."""
    data, layout = chunk.data, chunk.layout
    separator, quote = layout.dialect.separator, layout.dialect.quote or ""
    if quote and quote.encode() in data and f" {quote}".encode() in data:
        # A quote after a space opens a field, which polars does not know.
        opening = f"(?:{re.escape(separator)}|\n) +{re.escape(quote)}"
        if re.search(opening.encode(), b"\n" + data):
            return False
    if all(map(_has_blanks, frame)):
        filler = re.escape(separator + quote).encode()
        if re.search(rb"\n[ \t\r%b]*\n" % filler, b"\n" + data):
            return False
    # With a last field in every row none is short, so the total shows that none is long.
    last = frame.get_column(str(layout.width - 1), default=None)
    is_full = frame.height == chunk.lines and last is not None and not last.has_nulls()
    if is_full and count(data, separator) == frame.height * (layout.width - 1):
        return True
    return has_shape(data, separator, quote, frame.height, layout.width)


def _has_blanks(column: pl.Series) -> bool:
    return column.has_nulls() or (column.dtype == pl.String and str(column.min()) < "!")


def _parse_by_row(chunk: Chunk, names: Sequence[str]) -> pl.DataFrame:
    layout, rows = chunk.layout, []
    lines = io.StringIO(chunk.data.decode(), newline=None)
    for record in layout.dialect.records(lines, chunk.first_line, chunk.file.name):
        if len(record.fields) != layout.width:
            _check_only_blanks_differ(chunk, record)
            record.fields.extend([""] * len(layout.blank))
        rows.append(record.fields)
    positions = [*layout.blank, *(layout.columns[name] for name in names)]
    columns = {str(at): [row[at] for row in rows] for at in positions}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _check_only_blanks_differ(chunk: Chunk, record: Record) -> None:
    layout = chunk.layout
    absent = range(len(record.fields), layout.width)
    if not absent or any(at not in layout.blank for at in absent):
        remaining = chunk.first_line + chunk.lines - record.line
        option = f"footer={remaining}" if remaining < 20 else "footer="
        raise ragged(record, layout.width, chunk.file.name, option)

"""A text file in chunks of whole rows."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np

from ogive.data.files.footers import refuse_footer
from ogive.data.files.layout import Layout
from ogive.data.files.locate import File, as_bytes

CHUNK_BYTES = 2**22
_MOST_LINES_IN_A_FIELD = 1000
_CACHED_BYTES = 2**18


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
        if footer:
            data = b"".join(data.rstrip().splitlines(keepends=True)[:-footer])
        if not re.search(rb"[^\r\n]\r?\n\Z", data[-3:]):
            data = data.rstrip(b"\r\n")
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


def count(data: bytes, character: str) -> int:
    """Like `bytes.count`, but faster, and other threads can run meanwhile."""
    text, starts = np.frombuffer(data, np.uint8), range(0, len(data), _CACHED_BYTES)
    return sum(
        int(np.count_nonzero(text[it : it + _CACHED_BYTES] == ord(character))) for it in starts
    )

"""Totals and notes below a table, which must not pass for rows of data."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import polars as pl

from ogive.data.files.layout import Layout
from ogive.data.files.readings import ANY_NUMBER, NO_VALUE
from ogive.data.files.records import Record
from ogive.errors import OgiveError

_TOTAL = re.compile(
    r"(?i)(grand |sub ?)?(total[est]?|sum|average|mean|summe|gesamt(ergebnis)?|mittelwert|somme"
    r"|moyenne|suma|soma|promedio|totaal|summa|razem|итого|合計|合计)( g[ée]n[ée]ral| geral)?:?"
)
_SUMMARY = re.compile(_TOTAL.pattern + r"|(median|s\.?d\.?|std?\.? ?dev\.?|min|max|count|n):?")
_NOTE = re.compile(r"[*†]|\w+ ?: ")
TAIL_BYTES, _TAIL_LINES = 2**16, 20


def refuse_footer(data: bytes, last_line: int, layout: Layout, file: str) -> None:
    """Given the end of the data, which is all of it unless the file is long."""
    if layout.width == 1 or ends_with_data(data, layout):
        return
    rows = _last_rows(data, _TAIL_LINES, last_line, layout)
    end = len(rows) - len(list(takewhile(_is_lone_text, reversed(rows))))
    if end == 0:
        return
    last = rows[end - 1]
    summary = list(takewhile(lambda row: _is_summary(row, rows), reversed(rows[:end])))
    if any(_TOTAL.fullmatch(_label(row)) for row in summary) or _is_sum(last, data, layout, file):
        found, kind = (summary or [last])[-1], "sum up the rows above"
    elif end < len(rows) and _is_note(rows[end], last):
        found, kind = rows[end], "be a note"
    else:
        return
    raise OgiveError(
        f"Line {found.line:,} of '{file}' starts with '{_label(found):.60}', and may {kind}. Give "
        f"footer={last_line - found.line + 1} to end the table above it, or footer=0 to keep it."
    )


def ends_with_data(data: bytes, layout: Layout) -> bool:
    """Whether the very last line is plainly no total, note or blank."""
    starts = (row.fields[:2] for row in _last_rows(data, 1, 1, layout))
    return any(len(it) == 2 and all(it) and not _SUMMARY.fullmatch(it[0]) for it in starts)


def _last_rows(data: bytes, count: int, last_line: int, layout: Layout) -> list[Record]:
    pieces = data[-TAIL_BYTES:].removesuffix(b"\n").rsplit(b"\n", count)[-count:]
    lines = [piece.decode(errors="replace") + "\n" for piece in pieces]
    with suppress(OgiveError):  # the lines may start inside a quoted field
        return layout.dialect.sample(lines, last_line - len(lines) + 1, "")
    return []


def _label(row: Record) -> str:
    return next(filter(None, row.fields))


def _is_lone_text(row: Record) -> bool:
    return sum(map(bool, row.fields)) == 1 and bool(re.search(r"[^\W\d]{2}", _label(row)))


def _is_note(row: Record, above: Record) -> bool:
    """Unlike a row of which only a name is known: set apart, marked, or below numbers."""
    label = _label(row)
    at = row.fields.index(label)
    over = "".join(above.fields[at : at + 1])
    is_below_number = over[:1].isdigit() and not label[0].isdigit() and label not in NO_VALUE
    return row.line > above.line + 1 or is_below_number or bool(_NOTE.match(label))


def _is_summary(row: Record, rows: Sequence[Record]) -> bool:
    label = _label(row)
    return bool(_SUMMARY.fullmatch(label)) and sum(label in it.fields for it in rows) == 1


def _is_sum(row: Record, data: bytes, layout: Layout, file: str) -> bool:
    """Whether a row without the first value holds the sum of some column."""
    at = min(layout.columns.values())
    if len(row.fields) != layout.width or row.fields[at] or len(data) > 2**20:
        return False
    lines = data.decode(errors="replace").splitlines(keepends=True)
    rows = [it.fields for it in layout.dialect.sample(lines, 1, file) if not _is_lone_text(it)]
    if len(rows) < 5 or not all(len(it) == layout.width and it[at] for it in rows[:-1]):
        return False
    columns = (pl.Series(cells) for cells in zip(*rows, strict=False) if cells[-1])
    numbers = (way.attempt(it) for it in columns for way in ANY_NUMBER)
    return any(
        it[-1] and (it[:-1] != 0).sum() > 3 and abs(it[:-1].sum() / it[-1] - 1) < 1e-6
        for it in numbers
    )

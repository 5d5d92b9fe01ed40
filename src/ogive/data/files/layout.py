"""Where the table is in a text file: titles, header, row names and the first row of data."""

import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from ogive.data.files import readings
from ogive.data.files.locate import File
from ogive.data.files.options import ReadOptions
from ogive.data.files.readings import NO_VALUE, is_number
from ogive.data.files.records import SEPARATORS, Dialect, Record, find_separator, usual_width
from ogive.errors import OgiveError, listing

_SAMPLE_LINES, _EVEN_SAMPLE_LINES = 100, 10
_LEAST_SAMPLE_LINES, _SAMPLE_CHARACTERS = 20, 2**18  # for very wide tables
_ENCODING_BYTES = 2**20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@dataclass(frozen=True)
class Layout:
    """All that is needed to cut a file into columns of text."""

    encoding: str | None  # None if polars can take the bytes as they are
    dialect: Dialect
    first_line: int  # of the data, counted from 1
    width: int
    columns: dict[str, int]  # the position of each among the fields
    blank: tuple[int, ...]  # fields with neither a name nor, so far, a value
    sample: dict[str, list[str]]  # the first values of each column, without the empty ones
    regular: set[int]  # the first lines of chunks in which a pass has found no irregular row


def find_layout(file: File, options: ReadOptions) -> Layout:
    """The layout that the first lines show."""
    skip = options.get("skip") or 0
    lines, encoding = _first_lines(file, options.get("encoding"), skip, options.get("footer") or 0)
    separator = options.get("sep") or find_separator(lines)
    if _is_even(lines, separator):
        del lines[_EVEN_SAMPLE_LINES:]
    dialect = Dialect(separator, options.get("quote", '"'))
    records = dialect.sample(lines, skip + 1, file.name)
    header, rows = _Head(records, options, file.name).split()
    last = records[-1]
    first_line = rows[0].line if rows else last.line + 1 + "".join(last.fields).count("\n")
    width = usual_width(rows or records)
    rows = [row for row in rows if len(row.fields) == width]
    cells = zip(*(row.fields for row in rows), strict=True) if rows else [()] * width
    values = [list(filter(None, column)) for column in cells]
    is_quoted = bool(rows) and lines[rows[0].line - skip - 1].startswith(dialect.quote or "\n")
    is_short = header is not None and len(header.fields) < width
    has_labels = width > 1 and _are_row_names(values[0], len(rows), is_quoted or not is_short)
    names = _column_names(header, values, has_labels, options, file.name)
    columns = {name: at for at, name in enumerate(names) if name}
    blank = tuple(at for at, name in enumerate(names) if name == "")
    sample = {name: values[at] for name, at in columns.items()}
    return Layout(encoding, dialect, first_line, width, columns, blank, sample, set())


def _first_lines(
    file: File, encoding: str | None, skip: int, footer: int
) -> tuple[list[str], str | None]:
    """Some lines of the table, and their encoding unless polars can take the bytes as they are."""
    with file.open() as stream:
        encoding = encoding or _encoding(stream.read(_ENCODING_BYTES), file.name)
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding)
        lines = list(islice(text, skip, skip + _SAMPLE_LINES + footer))
        is_native = encoding.lower() in ("utf-8", "utf-8-sig") and text.newlines in ("\n", "\r\n")
    lines[:1] = [line.lstrip("\ufeff") or "\n" for line in lines[:1]]
    while footer and lines and not lines[-1].strip():
        lines.pop()
    del lines[max(len(lines) - footer, 0) :]
    del lines[max(_SAMPLE_CHARACTERS // max([1, *map(len, lines)]), _LEAST_SAMPLE_LINES) :]
    if not any(line.strip(SEPARATORS + ' "\n') for line in lines):
        raise OgiveError(f"'{file.name}' is empty. Give a file that holds a table.")
    return lines, None if is_native else encoding


def _is_even(lines: Sequence[str], separator: str) -> bool:
    """Whether a few of these lines show all there is: no title, row label or late decimal comma."""
    first, *names = (name.strip(' "\n') for name in lines[0].split(separator))
    is_numbered = "".join(lines[1:2]).lstrip('"').startswith(("0", "1"))
    if not NO_VALUE.isdisjoint(names or [""]) or first[:1] == "#" or not (first or is_numbered):
        return False
    sign, start = '"' if separator == "," else ",", "".join(lines[1:_EVEN_SAMPLE_LINES])
    is_alike = all(it.count(separator) == len(names) for it in lines[:: _EVEN_SAMPLE_LINES - 1])
    return is_alike and (sign in start or sign not in "".join(lines[1:]))


def _encoding(start: bytes, file: str) -> str:
    if start.isascii() and b"\0" not in start:  # nothing to decode
        return "utf-8"
    import chardet

    found = chardet.detect(start, max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise OgiveError(
            f"'{file}' is neither plain text nor a known table format. Save it as CSV, Excel "
            "or Parquet or, if it is text, name its encoding, as in encoding='utf-8'."
        )
    return found["encoding"]


class _Head:
    """Tells titles, the header and data apart."""

    def __init__(self, records: list[Record], options: ReadOptions, file: str) -> None:
        self.records, self.options, self.file = records, options, file
        self.width = usual_width(records) if records else 0
        full = [fields for _, fields in records if len(fields) == self.width]
        self.used = sum(map(any, zip(*full, strict=True)))
        below = full[max(len(full) - 9, min(len(full) - 1, 1)) :]
        self.numeric = [at for at, cells in enumerate(zip(*below, strict=True)) if _numeric(cells)]

    def split(self) -> tuple[Record | None, list[Record]]:
        """The header, if there is one, and the rows of data."""
        records, has_header, has_units = self.records, *map(self.options.get, ("header", "units"))
        start = 0
        while "skip" not in self.options and start < len(records) - 1 and self._is_title(start):
            start += 1
        first, *rows = records[start:]
        if has_header is False or not (has_header or self._is_header(first, rows)):
            self._check_titles(records[:start], first)
            return None, [first, *rows]
        if rows and not has_units and has_header is None and self._may_be_units(rows[0]):
            raise OgiveError(
                f"Lines {first.line} and {rows[0].line} of '{self.file}' both have text above "
                f"columns of numbers. Give skip={rows[0].line - 1} if the second holds the column "
                "names, units=True if it holds units, or header=True if it is data."
            )
        return first, rows[1:] if has_units else rows

    def _is_title(self, position: int) -> bool:
        (line, fields), following = self.records[position : position + 2]
        filled = list(filter(None, fields))
        if all(map(is_number, filled)):
            return False
        if len(fields) == self.width + 1 and not fields[-1]:
            return False
        set_apart = filled[0].startswith("#") or following.line > line + 1
        if self._is_words(following) and (set_apart or len(fields) != self.width):
            return True
        if len(fields) == self.width - 1:  # unless it is the header above R's row names
            return (
                set_apart
                or len(following.fields) != self.width
                or (self.width == 2 and not self.numeric)
            )
        if len(fields) != self.width:
            return len(fields) < self.width or not self._is_data(following)
        return (
            len(filled) <= self.used / 2
            and bool(fields[0] or self.used > 2)
            and not self._is_data(following)
        )

    def _cells(self, record: Record) -> list[str]:
        """The values in the columns of numbers."""
        cells = (record.fields[at] for at in self.numeric if len(record.fields) == self.width)
        return [cell for cell in cells if cell not in NO_VALUE]

    def _is_words(self, record: Record) -> bool:
        cells = self._cells(record)
        return len(cells) > len(self.numeric) / 2 and not any(map(is_number, cells))

    def _may_be_units(self, record: Record) -> bool:
        marks = [field for field in record.fields if field not in ("", *readings.MISSING)]
        only_signs = bool(marks and self.numeric) and not re.search(r"\w", "".join(marks))
        return only_signs or self._is_words(record)

    def _is_data(self, record: Record) -> bool:
        cells = self._cells(record)
        return bool(cells) and all(map(is_number, cells))

    def _is_header(self, first: Record, rows: Sequence[Record]) -> bool:
        names = self.options.get("names")
        if not self.numeric and names and first.fields != list(names):
            raise self._either(first)
        if not self.numeric and any(way.matches(first.fields[:1]) for way in readings.DATES):
            return False
        if not self._is_data(first):
            return not self.numeric or bool(self._cells(first)) or len(first.fields) != self.width
        if rows and _are_years(self._cells(first)) and not _are_years(self._cells(rows[0])):
            return True
        cells = self._cells(first)
        if len(cells) > 2 and _counts_up(cells) and (cells[0] == "0" or cells != first.fields):
            raise self._either(first)
        return False

    def _either(self, first: Record) -> OgiveError:
        return OgiveError(
            f"Line {first.line} of '{self.file}' could be column names or data: "
            f"{listing(first.fields, 4)}. Give header=True or header=False."
        )

    def _check_titles(self, titles: Sequence[Record], first: Record) -> None:
        """Above data without a header, what looks like a title may be a damaged header or row."""
        doubtful = [title for title in titles if not title.fields[0].startswith("#")]
        if doubtful:
            raise ragged(doubtful[-1], self.width, self.file, f"skip={first.line - 1}")


def ragged(record: Record, width: int, file: str, option: str) -> OgiveError:
    """The error for a row with too few or too many fields."""
    count = len(record.fields)
    return OgiveError(
        f"Line {record.line:,} of '{file}' has {count} field{'s' * (count != 1)} where the table "
        f"has {width}: {listing([field[:30] for field in record.fields], 4)}. Correct it, give "
        f"sep= if the separator is wrong, or {option} if the line is not part of the table."
    )


def _numeric(cells: Sequence[str]) -> bool:
    values = [cell for cell in cells if cell not in NO_VALUE]
    if values and readings.DECIMAL.matches(values):
        return True
    return sum(map(is_number, values)) > len(values) / 2


def _are_years(cells: Sequence[str]) -> bool:
    in_order = len(cells) > 1 and list(cells) == sorted(set(cells))
    return in_order and all(re.fullmatch("(1[89]|2[01])[0-9][0-9]", cell) for cell in cells)


def _are_row_names(labels: list[str], rows: int, any_whole: bool) -> bool:
    """Distinct labels. Bare numbers below a short header must count the rows, or a name is lost."""
    if len(set(labels)) < rows or any(is_number(it) and re.search("[.,]", it) for it in labels):
        return False
    return any_whole or not all(map(is_number, labels)) or _counts_up(labels)


def _counts_up(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(start + at) for at in range(len(cells))] for start in (0, 1))


def _column_names(
    header: Record | None,
    values: list[list[str]],
    are_labels: bool,
    options: ReadOptions,
    file: str,
) -> list[str | None]:
    """A name for each field: "" for a blank column and None for row names that are left out."""
    width = len(values)
    fields = header.fields if header else []
    given = [re.sub(r"\s*\n\s*", " ", unicodedata.normalize("NFC", field)) for field in fields]
    if header and len(given) == width - 1 and values[-1] and are_labels:
        given = ["", *given]
    if header and (any(given[width:]) or any(values[len(given) :])):
        raise ragged(header, width, file, f"skip={header.line} and names=")
    names: list[str | None] = [
        name or (f"V{at + 1}" if column else "")
        for at, (name, column) in enumerate(zip_longest(given[:width], values))
    ]
    positions = [at for at, name in enumerate(names) if name]
    if header and not given[0] and are_labels and values[0]:
        names[0] = options.get("row_names")
        positions.remove(0)
    if (asked := options.get("names")) is not None:
        if len(asked) == width:
            positions = list(range(width))
        if len(asked) != len(positions):
            raise OgiveError(
                f"names= has {len(asked)} names, but '{file}' has {len(positions)} "
                "columns. Give one name a column."
            )
        for at, name in zip(positions, asked, strict=True):
            names[at] = name
    _check_distinct(names, file)
    return names


def _check_distinct(names: Sequence[str | None], file: str) -> None:
    seen: dict[str, int] = {}
    for at, name in enumerate(names, 1):
        if name and seen.setdefault(name, at) != at:
            raise OgiveError(
                f"Columns {seen[name]} and {at} of '{file}' are both named '{name}'. "
                "Rename one, or give all columns their names with names=."
            )

"""Lines of delimited text, split into fields with care, and the separator that splits them."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ogive.data.files.readings import is_number
from ogive.errors import OgiveError

SEPARATORS = ",;\t|"
_ONE_COLUMN = "\t"
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 30, 2000


class Record(NamedTuple):
    """The fields of a row that is not blank, and the number of the line on which it starts."""

    line: int
    fields: list[str]


@dataclass(frozen=True)
class Dialect:
    """How fields are set apart. A space as separator stands for any run of spaces and tabs."""

    separator: str
    quote: str | None

    def records(self, lines: Iterable[str], first_line: int, file: str) -> Iterator[Record]:
        """The rows in these lines."""
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        quoting: dict[str, Any] = {"quoting": csv.QUOTE_NONE}
        if self.quote:
            quoting = {"quotechar": self.quote}
        if self.quote and self.separator != " ":
            quote, separator = re.escape(self.quote), re.escape(self.separator)
            padding = re.compile(f"(?<={quote}) +(?={separator}|$)")
            lines = (padding.sub("", line) if self.quote in line else line for line in lines)
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=True, strict=True, **quoting
        )
        line = first_line
        try:
            for fields in reader:
                if "".join(fields).strip():
                    yield Record(line, fields)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise OgiveError(
                f"Line {line:,} of '{file}' cannot be split into fields ({error}). Close its "
                "quotes or, if quotes are ordinary characters there, give quote=None."
            ) from None

    def sample(self, lines: Sequence[str], first_line: int, file: str) -> list[Record]:
        """The first rows, with trimmed fields. The lines may end inside a quoted field."""
        found: list[Record] = []
        try:
            for line, fields in self.records(lines, first_line, file):
                found.append(Record(line, list(map(str.strip, fields))))
        except OgiveError:
            if len(found) < 2:
                raise
        return found


def usual_width(records: Sequence[Record]) -> int:
    """The number of fields that most rows have; on a tie, that of the later rows."""
    return Counter(len(record.fields) for record in reversed(records)).most_common(1)[0][0]


def _evident_separator(lines: Sequence[str], quote: str | None) -> str | None:
    """The only separator in the first line, if it splits all lines alike: no need to sniff."""
    first = next(line for line in lines if line.strip())
    bare = "".join(first.split(quote)[::2]) if quote else first
    separator, *others = [separator for separator in SEPARATORS if separator in bare] or [" "]
    with suppress(OgiveError):
        header, *rows = (len(row.fields) for row in Dialect(separator, quote).sample(lines, 1, ""))
        # Above R's row names the header is one field short.
        if not others and header > 1 and set(rows) in (set(), {header}, {header + 1}):
            return separator
    return None


def _sniffed_separator(lines: Sequence[str], quote: str | None) -> str | None:
    """CleverCSV's choice, made on the last of these lines, which are below any title."""
    import clevercsv

    filled = [line[:_SNIFFED_CHARACTERS].rstrip("\n") for line in lines if line.strip()]
    found = clevercsv.Detector().detect("\n".join(filled[-_SNIFFED_LINES:]), [*SEPARATORS, " "])
    return (found and found.delimiter) or None


def find_separator(lines: Sequence[str], quote: str | None) -> str:
    """The separator of a file that starts with these lines."""
    if found := _evident_separator(lines[:30], quote):
        return found
    first, *rest = (line.strip(' "\n') for line in lines if line.strip())
    if all(map(is_number, rest)) and (is_number(first) or set(first).isdisjoint(SEPARATORS)):
        return _ONE_COLUMN
    found = _sniffed_separator(lines, quote) or next((it for it in SEPARATORS if it in first), " ")
    if found == " ":
        return found if any(re.search('[0-9"]', line) for line in lines) else _ONE_COLUMN
    return _instead_of_comma(lines) or found if found == "," else found


def _instead_of_comma(lines: Sequence[str]) -> str | None:
    """Decimal and thousands commas can pass for separators, but they lie inside numbers."""
    for separator in ";\t ":
        rows = Dialect(separator, None).sample(lines, 1, "")
        fields = [field for row in rows[-9:] for field in row.fields if "," in field]
        in_numbers = sum(map(is_number, fields)) > len(fields) / 2
        if in_numbers and usual_width(rows) > 1 and _has_words_across(rows):
            return separator
    return None


def _has_words_across(records: Sequence[Record]) -> bool:
    width = usual_width(records)
    return any(
        len(fields) == width and not any(re.match("[0-9]", field) for field in fields)
        for _, fields in records
    )

"""Lines of delimited text, split into fields with care, and the separator that splits them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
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


def find_separator(lines: Sequence[str]) -> str:
    """The separator of a file that starts with these lines.

    CleverCSV takes a quarter of a second to import, so it is asked only where there is a choice.
    """
    lines = [line for line in lines if not line.isspace()]
    in_all = [it for it in SEPARATORS if all(it in line for line in lines)]
    if in_all in ([",", ";"], [",", "\t"]):  # these commas are in numbers and names
        del in_all[0]
    if len(in_all) == 1:
        return in_all[0]
    first, *rest = (line.strip(' "\n') for line in lines)
    if all(map(is_number, rest)) and (is_number(first) or set(first).isdisjoint(SEPARATORS)):
        return _ONE_COLUMN
    whole = "".join(lines)
    choices = in_all or [it for it in SEPARATORS if it in whole]
    if not in_all and all(map(_has_commas_in_numbers, lines[-3:])):
        choices = [it for it in choices if it != ","]
    found = _sniffed(lines, choices) if choices else " "
    return found if found != " " or re.search('[0-9"]', whole) else _ONE_COLUMN


def _has_commas_in_numbers(line: str) -> bool:
    """CleverCSV would take those in `1,000 2,500` for separators."""
    words = line.split()
    return len(words) > 1 and all(is_number(word) for word in words if "," in word)


def _sniffed(lines: Sequence[str], choices: Sequence[str]) -> str:
    """CleverCSV's choice, made on the last lines, which are below any title."""
    import clevercsv

    lines = [re.sub(" +", " ", line[:_SNIFFED_CHARACTERS]).strip(" \n") for line in lines]
    text = "\n".join(lines[-_SNIFFED_LINES:])
    found = clevercsv.Detector().detect(text, [*choices, " "], method="consistency")
    return (found and found.delimiter) or next((it for it in choices if it in lines[0]), " ")

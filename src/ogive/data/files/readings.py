"""The ways in which a column of text can be read as numbers, truth values or dates."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", ".", "NaN", "nan", "NULL", "null")
# In a column of text these could be real values.
MISSING_AMONG_NUMBERS = (
    *("-", "--", "–", "—", "?", "..", "na", "Na", "NAN", "NaT", "N.A.", "n.a.", "None", r"\N"),
    *("#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read text. Two readings with different `convention`s can contradict each other."""

    kind: str
    pattern: str  # in the syntax that Python and polars share
    parse: Callable[[pl.Series], pl.Series]
    convention: str | None = None  # the option that asks for it

    def __reduce__(self) -> tuple[Callable[[int], Reading], tuple[int]]:
        return _reading, (_ALL.index(self),)  # readings are told apart by identity

    def matches(self, values: Iterable[str]) -> bool:
        """Whether a few values all have the right form."""
        return all(map(self._compiled.fullmatch, values))

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def attempt(self, text: pl.Series) -> pl.Series:
        """The values, with null for each text that cannot be read in this way."""
        fits = text.str.contains(f"^(?:{self.pattern})$")
        return self.parse(text if fits.all() else text.set(~fits.fill_null(True), None))


POINT, COMMA = "decimal='.'", "decimal=','"
DAY_FIRST, MONTH_FIRST = "day_first=True", "day_first=False"

_SPACES = " \u00a0\u202f'’"
_CURRENCY = "[$€£¥]"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_INFINITY = "[+-]?(?:[iI]nf|INF|[iI]nfinity)"


def _written_number(mark: str, whole: bool) -> Reading:
    """Numbers as people write them: with grouped digits, a currency or an accountant's minus."""
    group = "," if mark == "." else "."
    digits = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+)"
    if not whole:
        digits = f"(?:{digits}(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    amount = f"(?:{_CURRENCY} ?)?{digits}(?:[ \u00a0]?{_CURRENCY})?"
    pattern = rf"[+−-]?{amount}|\({amount}\)|{_CURRENCY}-{digits}"
    noise = [*group, *_SPACES, *"$€£¥)"]
    swaps = dict.fromkeys(noise, "") | {mark: ".", "−": "-", "(": "-"}
    dtype = pl.Int64 if whole else pl.Float64
    return Reading(
        "number",
        pattern if whole else f"{pattern}|{_INFINITY}",
        lambda text: text.str.replace_many(swaps).cast(dtype, strict=False),
        POINT if mark == "." else COMMA,
    )


def _parse_times(text: pl.Series, date: str) -> pl.Series:
    text = text.str.replace("([0-9])T([0-9])", "$1 $2")
    values = pl.Series(text.name, [None], pl.Datetime("us")).new_from_index(0, len(text))
    for clock in (" %H:%M:%S%.f", " %H:%M", "", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z"):
        parsed = text.str.to_datetime(date + clock, time_unit="us", strict=False)
        values = values.fill_null(parsed.dt.replace_time_zone(None))
        if values.null_count() == text.null_count():
            break
    return values


def _parse_dates(text: pl.Series, date: str) -> pl.Series:
    return text.str.to_date(date, strict=False)


def _dates() -> list[Reading]:
    formats: dict[str, str | None] = dict.fromkeys(
        ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y")
    )
    formats |= dict.fromkeys(("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"), DAY_FIRST)
    formats |= dict.fromkeys(("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"), MONTH_FIRST)
    parts = {"Y": "[0-9]{4}", "y": "[0-9]{2}", "B": "[A-Za-z]{3,9}"}
    clock = "(?:[T ][0-9]{1,2}:[0-9:.]+(?: [AaPp][Mm]|Z|[+-][0-9:]+)?)?"
    readings = []
    for date, convention in formats.items():
        form = re.sub(
            "%(.)", lambda part: parts.get(part[1], "[0-9]{1,2}"), date.replace(".", "[.]")
        )
        readings.append(Reading("date", form, partial(_parse_dates, date=date), convention))
        readings.append(Reading("date", form + clock, partial(_parse_times, date=date), convention))
    return readings


INTEGER = Reading("number", "[+-]?[0-9]+", lambda text: text.cast(pl.Int64, strict=False))
DECIMAL = Reading(
    "number",
    rf"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}|{_INFINITY}",
    lambda text: text.cast(pl.Float64, strict=False),
    POINT,
)
WITH_POINT = (DECIMAL, _written_number(".", whole=True), _written_number(".", whole=False))
WITH_COMMA = (_written_number(",", whole=True), _written_number(",", whole=False))
LOGICAL = Reading(
    "logical", "TRUE|True|true|FALSE|False|false", lambda text: text.str.to_lowercase() == "true"
)
DATES = _dates()  # each form without a time, and then with one that may be absent
_ALL = (INTEGER, *WITH_POINT, *WITH_COMMA, LOGICAL, *DATES)


def _reading(position: int) -> Reading:
    return _ALL[position]


_ANY_NUMBER = re.compile("|".join(way.pattern for way in (DECIMAL, WITH_POINT[-1], WITH_COMMA[-1])))


def is_number(text: str) -> bool:
    """Whether a text is a number under either decimal mark."""
    return _ANY_NUMBER.fullmatch(text) is not None

"""The type of a column of text: the first reading that fits every value, else text."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ogive.data.files import readings
from ogive.data.files.options import Options
from ogive.data.files.readings import DECIMAL, INTEGER, Reading
from ogive.errors import OgiveError

_NUMBER = r"[+−-]?[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?"
_NUMBER_AND_UNIT = rf"^(?:(?:\p{{Sc}}|[<>~]) ?)?{_NUMBER}(?: ?[%°\p{{Sc}}-]| [^0-9 ]{{1,5}})?$"
_DATE = r"^[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{2,4}(?:[ T][0-9]|$)"
_MOSTLY = 0.8
_MOST_LEVELS_WITH_UNITS = 10


@dataclass(frozen=True)
class Style:
    """What holds for all columns of a file."""

    mark: str | None  # before the decimals, if it is known
    readings: tuple[Reading, ...]
    missing: tuple[str, ...]
    missing_among_numbers: tuple[str, ...]
    trusted: frozenset[Reading]  # those that stand even where another reading also fits

    @classmethod
    def of(cls, options: Options, separator: str, sample: Sequence[Sequence[str]]) -> Style:
        """The style that the options and the first values of each column show."""
        given = [options.na] if isinstance(options.na, str) else options.na
        missing = readings.MISSING if given is None else tuple(given)
        among_numbers = (*missing, *readings.MISSING, *readings.MISSING_AMONG_NUMBERS)
        columns = [list(set(column).difference(among_numbers)) for column in sample]
        mark = options.decimal or _decimal_mark(columns, separator)
        numbers = tuple(way for it in mark or ".," for way in readings.NUMBERS[it])
        trusted = {INTEGER, *(numbers if mark else ())}
        if mark == "," and not options.decimal:
            numbers = (*numbers, DECIMAL)
        if separator != ";" and mark != ",":  # among semicolons, 1.234 may well be a thousand
            trusted.add(DECIMAL)
        refused = {True: readings.MONTH_FIRST, False: readings.DAY_FIRST, None: ""}
        dates = [way for way in readings.DATES if way.convention != refused[options.day_first]]
        ways = (INTEGER, *numbers, readings.LOGICAL, *dates)
        return cls(mark, ways, missing, among_numbers, frozenset(trusted))

    def clean(self, text: pl.Series) -> pl.Series:
        """Trimmed text with one spelling of accents and line breaks, and null if it is missing."""
        whole = joined(text)
        if not whole.isascii() or any(space in whole for space in " \t\r\n"):
            text = text.str.strip_chars()
        if "\r" in whole or not unicodedata.is_normalized("NFC", whole):
            text = text.str.normalize("NFC").str.replace_all(r"\r\n?", "\n")
        return _without(text, ("", *self.missing))


def joined(text: pl.Series) -> str:
    """All values as one text, which is searched several times as fast as each on its own."""
    return text.str.join("").item()


def without_nan(numbers: pl.Series) -> pl.Series:
    """polars reads "NaN" as a number, and we as a missing value."""
    return numbers.fill_nan(None) if math.isnan(numbers.sum()) else numbers


def _without(text: pl.Series, spellings: Sequence[str]) -> pl.Series:
    found = text.is_in(spellings)
    return text.set(found.fill_null(False), None) if found.any() else text


def _decimal_mark(columns: Sequence[Sequence[str]], separator: str) -> str | None:
    """The mark that some column proves, by making sense with it and not with the other."""
    proven = set()
    for values in columns:
        if not INTEGER.matches(values):
            point, comma = (any(way.matches(values) for way in readings.NUMBERS[it]) for it in ".,")
            if point != comma:
                proven.add("." if point else ",")
    if len(proven) == 2:  # between commas, a quoted "1,2" beside real decimals is a list
        return "." if separator == "," else None
    return proven.pop() if proven else None


class ColumnType:
    """The readings that fit all the values of a column seen so far, best first."""

    def __init__(self, name: str, style: Style, sample: Sequence[str], asked: str | None) -> None:
        self.name, self.style, self._asked = name, style, asked
        values = list(set(sample).difference(style.missing_among_numbers))
        self._has_text = not set(sample).issubset(style.missing)
        self._has_values = bool(values)
        self._contrast: str | None = None
        self.is_final = False  # whether every value has been seen
        self.odd_value: str | None = None  # the value that ruled out the last reading
        if asked:
            self.candidates = [way for way in style.readings if way.kind == asked]
            self._has_values = asked == "text"
        elif values and (plain := self._plain(values)):
            self.candidates = [way for way in style.readings if way.kind == "number"]
            self.candidates = self.candidates[self.candidates.index(plain) :]
        else:
            self.candidates = [way for way in style.readings if way.matches(values)]

    def _plain(self, values: Sequence[str]) -> Reading | None:
        """Spares the usual column a trial of every reading."""
        plain = (way for way in (INTEGER, DECIMAL) if way in self.style.trusted)
        return next((way for way in plain if way.matches(values)), None)

    @property
    def reading(self) -> Reading | None:
        """How to read the column; None keeps it as text."""
        if not self._has_values:
            return None if self._has_text and not self._asked else DECIMAL
        return self.candidates[0] if self.candidates and not self.ambiguity else None

    @property
    def is_settled(self) -> bool:
        """Whether reading may start. Later values can still prove the reading wrong."""
        return self.is_final or (self._has_values and self._rival() is None)

    @property
    def ambiguity(self) -> str | None:
        """The message for a column that can be read in two ways, with different results."""
        return self._contrast if self._rival() else None

    def _rival(self) -> Reading | None:
        if not self.candidates or self.candidates[0] in self.style.trusted:
            return None
        own = self.candidates[0].convention
        others = (way for way in self.candidates if way.convention not in (own, None))
        return next(others, None) if own else None

    def convert(self, text: pl.Series) -> pl.Series | None:
        """The values of more text, or None if they do not fit. Integers may become decimals."""
        text, reading = self.style.clean(text), self.reading
        if reading is None:
            return text
        text = _without(text, self.style.missing_among_numbers)
        values = reading.attempt(text)
        if values.null_count() == text.null_count():
            return values
        may_widen = reading is INTEGER and DECIMAL in self.style.trusted & {*self.candidates[1:2]}
        if may_widen and not self._are_identifiers(text):
            self.candidates = self.candidates[1:]
            return self.convert(text)
        return None

    def _are_identifiers(self, text: pl.Series) -> bool:
        """Whole numbers too long for an integer, which as decimals would lose their last digits."""
        too_long = text.cast(pl.Int64, strict=False).null_count() > text.null_count()
        return too_long and not self._asked and text.str.contains("^[0-9]+$").all()

    def narrow(self, text: pl.Series, first_row: int, file: str) -> None:
        """Keep the readings that fit more text."""
        text = self.style.clean(text)
        self._has_text |= text.null_count() < len(text)
        text = _without(text, self.style.missing_among_numbers)
        if text.null_count() == len(text) or not self.candidates:
            return
        self._has_values = True
        first = text.drop_nulls()[:1].to_list()
        tried = [way for way in self.candidates if way.matches(first)] or self.candidates[:1]
        if tried[0] is INTEGER and self._are_identifiers(text):
            tried = [INTEGER]
        results = {way: way.attempt(text) for way in tried}
        self.candidates = [way for way in tried if results[way].null_count() == text.null_count()]

        def quoted(differs: pl.Series) -> tuple[int, str]:
            row = int(differs.arg_true()[0])
            return row, f"'{text[row]:.60}' in row {first_row + row + 1:,} of '{file}'"

        if not self.candidates:
            best = min(results.values(), key=pl.Series.null_count)
            self.odd_value = quoted(best.is_null() & text.is_not_null())[1]
        elif self._contrast is None and (rival := self._rival()):
            one, other = results[self.candidates[0]], results[rival]
            if (one != other).any():
                row, value = quoted(one != other)
                self._contrast = (
                    f"Column '{self.name}' can be read in two ways: {value} is {one[row]} with "
                    f"{self.candidates[0].convention} and {other[row]} with {rival.convention}. "
                    "Give one of these options."
                )

    def check(self) -> None:
        """Refuse a column that is ambiguous, or not of the type that was asked for."""
        if self.ambiguity:
            raise OgiveError(self.ambiguity)
        if self._asked and self.odd_value:
            raise OgiveError(
                f"Column '{self.name}' should hold {self._asked}s, but has {self.odd_value}. "
                "Correct the value, or list it in na=."
            )

    def doubt(self, text: pl.Series) -> str | None:
        """The warning for a column that stays text although its first values look like numbers."""
        if self._asked or text.dtype != pl.String:
            return None
        text = text.head(1000).drop_nulls()
        enough = max(_MOSTLY * len(text), 1)
        if text.str.contains(f"{_NUMBER_AND_UNIT}|{_DATE}").sum() < enough:
            return None
        plain = text.str.contains(f"^{_NUMBER}$|{_DATE}")
        if plain.sum() < enough and text.n_unique() <= _MOST_LEVELS_WITH_UNITS:
            return None
        value = self.odd_value or f"'{text[plain.arg_min() or 0]:.60}'"
        return (
            f"Column '{self.name}' is read as text because of {value}. Correct such values, list "
            f"them in na=, or confirm with types={{'{self.name}': 'text'}}."
        )

"""The type of a column of text: the first reading that fits every value, else text."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile
from typing import Any

import polars as pl

from ogive.data.files import readings
from ogive.data.files.options import ReadOptions
from ogive.data.files.readings import DECIMAL, INTEGER, NO_VALUE, Reading
from ogive.errors import OgiveError, warn

_NUMBER = r"[+−-]?[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?"
_CURRENCY = "[$¢-¥\u20a0-\u20c0]"
_NUMBER_AND_UNIT = (
    rf"(?:(?:{_CURRENCY}|[<>~]) ?)?{_NUMBER}(?: ?[%°-]| ?{_CURRENCY}| [^0-9 ]{{1,5}})?"
)
_DATE = r"[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{2,4}(?:[ T][0-9].*)?"
_FEW = 1000  # values, for which a call to polars takes longer than the work
_MOSTLY = 0.8
_MOST_LEVELS_WITH_UNITS = 10


@dataclass(frozen=True)
class Style:
    """What holds for all columns of a file."""

    mark: str | None  # before the decimals, if it is known
    readings: tuple[Reading, ...]
    missing: tuple[str, ...]
    missing_among_numbers: frozenset[str]
    missing_codes: tuple[str, ...]  # such as -99, which polars may already have made a number
    trusted: frozenset[Reading]  # those that stand even where another reading also fits

    @classmethod
    def of(cls, options: ReadOptions, separator: str, sample: Sequence[Sequence[str]]) -> Style:
        """The style that the options and the first values of each column show."""
        na, decimal = options.get("na"), options.get("decimal")
        missing = readings.MISSING if na is None else (na,) if isinstance(na, str) else tuple(na)
        among_numbers = NO_VALUE.union(missing)
        mark = decimal or _decimal_mark([set(it) - among_numbers for it in sample], separator)
        numbers = tuple(way for it in mark or ".," for way in readings.NUMBERS[it])
        trusted = {INTEGER, *(numbers if mark else ())}
        if mark == "," and not decimal:
            numbers = (*numbers, DECIMAL)
        if separator != ";" and mark != ",":  # among semicolons, 1.234 may well be a thousand
            trusted.add(DECIMAL)
        refused = {True: readings.MONTH_FIRST, False: readings.DAY_FIRST, None: ""}
        dates = [it for it in readings.DATES if it.convention != refused[options.get("day_first")]]
        ways = (INTEGER, *numbers, readings.LOGICAL, *dates)
        codes = () if na is None else missing
        return cls(mark, ways, missing, among_numbers, codes, frozenset(trusted))

    def clean(self, text: pl.Series) -> pl.Series:
        """Trimmed text with one spelling of accents and line breaks, and null if it is missing."""
        whole = joined(text)
        if not whole.isascii() or any(space in whole for space in " \t\r\n"):
            text = text.str.strip_chars()
        if "\r" in whole or not unicodedata.is_normalized("NFC", whole):
            text = text.str.normalize("NFC").str.replace_all(r"\r\n?", "\n")
        return _without(text, ("", *self.missing))

    def values(self, column: pl.Series, reading: Reading | None) -> pl.Series | None:
        """What polars has parsed, or left as text, in a reading; None if that does not fit."""
        if reading is None:
            return self.clean(column)
        values: pl.Series | None = column
        if isinstance(column.dtype, pl.String):
            values = _fitting(column, reading) if reading.native else None  # with no cleaning
            if values is None:
                values = _fitting(_without(self.clean(column), self.missing_among_numbers), reading)
        if values is None:
            return None
        if codes := list(filter(reading.fullmatch, self.missing_codes)):
            values = _without(values, reading.attempt(pl.Series(codes)).drop_nulls())
        is_nan = values.dtype.is_float() and math.isnan(values.sum())
        return values.fill_nan(None) if is_nan else values


def _fitting(text: pl.Series, reading: Reading) -> pl.Series | None:
    values = reading.attempt(text)
    return values if values.null_count() == text.null_count() else None


def joined(text: pl.Series) -> str:
    """All values as one text, which is searched several times as fast as each on its own."""
    return "".join(filter(None, text.to_list())) if len(text) < _FEW else text.str.join("").item()


def _without(text: pl.Series, spellings: Collection[Any] | pl.Series) -> pl.Series:
    if len(text) < _FEW and set(spellings).isdisjoint(text.to_list()):
        return text
    found = text.is_in(list(spellings))
    return text.set(found.fill_null(False), None) if found.any() else text


def _decimal_mark(columns: Sequence[set[str]], separator: str) -> str | None:
    """The mark that some column proves, by making sense with it and not with the other."""
    proven, has_commas = set(), "," in "".join(chain(*columns))
    for values in columns:
        if not INTEGER.matches(values):
            point, comma = (any(way.matches(values) for way in readings.NUMBERS[it]) for it in ".,")
            if point != comma:
                proven.add("." if point else ",")
        if proven and not has_commas:
            break
    if len(proven) == 2:  # between commas, a quoted "1,2" beside real decimals is a list
        return "." if separator == "," else None
    return proven.pop() if proven else None


class ColumnType:
    """The readings that may fit a column, best first. The first fits all values seen so far."""

    def __init__(self, name: str, style: Style, sample: Sequence[str], asked: str | None) -> None:
        self.name, self._style, self._asked = name, style, asked
        ways, values = style.readings, set(sample) - style.missing_among_numbers
        self._candidates = [way for way in ways if way.kind == asked] if asked else list(ways)
        self._has_text = not set(sample).issubset(style.missing)
        self._has_values = asked == "text" if asked else bool(values)
        self._contrast: str | None = None
        self._doubt: str | None = None
        self.is_final = False  # whether every value has been seen
        self.odd_value: str | None = None  # the value that ruled out the last reading
        if values and not asked:
            self._keep(lambda way: way.matches(values))

    def _keep(self, fits: Callable[[Reading], bool]) -> None:
        """Behind a trusted reading, the others need no trial until it fails."""
        left = list(dropwhile(lambda way: not fits(way), self._candidates))
        if left and left[0] not in self._style.trusted:
            left[1:] = filter(fits, left[1:])
        self._candidates = left

    @property
    def reading(self) -> Reading | None:
        """How to read the column; None keeps it as text."""
        if not self._has_values:
            return None if self._has_text and not self._asked else DECIMAL
        is_ambiguous = self._contrast and self._rival()
        return self._candidates[0] if self._candidates and not is_ambiguous else None

    @property
    def is_settled(self) -> bool:
        """Whether reading may start. Later values can still prove the reading wrong."""
        return self.is_final or (self._has_values and self._rival() is None)

    def _rival(self) -> Reading | None:
        """A reading that fits as well as the first, but may give other values."""
        if not self._candidates or self._candidates[0] in self._style.trusted:
            return None
        own = self._candidates[0].convention
        others = (way for way in self._candidates if way.convention not in (own, None))
        return next(others, None) if own else None

    def narrow(self, text: pl.Series, first_row: int, file: str) -> None:
        """Keep the readings that fit more text."""
        text = self._style.clean(text)
        self._has_text |= text.null_count() < len(text)
        text = _without(text, self._style.missing_among_numbers)
        if text.null_count() == len(text) or not self._candidates:
            return
        self._has_values = True
        best, first, results = self._candidates[0], text.drop_nulls()[0], {}

        def fits(way: Reading) -> bool:
            if way is not best and not way.fullmatch(first):
                return False
            results[way] = way.attempt(text)
            return results[way].null_count() == text.null_count()

        def quoted(differs: pl.Series) -> tuple[int, str]:
            row = int(differs.arg_true()[0])
            return row, f"'{text[row]:.60}' in row {first_row + row + 1:,} of '{file}'"

        # As decimals, whole numbers too long for an integer would lose their last digits.
        if best is INTEGER and not (self._asked or fits(best)) and joined(text).isdecimal():
            self._candidates = [best]
        self._keep(fits)
        if not self._candidates:
            closest = min(results.values(), key=pl.Series.null_count)
            self.odd_value = quoted(closest.is_null() & text.is_not_null())[1]
        elif self._contrast is None and (rival := self._rival()):
            one, other = results[self._candidates[0]], results[rival]
            if (one != other).any():
                row, value = quoted(one != other)
                self._contrast = (
                    f"Column '{self.name}' can be read in two ways: {value} is {one[row]} with "
                    f"{self._candidates[0].convention} and {other[row]} with {rival.convention}. "
                    "Give one of these options."
                )

    def review(self, text: pl.Series) -> None:
        """Prepare a warning if the first values of a column that stays text look like numbers."""
        if self._asked or self._doubt is not None:
            return
        self._doubt, values = "", list(filter(None, text[:_FEW].to_list()))[:100]
        enough = max(_MOSTLY * len(values), 1)
        if (
            sum(map(bool, map(re.compile(f"{_NUMBER_AND_UNIT}|{_DATE}").fullmatch, values)))
            < enough
        ):
            return
        odd = [value for value in values if not re.fullmatch(f"{_NUMBER}|{_DATE}", value)]
        if len(values) - len(odd) >= enough or len(set(values)) > _MOST_LEVELS_WITH_UNITS:
            value = self.odd_value or f"'{(odd or values)[0]:.60}'"
            self._doubt = (
                f"Column '{self.name}' is read as text because of {value}. Correct such values, "
                f"list them in na=, or confirm with types={{'{self.name}': 'text'}}."
            )

    def check(self) -> None:
        """Refuse a column that is ambiguous or not of the type asked for; warn once of doubt."""
        if self._contrast and self._rival():
            raise OgiveError(self._contrast)
        if self._asked and self.odd_value:
            raise OgiveError(
                f"Column '{self.name}' should hold {self._asked}s, but has {self.odd_value}. "
                "Correct the value, or list it in na=."
            )
        if doubt := self._doubt:
            self._doubt = ""
            warn(doubt)

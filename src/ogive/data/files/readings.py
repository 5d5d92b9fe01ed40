"""The ways in which a column of text can be read as numbers, truth values or dates."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", ".", "NaN", "nan", "NULL", "null")
# In a column of text these could be real values.
_MISSING_AMONG_NUMBERS = (
    *("-", "--", "–", "—", "?", "..", "na", "Na", "NAN", "NaT", "N.A.", "n.a.", "None", r"\N"),
    *("#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
NO_VALUE = frozenset(("", *MISSING, *_MISSING_AMONG_NUMBERS))


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read text. Two readings with different `convention`s can contradict each other."""

    kind: str
    pattern: str  # in the syntax that Python and polars share
    parse: Callable[[pl.Series], pl.Series]
    convention: str | None = None  # the option that asks for it
    native: pl.DataType | None = None  # the type as which polars' own parser can read it

    def __reduce__(self) -> tuple[Callable[[int], Reading], tuple[int]]:
        return _reading, (_ALL.index(self),)  # readings are told apart by identity

    def matches(self, values: Iterable[str]) -> bool:
        """Whether a few values all have the right form."""
        return all(map(self.fullmatch, values))

    @cached_property
    def fullmatch(self) -> Callable[[str], object]:
        return re.compile(self.pattern).fullmatch

    def attempt(self, text: pl.Series) -> pl.Series:
        """The values, with null for each text that cannot be read in this way."""
        if self.native or (fits := text.str.contains(f"^(?:{self.pattern})$")).all():
            return self.parse(text)
        return self.parse(text.set(~fits.fill_null(True), None))


_CONVENTIONS = {".": "decimal='.'", ",": "decimal=','"}
DAY_FIRST, MONTH_FIRST = "day_first=True", "day_first=False"

_SHORT_DOTTED = "%d.%m.%y"  # only with leading zeros: 1.2.10 is a version
_SPACES = " \u00a0\u202f'’"
_SIGNS = ("R$", "US$", *"$€£¥₹₩₽₪₺")
_CODES = ("CHF", "EUR", "USD", "GBP", "kr", "zł", "Kč")
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_INFINITY = "[+-]?(?:[iI]nf|INF|[iI]nfinity)"


def _written_numbers(mark: str) -> tuple[Reading, Reading, Reading]:
    """Whole numbers, any numbers and percentages, as people and spreadsheets write them."""
    group, gap = "," if mark == "." else ".", "[ \u00a0\u202f]"
    sign, code = (f"(?:{'|'.join(map(re.escape, it))})" for it in (_SIGNS, _CODES))
    indian = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (mark == ".")
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+{indian})"
    decimal = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    cents = f"[−-]?{whole}[{mark}][0-9]{{2}}"  # without them, "CHF 1" could be a label
    swaps = dict.fromkeys([group, *_SPACES, *_SIGNS, *_CODES, ")"], "")
    swaps |= {mark: ".", "−": "-", "(": "-", "%": "e-2"}

    def money(digits: str) -> str:
        """Accountants write a minus as brackets, and zero as a dash."""
        amount = f"(?:{sign}{gap}*)?{digits}(?:{gap}?{sign})?"
        after_sign = rf"{sign}{gap}*(?:-|-{digits}|\({digits}\))"
        return rf"[+−-]?{amount}|\({amount}\)|{after_sign}|-{gap}+{sign}"

    def reading(pattern: str, dtype: type[pl.DataType]) -> Reading:
        def parse(text: pl.Series) -> pl.Series:
            return text.str.replace_many(swaps).replace("-", "0").cast(dtype, strict=False)

        return Reading("number", pattern, parse, _CONVENTIONS[mark])

    others = f"{code}{gap}{cents}|{cents}{gap}{code}|{_INFINITY}"
    return (
        reading(money(whole), pl.Int64),
        reading(f"{money(decimal + _EXPONENT)}|{others}", pl.Float64),
        reading(f"[+−-]?{decimal}{gap}?%", pl.Float64),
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


def _parse_logical(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)


def _parse_dates(text: pl.Series, date: str) -> pl.Series:
    return text.str.to_date(date, strict=False)


def _dates() -> list[Reading]:
    formats: dict[str, str | None] = dict.fromkeys(
        ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y")
    )
    formats[_SHORT_DOTTED] = None
    formats |= dict.fromkeys(("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"), DAY_FIRST)
    formats |= dict.fromkeys(("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"), MONTH_FIRST)
    parts = {"Y": "[0-9]{4}", "y": "[0-9]{2}", "B": "[A-Za-z]{3,9}"}
    clock = "(?:[T ][0-9]{1,2}:[0-9:.]+(?: [AaPp][Mm]|Z|[+-][0-9:]+)?)?"
    readings = []
    for date, convention in formats.items():
        form = re.sub(
            "%(.)", lambda part: parts.get(part[1], "[0-9]{1,2}"), date.replace(".", "[.]")
        )
        form = form.replace("{1,2}", "{2}") if date == _SHORT_DOTTED else form
        readings.append(Reading("date", form, partial(_parse_dates, date=date), convention))
        readings.append(Reading("date", form + clock, partial(_parse_times, date=date), convention))
    return readings


def _plain_decimals(mark: str) -> Reading:
    """Numbers as programs write them."""

    def parse(text: pl.Series) -> pl.Series:
        if mark == ",":
            text = text.str.replace_all(".", "?", literal=True).str.replace(",", ".", literal=True)
        return text.cast(pl.Float64, strict=False)

    pattern = f"[+-]?(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}|{_INFINITY}"
    return Reading("number", pattern, parse, _CONVENTIONS[mark], pl.Float64())


INTEGER = Reading(
    "number", "[+-]?[0-9]+", lambda text: text.cast(pl.Int64, strict=False), native=pl.Int64()
)
NUMBERS = {mark: (_plain_decimals(mark), *_written_numbers(mark)) for mark in ".,"}
DECIMAL, DECIMAL_COMMA = NUMBERS["."][0], NUMBERS[","][0]
ANY_NUMBER = NUMBERS["."][-2], NUMBERS[","][-2]
LOGICAL = Reading("logical", "(?i:true|false)", _parse_logical, native=pl.Boolean())
DATES = _dates()  # each form without a time, and then with one that may be absent
_ALL = (INTEGER, *NUMBERS["."], *NUMBERS[","], LOGICAL, *DATES)


def _reading(position: int) -> Reading:
    return _ALL[position]


def is_number(text: str) -> bool:
    """Whether a text is a number under either decimal mark."""
    return bool(DECIMAL.fullmatch(text)) or any(way.fullmatch(text) for way in ANY_NUMBER)

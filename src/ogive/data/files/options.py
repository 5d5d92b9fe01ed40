"""What a caller may say about a file. Each option settles something that is otherwise inferred."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from ogive.errors import OgiveError, check_choice, did_you_mean


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of `read` and `scan`."""

    sep: str | None
    quote: str | None
    encoding: str | None
    skip: int | None
    header: bool | None
    units: bool
    footer: int | None
    names: Sequence[str] | None
    row_names: str | None
    decimal: str | None
    day_first: bool | None
    na: str | Sequence[str] | None
    types: Mapping[str, str] | None
    sheet: str | int | None


@dataclass(frozen=True)
class Options:
    """ReadOptions, checked, with their defaults."""

    sep: str | None = None
    quote: str | None = '"'
    encoding: str | None = None
    skip: int | None = None
    header: bool | None = None
    units: bool = False
    footer: int | None = None
    names: Sequence[str] | None = None
    row_names: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    na: str | Sequence[str] | None = None
    types: Mapping[str, str] | None = None
    sheet: str | int | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """The options for these keyword arguments; an unknown one is refused."""
        known = [field.name for field in fields(cls)]
        for name in given:
            if name not in known:
                raise OgiveError(f"'{name}' is not an option. {did_you_mean(name, known)}")
        return cls(**given)

    def __post_init__(self) -> None:
        for name, (is_valid, wanted) in _RULES.items():
            value = getattr(self, name)
            if value is not None and not is_valid(value):
                raise OgiveError(f"{name}={value!r} must be {wanted}.")
        for column, kind in (self.types or {}).items():
            check_choice(f"types['{column}']", kind, ("text", "number", "date"))

    def given(self) -> list[str]:
        """The names of the options that differ from their defaults."""
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]


def _is_mark(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in "\r\n"


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def _is_texts(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _is_encoding(value: Any) -> bool:
    try:
        return bool(codecs.lookup(value) and "a".encode(value))
    except (LookupError, TypeError):
        return False


_FLAG = (lambda value: isinstance(value, bool), "True or False")
_RULES: dict[str, tuple[Any, str]] = {
    "sep": (lambda value: _is_mark(value) and value != '"', "one character, such as ';'"),
    "quote": (_is_mark, "one character, or None"),
    "encoding": (_is_encoding, "the name of a text encoding, such as 'cp1252'"),
    "skip": (_is_count, "a number of lines"),
    "header": _FLAG,
    "units": _FLAG,
    "footer": (_is_count, "a number of lines"),
    "names": (_is_texts, "a list of column names"),
    "row_names": (lambda value: isinstance(value, str) and value, "a name for their column"),
    "decimal": (lambda value: value in (".", ","), "'.' or ','"),
    "day_first": _FLAG,
    "na": (lambda value: isinstance(value, str) or _is_texts(value), "a text or a list of texts"),
    "types": (lambda value: isinstance(value, Mapping), "a dict such as {'zip': 'text'}"),
    "sheet": (lambda value: isinstance(value, str) or _is_count(value), "a name or a number"),
}

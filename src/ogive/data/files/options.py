"""What a caller may say about a file. Each option settles something that is otherwise inferred."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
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


def _option(is_valid: Callable[[Any], object], wanted: str, default: Any = None) -> Any:
    return field(default=default, metadata={"is_valid": is_valid, "wanted": wanted})


_FLAG = (lambda it: isinstance(it, bool), "True or False")
_LINES = (_is_count, "a number of lines")


@dataclass(frozen=True)
class Options:
    """ReadOptions with their defaults."""

    sep: str | None = _option(lambda it: _is_mark(it) and it != '"', "one character, such as ';'")
    quote: str | None = _option(_is_mark, "one character, or None", '"')
    encoding: str | None = _option(_is_encoding, "the name of a text encoding, such as 'cp1252'")
    skip: int | None = _option(*_LINES)
    header: bool | None = _option(*_FLAG)
    units: bool = _option(*_FLAG, False)
    footer: int | None = _option(*_LINES)
    names: Sequence[str] | None = _option(_is_texts, "a list of column names")
    row_names: str | None = _option(lambda it: isinstance(it, str) and it, "a column's name")
    decimal: str | None = _option(lambda it: it in (".", ","), "'.' or ','")
    day_first: bool | None = _option(*_FLAG)
    na: str | Sequence[str] | None = _option(
        lambda it: isinstance(it, str) or _is_texts(it), "a text or a list of texts"
    )
    types: Mapping[str, str] | None = _option(
        lambda it: isinstance(it, Mapping), "a dict such as {'zip': 'text'}"
    )
    sheet: str | int | None = _option(
        lambda it: isinstance(it, str) or _is_count(it), "a name or a number"
    )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """The options for these keyword arguments, checked."""
        rules = {it.name: it.metadata for it in fields(cls)}
        for name, value in given.items():
            if name not in rules:
                raise OgiveError(f"'{name}' is not an option. {did_you_mean(name, rules)}")
            if value is not None and not rules[name]["is_valid"](value):
                raise OgiveError(f"{name}={value!r} must be {rules[name]['wanted']}.")
        for column, kind in (given.get("types") or {}).items():
            check_choice(f"types['{column}']", kind, ("text", "number", "date"))
        return cls(**given)

    def given(self) -> list[str]:
        """The names of the options that differ from their defaults."""
        return [it.name for it in fields(self) if getattr(self, it.name) != it.default]

"""What a caller may say about a file. Each option settles something that is otherwise inferred."""

import codecs
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, cast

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


def _is_texts(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _is_encoding(value: Any) -> bool:
    try:
        return bool(codecs.lookup(value) and "a".encode(value))
    except LookupError, TypeError:
        return False


_FLAG = (lambda it: isinstance(it, bool), "True or False")
_LINES = (lambda it: type(it) is int and it >= 0, "a number of lines")
_RULES: dict[str, tuple[Callable[[Any], object], str]] = {
    "sep": (lambda it: _is_mark(it) and it != '"', "one character, such as ';'"),
    "quote": (_is_mark, "one character, or None"),
    "encoding": (_is_encoding, "the name of a text encoding, such as 'cp1252'"),
    **dict.fromkeys(("skip", "footer"), _LINES),
    **dict.fromkeys(("header", "units", "day_first"), _FLAG),
    "names": (_is_texts, "a list of column names"),
    "row_names": (lambda it: isinstance(it, str) and it, "a column's name"),
    "decimal": (lambda it: it in (".", ","), "'.' or ','"),
    "na": (lambda it: isinstance(it, str) or _is_texts(it), "a text or a list of texts"),
    "types": (lambda it: isinstance(it, Mapping), "a dict such as {'zip': 'text'}"),
    "sheet": (lambda it: type(it) in (str, int), "a name or a number"),
}


def checked(given: Mapping[str, Any]) -> ReadOptions:
    """These keyword arguments, without those that only repeat a default."""
    for name, value in given.items():
        if name not in _RULES:
            raise OgiveError(f"'{name}' is not an option. {did_you_mean(name, _RULES)}")
        is_valid, wanted = _RULES[name]
        if value is not None and not is_valid(value):
            raise OgiveError(f"{name}={value!r} must be {wanted}.")
    for column, kind in (given.get("types") or {}).items():
        check_choice(f"types['{column}']", kind, ("text", "number", "date"))
    defaults = {"quote": '"', "units": False}
    return cast(ReadOptions, {name: it for name, it in given.items() if it != defaults.get(name)})

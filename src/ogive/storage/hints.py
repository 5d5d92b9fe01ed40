"""Whether a decoded value is of the type that a field is annotated with."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

import numpy as np

Check: TypeAlias = Callable[[Any], bool]

# The usual class comes first, since abstract ones are slow to test.
_LENIENT = {float: (float, Real), int: (int, Integral), bool: (bool, np.bool_), Any: object}


def check_for(hint: Any) -> Check:
    """Records are judged by their class alone, since each was checked when it was built."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is None:
        classes: Any = _LENIENT.get(hint, hint)
        return lambda value: isinstance(value, classes)
    if origin in (Union, UnionType):
        first, rest = check_for(parts[0]), check_for(Union[parts[1:]])  # noqa: UP007
        return lambda value: first(value) or rest(value)
    if origin is Literal:
        return lambda value: isinstance(value, str | int | None) and value in parts
    items = _check_for_items(origin, parts)
    return lambda value: isinstance(value, origin) and items(value)


def _check_for_items(origin: Any, parts: tuple[Any, ...]) -> Check:
    if origin is np.ndarray:
        (scalar,) = get_args(parts[1])
        kind = object if scalar is Any else get_origin(scalar) or scalar
        return lambda array: issubclass(array.dtype.type, kind)
    if not issubclass(origin, Mapping | Sequence):
        return lambda _: True
    checks = [check_for(part) for part in parts if part is not ...]
    if issubclass(origin, Mapping):
        return lambda value: all(map(checks[0], value)) and all(map(checks[1], value.values()))
    if origin is tuple and parts[-1] is not ...:
        return lambda value: len(value) == len(checks) and all(map(operator.call, checks, value))
    return lambda value: all(map(checks[0], value))

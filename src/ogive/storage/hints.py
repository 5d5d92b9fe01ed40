"""Whether a decoded value is of the type that a field is annotated with."""

import operator
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

import numpy as np

type Check = Callable[[Any], bool]

# The usual class comes first, since abstract ones are slow to test.
_LENIENT = {float: (float, Real), int: (int, Integral), bool: (bool, np.bool_), Any: object}


def unaliased(hint: Any) -> Any:
    """What a `type` statement stands for, as `NDArray[np.float64]` does for an `ndarray`."""
    if isinstance(hint, TypeAliasType):
        return unaliased(hint.__value__)
    if isinstance(alias := get_origin(hint), TypeAliasType):
        return unaliased(alias.__value__[get_args(hint)])
    return hint


def check_for(hint: Any) -> Check:
    """Records are judged by their class alone, since each was checked when it was built."""
    hint = unaliased(hint)
    origin, parts = get_origin(hint), get_args(hint)
    if origin is None:
        classes: Any = _LENIENT.get(hint, hint)
        return lambda value: isinstance(value, classes)
    if origin is Union:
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
        return lambda value: (
            len(value) == len(checks) and all(map(operator.call, checks, value, strict=True))
        )
    return lambda value: all(map(checks[0], value))

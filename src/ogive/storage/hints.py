"""Whether a decoded value is of the type that a field is annotated with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

_LENIENT: dict[Any, Any] = {float: Real, int: Integral, bool: bool | np.bool_}


def conforms(value: Any, hint: Any) -> bool:
    """Records are judged by their class alone, since each was checked when it was built."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is None:
        return hint is Any or isinstance(value, _LENIENT.get(hint, hint))
    if origin in (Union, UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str | int | None) and value in parts
    return isinstance(value, origin) and _items_conform(value, origin, parts)


def _items_conform(value: Any, origin: Any, parts: tuple[Any, ...]) -> bool:
    if origin is np.ndarray:
        (scalar,) = get_args(parts[1])
        return scalar is Any or np.issubdtype(value.dtype, get_origin(scalar) or scalar)
    if issubclass(origin, Mapping):
        return all(conforms(k, parts[0]) and conforms(v, parts[1]) for k, v in value.items())
    if origin is tuple and parts[-1] is not ...:
        return len(value) == len(parts) and all(map(conforms, value, parts))
    return not issubclass(origin, Sequence) or all(conforms(item, parts[0]) for item in value)

"""The read-only mapping that `fit.coef` gives."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.errors import OgiveError, did_you_mean


class UnknownName(OgiveError, KeyError):
    """A name that a mapping lacks."""

    __str__ = OgiveError.__str__


class Coefficients(Mapping[str, Any]):
    """Values by R's coefficient names, in R's order. `np.asarray` gives the values alone.

    >>> import ogive as og
    >>> og.lm("dist ~ speed", og.datasets.load("cars")).coef
    {'(Intercept)': -17.579..., 'speed': 3.932...}
    """

    def __init__(self, names: Iterable[str], values: Floats) -> None:
        self._values = dict(zip(names, values.tolist(), strict=True))

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            raise UnknownName(f"There is no coefficient {name!r}. {did_you_mean(name, self)}")
        value = self._values[name]
        return np.array(value) if isinstance(value, list) else value

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(list(self._values.values()), dtype or float)

    def __repr__(self) -> str:
        return repr(self._values)

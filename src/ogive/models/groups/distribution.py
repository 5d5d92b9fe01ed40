"""The distributions of rows that belong to different fits, as one vector."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.distributions.base import Distribution


class Interleaved(Distribution):
    """Row i is row `places[i]` of `parts[owners[i]]`, or missing where its owner is -1."""

    def __init__(self, parts: Sequence[Distribution], owners: Integers, places: Integers) -> None:
        self._parts, self._owners, self._places = parts, owners, places

    @classmethod
    def of(cls, pieces: Sequence[tuple[Integers, Distribution]], size: int) -> Self:
        """From the positions of each distribution's rows among `size`."""
        owners, places = np.full(size, -1), np.zeros(size, np.intp)
        for owner, (rows, _) in enumerate(pieces):
            owners[rows], places[rows] = owner, np.arange(len(rows))
        return cls([part for _, part in pieces], owners, places)

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return any(part.discrete for part in self._parts[:1])

    @property
    def description(self) -> str:
        return f"{self._parts[0].description} by group" if self._parts else "Missing"

    def __len__(self) -> int:
        return len(self._owners)

    def _take(self, rows: Any) -> Self:
        return type(self)(self._parts, self._owners[rows], self._places[rows])

    def _pieces(self) -> Iterator[tuple[Integers, Distribution]]:
        order = np.argsort(self._owners, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self._owners[order])) + 1):
            if len(rows) and (owner := self._owners[rows[0]]) >= 0:
                yield rows, self._parts[owner][self._places[rows]]

    def _joined(self, count: int, work: Callable[[Distribution, Integers], Floats]) -> Floats:
        result = np.full((count, len(self)), np.nan)
        for rows, part in self._pieces():
            result[:, rows] = work(part, rows)
        return result

    def mean(self) -> Floats:
        return self._joined(1, lambda part, rows: part.mean())[0]

    def var(self) -> Floats:
        return self._joined(1, lambda part, rows: part.var())[0]

    def _evaluate(self, function: str, at: Floats) -> Floats:
        def work(part: Distribution, rows: Integers) -> Floats:
            return part._evaluate(function, at if at.shape[1] == 1 else at[:, rows])

        return self._joined(len(at), work)

    def _quantile(self, p: Floats) -> Floats:
        return self._evaluate("quantile", p)

    def _cdf(self, y: Floats) -> Floats:
        return self._evaluate("cdf", y)

    def _logpdf(self, y: Floats) -> Floats:
        return self._evaluate("logpdf", y)

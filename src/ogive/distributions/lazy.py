"""Distributions whose parameters are lazy arrays, as those for the rows of a Dask frame are."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ogive.data.lazy import by_rows, is_lazy, row_numbers
from ogive.distributions.base import Distribution, Seed
from ogive.errors import OgiveError


def distribution_of(build: Callable[..., Distribution], *parameters: Any) -> Distribution:
    """`build(*parameters)` or, if any of them is lazy, a distribution whose answers are too.

    A parameter is a single value, or an array whose first axis is the rows. Like a step, `build`
    must not refer to a fit or its data.
    """
    return LazyDistribution(build, parameters) if is_lazy(*parameters) else build(*parameters)


class LazyDistribution(Distribution):
    """Each chunk of rows builds its own distributions when an answer is computed."""

    def __init__(self, build: Callable[..., Distribution], parameters: tuple[Any, ...]) -> None:
        self._build, self._parameters = build, parameters
        self._rows = next(filter(is_lazy, parameters))
        self._specimen = build(*map(_missing_row, parameters))  # what is refused, is so at once

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self._specimen.discrete

    @property
    def description(self) -> str:
        return f"{self._specimen.description} (lazy)"

    def __len__(self) -> int:
        return len(self._rows)

    def compute(self) -> Distribution:
        """The same distributions in memory."""
        return self._build(*(np.asarray(p) if is_lazy(p) else p for p in self._parameters))

    def _take(self, rows: Any) -> Self:
        taken = (p[rows] if is_lazy(p) else p for p in self._parameters)
        return type(self)(self._build, tuple(taken))

    def _ask(self, question: Callable[..., Any], *per_row: Any) -> Any:
        build, count = self._build, len(self._parameters)
        for values in per_row:
            if not is_lazy(values) and np.size(values) not in (1, len(self)):
                raise OgiveError(
                    f"There are {np.size(values):,} values for {len(self):,} rows. "
                    "Give one number, or one value for each row."
                )
        return by_rows(
            lambda *chunks: question(build(*chunks[:count]), *chunks[count:]),
            *self._parameters,
            *per_row,
        )

    def mean(self) -> Any:
        return self._ask(lambda part: part.mean())

    def var(self) -> Any:
        return self._ask(lambda part: part.var())

    def quantile(self, p: Any) -> Any:
        return self._ask(lambda part: part.quantile(p))

    def quantile_by_row(self, p: Any) -> Any:
        return self._ask(lambda part, at: part.quantile_by_row(at), p)

    def cdf(self, y: Any) -> Any:
        return self._ask(lambda part, at: part.cdf(at), y)

    def logpdf(self, y: Any) -> Any:
        return self._ask(lambda part, at: part.logpdf(at), y)

    def crps(self, y: Any) -> Any:
        return self._ask(lambda part, at: part.crps(at), y)

    def _seeds(self, seed: Seed) -> Any:
        """A seed for each row, of which each chunk uses its first."""
        self._specimen.sample(0, seed)  # refuses a bad seed
        return row_numbers(self._rows) + int(np.random.default_rng(seed).integers(2**52))

    def sample(self, size: int = 1, seed: Seed = None) -> Any:
        return self._ask(lambda part, seeds: part.sample(size, _seed(seeds)), self._seeds(seed))

    def z_score(self, y: Any, seed: Seed = 0) -> Any:
        return self._ask(lambda part, at, s: part.z_score(at, _seed(s)), y, self._seeds(seed))

    def _quantile(self, *at: Any, **named: Any) -> Any:
        raise NotImplementedError("Each chunk answers the public methods for itself.")

    _cdf = _logpdf = _quantile


def _missing_row(parameter: Any) -> Any:
    return np.full((1, *parameter.shape[1:]), np.nan) if is_lazy(parameter) else parameter


def _seed(seeds: Any) -> int:
    return int(np.nan_to_num(seeds[0]))

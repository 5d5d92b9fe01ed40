"""Covariances and correlations, of pairs and of tables."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.threads import parallel_map
from ogive.description.inputs import Columns, blocks_of, labelled, slices
from ogive.errors import OgiveError, check_choice, listing, warn
from ogive.numerics.moments import moments

METHODS = ("pearson", "spearman", "kendall")
_USES = ("complete", "pairwise", "complete.obs", "pairwise.complete.obs")

Measure = Callable[[Sequence[Floats]], Floats]


def cov(x: Any, y: Any = None, *, use: str = "complete") -> Any:
    """Covariances, with divisor n - 1. Arguments and results are those of `cor`.

    >>> cov([1, 2, 3], [2, 4, 9])
    3.5
    """
    return _between(x, y, use, _covariances)


def cor(x: Any, y: Any = None, method: str = "pearson", *, use: str = "complete") -> Any:
    """Pearson's, Spearman's or Kendall's correlation.

    Two columns give a number. A table gives a labelled matrix of its columns of numbers, against
    those of `y` if that is given, and an array gives an array. `use="complete"` leaves out rows
    with any missing value, and `use="pairwise"` does so for each pair of columns apart.

    >>> cor([1, 2, 3, 4], [1, 3, 2, 4], method="spearman")
    0.8
    """
    check_choice("method", method, METHODS)
    return _between(x, y, use, partial(correlations, method=method), needs_spread=True)


def _between(x: Any, y: Any, use: str, measure: Measure, needs_spread: bool = False) -> Any:
    check_choice("use", use, _USES)
    left = Columns.of(x)
    if y is None and left.is_single:
        raise OgiveError("x is a single column. Give a second one as y, or a table as x.")
    right = left if y is None else Columns.of(y, "y")
    both = [left] if y is None else [left, right]
    values = [column for side in both for column in side.values]
    check_lengths(values[0], values[-1])
    rows, columns = range(len(left.values)), range(len(values))[-len(right.values) :]
    if use.startswith("pairwise") and any(np.isnan(column).any() for column in values):
        matrix = _pairwise(values, rows, columns, measure)
    else:
        values = complete(values)
        matrix = measure(values)[np.ix_(rows, columns)]
    if needs_spread and np.isnan(matrix).any():
        warn_of_constants(values, [name for side in both for name in side.names])
    if source := left.source or right.source:
        return labelled(matrix, "column", left.names, right.names, source.library)
    return float(matrix[0, 0]) if left.is_single and right.is_single else matrix


def check_lengths(x: Floats, y: Floats) -> None:
    if len(x) != len(y):
        raise OgiveError(f"x has {len(x):,} rows, but y has {len(y):,}. Give them equal lengths.")


def warn_of_constants(values: Sequence[Floats], names: Sequence[str]) -> None:
    summaries = (moments(blocks_of(column)) for column in values)
    constant = [name for name, it in zip(names, summaries, strict=True) if it.min == it.max]
    if constant:
        warn(f"There is no variation in {listing(constant)}, so its correlations are NaN.")


def complete(columns: Sequence[Floats]) -> list[Floats]:
    """The rows in which no column is missing."""
    gaps = [np.isnan(column) for column in columns if np.isnan(column.min(initial=0))]
    if not gaps:
        return list(columns)
    keep = ~np.any(gaps, axis=0)
    return [column[keep] for column in columns]


def _pairwise(values: list[Floats], rows: range, columns: range, measure: Measure) -> Floats:
    matrix = np.empty((len(values), len(values)))
    pairs = combinations_with_replacement(rows, 2) if rows == columns else product(rows, columns)
    for one, other in pairs:
        pair = complete([values[one], values[other]])
        matrix[one, other] = matrix[other, one] = measure(pair)[0, 1]
    return matrix[np.ix_(rows, columns)]


def _mean(column: Floats) -> float:
    """Exact for a constant column, which rounding would otherwise give some variance."""
    if column[0] == column[-1] and (column == column[0]).all():
        return column[0]
    with np.errstate(invalid="ignore", over="ignore"):
        return float(column.mean())


def _covariances(columns: Sequence[Floats]) -> Floats:
    size = len(columns[0])
    if size < 2:
        return np.full((len(columns), len(columns)), np.nan)
    means = [_mean(column) for column in columns]

    def products(rows: slice) -> tuple[Floats, Floats]:
        centred = np.empty((len(columns), len(columns[0][rows])))
        with np.errstate(invalid="ignore", over="ignore"):
            for column, mean, out in zip(columns, means, centred, strict=True):
                np.subtract(column[rows], mean, out=out)
            return centred @ centred.T, centred.sum(axis=1)

    cross, sums = slices(size).reduce(products)
    # The sums hold the rounding error of the means.
    return (cross - np.outer(sums, sums) / size) / (size - 1)


def correlations(columns: Sequence[Floats], method: str) -> Floats:
    """The correlation matrix of columns that have no missing values."""
    if method == "kendall":
        return _pairwise(list(columns), range(len(columns)), range(len(columns)), _kendall)
    if method == "spearman":
        columns = list(parallel_map(_ranks, columns))
    covariances = _covariances(columns)
    spread = np.sqrt(covariances.diagonal())
    with np.errstate(divide="ignore", invalid="ignore"):
        matrix = (covariances / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(matrix, np.where(spread > 0, 1.0, np.nan))
    return matrix


def _ranks(values: Floats) -> Floats:
    from scipy.stats import rankdata

    return rankdata(values)


def _kendall(pair: Sequence[Floats]) -> Floats:
    from scipy.stats import kendalltau

    if len(pair[0]) < 2 or any(column.min() == column.max() for column in pair):
        return np.full((2, 2), math.nan)
    return np.full((2, 2), 1.0 if pair[0] is pair[1] else kendalltau(*pair).statistic)

"""Covariances and correlations, of pairs and of tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress
from math import inf, nan, sqrt
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import restarting
from ogive.description.covariances import covariances, pairwise
from ogive.description.inputs import Columns, labelled
from ogive.errors import OgiveError, check_choice, listing, warn

METHODS = ("pearson", "spearman", "kendall")
_USES = ("complete", "pairwise", "complete.obs", "pairwise.complete.obs")


@restarting
def cov(x: Any, y: Any = None, method: str = "pearson", *, use: str = "complete") -> Any:
    """Covariances, with divisor n - 1. Arguments and results are those of `cor`.

    >>> cov([1, 2, 3], [2, 4, 9])
    3.5
    """
    return _between(x, y, method, use, scaled=False)


@restarting
def cor(x: Any, y: Any = None, method: str = "pearson", *, use: str = "complete") -> Any:
    """Pearson's, Spearman's or Kendall's correlation.

    Two columns give a number. A table gives a labelled matrix of its columns of numbers, against
    those of `y` if that is given, and an array gives an array. `use="complete"` leaves out rows
    with any missing value, and `use="pairwise"` does so for each pair of columns apart.

    >>> cor([1, 2, 3, 4], [1, 3, 2, 4], method="spearman")
    0.8
    """
    return _between(x, y, method, use, scaled=True)


def _between(x: Any, y: Any, method: str, use: str, scaled: bool) -> Any:
    check_choice("method", method, METHODS)
    check_choice("use", use, _USES)
    if isinstance(y, str) and y in METHODS:
        raise OgiveError(f'The second argument is y, for more columns. Write method="{y}".')
    left = right = both = Columns.of(x)
    if y is not None:
        right = Columns.of(y, "y")
        values = [*left.values("cor() or cov() with y"), *right.values("cor() or cov() with y")]
        check_lengths(values[0], values[-1])
        both = Columns(left.names + right.names, values)
    elif left.is_single:
        raise OgiveError("x is a single column. Give a second one as y, or a table as x.")
    if left.is_single and right.is_single:
        return pair_correlation(both, method) if scaled else float(covariances(both, method)[0, 1])
    wanted = slice(len(left.names)), slice(-len(right.names), None)
    matrix, variances = _matrices(both, wanted, method, use)
    if scaled:
        matrix = _scaled(matrix, variances)
        if (is_constant := (variances == 0).any(axis=1)).any():
            _warn_of_constants(compress(both.names, is_constant))
    if source := left.source or right.source:
        return labelled(matrix[wanted], "column", left.names, right.names, source.library)
    return matrix[wanted]


def check_lengths(x: Floats, y: Floats) -> None:
    if len(x) != len(y):
        raise OgiveError(f"x has {len(x):,} rows, but y has {len(y):,}. Give them equal lengths.")


def pair_correlation(pair: Columns, method: str) -> float:
    """That of two columns, on the rows in which neither is missing."""
    (xx, xy), (_, yy) = covariances(pair, method).tolist()
    if xx == 0 or yy == 0:
        _warn_of_constants(compress(pair.names, (xx == 0, yy == 0)))
    spread = sqrt(xx) * sqrt(yy)
    return max(-1.0, min(xy / spread, 1.0)) if 0 < spread < inf else nan


def correlations(columns: Sequence[Floats], method: str) -> Floats:
    """The correlation matrix of some columns, on the rows in which none is missing."""
    return _scaled(*_of_complete_rows(Columns.unnamed(list(columns)), method))


def _matrices(
    columns: Columns, wanted: tuple[slice, slice], method: str, use: str
) -> tuple[Floats, Floats]:
    """The covariances, and in row i the variance of column i that goes with each."""
    if use.startswith("pairwise"):
        values = columns.values('use="pairwise"')
        if any(np.isnan(column).any() for column in values):
            return pairwise(values, wanted, method)
        columns = Columns.unnamed(values)
    return _of_complete_rows(columns, method)


def _of_complete_rows(columns: Columns, method: str) -> tuple[Floats, Floats]:
    matrix = covariances(columns, method)
    return matrix, np.broadcast_to(matrix.diagonal()[:, None], matrix.shape)


def _scaled(matrix: Floats, variances: Floats) -> Floats:
    spread = np.sqrt(np.where((variances > 0) & (variances < inf), variances, nan))
    matrix = (matrix / (spread * spread.T)).clip(-1, 1)
    np.fill_diagonal(matrix, spread.diagonal() / spread.diagonal())
    return matrix


def _warn_of_constants(names: Iterable[str]) -> None:
    warn(f"There is no variation in {listing(names)}, so its correlations are NaN.")

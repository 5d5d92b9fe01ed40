"""Covariances and correlations, of pairs and of tables."""

from collections.abc import Sequence
from itertools import compress
from math import copysign, frexp, inf, nan, sqrt
from typing import Any

import numpy as np

from ogive.data.columns import Floats, Mask
from ogive.data.sources import restarting
from ogive.description.covariances import covariances, pairwise
from ogive.description.inputs import Columns, labelled
from ogive.errors import OgiveError, check_choice, listing, warn
from ogive.numerics.moments import moments

METHODS = ("pearson", "spearman", "kendall")
_USES = ("complete", "pairwise", "complete.obs", "pairwise.complete.obs")
# Variances between these have lost nothing to underflow or overflow.
_TINY, _HUGE = 1e-280, 1e280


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
    if scaled:
        matrix, is_constant = _correlations(both, wanted, method, use)
        _warn_of_constants(both.names, is_constant.tolist())
    else:
        matrix = _covariances(both, wanted, method, use)[0]
    if source := left.source or right.source:
        return labelled(matrix[wanted], "column", left.names, right.names, source.library)
    return matrix[wanted]


def check_lengths(x: Floats, y: Floats) -> None:
    if len(x) != len(y):
        raise OgiveError(f"x has {len(x):,} rows, but y has {len(y):,}. Give them equal lengths.")


def pair_correlation(pair: Columns, method: str) -> float:
    """That of two columns, on the rows in which neither is missing."""
    (xx, xy), (_, yy) = covariances(pair, method).tolist()
    if not (_TINY < xx < _HUGE and _TINY < yy < _HUGE) and (rescaled := _rescaled(pair)):
        return pair_correlation(rescaled, method)
    return standardised(xy, xx, yy, pair.names)


def standardised(xy: float, xx: float, yy: float, names: list[str]) -> float:
    """A covariance over the standard deviations of its two columns."""
    _warn_of_constants(names, [xx == 0, yy == 0])
    spread = sqrt(xx) * sqrt(yy)
    if not 0 < spread < inf:
        return nan
    return copysign(1, xy) if abs(xy) == xx == yy else max(-1.0, min(xy / spread, 1.0))


def correlations(columns: Sequence[Floats], method: str) -> Floats:
    """The correlation matrix of some columns, on the rows in which none is missing."""
    return _correlations(Columns.unnamed(columns), (slice(None),) * 2, method, "complete")[0]


def _covariances(
    columns: Columns, wanted: tuple[slice, slice], method: str, use: str
) -> tuple[Floats, Floats]:
    """The covariances, and in row i the variance of column i: for each of them, or for all."""
    if use.startswith("pairwise"):
        values = columns.values('use="pairwise"')
        if any(np.isnan(column).any() for column in values):
            return pairwise(values, wanted, method)
        columns = Columns.unnamed(values)
    matrix = covariances(columns, method)
    return matrix, matrix.diagonal()[:, None]


def _correlations(
    columns: Columns, wanted: tuple[slice, slice], method: str, use: str
) -> tuple[Floats, Mask]:
    """The correlations, and which columns do not vary."""
    matrix, variances = _covariances(columns, wanted, method, use)
    if not _TINY < variances.min() <= variances.max() < _HUGE and (rescaled := _rescaled(columns)):
        return _correlations(rescaled, wanted, method, use)
    spread = np.sqrt(np.where((variances > 0) & (variances < inf), variances, nan))
    matrix = (matrix / (spread * spread.T)).clip(-1, 1)
    np.fill_diagonal(matrix, matrix.diagonal().round())
    return matrix, (variances == 0).any(axis=1)


def _rescaled(columns: Columns) -> Columns | None:
    """If the squares of some would overflow or vanish, the columns in units near their sizes."""
    powers = [frexp(max(-found.min, found.max))[1] for found in columns.each(moments)]
    if max(map(abs, powers)) < 400:
        return None
    values = columns.values("cor() of numbers beyond 1e120, or within 1e-120 of 0,")
    return Columns(columns.names, [np.ldexp(it, -k) for it, k in zip(values, powers, strict=True)])


def _warn_of_constants(names: list[str], is_constant: list[bool]) -> None:
    if any(is_constant):
        constants = listing(compress(names, is_constant))
        warn(f"There is no variation in {constants}, so its correlations are NaN.")

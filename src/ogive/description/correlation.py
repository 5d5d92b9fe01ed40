"""Covariances and correlations, of pairs and of tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, compress, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ogive.data.columns import Floats, Mask
from ogive.data.sources import restarting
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
    left = right = both = Columns.of(x)
    if y is not None:
        right = Columns.of(y, "y")
        values = [*left.values("cor() or cov() with y"), *right.values("cor() or cov() with y")]
        check_lengths(values[0], values[-1])
        both = Columns(left.names + right.names, values)
    elif left.is_single:
        raise OgiveError("x is a single column. Give a second one as y, or a table as x.")
    rows, columns = slice(len(left.names)), slice(-len(right.names), None)
    if use.startswith("pairwise"):
        both = Columns(both.names, both.values('use="pairwise"'))
    if use.startswith("pairwise") and any(np.isnan(column).any() for column in both.values()):
        matrix, is_constant = _pairwise(both.values(), rows, columns, method, scaled)
    else:
        covariances = _covariances(both, method)
        matrix = (_scaled(covariances) if scaled else covariances)[rows, columns]
        is_constant = covariances.diagonal() == 0
    if scaled and is_constant.any():
        warn_of_constants(compress(both.names, is_constant))
    if source := left.source or right.source:
        return labelled(matrix, "column", left.names, right.names, source.library)
    return float(matrix[0, 0]) if left.is_single and right.is_single else matrix


def check_lengths(x: Floats, y: Floats) -> None:
    if len(x) != len(y):
        raise OgiveError(f"x has {len(x):,} rows, but y has {len(y):,}. Give them equal lengths.")


def warn_of_constants(names: Iterable[str]) -> None:
    warn(f"There is no variation in {listing(names)}, so its correlations are NaN.")


def complete(columns: Sequence[Floats]) -> list[Floats]:
    """The rows in which no column is missing."""
    gaps = [np.isnan(column) for column in columns if np.isnan(column.min(initial=0))]
    if not gaps:
        return list(columns)
    keep = ~np.any(gaps, axis=0)
    return [column[keep] for column in columns]


def correlations(columns: Sequence[Floats], method: str) -> Floats:
    """The correlation matrix of some columns, on the rows in which none is missing."""
    return _scaled(_covariances(_unnamed(columns), method))


def _unnamed(columns: Sequence[Floats] | Floats) -> Columns:
    return Columns([""] * len(columns), list(columns))


def _pairwise(
    values: list[Floats], rows: slice, columns: slice, method: str, scaled: bool
) -> tuple[Floats, Mask]:
    """The matrix, and which columns do not vary in the rows of some pair."""
    is_constant = np.zeros(len(values), bool)
    places, matrix = range(len(values)), np.full((len(values), len(values)), np.nan)
    for one, other in {tuple(sorted(pair)) for pair in product(places[rows], places[columns])}:
        pair = _covariances(_unnamed([values[one], values[other]]), method)
        matrix[one, other] = matrix[other, one] = (_scaled(pair) if scaled else pair)[0, 1]
        is_constant[[one, other]] |= pair.diagonal() == 0
    return matrix[rows, columns], is_constant


def _scaled(covariances: Floats) -> Floats:
    variances = covariances.diagonal()
    spread = np.sqrt(np.where((variances > 0) & (variances < np.inf), variances, np.nan))
    matrix = (covariances / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(matrix, spread / spread)
    return matrix


def _covariances(columns: Columns, method: str) -> Floats:
    """On the complete rows. Only Pearson's can be summed over the blocks of a stream."""
    if method != "pearson":
        values = complete(columns.values(f'method="{method}"'))
        if method == "kendall" and len(values[0]) > 1:
            return _concordances(values)
        columns = _unnamed(pl.DataFrame(values).select(pl.all().rank()).to_numpy().T)
    with np.errstate(invalid="ignore", over="ignore"):
        size, _, _, products = columns.blocks().reduce(_Products.of, _Products.merge)
    return products / (size - 1 if size > 1 else np.nan)


class _Products(NamedTuple):
    """Sums of products about the means, which are held apart from a first row to keep digits."""

    size: int
    first: Floats
    means: Floats
    products: Floats

    @staticmethod
    def of(block: Mapping[int, Floats]) -> _Products:
        centred = np.array(complete(list(block.values())))
        size, first = centred.shape[1], centred[:, :1].sum(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            centred -= first[:, None]
            means = centred.sum(axis=1) / size
            centred -= means[:, None]
            if len(centred) > 2:
                return _Products(size, first, means, centred @ centred.T)
            # NumPy sums in pairs, which rounds less than BLAS does.
            return _Products(size, first, means, (centred[:, None] * centred).sum(axis=2))

    def merge(self, other: _Products) -> _Products:
        if not self.size or not other.size:
            return self if self.size else other
        size, gap = self.size + other.size, (other.first - self.first) + (other.means - self.means)
        products = self.products + other.products
        products += np.outer(gap, gap) * (self.size * other.size / size)
        return _Products(size, self.first, self.means + gap * (other.size / size), products)


def _concordances(columns: Sequence[Floats]) -> Floats:
    """Over ordered pairs of rows, the sums of the products of the signs of their differences."""
    from scipy.stats import kendalltau

    ties = [np.unique(column, return_counts=True)[1].astype(float) for column in columns]
    matrix = np.diag([len(columns[0]) ** 2 - counts @ counts for counts in ties])
    spread = np.sqrt(matrix.diagonal())
    for one, other in combinations(np.flatnonzero(spread).tolist(), 2):
        tau = kendalltau(columns[one], columns[other]).statistic
        matrix[one, other] = matrix[other, one] = tau * (spread[one] * spread[other])
    return matrix

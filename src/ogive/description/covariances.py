"""The sums behind covariances and correlations: on complete rows, or pair by pair."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import LocalBlocks, even_slices
from ogive.data.columns import Floats
from ogive.data.sources.base import block_rows
from ogive.data.threads import parallel_map
from ogive.description.inputs import Columns

_ROWS_WORTH_A_THREAD = 20_000


def complete(columns: Sequence[Floats]) -> list[Floats]:
    """The rows in which no column is missing."""
    gaps = [np.isnan(column) for column in columns if np.isnan(column.min(initial=0))]
    if not gaps:
        return list(columns)
    keep = ~np.any(gaps, axis=0)
    return [column[keep] for column in columns]


def covariances(columns: Columns, method: str) -> Floats:
    """On the complete rows. Only Pearson's can be summed over the blocks of a stream."""
    if method != "pearson":
        values = complete(columns.values(f'method="{method}"'))
        if method == "kendall" and len(values[0]) > 1:
            return _concordances(values)
        each = parallel_map if len(values[0]) > _ROWS_WORTH_A_THREAD else map
        columns = Columns.unnamed(list(each(_ranks, values)))
    size, _, _, products = columns.blocks().reduce(_Products.of, _Products.merge)
    return products / (size - 1 if size > 1 else np.nan)


def _ranks(values: Floats) -> Floats:
    """Tied values share the mean of their ranks."""
    counts, ranks = np.unique(values, return_counts=True)[1], np.empty(len(values))
    in_order = (counts.cumsum() - (counts - 1) / 2).repeat(counts)
    ranks[values.argsort()] = in_order  # faster than asking unique() for its inverse
    return ranks


class _Products(NamedTuple):
    """Sums of products about the means, which are held apart from a first row to keep digits."""

    size: int
    first: Floats
    means: Floats
    products: Floats

    @staticmethod
    @np.errstate(invalid="ignore", over="ignore")
    def of(block: Mapping[int, Floats]) -> _Products:
        centred = np.array(complete(list(block.values())))
        size, first = centred.shape[1], centred[:, :1].sum(axis=1)
        centred -= first[:, None]
        means = centred.sum(axis=1) / size
        centred -= means[:, None]
        if len(centred) != 2:
            return _Products(size, first, means, centred.dot(centred.T))
        # NumPy sums in pairs, which rounds less than BLAS does.
        x, y = centred
        across = (x * y).sum()
        xx, yy = np.square(centred, out=centred).sum(axis=1)
        return _Products(size, first, means, np.array([[xx, across], [across, yy]]))

    @np.errstate(invalid="ignore", over="ignore")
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


def pairwise(
    values: list[Floats], wanted: tuple[slice, slice], method: str
) -> tuple[Floats, Floats]:
    """The `wanted` covariances, and the variance of each column in the rows of each pair."""
    if method == "pearson":
        matrix, variances = _all_pairs_at_once(values)
    else:
        matrix, variances = np.full((2, len(values), len(values)), np.nan)
    is_left = np.zeros(matrix.shape, bool)
    is_left[wanted] = np.isnan(matrix[wanted])
    for one, other in np.argwhere(np.triu(is_left | is_left.T)).tolist():
        pair = covariances(Columns.unnamed([values[one], values[other]]), method)
        matrix[one, other] = matrix[other, one] = pair[0, 1]
        variances[one, other], variances[other, one] = pair.diagonal()
    return matrix, variances


@np.errstate(all="ignore")
def _all_pairs_at_once(values: list[Floats]) -> tuple[Floats, Floats]:
    """From sums about each column's own mean; NaN for a pair in which those would lose digits."""
    centres = np.array([np.nansum(v) / np.count_nonzero(v == v) for v in values])[:, None]

    def sums_of(rows: slice) -> Floats:
        x = np.array([column[rows] for column in values])
        is_missing = np.isnan(x)
        x, present = np.where(is_missing, 0, x - centres), 1.0 - is_missing
        pairs = ((present, present), (x, present), (x * x, present), (x, x))
        return np.array([left.dot(right.T) for left, right in pairs])

    parts = even_slices(len(values[0]), block_rows(len(values)))
    counts, sums, squares, products = LocalBlocks(parts).reduce(sums_of)
    own = squares - sums * sums / counts
    is_sound = (own > squares / 10) & (counts > 1)
    divisor = np.where(is_sound & is_sound.T, counts - 1, np.nan)
    return (products - sums * sums.T / counts) / divisor, own / divisor

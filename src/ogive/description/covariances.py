"""The sums behind covariances and correlations: on complete rows, or pair by pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.description.inputs import Columns, over_columns
from ogive.description.ranks import Ranks, concordances


def complete(columns: Sequence[Floats]) -> Floats:
    """A copy, as columns x rows, of the rows in which no column is missing."""
    stacked = np.array(columns)
    gaps = np.isnan(stacked)
    return stacked.compress(~gaps.any(axis=0), axis=1) if np.count_nonzero(gaps) else stacked


def ranked(columns: Floats) -> list[Ranks]:
    return over_columns(Ranks.of, list(columns), columns.shape[1])


def covariances(columns: Columns, method: str) -> Floats:
    """On the complete rows. Only Pearson's can be summed over the blocks of a stream."""
    if method != "pearson":
        return rank_covariances(ranked(complete(columns.values(f'method="{method}"'))), method)
    size, _, _, products = columns.blocks().reduce(_Products.of, _Products.merge)
    return products / (size - 1 if size > 1 else np.nan)


def rank_covariances(ranks: Sequence[Ranks], method: str) -> Floats:
    if method == "kendall" and len(ranks[0].values) > 1:
        return concordances(ranks)
    return covariances(Columns.unnamed([column.values for column in ranks]), "pearson")


class _Products(NamedTuple):
    """Sums of products about the means, which are held apart from a first row to keep digits."""

    size: int
    first: Floats
    means: Floats
    products: Floats

    @staticmethod
    @np.errstate(all="ignore")
    def of(block: list[Floats]) -> _Products:
        centred = complete(block)
        size, first = centred.shape[1], centred[:, :1].copy()
        centred -= first
        means = centred.sum(axis=1, keepdims=True) / size
        centred -= means
        if len(centred) != 2:
            return _Products(size, first, means, centred.dot(centred.T))
        x, y = centred[0], centred[1]  # for two, BLAS is faster and rounds less with vectors
        across = x.dot(y)
        return _Products(size, first, means, np.array([[x.dot(x), across], [across, y.dot(y)]]))

    @np.errstate(invalid="ignore", over="ignore")
    def merge(self, other: _Products) -> _Products:
        if not self.size or not other.size:
            return self if self.size else other
        size, gap = self.size + other.size, (other.first - self.first) + (other.means - self.means)
        products = self.products + other.products
        products += np.outer(gap, gap) * (self.size * other.size / size)
        return _Products(size, self.first, self.means + gap * (other.size / size), products)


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
    for one, other in np.argwhere(np.triu(is_left | is_left.T)).tolist() if is_left.any() else ():
        pair = covariances(Columns.unnamed([values[one], values[other]]), method)
        matrix[one, other] = matrix[other, one] = pair[0, 1]
        variances[one, other], variances[other, one] = pair.diagonal()
    return matrix, variances


@np.errstate(all="ignore")
def _all_pairs_at_once(values: list[Floats]) -> tuple[Floats, Floats]:
    """From sums about each column's rough mean; NaN for a pair in which those would lose digits."""
    some = np.array([column[:: len(column) // 1000 + 1] for column in values])
    centres = (np.nansum(some, axis=1) / (some == some).sum(axis=1))[:, None]

    def sums_of(block: list[Floats]) -> Floats:
        x = np.array(block)
        is_missing = np.isnan(x)
        x -= centres
        x[is_missing], present = 0, 1.0 - is_missing
        pairs = ((present, present), (x, present), (x * x, present), (x, x))
        return np.array([left.dot(right.T) for left, right in pairs])

    counts, sums, squares, products = Columns.unnamed(values).blocks().reduce(sums_of)
    own = squares - sums * sums / counts
    is_sound = (own > squares / 10) & (counts > 1)
    divisor = np.where(is_sound & is_sound.T, counts - 1, np.nan)
    return (products - sums * sums.T / counts) / divisor, own / divisor

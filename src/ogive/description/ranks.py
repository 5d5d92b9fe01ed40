"""Ranks, and the counts of agreeing pairs behind Kendall's correlation."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive.data.columns import Floats
from ogive.description.inputs import over_columns

_MOST_COMPARISONS = 2**16  # so many cost less than the rounds of merging that they save
_PART = 2**16  # values that are sorted by one thread, in its cache


class Ranks(NamedTuple):
    """Ranks from 1, of which equal values share the mean, and the size of each set of ties."""

    values: Floats
    ties: Floats

    @staticmethod
    def of(values: Floats) -> Ranks:
        order, ranks = values.argsort(), np.empty(len(values))
        if (runs := _runs(values.take(order))) is None:
            ranks[order] = np.arange(1.0, len(values) + 1)
            return Ranks(ranks, np.empty(0))
        ranks[order] = (runs.cumsum() - (runs - 1) / 2).repeat(runs)
        return Ranks(ranks, runs[runs > 1].astype(float))

    @property
    def tied_pairs(self) -> float:
        """Ordered pairs of different rows with equal values."""
        return float(self.ties.dot(self.ties - 1)) if len(self.ties) else 0.0


def _runs(ordered: NDArray[Any]) -> NDArray[np.intp] | None:
    """The lengths of the runs of equal values, or None if all values differ."""
    is_new = ordered[1:] != ordered[:-1]
    if np.count_nonzero(is_new) == len(is_new):
        return None
    ends = np.concatenate([[True], is_new, [True]]).nonzero()[0]
    return ends[1:] - ends[:-1]


def concordances(columns: Sequence[Ranks]) -> Floats:
    """Over ordered pairs of rows, the sums of the products of the signs of their differences."""
    size = len(columns[0].values)
    pairs, tied = size * (size - 1), [column.tied_pairs for column in columns]
    whole = [column.values.astype(np.int64) for column in columns]

    def concordance(places: tuple[int, int]) -> float:
        """With the rows in the order of one column, the other's falls disagree (Knight, 1966)."""
        one, other = places
        keys = whole[one] << 32 | whole[other]
        keys.sort()
        runs = _runs(keys) if tied[one] and tied[other] else None
        untied = pairs - tied[one] - tied[other] + (0 if runs is None else runs.dot(runs - 1))
        return untied - 4 * _inversions(keys.astype(np.uint32))

    matrix = np.diag(np.subtract(pairs, tied))
    places = list(combinations(range(len(columns)), 2))
    for (one, other), found in zip(places, over_columns(concordance, places, size), strict=True):
        matrix[one, other] = matrix[other, one] = found
    return matrix


def _inversions(values: NDArray[np.uint32]) -> int:
    """How many pairs of values, all below 2^31, are out of order: a merge sort by whole rounds."""
    size = len(values)
    keys = np.full(1 << (size - 1).bit_length(), 2**32 - 2, np.uint32)
    keys[:size] = values << 1  # the last bit will tell which half of a run a value came from
    parts = [keys[start : start + _PART] for start in range(0, size, _PART)]
    return sum(over_columns(_sort_part, parts, size)) + _merge(keys, _PART, size)


def _sort_part(keys: NDArray[np.uint32]) -> int:
    """Inversions within short runs are counted by comparing all pairs."""
    width = min(len(keys), max(_MOST_COMPARISONS // len(keys), 16))
    runs, place = keys.reshape(-1, width).T.copy(), np.arange(width)
    is_inverted = runs[:, None] > runs
    is_inverted &= (place[:, None] < place)[..., None]
    return int(np.count_nonzero(is_inverted)) + _merge(keys, width, len(keys))


def _merge(keys: NDArray[np.uint32], width: int, size: int) -> int:
    """Sort ever longer runs, from two of `width`, and count the inversions between their halves."""
    count = 0
    while width < size:
        runs = keys.reshape(-1, 2 * width)[: -(-size // (2 * width))]
        runs[:, width:] |= 1
        runs.sort()
        is_second = runs & 1
        runs ^= is_second
        # A value of the second half moves forward by one place for each value that it passes.
        places = int(is_second.sum(axis=0, dtype=np.uint32).dot(np.arange(2 * width)))
        count += len(runs) * (width * (3 * width - 1) // 2) - places
        width *= 2
    return count

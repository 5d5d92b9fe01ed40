"""Exact order statistics of any number of values, in bounded memory. NaN is skipped.

A single block is simply sorted. Otherwise a first pass keeps every k-th value of each sorted
block, which brackets each rank for certain, and a second pass gathers only the brackets.
"""

import math
from collections.abc import Sequence

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers

MARKS_A_BLOCK = 1024
_MOST_KEPT_BYTES = 2**27  # up to here, blocks in memory are sorted once for both passes


class Ordered:
    """The values of some blocks, as if they were sorted. There are `count` of them."""

    def __init__(self, blocks: Blocks[Floats]) -> None:
        if blocks.is_single:
            self._marks = blocks.first(_sorted)
            self.count = len(self._marks)
            return
        self._blocks = blocks.keep(_sorted, lambda values: values.nbytes, _MOST_KEPT_BYTES)
        marks, counts = zip(*self._blocks.results(_marked), strict=True)
        values = np.concatenate(marks)
        order = values.argsort()
        self._marks, self._at_least = values[order], np.concatenate(counts)[order].cumsum()
        self._slack = sum(int(part.max(initial=1)) - 1 for part in counts)
        self.count = int(self._at_least.max(initial=0))

    @np.errstate(invalid="ignore")
    def at(self, positions: Floats) -> Floats:
        """The values at ranks counted from 0, on a straight line between whole ranks."""
        if not self.count:
            return np.full(len(positions), np.nan)
        below = np.floor(positions)
        found = self._at_ranks(np.array([below, np.ceil(positions)]).astype(np.intp))
        low, high, part = found[0], found[1], positions - below
        return np.where(low == high, low, (1 - part) * low + part * high)

    def _at_ranks(self, ranks: Integers) -> Floats:
        if self.count == len(self._marks):
            return self._marks.take(ranks)
        flat = ranks.ravel()
        lows, highs = self._marks[self._at_least.searchsorted([flat - self._slack, flat + 1])]
        return _from_brackets(self._blocks, flat, lows, highs).reshape(ranks.shape)


def _sorted(values: Floats) -> Floats:
    ordered = np.sort(values)
    has_gaps = len(ordered) and math.isnan(ordered[-1])
    return ordered[: ordered.searchsorted(math.nan)] if has_gaps else ordered


def _marked(ordered: Floats) -> tuple[Floats, Integers]:
    """Some of the sorted values, and how many at or below it each of them stands for."""
    count = min(len(ordered), MARKS_A_BLOCK)
    ends = (np.arange(count) * (len(ordered) - 1) // max(count - 1, 1)).astype(np.int32)
    return ordered[ends], np.diff(ends, prepend=np.int32(-1))


def _from_brackets(blocks: Blocks[Floats], ranks: Integers, lows: Floats, highs: Floats) -> Floats:
    """Each rank's value lies in [low, high]. Values at the ends, often ties, are only counted."""
    edges = np.unique(np.concatenate([lows, highs]))
    is_open = np.zeros(len(edges), bool)  # whether the gap after an edge lies in some bracket
    for first, last in zip(edges.searchsorted(lows), edges.searchsorted(highs), strict=True):
        is_open[first:last] = True

    def step(ordered: Floats) -> tuple[Integers, Integers, Floats]:
        below, through = ordered.searchsorted(edges), ordered.searchsorted(edges, "right")
        inside = [ordered[through[gap] : below[gap + 1]] for gap in np.flatnonzero(is_open)]
        return below, through, np.concatenate([ordered[:0], *inside])

    belows, throughs, pieces = zip(*blocks.results(step), strict=True)
    through, inside = np.sum(throughs, axis=0), np.sort(np.concatenate(pieces))
    edge = np.sum(belows, axis=0).searchsorted(ranks, "right") - 1
    found, beyond = edges[edge], ranks >= through[edge]
    found[beyond] = inside[(inside.searchsorted(found, "right") + ranks - through[edge])[beyond]]
    return found


def quantiles(blocks: Blocks[Floats], probs: Sequence[float] | Floats) -> Floats:
    """Quantiles by linear interpolation between order statistics (R's default, type 7)."""
    ordered = Ordered(blocks)
    return ordered.at(np.multiply(probs, ordered.count - 1.0))

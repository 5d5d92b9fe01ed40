"""Exact order statistics of any number of values, in bounded memory. NaN is skipped.

Few values are simply gathered. Otherwise a first pass keeps every k-th value of each sorted
block, which brackets each rank for certain, and a second pass gathers only the brackets.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers
from ogive.numerics.moments import present

MARKS_A_BLOCK = 1024
_MOST_GATHERED = 2**17


class _Marks(NamedTuple):
    """Sorted values that each stand for `counts` values at or below them in their block."""

    values: Floats
    counts: Integers


def _mark(values: Floats, most: int) -> _Marks:
    ordered = np.sort(present(values))
    if len(ordered) <= most:
        return _Marks(ordered, np.ones(len(ordered), np.int32))
    ends = np.linspace(0, len(ordered) - 1, most).astype(np.int32)
    return _Marks(ordered[ends], np.diff(ends, prepend=np.int32(-1)))


def select(blocks: Blocks[Floats], ranks_of: Callable[[int], Any]) -> tuple[Floats, int]:
    """The values at the ranks `ranks_of(count)`, counted from 0, and the count."""
    most = _MOST_GATHERED if blocks.is_single else MARKS_A_BLOCK
    marks = list(blocks.results(lambda values: _mark(values, most)))
    counts = np.concatenate([mark.counts for mark in marks])
    values = np.concatenate([mark.values for mark in marks])
    count = int(counts.sum())
    ranks = np.asarray(ranks_of(count), np.intp)
    if count == 0:
        return np.full(ranks.shape, np.nan), 0
    if count == len(values):
        return (values if blocks.is_single else np.sort(values))[ranks], count
    order = np.argsort(values)
    at_least = np.cumsum(counts[order])
    slack = sum(int(mark.counts.max(initial=1)) - 1 for mark in marks)
    lows = values[order[np.searchsorted(at_least, ranks - slack)]]
    highs = values[order[np.searchsorted(at_least, ranks + 1)]]
    found = _from_brackets(blocks, ranks.ravel(), lows.ravel(), highs.ravel())
    return found.reshape(ranks.shape), count


def _from_brackets(blocks: Blocks[Floats], ranks: Integers, lows: Floats, highs: Floats) -> Floats:
    """Each rank's value lies in [low, high]. Values at the ends, often ties, are only counted."""
    edges = np.unique(np.concatenate([lows, highs]))
    is_open = np.zeros(len(edges), bool)  # whether the gap after an edge lies in some bracket
    for first, last in zip(edges.searchsorted(lows), edges.searchsorted(highs), strict=True):
        is_open[first:last] = True

    def step(values: Floats) -> tuple[Integers, Integers, Floats]:
        ordered = np.sort(present(values))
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
    shares = np.asarray(probs, np.float64)

    def neighbours(count: int) -> list[Floats]:
        return [np.floor(shares * (count - 1)), np.ceil(shares * (count - 1))]

    (low, high), count = select(blocks, neighbours)
    part = shares * (count - 1) % 1
    with np.errstate(invalid="ignore"):
        return np.where(low == high, low, (1 - part) * low + part * high)

"""Quantiles of the responses within a radius of each point.

As the window moves from each point to one nearby, rows enter and leave a binary tree over the
ranks of the responses. Each node holds the sum of the weights below it and of their squares,
worked out afresh from its children, so that nothing depends on the rows that have passed through.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers
from ogive.data.threads import get_threads, parallel_map
from ogive.errors import OgiveError
from ogive.numerics.jit import kernel
from ogive.solvers.local.ordering import put_back, sort_order, taken

_POINTS_WORTH_A_THREAD = 2000
# With several predictors, points are taken this many at a time, and share a search of the rows.
_TILE = 32
MOST_PAIRS = 10**13


@dataclass(frozen=True, eq=False)
class MovingWindow:
    """Rows in the order of their first predictor. Row `i` has the response `sorted_y[ranks[i]]`."""

    x: Floats
    w: Floats
    ranks: Integers
    sorted_y: Floats
    radius: float

    @staticmethod
    def of(x: Floats, y: Floats, w: Floats | None, radius: float) -> MovingWindow:
        if w is not None:
            x, y, w = x[:, w > 0], y[w > 0], w[w > 0] / w.max()
        rows = sort_order(x[0])
        x, y, w = taken(x, rows), taken(y, rows), np.ones(len(y)) if w is None else taken(w, rows)
        by_y = sort_order(y)
        return MovingWindow(x, w, put_back(np.arange(len(y)), by_y), taken(y, by_y), radius)

    def quantiles(self, points: Floats, taus: Floats, shifts: Floats) -> tuple[Floats, Floats]:
        """The quantiles (points x taus) and the number of rows in each window.

        Each tau is moved by its shift times the standard error of the share of rows below it.
        """
        count = points.shape[1]
        if len(points) > 1 and count * len(self.w) > MOST_PAIRS:
            raise OgiveError(
                f"With several predictors, {count:,} windows among {len(self.w):,} rows are past "
                f"the limit of {MOST_PAIRS:.0e} pairs. Predict on a grid of fewer points."
            )
        order, found = _tiled(points), np.empty((count, len(taus) + 1))
        rows = self._rows_near(points[0])

        def fill(part: slice) -> None:
            _slide(*rows, self.radius, taken(points, order[part]), taus, shifts, found[part])

        each = max(-(-count // get_threads()), _POINTS_WORTH_A_THREAD)
        list(parallel_map(fill, even_slices(count, each)))
        found = put_back(found, order)
        return found[:, :-1], found[:, -1]

    def _rows_near(self, values: Floats) -> tuple[Floats, Floats, Integers, Floats]:
        """The fields that hold rows: only those within reach, if that leaves most of them out."""
        low = self.x[0].searchsorted(values.min(initial=np.inf) - 2 * self.radius)
        high = self.x[0].searchsorted(values.max(initial=-np.inf) + 2 * self.radius, "right")
        if 4 * (high - low) > len(self.w):
            return self.x, self.w, self.ranks, self.sorted_y
        ranks, renumbered = np.unique(self.ranks[low:high], return_inverse=True)
        return self.x[:, low:high].copy(), self.w[low:high], renumbered, self.sorted_y[ranks]

    def sizes(self, step: int = 1) -> Floats:
        """The number of rows in the window of every `step`-th row."""
        return self.quantiles(self.x[:, ::step], np.empty(0), np.empty(0))[1]


def _tiled(points: Floats) -> Integers:
    """An order in which each tile of points is compact: slabs along each axis in turn."""
    order, slab = sort_order(points[0]), max(-(-points.shape[1] // _TILE), 1)
    for axis in range(1, len(points)):
        slab = round(slab ** (1 - 1 / (len(points) - axis + 1)))
        slabs = np.arange(len(order)) // (slab * _TILE)
        # Every other slab runs backwards, so that each starts where the last one ended.
        order = order[np.lexsort((points[axis, order] * (1 - slabs % 2 * 2), slabs))]
    return order


@kernel
def _sum_again(tree: Floats, leaves: Integers, count: int) -> None:
    """Bring the nodes above `count` changed leaves up to date, a level at a time."""
    size, height = len(tree) // 4, 1
    while size and count:
        for k in range(min(size, count)):
            node = np.uint64(size + k if size <= count else leaves[k] >> height)
            left, right = node + node, node + node + np.uint64(1)
            tree[node, 0] = tree[left, 0] + tree[right, 0]
            tree[node, 1] = tree[left, 1] + tree[right, 1]
        size, height = size // 2, height + 1


@kernel
def _quantile(tree: Floats, sorted_y: Floats, p: float) -> float:
    """The mean response over a stretch of weight as long as that of one effective row.

    With equal weights the stretch overlaps two neighbours, and this is R's quantile of type 7.
    """
    leaves, width = len(tree) // 2, tree[1, 1] / tree[1, 0]
    skip, wanted, node, first, total = p * (tree[1, 0] - width), width, 1, np.nan, 0.0
    while node:
        while node < leaves:
            node *= 2
            if skip >= tree[node, 0] and tree[node + 1, 0] > 0:
                skip -= tree[node, 0]
                node += 1
        first = sorted_y[node - leaves] if np.isnan(first) else first
        share = min(tree[node, 0] - skip, wanted)
        total += share * (sorted_y[node - leaves] - first)
        skip, wanted = 0.0, wanted - share
        if wanted <= 0:
            break
        while node and (node & 1 or tree[node + 1, 0] == 0):
            node >>= 1
        node += node > 0
    return first + total / width


@kernel
def _first_beyond(x: Floats, row: int, centre: float, offset: float) -> int:
    """Walk from a row to the first whose first predictor is more than `offset` past `centre`."""
    while row and x[0, row - 1] - centre > offset:
        row -= 1
    while row < x.shape[1] and x[0, row] - centre <= offset:
        row += 1
    return row


@kernel
def _slide(  # noqa: C901 (each helper would add to the time of a first call)
    x: Floats, w: Floats, ranks: Integers, sorted_y: Floats, radius: float, points: Floats,
    taus: Floats, shifts: Floats, results: Floats,
) -> None:  # fmt: skip
    """For points in the order of `_tiled`, write the quantiles and then the window's size."""
    dimensions, tile, leaves = len(x), _TILE if len(x) > 1 else 1, 1
    while leaves < len(w) and len(taus):
        leaves *= 2
    tree, inside = np.zeros((2 * leaves, 2)), np.zeros(len(w), np.bool_)
    doubtful, box = np.empty(len(w), np.int64), np.empty((2, dimensions))
    changed, low, high, count = np.empty(len(w), np.int64), 0, 0, 0
    for start in range(0, points.shape[1], tile):
        stop = min(start + tile, points.shape[1])
        for axis in range(dimensions):
            box[0, axis] = box[1, axis] = points[axis, start]
            for i in range(start, stop):
                box[0, axis] = min(box[0, axis], points[axis, i])
                box[1, axis] = max(box[1, axis], points[axis, i])
        was_low, was_high = low, high
        low = _first_beyond(x, low, box[0, 0], -radius)
        high = _first_beyond(x, high, box[1, 0], np.nextafter(radius, 0))
        first, last = min(low, was_low), max(high, was_high)
        # With one predictor, only the rows at the two ends can have changed sides.
        ends = (low, max(low, was_high)) if dimensions == 1 else (last, last)
        doubts = 0
        for begin, end in ((first, ends[0]), (ends[1], last)):
            for row in range(begin, end):
                nearest = farthest = 0.0
                for axis in range(dimensions):
                    below, above = box[0, axis] - x[axis, row], x[axis, row] - box[1, axis]
                    nearest += max(below, above, 0.0) ** 2
                    farthest += min(below, above) ** 2
                if inside[row] != (np.sqrt(farthest if inside[row] else nearest) < radius):
                    doubtful[doubts] = row
                    doubts += 1
        for i in range(start, stop):
            changes = 0
            for row in doubtful[:doubts]:
                squares = 0.0
                for axis in range(dimensions):
                    squares += (x[axis, row] - points[axis, i]) ** 2
                if inside[row] != (np.sqrt(squares) < radius):
                    inside[row] = not inside[row]
                    count += 1 if inside[row] else -1
                    if len(taus):
                        leaf, weight = leaves + ranks[row], w[row] * inside[row]
                        tree[leaf, 0], tree[leaf, 1], changed[changes] = weight, weight**2, leaf
                        changes += 1
            _sum_again(tree, changed, changes)
            results[i, -1] = count
            for k in range(len(taus)):
                error = np.sqrt(taus[k] * (1 - taus[k]) * tree[1, 1]) / tree[1, 0]
                p = taus[k] + shifts[k] * error
                if i and not changes:
                    results[i, k] = results[i - 1, k]
                else:
                    results[i, k] = _quantile(tree, sorted_y, p) if 0 <= p <= 1 else p * np.inf

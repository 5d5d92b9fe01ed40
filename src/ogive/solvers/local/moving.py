"""Quantiles of the responses within a radius of each point.

As the window moves from each point to one nearby, rows enter and leave a binary tree over the
ranks of the responses. Each node holds the sum of the weights below it and of their squares,
worked out afresh from its children, so that nothing depends on the rows that have passed through.
"""

import math
from dataclasses import dataclass

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers, Mask
from ogive.data.cpus import get_threads
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError
from ogive.numerics.jit import kernel
from ogive.solvers.local.ordering import put_back, sort_order, taken

_POINTS_WORTH_A_THREAD = 2000
# With several predictors, a tile of this many points shares a search of the rows.
_TILE = 16
# Slabs of points are as wide as a cube of this many: narrower ones would space them out more.
_CUBE = 6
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
        rows, limit = self._rows_near(points[0]), _least_square_beyond(self.radius)

        def fill(part: slice) -> None:
            _slide(*rows, limit, taken(points, order[part]), taus, shifts, found[part])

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


def _least_square_beyond(radius: float) -> float:
    """A squared distance is below this just when its rounded root is below the radius."""
    square = max(radius * radius, math.ulp(0))
    while math.sqrt(math.nextafter(square, 0)) >= radius:
        square = math.nextafter(square, 0)
    return square


def _tiled(points: Floats) -> Integers:
    """An order in which each point is near the last: slabs along each axis in turn."""
    order, slab = sort_order(points[0]), max(-(-points.shape[1] // _CUBE), 1)
    for axis in range(1, len(points)):
        slab = round(slab ** (1 - 1 / (len(points) - axis + 1)))
        slabs = np.arange(len(order)) // (slab * _CUBE)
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
def _find_doubtful(
    x: Floats, points: Floats, limit: float, inside: Mask, rows: Integers, doubtful: Integers
) -> int:
    """Write those of the rows that may enter or leave the window at some point; say how many."""
    low, high, count = np.full(len(x), np.inf), np.full(len(x), -np.inf), 0
    for axis in range(len(x)):
        for value in points[axis]:
            low[axis], high[axis] = min(low[axis], value), max(high[axis], value)
    for row in rows:
        nearest = farthest = 0.0
        for axis in range(len(x)):
            value = x[axis, np.uint64(row)]
            below, above = low[axis] - value, value - high[axis]
            nearest += max(below, above, 0.0) ** 2
            farthest += min(below, above) ** 2
        doubtful[count] = row
        count += farthest >= limit if inside[np.uint64(row)] else nearest < limit
    return count


@kernel
def _slide(  # noqa: C901 (a call for each point would cost more than its work)
    x: Floats, w: Floats, ranks: Integers, sorted_y: Floats, limit: float, points: Floats,
    taus: Floats, shifts: Floats, results: Floats,
) -> None:  # fmt: skip
    """For points in the order of `_tiled`, write the quantiles and then the window's size."""
    on_line, leaves, levels = len(x) == 1, 1, 1
    while leaves < len(w) and len(taus):
        leaves *= 2
    while not on_line and _TILE << 2 * levels < points.shape[1]:
        levels += 1
    tree, inside = np.zeros((2 * leaves, 2)), np.zeros(len(w), np.bool_)
    # Tiles nest by fours, and the rows in doubt for one are sought among those for the next.
    doubtful, counts = np.empty((levels + 1, len(w)), np.int64), np.full(levels + 1, len(w))
    for row in range(len(w)):
        doubtful[levels, row] = row
    near, squares, changed = np.empty(x.shape), np.empty(len(w)), np.empty(len(w), np.int64)
    rows, was_inside = doubtful[0], np.empty(len(w), np.bool_)
    step, low, high, size = 1 if on_line else _TILE, 0, 0, 0
    for start in range(0, points.shape[1], step):
        if on_line:  # the window is the rows from `low` to `high`, and it only moves up
            centre, doubts = points[0, start], 0
            while low < len(w) and x[0, low] < centre and (x[0, low] - centre) ** 2 >= limit:
                rows[doubts], doubts, low = low, doubts + (low < high), low + 1
            high = max(low, high)
            while high < len(w) and (x[0, high] - centre) ** 2 < limit:
                rows[doubts], doubts, high = high, doubts + 1, high + 1
        else:
            for level in range(levels - 1, -1, -1):
                length = _TILE << 2 * level
                if start % length == 0:
                    tile = points[:, start : start + length]
                    among = doubtful[level + 1, : counts[level + 1]]
                    counts[level] = _find_doubtful(x, tile, limit, inside, among, doubtful[level])
            doubts = counts[0]
        for k in range(doubts):
            was_inside[k] = inside[rows[k]]
            for axis in range(len(x)):
                near[axis, k] = x[axis, rows[k]]
        for i in range(start, min(start + step, points.shape[1])):
            for axis in range(len(x)):
                centre = points[axis, i]
                for k in range(doubts):
                    squares[k] = (squares[k] if axis else 0.0) + (near[axis, k] - centre) ** 2
            changes = 0
            for k in range(doubts):
                changed[np.uint64(changes)] = k
                changes += was_inside[k] != (squares[k] < limit)
            for change in range(changes):
                k = changed[change]
                was_inside[k] = inside[rows[k]] = enters = not was_inside[k]
                size += 1 if enters else -1
                if len(taus):
                    leaf, weight = leaves + ranks[rows[k]], w[rows[k]] * enters
                    tree[leaf, 0], tree[leaf, 1], changed[change] = weight, weight**2, leaf
            _sum_again(tree, changed, changes)
            results[i, -1] = size
            for k in range(len(taus)):
                error = np.sqrt(taus[k] * (1 - taus[k]) * tree[1, 1]) / tree[1, 0]
                p = taus[k] + shifts[k] * error
                if i and not changes:
                    results[i, k] = results[i - 1, k]
                else:
                    results[i, k] = _quantile(tree, sorted_y, p) if 0 <= p <= 1 else p * np.inf

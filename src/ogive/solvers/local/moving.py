"""Quantiles of the responses within a radius of each point.

As the window slides along the first predictor, rows enter and leave a binary tree over the ranks
of the responses. Each node holds the sum of the weights below it and of their squares, worked
out afresh from its children, so that nothing depends on the rows that have passed through.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.threads import get_threads, parallel_map
from ogive.numerics.jit import kernel
from ogive.solvers.local.ordering import sort_order

_POINTS_WORTH_A_THREAD = 5000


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
        w = np.ones(len(y)) if w is None else w / w.max()
        rows = np.flatnonzero(w)
        rows = rows[sort_order(x[0, rows])]
        by_y, ranks = sort_order(y[rows]), np.empty(len(rows), np.int64)
        ranks[by_y] = np.arange(len(rows))
        return MovingWindow(x.take(rows, axis=1), w[rows], ranks, y[rows[by_y]], radius)

    def quantiles(self, points: Floats, taus: Floats, shifts: Floats) -> tuple[Floats, Floats]:
        """The quantiles (points x taus) and the number of rows in each window.

        Each tau is moved by its shift times the standard error of the share of rows below it.
        """
        order = sort_order(points[0])
        found = np.empty((len(order), len(taus) + 1))

        def fill(part: Integers) -> None:
            results = np.empty((len(part), len(taus) + 1))
            rows = (self.x, self.w, self.ranks, self.sorted_y)
            _slide(*rows, self.radius, points.take(part, axis=1), taus, shifts, results)
            found[part] = results

        tasks = min(get_threads(), len(order) // _POINTS_WORTH_A_THREAD + 1)
        list(parallel_map(fill, np.array_split(order, tasks)))
        return found[:, :-1], found[:, -1]


@kernel
def _set_weight(tree: Floats, node: int, weight: float) -> None:
    tree[node, 0], tree[node, 1] = weight, weight * weight
    while node > 1:
        node >>= 1
        tree[node, 0] = tree[2 * node, 0] + tree[2 * node + 1, 0]
        tree[node, 1] = tree[2 * node, 1] + tree[2 * node + 1, 1]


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
def _slide(  # noqa: C901 (each helper would add to the time of a first call)
    x: Floats, w: Floats, ranks: Integers, sorted_y: Floats, radius: float, points: Floats,
    taus: Floats, shifts: Floats, results: Floats,
) -> None:  # fmt: skip
    """For points sorted by their first predictor, write the quantiles and then the window's size."""
    leaves = 1
    while leaves < len(w):
        leaves *= 2
    tree, inside = np.zeros((2 * leaves, 2)), np.zeros(len(w), np.bool_)
    low = high = count = 0
    for i in range(points.shape[1]):
        was_low, was_high, changed = low, high, i == 0
        while high < len(w) and x[0, high] - points[0, i] < radius:
            high += 1
        while low < high and points[0, i] - x[0, low] >= radius:
            low += 1
        # With one predictor, only the rows at the two ends can have changed sides.
        for start, stop in ((was_low, low), (max(low, was_high) if len(x) == 1 else low, high)):
            for row in range(start, stop):
                squares = 0.0
                for axis in range(len(x) if len(x) > 1 else 0):
                    squares += (x[axis, row] - points[axis, i]) ** 2
                if inside[row] != (row >= low and np.sqrt(squares) < radius):
                    inside[row], changed = not inside[row], True
                    count += 1 if inside[row] else -1
                    _set_weight(tree, leaves + ranks[row], w[row] * inside[row])
        results[i, -1] = count
        for k in range(len(taus)):
            p = taus[k] + shifts[k] * np.sqrt(taus[k] * (1 - taus[k]) * tree[1, 1]) / tree[1, 0]
            if not changed:
                results[i, k] = results[i - 1, k]
            else:
                results[i, k] = _quantile(tree, sorted_y, p) if 0 <= p <= 1 else p * np.inf

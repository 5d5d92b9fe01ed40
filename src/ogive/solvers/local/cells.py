"""The k-d tree of Cleveland and Grosse (1991), and interpolation between its vertices."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map
from ogive.solvers.local.cell_kernels import blend, cut_cells

# A cell is cut while it holds more than this share of a neighbourhood's rows.
CELL_SHARE = 0.2
_MARGIN = 0.005
# R stops at as many cells, or vertices, as there are rows, or at this many if that is more.
_LEAST_ROOM = 200
_POINTS_A_TASK = 1 << 16


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells in breadth-first order. A leaf has axis -1; `lower + 1` is a cell's upper half.

    Bit `a` of a corner's number says whether it lies on the upper side along axis `a`.
    """

    axes: Integers
    cuts: Floats
    lower: Integers
    corners: Integers
    vertices: Floats

    def interpolate(self, values: Floats, points: Floats) -> Floats:
        """The surface through each vertex's value and slopes (a row of `values`)."""
        points, surface = np.require(points, float, "CW"), np.empty(points.shape[1])

        def fill(start: int) -> None:
            self._blend(points, start, values, surface[start : start + _POINTS_A_TASK], 0)

        list(parallel_map(fill, range(0, len(surface), _POINTS_A_TASK)))
        return surface

    def terms(self, points: Floats, part: slice) -> tuple[Integers, Floats]:
        """For each of some points: the vertices, and what their values and slopes count for."""
        surface = np.empty(points[0, part].shape)
        values = np.zeros((len(self.vertices), len(points) + 1))
        return self._blend(points, part.start, values, surface, len(surface))

    def basis(self, points: Floats, part: slice) -> tuple[Integers, Floats]:
        """`terms` as a matrix: the vertices used, and their values and slopes x the points."""
        used, shares = self.terms(points, part)
        size, _, width = shares.shape
        is_used = np.bincount(used.ravel()) > 0
        vertices = np.flatnonzero(is_used)
        starts = (is_used.cumsum() - 1)[used] * (width * size) + np.arange(size)[:, None]
        places = starts[:, :, None] + np.arange(width) * size
        basis = np.bincount(places.ravel(), shares.ravel(), len(vertices) * width * size)
        return vertices, np.asarray(basis, float).reshape(-1, size)

    def leaves(self, points: Floats) -> Integers:
        """The cell that holds each point."""
        cells, columns = np.zeros(points.shape[1], np.int64), np.arange(points.shape[1])
        while ((axes := self.axes[cells]) >= 0).any():
            halves = self.lower[cells] + (points[axes, columns] > self.cuts[cells])
            cells = np.where(axes < 0, cells, halves)
        return cells

    def _blend(
        self, points: Floats, start: int, values: Floats, surface: Floats, kept: int
    ) -> tuple[Integers, Floats]:
        terms = 12 if len(points) == 2 else 2 ** len(points)
        used, shares = np.empty((kept, terms), np.int64), np.empty((kept, terms, len(points) + 1))
        tree = (self.axes, self.cuts, self.lower, self.corners, self.vertices)
        blend(points, start, (0,) * len(points), *tree, values, surface, used, shares)
        return used, shares


def build_cells(x: Floats, span: float, period: Floats) -> tuple[Cells, Integers]:
    """Cut the data's box at medians. Also gives an order that puts each cell's rows together.

    A single predictor must come sorted, and stays so.
    """
    dimensions, size = x.shape
    room = max(size, _LEAST_ROOM)
    orders = np.array(list(map(sort_order, x))) if dimensions > 1 else np.arange(size)[None]
    axes, cuts, lower = np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64)
    corners, vertices = np.empty((room, 2**dimensions), np.int64), np.empty((room, dimensions))
    sides = [
        _sides(v[o[0]], v[o[-1]], cycle) for v, o, cycle in zip(x, orders, period, strict=True)
    ]
    corners[0] = range(2**dimensions)
    vertices[: 2**dimensions] = [corner[::-1] for corner in product(*sides[::-1])]
    most_rows = int(size * (span * CELL_SHARE))
    cells, known = cut_cells(x, orders, min(most_rows, size), axes, cuts, lower, corners, vertices)
    tree = (part[:cells].copy() for part in (axes, cuts, lower, corners))
    return Cells(*tree, vertices[:known].copy()), orders[0]


def _sides(low: float, high: float, cycle: float) -> tuple[float, float]:
    """The data's range and a small margin; along a cyclic predictor, one whole cycle."""
    width = max(high - low, max(abs(low), abs(high)) * 1e-10 + 1e-30)
    margin = (cycle - (high - low)) / 2 if cycle else width * _MARGIN
    return low - margin, high + margin


def sort_order(values: Floats) -> Integers:
    """An order that sorts finite values; for many of them, several times faster than argsort."""
    if len(values) < _POINTS_A_TASK:
        return values.argsort()
    # Plain integers sort fastest, so each gets a coarse value above its position.
    bits, low = len(values).bit_length(), values.min()
    keys = ((values - low) * (2.0 ** (62 - bits) / (values.max() - low or 1))).astype(np.int64)
    keys <<= bits
    keys |= np.arange(len(values))
    keys.sort()
    keys &= (1 << bits) - 1
    nearly = values.take(keys)
    return keys if (nearly[:-1] <= nearly[1:]).all() else keys[nearly.argsort(kind="stable")]

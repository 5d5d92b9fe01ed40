"""The k-d tree of Cleveland and Grosse (1991), and interpolation between its vertices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.solvers.local.cell_kernels import blend, cut_cells, locate, spread_terms
from ogive.solvers.local.ordering import in_parts, sort_order

# A cell is cut while it holds more than this share of a neighbourhood's rows.
CELL_SHARE = 0.2
_MARGIN = 0.005
# R stops at as many cells, or vertices, as there are rows, or at this many if that is more.
_LEAST_ROOM = 200
_TERMS_A_TASK = 1 << 18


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
        points, surface = np.require(points, float, ["C", "W"]), np.zeros(points.shape[1])
        each = _TERMS_A_TASK // len(_opposite_terms(len(points)))
        in_parts(len(surface), lambda at: self._blend(points, at, values, surface[at], 0), each)
        return surface

    def terms(self, points: Floats, part: slice) -> tuple[Integers, Floats]:
        """Terms x some points: the vertices, and what their values and slopes count for."""
        surface = np.empty(points[0, part].shape)
        return self._blend(points, part, np.empty((0, 0)), surface, len(surface))

    def basis(self, points: Floats, part: slice) -> tuple[Integers, Floats]:
        """`terms` as a matrix: the vertices used, and their values and slopes x the points."""
        used, shares = self.terms(points, part)
        slots = np.full(len(self.vertices), -1)
        vertices, basis = spread_terms(used, shares, 0, used.shape[1], slots)
        return vertices, basis.reshape(-1, used.shape[1])

    def leaves(self, points: Floats) -> Integers:
        """The cell that holds each point."""
        cells = np.empty(points.shape[1], np.int64)
        locate(np.require(points, float, ["C", "W"]), self.axes, self.cuts, self.lower, cells)
        return cells

    def _blend(
        self, points: Floats, part: slice, values: Floats, surface: Floats, kept: int
    ) -> tuple[Integers, Floats]:
        opposite = _opposite_terms(len(points))
        used = np.empty((len(opposite), kept), np.int64)
        shares = np.empty((len(opposite), len(points) + 1, kept))
        tree = (self.axes, self.cuts, self.lower, self.corners, self.vertices)
        blend(points, part.start, *tree, opposite, values, surface, used, shares)
        return used, shares


@cache
def _opposite_terms(dimensions: int) -> Integers:
    """The terms are the corners and then, for two predictors, the two ends of each edge."""
    table = [[corner] * dimensions for corner in reversed(range(2**dimensions))]
    for along, side, _ in product(range(2), repeat=3) if dimensions == 2 else ():
        other_end, facing = len(table) ^ 1, (1 - side) << (1 - along)
        table.append([facing, other_end] if along else [other_end, facing])
    return np.array(table, np.int64)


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
    most_rows = int(size * min(span * CELL_SHARE, 1))
    cells, known = cut_cells(x, orders, most_rows, axes, cuts, lower, corners, vertices)
    axes, lower, corners = (part[:cells].copy() for part in (axes, lower, corners))
    return Cells(axes, cuts[:cells].copy(), lower, corners, vertices[:known].copy()), orders[0]


def _sides(low: float, high: float, cycle: float) -> tuple[float, float]:
    """The data's range and a small margin; along a cyclic predictor, one whole cycle."""
    width = max(high - low, max(abs(low), abs(high)) * 1e-10 + 1e-30)
    margin = (cycle - (high - low)) / 2 if cycle else width * _MARGIN
    return low - margin, high + margin

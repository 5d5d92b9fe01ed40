"""The k-d tree of Cleveland and Grosse (1991), and interpolation between its vertices."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers
from ogive.solvers.local.cell_kernels import blend, cut_cells, descend, find_edges, probe_edges
from ogive.solvers.local.ordering import in_parts, sort_order, taken

# A cell is cut while it holds more than this share of a neighbourhood's rows.
CELL_SHARE = 0.2
_MARGIN = 0.005
# R stops at as many cells, or vertices, as there are rows, or at this many if that is more.
_LEAST_ROOM = 200
_TERMS_A_TASK = 1 << 18
_POINTS_A_BATCH = 1 << 13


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
        surface = np.zeros(points.shape[1])

        def fill(part: slice) -> None:
            for batch in even_slices(part.stop - part.start, _POINTS_A_BATCH):
                some = np.array(points[:, part][:, batch], order="C")
                results = (values, surface[part][batch], np.empty((0, 0, 0)))
                self._blend(some, self._near(some), *results)

        in_parts(len(surface), fill, _TERMS_A_TASK // len(_opposite_terms(len(points))))
        return surface

    def terms(self, points: Floats) -> tuple[Integers, Floats]:
        """The vertex of each point's terms, and what their values and slopes count for.

        The first is points x terms, and the second terms x values and slopes x points.
        """
        points = np.array(points, order="C")
        near = self._near(points)
        shares = np.empty((near.shape[1], len(points) + 1, len(near)))
        self._blend(points, near, np.empty((0, 0)), np.empty(0), shares)
        return near, shares

    def basis(self, points: Floats) -> tuple[Integers, Floats]:
        """`terms` as a matrix: the vertices used, and their values and slopes x the points."""
        near, shares = self.terms(points)
        places, (_, width, count) = np.zeros(len(self.vertices), np.int64), shares.shape
        places[near] = 1
        used = places.nonzero()[0]
        places[used] = np.arange(len(used)) * (width * count)
        cells = places[near.T][:, None] + np.arange(width * count).reshape(width, count)
        basis: Any = np.bincount(cells.ravel(), shares.ravel(), len(used) * width * count)
        return used, basis.reshape(len(used) * width, count)

    def leaves(self, points: Floats) -> Integers:
        """The cell that holds each point."""
        cells = np.zeros(points.shape[1], np.int64)
        descend(np.require(points, float, ["C", "W"]), self.axes, self.cuts, self.lower, cells)
        return cells

    def _near(self, points: Floats) -> Integers:
        """Points x the terms of the blend: the vertex of each."""
        corners = self.corners.take(self.leaves(points), axis=0)
        if len(points) != 2:
            return corners
        near, probes = np.empty((len(corners), 12), np.int64), np.empty((2, 4 * len(corners)))
        near[:, :4] = corners
        probe_edges(points, self.vertices, near, probes)
        find_edges(self.vertices, self.corners.take(self.leaves(probes), axis=0), near)
        return near

    def _blend(self, points: Floats, near: Integers, *results: Floats) -> None:
        room = np.empty((len(points) + 1, len(near)))
        blend(points, self.vertices, near, _opposite_terms(len(points)), room, *results)


@cache
def _opposite_terms(dimensions: int) -> Integers:
    """The terms are the corners and then, for two predictors, the two ends of each edge."""
    table = [[corner] * dimensions for corner in reversed(range(2**dimensions))]
    for along, side, _ in product(range(2), repeat=3) if dimensions == 2 else ():
        other_end, facing = len(table) ^ 1, (1 - side) << (1 - along)
        table.append([facing, other_end] if along else [other_end, facing])
    return np.array(table, np.int64)


def build_cells(x: Floats, span: float, period: Floats) -> tuple[Cells, Integers | None]:
    """Cut the data's box at medians. Also gives an order that puts each cell's rows together.

    A single predictor must come sorted, and needs none.
    """
    size, count = x.shape[1], 2 ** len(x)
    most_rows, most_room = int(size * min(span * CELL_SHARE, 1)), max(size, _LEAST_ROOM)
    room = min(4 * count * size // (most_rows + 1) + count, most_room)
    cells, order = _cut(x, period, most_rows, room)
    # Only ties, which make cuts uneven, can use that room up.
    if room < most_room and max(len(cells.axes), len(cells.vertices)) + count > room:
        return _cut(x, period, most_rows, most_room)
    return cells, order


def _cut(x: Floats, period: Floats, most_rows: int, room: int) -> tuple[Cells, Integers | None]:
    (dimensions, size), count = x.shape, 2 ** len(x)
    orders = np.array(list(map(sort_order, x))) if dimensions > 1 else None
    values = x if orders is None else np.array(list(map(taken, x, orders, strict=True)))
    links, cuts = np.zeros((4, room), np.int64), np.zeros(room)
    corners, vertices = np.empty((room, count), np.int64), np.empty((room, dimensions))
    links[0], links[3, 0], corners[0] = -1, size, range(count)
    sides = list(
        map(_sides, values[:, 0].tolist(), values[:, -1].tolist(), period.tolist(), strict=True)
    )
    vertices[:count] = [corner[::-1] for corner in product(*sides[::-1])]
    spare = np.empty((2, 0 if orders is None else size))
    tree = (links, cuts, corners, vertices)
    cells, known = cut_cells(values, orders, most_rows, *tree, np.empty(len(spare[0]), bool), spare)
    fields: Any = (
        links[0, :cells],
        cuts[:cells],
        links[1, :cells],
        corners[:cells],
        vertices[:known],
    )
    return Cells(*(field.copy() for field in fields)), None if orders is None else orders[0]


def _sides(low: float, high: float, cycle: float) -> tuple[float, float]:
    """The data's range and a small margin; along a cyclic predictor, one whole cycle."""
    width = max(high - low, max(abs(low), abs(high)) * 1e-10 + 1e-30)
    margin = (cycle - (high - low)) / 2 if cycle else width * _MARGIN
    return low - margin, high + margin

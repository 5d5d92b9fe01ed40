"""The k-d tree of Cleveland and Grosse (1991), and interpolation between its vertices."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map
from ogive.solvers.local import kernels

# A cell is cut while it holds more than this share of a neighbourhood's rows.
CELL_SHARE = 0.2
_MARGIN = 0.005
# R stops at as many cells, or vertices, as there are rows, or at this many if that is more.
_LEAST_ROOM = 200
_POINTS_A_TASK = 1 << 16

Corner = tuple[float, ...]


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

        def at(start: int) -> Floats:
            return self._blend(values, points[:, start : start + _POINTS_A_TASK], 0)[0]

        starts = range(0, max(points.shape[1], 1), _POINTS_A_TASK)
        return np.concatenate(list(parallel_map(at, starts)))

    def basis(self, points: Floats) -> tuple[Integers, Floats]:
        """The vertices that these points depend on, and the multipliers of their values and slopes.

        The multipliers have a column for each point, and the rows of one vertex are together.
        """
        width, size = len(points) + 1, points.shape[1]
        _, used, shares = self._blend(np.zeros((len(self.vertices), width)), points, size)
        is_used = np.zeros(len(self.vertices), bool)
        is_used[used] = True
        vertices = np.flatnonzero(is_used)
        starts = (is_used.cumsum() - 1)[used] * (width * size) + np.arange(size)[:, None]
        places = starts[:, :, None] + np.arange(width) * size
        basis = np.bincount(places.ravel(), shares.ravel(), len(vertices) * width * size)
        return vertices, np.asarray(basis, float).reshape(-1, size)

    def _blend(self, values: Floats, points: Floats, kept: int) -> tuple[Floats, Integers, Floats]:
        terms = 12 if len(points) == 2 else 2 ** len(points)
        surface, used = np.empty(points.shape[1]), np.empty((kept, terms), np.int64)
        shares = np.empty((kept, terms, len(points) + 1))
        tree = (self.axes, self.cuts, self.lower, self.corners, self.vertices)
        kernels.blend(np.array(points, order="C"), *tree, values, surface, used, shares)
        return surface, used, shares


def build_cells(x: Floats, span: float, period: Floats) -> tuple[Cells, Integers]:
    """Cut the data's box at medians. Also gives the order that puts each cell's rows together.

    A single predictor must come sorted.
    """
    dimensions, size = x.shape
    most_rows, room = int(size * (span * CELL_SHARE)), max(size, _LEAST_ROOM)
    order = np.arange(size if dimensions > 1 else 0)
    whole = _box_corners(x, period)
    numbers = {corner: number for number, corner in enumerate(whole)}
    cells, splits = [(0, size, whole)], []
    for start, stop, corners in cells:
        splits.append((-1, 0.0, 0))
        has_room = len(cells) + 2 <= room and len(numbers) + len(whole) // 2 <= room
        if stop - start <= most_rows or not has_room:
            continue
        axis, cut, count = _cut_rows(x, order, start, stop)
        if cut in (corners[0][axis], corners[-1][axis]):
            continue
        moved = [(*corner[:axis], cut, *corner[axis + 1 :]) for corner in corners]
        for corner in moved:
            numbers.setdefault(corner, len(numbers))
        below = [(moved if c >> axis & 1 else corners)[c] for c in range(len(whole))]
        above = [(corners if c >> axis & 1 else moved)[c] for c in range(len(whole))]
        splits[-1] = (axis, cut, len(cells))
        cells += [(start, start + count, below), (start + count, stop, above)]
    axes, cuts, lower = map(np.array, zip(*splits, strict=True))
    table = np.array([[numbers[corner] for corner in corners] for _, _, corners in cells])
    return Cells(axes, cuts, lower, table, np.array(list(numbers))), order


def _box_corners(x: Floats, period: Floats) -> list[Corner]:
    """The data's range and a small margin; along a cyclic predictor, one whole cycle."""
    sides = []
    for values, cycle in zip(x, period.tolist(), strict=True):
        low, high = float(values.min()), float(values.max())
        width = max(high - low, max(abs(low), abs(high)) * 1e-10 + 1e-30)
        margin = (cycle - (high - low)) / 2 if cycle else width * _MARGIN
        sides.append((low - margin, high + margin))
    return [
        tuple(side[corner >> axis & 1] for axis, side in enumerate(sides))
        for corner in range(2 ** len(x))
    ]


def _cut_rows(x: Floats, order: Integers, start: int, stop: int) -> tuple[int, float, int]:
    """Halve some rows along their widest axis: the axis, the cut, and the lower half's size."""
    if len(x) == 1:
        count = _lower_half(x[0, start:stop])
        return 0, float(x[0, start + count - 1]), count
    rows = order[start:stop]
    inside = x.take(rows, axis=1)
    axis = int((inside.max(axis=1) - inside.min(axis=1)).argmax())
    values = np.sort(inside[axis])
    count = _lower_half(values)
    rows[:] = rows[(inside[axis] > values[count - 1]).argsort(kind="stable")]
    return axis, float(values[count - 1]), count


def _lower_half(values: Floats) -> int:
    """Where to part sorted values: at the median, or at the nearer end of its run of ties."""
    middle = (len(values) + 1) // 2
    median = values[middle - 1]
    if middle == len(values) or median != values[middle]:
        return middle
    first, last = int(values.searchsorted(median)), int(values.searchsorted(median, "right"))
    if last - middle > middle - first:
        return first
    return last if last < len(values) else middle

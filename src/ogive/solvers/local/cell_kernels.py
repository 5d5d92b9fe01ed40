"""The compiled loops that cut a k-d tree and interpolate in its cells."""

from __future__ import annotations

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.jit import kernel


@kernel
def _lower_half(values: Floats, rows: Integers) -> int:
    """Where to part sorted rows: at the median, or at the nearer end of its run of ties."""
    middle = (len(rows) + 1) // 2
    for distance in range(middle):
        for count in (middle + distance, middle - distance):
            if not 0 < count < len(rows):
                return middle
            if values[rows[count - 1]] != values[rows[count]]:
                return count
    return middle


@kernel
def cut_cells(  # noqa: C901 (each helper would add to the time of a first call)
    x: Floats, orders: Integers, most_rows: int, axes: Integers, cuts: Floats, lower: Integers,
    corners: Integers, vertices: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Halve cells along their widest axis, breadth first; return how many cells and vertices.

    The first cell and its vertices are given. `orders` sorts the rows along each axis, and ends
    with those of each cell together.
    """
    dimensions, size = x.shape
    count, room = corners.shape[1], len(axes)
    starts, stops = np.empty(room, np.int64), np.empty(room, np.int64)
    above, spare = np.empty(size, np.bool_), np.empty(size, np.int64)
    starts[0], stops[0], cell, cells, known = 0, size, -1, 1, count
    while cell + 1 < cells:
        cell += 1
        axes[cell], cuts[cell], lower[cell] = -1, 0.0, 0
        start, stop = starts[cell], stops[cell]
        if stop - start <= most_rows or cells + 2 > room or known + count // 2 > room:
            continue
        axis, widest = 0, -1.0
        for other in range(dimensions):
            width = x[other, orders[other, stop - 1]] - x[other, orders[other, start]]
            if width > widest:
                axis, widest = other, width
        middle = start + _lower_half(x[axis], orders[axis, start:stop])
        cut = x[axis, orders[axis, middle - 1]]
        if cut == vertices[corners[cell, 0], axis] or cut == vertices[corners[cell, -1], axis]:
            continue
        axes[cell], cuts[cell], lower[cell] = axis, cut, cells
        starts[cells], stops[cells], starts[cells + 1], stops[cells + 1] = (
            start,
            middle,
            middle,
            stop,
        )
        for corner in range(count):
            upper = corner >> axis & 1
            corners[cells + upper, corner] = corners[cell, corner]
            if upper:
                continue
            for other in range(dimensions):
                vertices[known, other] = (
                    cut if other == axis else vertices[corners[cell, corner], other]
                )
            # A neighbour that was cut at the same place has made this vertex already.
            vertex, same = 0 if dimensions > 1 else known, 0
            while same < dimensions:
                if vertices[vertex, same] == vertices[known, same]:
                    same += 1
                else:
                    vertex, same = vertex + 1, 0
            known += vertex == known
            corners[cells, corner | 1 << axis] = corners[cells + 1, corner] = vertex
        cells += 2
        for place in range(start, stop if dimensions > 1 else start):
            above[orders[axis, place]] = place >= middle
        for other in range(dimensions):
            low, high = start, 0
            for place in range(start, stop if other != axis else start):
                row = orders[other, low] = spare[high] = orders[other, place]
                low, high = low + 1 - above[row], high + above[row]
            for place in range(high):
                orders[other, middle + place] = spare[place]
    return cells, known


@kernel
def blend(  # noqa: C901 (calls inside the loop over points would triple its time)
    points: Floats, start: int, predictors: tuple[int, ...], axes: Integers, cuts: Floats,
    lower: Integers, corners: Integers, vertices: Floats, values: Floats, surface: Floats,
    used: Integers, shares: Floats,
) -> None:  # fmt: skip
    """Interpolate the vertices' values and slopes at the points from `start`, into `surface`.

    The result is a sum of terms, each a cubic Hermite basis between a vertex and an opposite
    corner. If `used` has rows, it gets each term's vertex and `shares` its multipliers.

    With two predictors, smaller neighbours put vertices on a cell's edges. The surface is then
    the sum of the blends between opposite edges less the blend of the corners, which keeps it
    smooth across cells (Cleveland and Grosse, 1991).
    """
    # The length of a tuple is known to the compiler, which then unrolls the loops.
    dimensions = len(predictors)
    count = 1 << dimensions
    terms = 12 if dimensions == 2 else count
    near, far = np.empty(terms, np.int64), np.empty((terms, dimensions), np.int64)
    share = np.empty(dimensions + 1)
    for i in range(len(surface)):
        cell, row = 0, start + i
        while axes[cell] >= 0:
            cell = lower[cell] + (points[axes[cell], row] > cuts[cell])
        for corner in range(count):
            near[corner] = corners[cell, corner]
            for axis in range(dimensions):
                far[corner, axis] = corners[cell, count - 1 - corner]
        for edge in range(4 if dimensions == 2 else 0):
            along, side = edge >> 1, edge & 1
            across = 1 - along
            begin, end = corners[cell, side << across], corners[cell, side << across | 1 << along]
            level, other = vertices[begin, across], 0
            while axes[other] >= 0:
                if axes[other] == along:
                    above = points[along, row] > cuts[other]
                else:
                    above = level > cuts[other] or (side == 1 and level == cuts[other])
                other = lower[other] + above
            facing = (1 - side) << across
            if vertices[corners[other, facing], along] > vertices[begin, along]:
                begin = corners[other, facing]
            if vertices[corners[other, facing | 1 << along], along] < vertices[end, along]:
                end = corners[other, facing | 1 << along]
            term = 4 + 2 * edge
            near[term], far[term, along], far[term, across] = begin, end, corners[cell, facing]
            near[term + 1], far[term + 1, along] = end, begin
            far[term + 1, across] = corners[cell, facing]
        total = 0.0
        for term in range(terms):
            vertex = near[term]
            level = -1.0 if dimensions == 2 and term < 4 else 1.0
            for axis in range(dimensions):
                offset = points[axis, row] - vertices[vertex, axis]
                t = offset / (vertices[far[term, axis], axis] - vertices[vertex, axis])
                level *= (1 - t) * (1 - t) * (1 + 2 * t)
                share[axis + 1] = offset / (1 + 2 * t)
            share[0] = 1.0
            for j in range(dimensions + 1):
                total += level * share[j] * values[vertex, j]
                if len(used):
                    used[i, term], shares[i, term, j] = vertex, level * share[j]
        surface[i] = total

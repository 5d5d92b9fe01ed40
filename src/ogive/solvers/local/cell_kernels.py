"""The compiled loops that cut a k-d tree and interpolate in its cells."""

from __future__ import annotations

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.jit import kernel

_BATCH = 256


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
        starts[cells], stops[cells] = start, middle
        starts[cells + 1], stops[cells + 1] = middle, stop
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
def locate(points: Floats, axes: Integers, cuts: Floats, lower: Integers, cells: Integers) -> None:
    """Write the leaf that holds each point. They descend side by side, so none waits on memory."""
    for done in range(0, len(cells), _BATCH):
        some, moved = cells[done : done + _BATCH], True
        some[:] = 0
        while moved:
            moved = False
            for i in range(len(some)):
                cell = np.uint64(some[i])
                if axes[cell] >= 0:
                    some[i] = lower[cell] + (points[np.uint64(axes[cell]), done + i] > cuts[cell])
                    moved = True


@kernel
def _find_edges(
    points: Floats, count: int, axes: Integers, cuts: Floats, lower: Integers, corners: Integers,
    vertices: Floats, near: Integers,
) -> None:  # fmt: skip
    """After the corners in `near`, write the vertices on either side of a point along each edge."""
    probes, beyond = np.empty((2, count)), np.empty(count, np.int64)
    for edge in range(4):
        along, side = edge >> 1, edge & 1
        across = 1 - along
        own, facing = side << across, (1 - side) << across
        for i in range(count):
            level = vertices[near[own, i], across]
            probes[along, i] = points[along, i]
            probes[across, i] = np.nextafter(level, np.inf) if side else level
        locate(probes, axes, cuts, lower, beyond)
        for end in range(2):
            for i in range(count):
                mine, theirs = (
                    near[own | end << along, i],
                    corners[beyond[i], facing | end << along],
                )
                gap = vertices[theirs, along] - vertices[mine, along]
                near[4 + 2 * edge + end, i] = theirs if gap * (1 - 2 * end) > 0 else mine


@kernel
def blend(  # noqa: C901 (one loop for each pass over a batch)
    points: Floats, start: int, axes: Integers, cuts: Floats, lower: Integers, corners: Integers,
    vertices: Floats, opposite: Integers, values: Floats, surface: Floats, used: Integers,
    shares: Floats,
) -> None:  # fmt: skip
    """Add the interpolation of the vertices' values and slopes at the points from `start`.

    The result is a sum of terms, each a cubic Hermite basis between its vertex and, along each
    axis, that of an `opposite` term. If `used` has columns, it gets each term's vertices and
    `shares` their multipliers, and `surface` is left alone.

    With two predictors, smaller neighbours put vertices on a cell's edges. The surface is then
    the sum of the blends between opposite edges less the blend of the corners, which keeps it
    smooth across cells (Cleveland and Grosse, 1991).
    """
    (terms, dimensions), size = opposite.shape, min(_BATCH, len(surface))
    here, places = np.empty((dimensions, size)), np.empty((terms, dimensions, size))
    cells, near = np.empty(size, np.int64), np.empty((terms, size), np.int64)
    level, share = np.empty(size), np.ones((dimensions + 1, size))
    for done in range(0, len(surface), _BATCH):
        count, total = min(_BATCH, len(surface) - done), surface[done:]
        for axis in range(dimensions):
            given = points[axis, start + done :]
            for i in range(count):
                here[axis, i] = given[i]
        locate(here, axes, cuts, lower, cells[:count])
        for corner in range(corners.shape[1]):
            for i in range(count):
                near[corner, i] = corners[np.uint64(cells[i]), corner]
        if dimensions == 2:
            _find_edges(here, count, axes, cuts, lower, corners, vertices, near)
        for term in range(terms):
            for axis in range(dimensions):
                for i in range(count):
                    places[term, axis, i] = vertices[np.uint64(near[term, i]), axis]
        for term in range(terms):
            level[:] = -1.0 if dimensions == 2 and term < 4 else 1.0
            for axis in range(dimensions):
                far = opposite[term, axis]
                for i in range(count):
                    offset = here[axis, i] - places[term, axis, i]
                    t = offset / (places[far, axis, i] - places[term, axis, i])
                    level[i] *= (1 - t) * (1 - t) * (1 + 2 * t)
                    share[axis + 1, i] = offset / (1 + 2 * t)
            for j in range(dimensions + 1):
                for i in range(0 if used.shape[1] else count):
                    total[i] += level[i] * share[j, i] * values[np.uint64(near[term, i]), j]
                for i in range(count if used.shape[1] else 0):
                    used[term, done + i] = near[term, i]
                    shares[term, j, done + i] = level[i] * share[j, i]


@kernel
def spread_terms(
    used: Integers, shares: Floats, start: int, count: int, slots: Integers
) -> tuple[Integers, Floats]:
    """The vertices of `count` points' terms, and vertices x values and slopes x those points.

    `slots` has -1 for each vertex, before and after.
    """
    vertices, seen = np.empty(min(len(slots), len(used) * count), np.int64), 0
    for term in range(len(used)):
        for vertex in used[term, start : start + count]:
            if slots[vertex] < 0:
                slots[vertex], vertices[seen] = seen, vertex
                seen += 1
    basis = np.zeros((seen, shares.shape[1], count))
    for term in range(len(used)):
        for j in range(shares.shape[1]):
            for i in range(count):
                basis[slots[used[term, start + i]], j, i] += shares[term, j, start + i]
    for slot in range(seen):
        slots[vertices[slot]] = -1
    return vertices[:seen], basis

"""The compiled loops that cut a k-d tree and interpolate in its cells."""

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.numerics.jit import kernel


@kernel(allocates=False)
def cut_cells(  # noqa: C901 (a helper would be compiled twice)
    values: Floats, orders: Integers | None, most_rows: int, links: Integers, cuts: Floats,
    corners: Integers, vertices: Floats, above: Mask, spare: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Halve cells along their widest axis, breadth first; return how many cells and vertices.

    `values` has each predictor sorted and, for several, `orders` has the rows that those are in;
    it ends with the rows of each cell together. `links` has each cell's axis, lower half, first
    row and end. The first cell and its vertices are given; the rest is room to work in.
    """
    count, room = corners.shape[1], len(cuts)
    cell, cells, known = -1, 1, count
    while cell + 1 < cells:
        cell += 1
        start, stop, axis = links[2, cell], links[3, cell], 0
        if stop - start <= most_rows or cells + 2 > room or known + count // 2 > room:
            continue
        if orders is not None:
            for other in range(len(values)):
                width = values[other, stop - 1] - values[other, start]
                axis = other if width > values[axis, stop - 1] - values[axis, start] else axis
        # The cut is at the median, or at the nearer end of its run of ties.
        middle = place = (start + stop + 1) // 2
        while start < place < stop and values[axis, place - 1] == values[axis, place]:
            place = 2 * middle - place + (place <= middle)
        middle = place if start < place < stop else middle
        cut = values[axis, middle - 1]
        if cut == vertices[corners[cell, 0], axis] or cut == vertices[corners[cell, -1], axis]:
            continue
        links[0, cell], links[1, cell], cuts[cell] = axis, cells, cut
        links[2, cells], links[3, cells + 1] = start, stop
        links[3, cells] = links[2, cells + 1] = middle
        for corner in range(count):
            upper = corner >> axis & 1
            corners[cells + upper, corner] = corners[cell, corner]
            if upper:
                continue
            vertex, vertices[known, axis] = known, cut
            if orders is not None:
                for other in range(len(values)):
                    if other != axis:
                        vertices[known, other] = vertices[corners[cell, corner], other]
                # A neighbour that was cut at the same place has made this vertex already.
                vertex = same = 0
                while same < len(values):
                    is_same = vertices[vertex, same] == vertices[known, same]
                    vertex, same = (vertex, same + 1) if is_same else (vertex + 1, 0)
            known += vertex == known
            corners[cells, corner | 1 << axis] = corners[cells + 1, corner] = vertex
        cells += 2
        if orders is not None:
            for place in range(start, stop):
                above[orders[axis, place]] = place >= middle
            for other in range(len(values)):
                low, high = start, 0
                for place in range(start, stop if other != axis else start):
                    row = orders[other, low] = spare[0, high] = orders[other, place]
                    values[other, low] = spare[1, high] = values[other, place]
                    low, high = low + 1 - above[row], high + above[row]
                for place in range(high):
                    orders[other, middle + place] = spare[0, place]
                    values[other, middle + place] = spare[1, place]
    return cells, known


@kernel(allocates=False)
def descend(points: Floats, axes: Integers, cuts: Floats, lower: Integers, cells: Integers) -> None:
    """Move each point's cell down to its leaf. They go side by side, so none waits on memory."""
    moved = True
    while moved:
        moved = False
        for i in range(len(cells)):
            cell = np.uint64(cells[i])
            if axes[cell] >= 0:
                cells[i] = lower[cell] + (points[np.uint64(axes[cell]), i] > cuts[cell])
                moved = True


@kernel(allocates=False)
def probe_edges(points: Floats, vertices: Floats, near: Integers, probes: Floats) -> None:
    """For each point of a plane, write a place just beyond each edge of its corners, `near`."""
    for i in range(len(near)):
        for edge in range(4):
            along, side = edge >> 1, edge & 1
            level = vertices[np.uint64(near[i, 3 * side]), 1 - along]
            probes[along, 4 * i + edge] = points[along, i]
            probes[1 - along, 4 * i + edge] = np.nextafter(level, np.inf) if side else level


@kernel(allocates=False)
def find_edges(vertices: Floats, beyond: Integers, near: Integers) -> None:
    """After the corners in `near`, write the vertices on either side of a point along each edge.

    `beyond` has the corners of the cells across the edges.
    """
    for i in range(len(near)):
        for term in range(8):
            along, side, end = term >> 2, term >> 1 & 1, term & 1
            mine = near[i, side << (1 - along) | end << along]
            theirs = beyond[4 * i + (term >> 1), (1 - side) << (1 - along) | end << along]
            gap = vertices[np.uint64(theirs), along] - vertices[np.uint64(mine), along]
            near[i, 4 + term] = theirs if gap * (1 - 2 * end) > 0 else mine


@kernel(allocates=False)
def blend(
    points: Floats, vertices: Floats, near: Integers, opposite: Integers, shares: Floats,
    values: Floats, surface: Floats, kept: Floats,
) -> None:  # fmt: skip
    """Interpolate the vertices' values and slopes at the points, into `surface` if it has room.

    Otherwise write in `kept` (terms x values and slopes x points) what they count for.
    The surface is a sum of terms, each a cubic Hermite basis between its vertex in `near` and,
    along each axis, that of an `opposite` term. `shares` is room to work in.

    With two predictors, smaller neighbours put vertices on a cell's edges. The surface is then
    the sum of the blends between opposite edges less the blend of the corners, which keeps it
    smooth across cells (Cleveland and Grosse, 1991).
    """
    terms, dimensions = opposite.shape
    for term in range(terms):
        for axis in range(dimensions):
            far = np.uint64(opposite[term, axis])
            sign = -1.0 if dimensions == 2 and term < 4 else 1.0
            for i in range(len(near)):
                here = vertices[np.uint64(near[i, term]), axis]
                offset = points[axis, i] - here
                t = offset / (vertices[np.uint64(near[i, far]), axis] - here)
                shares[0, i] = (shares[0, i] if axis else sign) * (1 - t) * (1 - t) * (1 + 2 * t)
                shares[axis + 1, i] = offset / (1 + 2 * t)
        for j in range(dimensions + 1):
            for i in range(len(near)):
                share = shares[0, i] * (shares[j, i] if j else 1.0)
                if len(surface):
                    surface[i] += share * values[np.uint64(near[i, term]), j]
                else:
                    kept[term, j, i] = share

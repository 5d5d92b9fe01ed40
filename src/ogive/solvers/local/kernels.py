"""The compiled loops of loess. They are written plainly, which keeps compilation short."""

from __future__ import annotations

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.jit import kernel

# Rows are taken this many at a time, so that their columns stay in the first-level cache.
BATCH = 384
# A row this close to the rim of a neighbourhood is on it: rounding must not break a tie.
RIM = 1e-10
# Added to the curvature of the gamma likelihood, which vanishes with the response.
CURVATURE_FLOOR = 1e-3


@kernel
def _offset(value: float, centre: float, cycle: float) -> float:
    """How far a value lies from a centre: the short way round, if there is a cycle."""
    return value - centre - cycle * np.rint((value - centre) * (1 / cycle if cycle > 0 else 0.0))


@kernel
def add_squared_distances(x: Floats, period: Floats, centres: Floats, squares: Floats) -> None:
    """Add the squared distance from each centre to each row."""
    for c in range(len(centres)):
        for axis in range(len(period)):
            middle, cycle = centres[c, axis], period[axis]
            for i in range(x.shape[1]):
                offset = _offset(x[axis, i], middle, cycle)
                squares[c, i] += offset * offset


@kernel(reorder=True)
def _fill_polynomial(
    x: Floats, start: int, count: int, centre: Floats, radius: float, period: Floats,
    terms: int, columns: Floats, weight: Floats,
) -> float:  # fmt: skip
    """Write the local polynomial's columns and the tricube weights; return the weights' sum."""
    dimensions = len(centre)
    for i in range(count):
        columns[0, i] = 1.0
        weight[i] = 0.0
    for axis in range(dimensions):
        values, middle, cycle = x[axis, start:], centre[axis], period[axis]
        per_radius = 1 / radius
        for i in range(count):
            offset = _offset(values[i], middle, cycle) * per_radius
            columns[axis + 1, i] = offset
            weight[i] += offset * offset
    total = 0.0
    for i in range(count):
        inside = 1 - weight[i] * np.sqrt(weight[i])
        weight[i] = inside * inside * inside if inside > RIM else 0.0
        total += weight[i]
    term = dimensions + 1
    if total > 0 and terms > term:
        for first in range(1, dimensions + 1):
            for second in range(first, dimensions + 1):
                for i in range(count):
                    columns[term, i] = columns[first, i] * columns[second, i]
                term += 1
    return total


@kernel(reorder=True)
def _absorb(triangle: Floats, columns: Floats, count: int) -> None:
    """Update the triangle of a QR decomposition with more rows, by Householder reflections."""
    terms = len(triangle)
    for j in range(terms):
        squares = 0.0
        for i in range(count):
            squares += columns[j, i] * columns[j, i]
        if squares < 1e-280:
            continue
        pivot = triangle[j, j]
        triangle[j, j] = -np.copysign(np.sqrt(pivot * pivot + squares), pivot)
        head = pivot - triangle[j, j]
        for later in range(j + 1, terms + 1):
            product = head * triangle[j, later]
            for i in range(count):
                product += columns[j, i] * columns[later, i]
            share = product / (triangle[j, j] * head)
            triangle[j, later] += share * head
            if j + 1 < terms:
                for i in range(count):
                    columns[later, i] += share * columns[j, i]


@kernel(reorder=True)
def triangulate(
    x: Floats, y: Floats, w: Floats, period: Floats, centres: Floats, radius: Floats,
    first: Integers, last: Integers, log_coef: Floats, triangles: Floats, loss: Floats,
) -> None:  # fmt: skip
    """Reduce the weighted problem around each centre to a triangle, with the response last.

    The problem is least squares or, where `log_coef` has columns, the Newton step from those
    coefficients for a gamma likelihood with a log link, whose value goes to `loss`.
    """
    terms = triangles.shape[1]
    columns, weight = np.empty((terms + len(period) + 1, BATCH)), np.empty(BATCH)
    for c in range(len(centres)):
        for start in range(first[c], last[c], BATCH):
            count = min(BATCH, last[c] - start)
            if not _fill_polynomial(
                x, start, count, centres[c], radius[c], period, terms, columns, weight
            ):
                continue
            response, prior = y[start:], w[start:]
            for i in range(count):
                weight[i] *= prior[i]
                columns[terms, i] = response[i]
            for i in range(count if log_coef.shape[1] else 0):
                if weight[i] > 0:
                    eta = 0.0
                    for j in range(terms):
                        eta += log_coef[c, j] * columns[j, i]
                    ratio = response[i] * np.exp(-eta)
                    loss[c] += weight[i] * (eta + ratio)
                    weight[i] *= ratio + CURVATURE_FLOOR
                    columns[terms, i] = (ratio - 1) / (ratio + CURVATURE_FLOOR)
            for i in range(count):
                weight[i] = np.sqrt(weight[i])
            for j in range(terms + 1):
                for i in range(count):
                    columns[j, i] *= weight[i]
            _absorb(triangles[c], columns, count)


@kernel
def polynomials(
    x: Floats, period: Floats, centres: Floats, radius: Floats, terms: int,
    columns: Floats, weights: Floats,
) -> None:  # fmt: skip
    """Write the polynomial's columns and the tricube weights of all of `x`, for each centre."""
    for c in range(len(centres)):
        _fill_polynomial(
            x, np.int64(0), x.shape[1], centres[c], radius[c], period, terms, columns[c], weights[c]
        )


@kernel
def blend(  # noqa: C901 (calls inside the loop over points would triple its time)
    points: Floats, axes: Integers, cuts: Floats, lower: Integers, corners: Integers,
    vertices: Floats, values: Floats, surface: Floats, used: Integers, shares: Floats,
) -> None:  # fmt: skip
    """Interpolate the vertices' values and slopes at each point, into `surface`.

    The result is a sum of terms, each a cubic Hermite basis between a vertex and an opposite
    corner. If `used` has rows, it gets each term's vertex and `shares` its multipliers.

    With two predictors, smaller neighbours put vertices on a cell's edges. The surface is then
    the sum of the blends between opposite edges less the blend of the corners, which keeps it
    smooth across cells (Cleveland and Grosse, 1991).
    """
    dimensions, count = points.shape[0], corners.shape[1]
    terms = 12 if dimensions == 2 else count
    near, far = np.empty(terms, np.int64), np.empty((terms, dimensions), np.int64)
    share = np.empty(dimensions + 1)
    for i in range(points.shape[1]):
        cell = 0
        while axes[cell] >= 0:
            cell = lower[cell] + (points[axes[cell], i] > cuts[cell])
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
                    above = points[along, i] > cuts[other]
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
                offset = points[axis, i] - vertices[vertex, axis]
                t = offset / (vertices[far[term, axis], axis] - vertices[vertex, axis])
                level *= (1 - t) * (1 - t) * (1 + 2 * t)
                share[axis + 1] = offset / (1 + 2 * t)
            share[0] = 1.0
            for j in range(dimensions + 1):
                total += level * share[j] * values[vertex, j]
                if len(used):
                    used[i, term], shares[i, term, j] = vertex, level * share[j]
        surface[i] = total

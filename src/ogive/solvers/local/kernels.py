"""The compiled loops of local fits. They are written plainly, which keeps compilation short."""

from __future__ import annotations

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.jit import kernel
from ogive.solvers.local.cell_kernels import spread_terms

# Rows are taken this many at a time, so that their columns stay in the first-level cache.
BATCH = 384
# A row this close to the rim of a neighbourhood is on it: rounding must not break a tie.
RIM = 1e-10
# Added to the curvature of the gamma likelihood, which vanishes with the response.
CURVATURE_FLOOR = 1e-3
# A column with less than this share of its length apart from the earlier ones depends on them.
RANK_TOLERANCE = 1e-12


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
        inside = 1 - weight[i] * (abs(columns[1, i]) if dimensions == 1 else np.sqrt(weight[i]))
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
def _absorb(triangle: Floats, columns: Floats, weight: Floats, spare: Floats, count: int) -> None:
    """Update the triangle of a QR decomposition with more rows, by Householder reflections.

    The weights enter the products, which saves taking their roots.
    """
    terms = len(triangle)
    for j in range(terms):
        squares = 0.0
        for i in range(count):
            spare[i] = weight[i] * columns[j, i]
            squares += spare[i] * columns[j, i]
        if squares < 1e-280:
            continue
        pivot = triangle[j, j]
        triangle[j, j] = -np.copysign(np.sqrt(pivot * pivot + squares), pivot)
        head = pivot - triangle[j, j]
        for later in range(j + 1, terms + 1):
            product = head * triangle[j, later]
            for i in range(count):
                product += spare[i] * columns[later, i]
            share = product / (triangle[j, j] * head)
            triangle[j, later] += share * head
            if j + 1 < terms:
                for i in range(count):
                    columns[later, i] += share * columns[j, i]


@kernel
def _back_substitute(triangle: Floats, inverse: Floats, coef: Floats) -> float:
    """Invert a triangle and solve for its last column, whose sum of squares is returned."""
    explained = 0.0
    for j in range(len(triangle)):
        squares = 0.0
        for row in range(j, -1, -1):
            squares += triangle[row, j] * triangle[row, j]
            entry = 1.0 if row == j else 0.0
            for later in range(row + 1, j + 1):
                entry -= triangle[row, later] * inverse[later, j]
            inverse[row, j] = entry / triangle[row, row]
            coef[row] += inverse[row, j] * triangle[j, -1]
        if not abs(triangle[j, j]) > RANK_TOLERANCE * np.sqrt(squares):
            coef[0] = np.nan
        explained += triangle[j, -1] * triangle[j, -1]
    return explained


@kernel(reorder=True)
def solve_windows(
    x: Floats, y: Floats, w: Floats, period: Floats, centres: Floats, radius: Floats,
    first: Integers, last: Integers, log_coef: Floats, triangles: Floats, coef: Floats,
    inverses: Floats, losses: Floats,
) -> None:  # fmt: skip
    """Solve the weighted problem around each centre by QR, into arrays that come as zeros.

    The problem is least squares or, where `log_coef` has columns, the Newton step from those
    coefficients for a gamma likelihood with a log link.
    """
    terms, spare = coef.shape[1], np.empty(BATCH)
    columns, weight = np.empty((terms + len(period) + 1, BATCH)), np.empty(BATCH)
    for c in range(len(centres)):
        triangle = triangles[c]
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
                    losses[c, 0] += weight[i] * (eta + ratio)
                    weight[i] *= ratio + CURVATURE_FLOOR
                    columns[terms, i] = (ratio - 1) / (ratio + CURVATURE_FLOOR)
            _absorb(triangle, columns, weight, spare, count)
        losses[c, 1] = _back_substitute(triangle, inverses[c], coef[c])


@kernel(reorder=True)
def fill_operator(  # noqa: C901 (one loop for each pass over a batch)
    x: Floats, w: Floats, start: int, count: int, period: Floats, centres: Floats, radius: Floats,
    first: Integers, last: Integers, inverses: Floats, rows: Floats, places: Integers,
) -> int:  # fmt: skip
    """Write what `count` responses count for in the value and slopes at each centre they reach.

    `inverses` are those of the QR triangles. Of `rows` (centres x values and slopes x responses),
    which come as zeros or from an earlier call, the first few are filled: `places` gets their
    centres, and their number is returned.
    """
    terms, prior, filled = inverses.shape[1], w[start:], 0
    columns, weight = np.empty((terms + len(period), count)), np.empty(count)
    for c in range(len(centres)):
        if first[c] >= start + count or last[c] <= start:
            continue
        if not _fill_polynomial(
            x, start, count, centres[c], radius[c], period, terms, columns, weight
        ):
            continue
        # Two products in turn: the inverse of the cross-products would square the condition.
        for j in range(terms - 1, -1, -1):
            factor = inverses[c, j, j]
            for i in range(count):
                columns[j, i] *= factor
            for earlier in range(j):
                factor = inverses[c, earlier, j]
                for i in range(count):
                    columns[j, i] += factor * columns[earlier, i]
        for j in range(min(terms, rows.shape[1])):
            for i in range(count):
                rows[filled, j, i] = 0.0
            for later in range(j, terms):
                factor = inverses[c, j, later] / (radius[c] if j else 1.0)
                for i in range(count):
                    rows[filled, j, i] += factor * columns[later, i] * weight[i] * prior[i]
        places[filled] = c
        filled += 1
    return filled


@kernel(reorder=True)
def _add_products(
    total: Floats, left: Floats, left_places: Integers, right: Floats, right_places: Integers,
    count: int, symmetric: bool | np.bool_,
) -> None:  # fmt: skip
    """Add the products of two stacks of rows at their places in `total`."""
    width = left.shape[1]
    for a in range(len(left_places)):
        for b in range(a + 1 if symmetric else len(right_places)):
            for j in range(width):
                for k in range(width):
                    product = 0.0
                    for i in range(count):
                        product += left[a, j, i] * right[b, k, i]
                    row, column = left_places[a] * width + j, right_places[b] * width + k
                    total[row, column] += product
                    if symmetric and a != b:
                        total[column, row] += product


@kernel
def add_smoother_products(
    x: Floats, w: Floats, start: int, batch: int, period: Floats, centres: Floats, radius: Floats,
    first: Integers, last: Integers, inverses: Floats, used: Integers, shares: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    """Add V V' to `sums[0]` and, if there is room for them, V B and B'B after it.

    V is the operator of the centres, and B the blend (`used`, `shares`) of the rows from `start`.
    A small batch of rows touches few of the centres, which is what makes this cheap.
    """
    operator = np.zeros((len(centres), len(period) + 1, batch))
    v, slots = np.empty(len(centres), np.int64), np.full(len(centres), -1)
    yes = np.bool_(True)  # a literal would have the callee compiled once for each value
    for done in range(0, used.shape[1], batch):
        count = min(batch, used.shape[1] - done)
        reached = v[: fill_operator(
            x, w, start + done, count, period, centres, radius, first, last, inverses, operator, v
        )]  # fmt: skip
        _add_products(sums[0], operator, reached, operator, reached, count, yes)
        if len(sums) > 1:
            b, basis = spread_terms(used, shares, done, count, slots)
            _add_products(sums[1], operator, reached, basis, b, count, not yes)
            _add_products(sums[2], basis, b, basis, b, count, yes)

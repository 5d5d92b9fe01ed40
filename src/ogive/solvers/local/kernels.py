"""The compiled loops of local fits.

A first call waits for every line here to compile, so all that NumPy can do is left to it.
"""

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.jit import kernel

# A row this close to the rim of a neighbourhood is on it: rounding must not break a tie.
RIM = 1e-10
# Added to the curvature of the gamma likelihood, which vanishes with the response.
CURVATURE_FLOOR = 1e-3
# A column with less than this share of its length apart from the earlier ones depends on them.
RANK_TOLERANCE = 1e-12


@kernel(allocates=False)
def _offset(value: float, centre: float, cycle: float) -> float:
    """How far a value lies from a centre: the short way round, if there is a cycle."""
    return value - centre - cycle * np.rint((value - centre) * (1 / cycle if cycle > 0 else 0.0))


@kernel(allocates=False)
def add_squared_distances(x: Floats, period: Floats, centres: Floats, squares: Floats) -> None:
    """Add the squared distance from each centre to each row."""
    for c in range(len(centres)):
        for axis in range(len(period)):
            middle, cycle = centres[c, axis], period[axis]
            for i in range(x.shape[1]):
                offset = _offset(x[axis, i], middle, cycle)
                squares[c, i] += offset * offset


@kernel(allocates=False)  # reordering would turn its products with reciprocals into divisions
def fill_polynomials(
    x: Floats, w: Floats, start: int, count: int, period: Floats, centres: Floats, radius: Floats,
    terms: int, columns: Floats, weights: Floats,
) -> int:  # fmt: skip
    """For each centre and `count` rows, write the polynomial's columns and the tricube times `w`.

    `columns` is centres x terms x rows, and comes with its ones. Returns how many have weight.
    """
    dimensions, total = len(period), 0
    for c in range(len(centres)):
        per_radius = 1 / radius[c]
        for axis in range(dimensions):
            middle, cycle = centres[c, axis], period[axis]
            for i in range(count):
                offset = _offset(x[axis, np.uint64(start + i)], middle, cycle) * per_radius
                columns[c, axis + 1, i] = offset
                weights[c, i] = offset * offset + (weights[c, i] if axis else 0.0)
        for i in range(count):
            inside = 1 - weights[c, i] * np.sqrt(weights[c, i])
            inside = inside if inside > RIM else 0.0
            weights[c, i] = weight = inside * inside * inside * w[np.uint64(start + i)]
            total += weight > 0
        first = second = 1
        for term in range(dimensions + 1, terms if total else 0):
            for i in range(count):
                columns[c, term, i] = columns[c, first, i] * columns[c, second, i]
            first, second = (first, second + 1) if second < dimensions else (first + 1, first + 1)
    return total


@kernel(reorder=True, allocates=False)
def decompose(  # noqa: C901 (a helper would be compiled twice)
    x: Floats, y: Floats, w: Floats, period: Floats, centres: Floats, radius: Floats,
    first: Integers, last: Integers, squared: bool, log_coef: Floats, columns: Floats,
    weights: Floats, triangles: Floats, losses: Floats,
) -> None:  # fmt: skip
    """Write the QR triangle of each window's weighted problem, with the response after it.

    The problem is least squares, with the weights `squared` if asked. Where `log_coef` has
    columns, it is the Newton step from those coefficients for a gamma likelihood with a log link.
    Rows are taken in batches as wide as `columns` and `weights`, which are room to work in.
    """
    terms, batch = triangles.shape[1], weights.shape[1]
    for c in range(len(centres)):
        centre, reach, triangle = centres[c : c + 1], radius[c : c + 1], triangles[c]
        for start in range(first[c], last[c], batch):
            count = min(batch, last[c] - start)
            if not fill_polynomials(
                x, w, start, count, period, centre, reach, terms, columns, weights
            ):
                continue
            for i in range(count):
                columns[0, terms, i] = y[np.uint64(start + i)]
                weights[0, i] *= weights[0, i] if squared else 1.0
            for i in range(count if log_coef.shape[1] else 0):
                if weights[0, i] > 0:
                    eta = 0.0
                    for j in range(terms):
                        eta += log_coef[c, j] * columns[0, j, i]
                    ratio = columns[0, terms, i] * np.exp(-eta)
                    losses[c] += weights[0, i] * (eta + ratio)
                    weights[0, i] *= ratio + CURVATURE_FLOOR
                    columns[0, terms, i] = (ratio - 1) / (ratio + CURVATURE_FLOOR)
            # Householder reflections. The weights enter the products, which saves their roots.
            for j in range(terms):
                pivot = head = triangle[j, j]
                for later in range(j, terms + 1):
                    product = 0.0
                    for i in range(count):
                        product += weights[0, i] * columns[0, j, i] * columns[0, later, i]
                    if later == j:
                        if product < 1e-280:
                            break
                        triangle[j, j] = -np.copysign(np.sqrt(pivot * pivot + product), pivot)
                        head = pivot - triangle[j, j]
                        continue
                    share = (product + head * triangle[j, later]) / (triangle[j, j] * head)
                    triangle[j, later] += share * head
                    for i in range(count if j + 1 < terms else 0):
                        columns[0, later, i] += share * columns[0, j, i]


@kernel(allocates=False)
def back_substitute(triangles: Floats, coef: Floats, inverses: Floats, gains: Floats) -> None:
    """Add each triangle's solution (NaN if its rank is short), inverse and squares explained."""
    terms = coef.shape[1]
    for c in range(len(coef)):
        for j in range(terms):
            squares, response = 0.0, triangles[c, j, terms]
            for row in range(j, -1, -1):
                squares += triangles[c, row, j] * triangles[c, row, j]
                entry = 1.0 if row == j else 0.0
                for later in range(row + 1, j + 1):
                    entry -= triangles[c, row, later] * inverses[c, later, j]
                inverses[c, row, j] = entry = entry / triangles[c, row, row]
                coef[c, row] += entry * response
            if not abs(triangles[c, j, j]) > RANK_TOLERANCE * np.sqrt(squares):
                coef[c, 0] = np.nan
            gains[c] += response * response


@kernel(reorder=True, allocates=False)
def add_smoother_products(  # noqa: C901 (a helper would be compiled twice)
    x: Floats, w: Floats, start: int, period: Floats, centres: Floats, radius: Floats,
    first: Integers, last: Integers, multipliers: Floats, near: Integers, shares: Floats,
    columns: Floats, weights: Floats, stack: Floats, places: Integers, slots: Integers,
    sums: Floats,
) -> None:  # fmt: skip
    """Add up the products of the rows of V and then of B', to be added to their transpose.

    V is the operator of the centres and B the blend (`near`, `shares`), for the rows from `start`.
    A small batch of rows touches few of the centres, which is what makes this cheap. The arrays
    from `columns` to `slots` are room to work in.
    """
    (size, width, terms), batch = multipliers.shape, weights.shape[1]
    for done in range(0, len(near), batch):
        at, count, filled = start + done, min(batch, len(near) - done), 0
        slots[:] = -1
        for c in range(size):
            if first[c] >= at + count or last[c] <= at:
                continue
            centre, reach = centres[c : c + 1], radius[c : c + 1]
            if not fill_polynomials(
                x, w, at, count, period, centre, reach, terms, columns, weights
            ):
                continue
            for j in range(width):
                for term in range(terms):
                    factor = multipliers[c, j, term]
                    for i in range(count):
                        before = stack[filled, i] if term else 0.0
                        stack[filled, i] = before + factor * columns[0, term, i] * weights[0, i]
                places[filled], filled = c * width + j, filled + 1
        for term in range(len(shares)):
            for i in range(count):
                c = near[done + i, term]
                if slots[c] < 0:
                    slots[c] = filled
                    for j in range(width):
                        stack[filled] = 0.0
                        places[filled], filled = (size + c) * width + j, filled + 1
                for j in range(width):
                    stack[np.uint64(slots[c] + j), i] += shares[term, j, done + i]
        for a in range(filled):
            for b in range(a + 1):
                product = 0.0
                for i in range(count):
                    product += stack[a, i] * stack[b, i]
                sums[places[a], places[b]] += product if b < a else product / 2

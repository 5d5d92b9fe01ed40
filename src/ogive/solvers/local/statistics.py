"""Degrees of freedom and standard errors of a loess, whose fitted values are L y.

On the interpolated surface L = B V, where V takes the responses to the values and slopes at the
vertices and B blends those at the rows. Every trace of a product of L and L' is then one of
V B, V V' and B'B, which are small and are summed over the rows in a single pass.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map
from ogive.solvers.local.cells import Cells
from ogive.solvers.local.neighbourhoods import LocalFits, Neighbourhoods, tasks
from ogive.solvers.local.smooth import Smooth, Undetermined, smooth

_ROWS_A_TASK = 2048
# Vertices far apart share no rows, so matrices with more columns than this are mostly zero.
_DENSE_COLUMNS = 600
# Up to this many rows the direct surface's L is formed whole; multiplying it costs their cube.
WHOLE_SMOOTHER_ROWS = 3000


class Traces(NamedTuple):
    """tr L, tr LL', and tr R and tr R² for R = (I - L)(I - L)', over the rows that have weight."""

    trace: float
    enp: float
    delta1: float
    delta2: float


@dataclass(frozen=True, eq=False)
class Covariance:
    """The non-zero covariances of the vertices' values and slopes, for a unit error variance."""

    places: Integers
    values: Floats

    def variances(self, cells: Cells, points: Floats) -> Floats:
        """The variance of the interpolated surface at each point."""
        width = len(points) + 1
        order = np.arange(points.shape[1])
        if points.shape[1] > _ROWS_A_TASK:
            order = cells.leaves(points).argsort(kind="stable")

        def of_rows(rows: Integers) -> Floats:
            vertices, basis = cells.basis(points.take(rows, axis=1))
            columns = _columns(vertices, width)
            wanted = columns[:, None] * (len(cells.vertices) * width) + columns
            found = self.places.searchsorted(wanted).clip(max=len(self.places) - 1)
            covariance = np.where(self.places[found] == wanted, self.values[found], 0)
            return np.einsum("ji,ji->i", covariance @ basis, basis)

        result, parts = np.empty(len(order)), list(_in_parts(order))
        for rows, variances in zip(parts, parallel_map(of_rows, parts), strict=True):
            result[rows] = variances
        return result


def _in_parts(rows: Integers) -> Iterator[Integers]:
    return (rows[start : start + _ROWS_A_TASK] for start in range(0, len(rows), _ROWS_A_TASK))


def _columns(vertices: Integers, width: int) -> Integers:
    return (vertices[:, None] * width + np.arange(width)).ravel()


def leverages(fit: Smooth) -> Floats:
    """The diagonal of L, in the sample's order."""
    x, w = fit.sample.x, fit.sample.w
    if fit.settings.direct:
        return w * (np.linalg.inv(fit.plain.triangles[:, :, :-1])[:, 0] ** 2).sum(axis=1)

    def of_rows(rows: Integers) -> Floats:
        points = x.take(rows, axis=1)
        vertices, basis = fit.cells.basis(points)
        operator = fit.near.operator(fit.plain.take(vertices), points, w[rows], len(x) + 1)
        return np.einsum("ji,ji->i", basis, operator)

    return np.concatenate(list(parallel_map(of_rows, _in_parts(np.arange(len(w))))))


class _Patch(NamedTuple):
    rows: Integers
    columns: Integers
    values: Floats


def interpolated_statistics(fit: Smooth) -> tuple[Traces, Covariance]:
    """Exact, in time and memory linear in the rows."""
    x, w, width = fit.sample.x, fit.sample.w, len(fit.sample.x) + 1
    size, counted, weighted = len(fit.cells.vertices) * width, np.flatnonzero(w), (w != 1).any()

    def products(rows: Integers) -> list[_Patch]:
        points = x.take(rows, axis=1)
        vertices, basis = fit.cells.basis(points)
        reaching = fit.near.reaching(fit.plain.windows, points)
        operator = fit.near.operator(fit.plain.take(reaching), points, w[rows], width)
        b, v = _columns(vertices, width), _columns(reaching, width)
        patches = [
            _Patch(v, b, operator @ basis.T),
            _Patch(b, b, basis @ basis.T),
            _Patch(v, v, operator @ operator.T),
        ]
        if weighted:
            operator /= np.sqrt(w[rows])
            patches.append(_Patch(v, v, operator @ operator.T))
        return patches

    dense = size <= _DENSE_COLUMNS or len(counted) <= _ROWS_A_TASK >= size
    sums = _sum_patches(parallel_map(products, _in_parts(counted)), size, dense)
    vb, bb, vv = sums[:3]
    vvbb = vv @ bb
    trace, enp = float(vb.trace()), float(vvbb.trace())
    # The trace of the square of L + L' - LL', which is I - R.
    square = 2 * enp + ((2 * vb - 4 * vvbb) * vb.T).sum() + (vvbb * vvbb.T).sum()
    delta1 = len(counted) - 2 * trace + enp
    traces = Traces(trace, enp, delta1, 2 * delta1 - len(counted) + float(square))
    rows, columns = sums[-1].nonzero()
    places = np.sort(rows.astype(np.int64) * size + columns)
    return traces, Covariance(places, sums[-1][np.divmod(places, size)])


def _sum_patches(parts: Iterator[list[_Patch]], size: int, dense: bool) -> list[Any]:
    """Sum each place in the lists into a square matrix, dense or sparse."""
    if dense:
        sums: list[Any] = []
        for patches in parts:
            sums = sums or [np.zeros((size, size)) for _ in patches]
            for total, (rows, columns, values) in zip(sums, patches, strict=True):
                total[rows[:, None], columns] += values
        return sums
    from scipy.sparse import csr_array

    def sparse(patch: _Patch) -> Any:
        rows, columns = patch.values.nonzero()
        places = (patch.rows[rows], patch.columns[columns])
        return csr_array((patch.values[rows, columns], places), shape=(size, size))

    sums = list(map(sparse, next(parts)))
    for patches in parts:
        sums = [total + sparse(patch) for total, patch in zip(sums, patches, strict=True)]
    return sums


def _smoother_rows(
    near: Neighbourhoods, fits: LocalFits, w: Floats, part: slice
) -> tuple[slice, Floats]:
    """Some rows of the direct surface's L: the columns that may not be zero, and those."""
    fits = fits.take(part)
    reach = slice(fits.windows.first.min(), fits.windows.last.max())
    return reach, near.operator(fits, near.x[:, reach], w[reach], 1)


def direct_squares(near: Neighbourhoods, fits: LocalFits, w: Floats, variance: Floats) -> Floats:
    """The variance of each local fit's value, given that of each response."""

    def of_part(part: slice) -> Floats:
        reach, rows = _smoother_rows(near, fits, w, part)
        return np.square(rows, out=rows) @ variance[reach]

    return np.concatenate(list(parallel_map(of_part, tasks(len(fits.coef), len(w)))))


def direct_traces(fit: Smooth) -> Traces:
    """Exact, but for the small gap between delta2 and delta1 when the rows are many."""
    w = fit.sample.w
    fits, count = fit.plain.take(w > 0), np.count_nonzero(w)
    trace = float(leverages(fit).sum())
    if len(w) > WHOLE_SMOOTHER_ROWS:
        enp = float(direct_squares(fit.near, fits, w, np.ones(len(w))).sum())
        delta1 = count - 2 * trace + enp
        return Traces(trace, enp, delta1, delta1 + _interpolated_gap(fit))
    residual = np.zeros((count, len(w)))

    def fill(part: slice) -> None:
        reach, rows = _smoother_rows(fit.near, fits, w, part)
        residual[part, reach] = rows

    list(parallel_map(fill, tasks(count, len(w))))
    residual[np.arange(count), np.flatnonzero(w)] -= 1
    product = residual @ residual.T
    delta1 = float(product.trace())
    return Traces(trace, delta1 + 2 * trace - count, delta1, float(np.vdot(product, product)))


def _interpolated_gap(fit: Smooth) -> float:
    """delta2 - delta1 on the interpolated surface: a few units, beside thousands of rows."""
    try:
        interpolated = smooth(fit.sample, fit.settings._replace(direct=False, robust=False))
    except Undetermined:
        return 0.0
    traces = interpolated_statistics(interpolated)[0]
    return traces.delta2 - traces.delta1

"""Degrees of freedom and standard errors of a loess, whose fitted values are L y.

On the interpolated surface L = B V, where V takes the responses to the values and slopes at the
vertices and B blends those at the rows. Every trace of a product of L and L' is then one of
V B, V V' and B'B, which are small and are summed over the rows in a single pass.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map, single_blas_thread
from ogive.solvers.local import direct
from ogive.solvers.local.cells import Cells
from ogive.solvers.local.kernels import add_smoother_products
from ogive.solvers.local.neighbourhoods import tasks
from ogive.solvers.local.ordering import put_back, taken
from ogive.solvers.local.smooth import Smooth

_ROWS_A_TASK = 8192
# Vertices far apart share no rows, so matrices with more columns than this are mostly zero.
_DENSE_COLUMNS = 600
# L itself is formed only up to this many rows: multiplying it costs their cube.
WHOLE_SMOOTHER_ROWS = 3000


class Traces(NamedTuple):
    """tr L, tr LL', and tr R for R = (I - L)(I - L)', over the rows that have weight."""

    trace: float
    enp: float
    delta1: float


@dataclass(frozen=True, eq=False)
class Smoother:
    """The matrix L of a fit. Each result is worked out when asked for, and they share passes."""

    fit: Smooth

    @cached_property
    def traces(self) -> Traces:
        fit, w = self.fit, self.fit.sample.w
        if fit.settings.direct:
            trace, fits = leverages(fit).sum(), fit.plain.take(w > 0)
            enp = direct.variances(fit.near, fits, w, np.ones(len(w))).sum()
        elif self._is_small:
            with single_blas_thread:  # waking its threads takes longer than these products
                whole = self._whole()
                trace, enp = whole.trace(), np.vdot(whole, whole)
        else:
            vv, vb, bb = self._products
            trace, enp = vb.trace(), (vv * bb).sum()
        return Traces(float(trace), float(enp), float(np.count_nonzero(w) - 2 * trace + enp))

    @cached_property
    def delta2(self) -> float:
        """tr R²."""
        with single_blas_thread:
            return self._delta2()

    def _delta2(self) -> float:
        _, enp, delta1 = self.traces
        if self._is_small:
            residual = self._whole()
            residual.flat[:: len(residual) + 1] -= 1
            product = residual @ residual.T
            return float(np.vdot(product, product))
        # The trace of the square of L + L' - LL', which is I - R.
        if self.fit.settings.direct:
            square = direct.squared_norm(self.fit, enp)
        else:
            vv, vb, bb = self._products
            vvbb = vv @ bb
            square = 2 * enp + ((2 * vb - 4 * vvbb) * vb.T + vvbb * vvbb.T).sum()
        return float(2 * delta1 - np.count_nonzero(self.fit.sample.w) + square)

    @cached_property
    def covariance(self) -> Covariance:
        """That of the vertices, on the interpolated surface."""
        w = self.fit.sample.w
        # V is proportional to the weights, and the responses' variances to their inverse.
        is_known = not self._is_small and (w == 1).all()
        matrix = (self._products if is_known else _products(self.fit, np.sqrt(w), 1))[0]
        rows, columns = matrix.nonzero()
        places = np.sort(rows.astype(np.int64) * matrix.shape[0] + columns)
        return Covariance(places, matrix[np.divmod(places, matrix.shape[0])])

    @property
    def _is_small(self) -> bool:
        """Whether L itself is the cheapest thing to work with."""
        fit, rows = self.fit, len(self.fit.sample.w)
        is_full_rank = fit.settings.direct or rows <= _width(fit) * len(fit.cells.vertices)
        return is_full_rank and rows <= WHOLE_SMOOTHER_ROWS

    @cached_property
    def _products(self) -> Any:
        return _products(self.fit, self.fit.sample.w, 3)

    def _whole(self) -> Floats:
        """L among the rows that have weight."""
        fit, x, w = self.fit, self.fit.sample.x, self.fit.sample.w
        smoother = np.zeros((len(w), len(w)))
        if fit.settings.direct:
            for part in tasks(len(w), len(w)):
                reach, rows = direct.smoother_rows(fit.near, fit.plain.take(part), w)
                smoother[part, reach] = rows
        else:
            operator = fit.near.operator(fit.plain, w, slice(0, len(w)), _width(fit))
            for part in _cell_parts(len(w), fit.cells):
                vertices, basis = fit.cells.basis(x, part)
                smoother[part] = basis.T @ operator[vertices].reshape(len(basis), -1)
        return smoother if w.all() else smoother[np.ix_(w > 0, w > 0)]


def leverages(fit: Smooth) -> Floats:
    """The diagonal of L, in the sample's order."""
    x, w = fit.sample.x, fit.sample.w
    if fit.settings.direct:
        return w * (fit.plain.inverses[:, 0] ** 2).sum(axis=1)

    def of_part(part: slice) -> Floats:
        vertices, basis = fit.cells.basis(x, part)
        operator = fit.near.operator(fit.plain.take(vertices), w, part, _width(fit))
        return np.einsum("ji,ji->i", basis, operator.reshape(basis.shape))

    return np.concatenate(list(parallel_map(of_part, _cell_parts(len(w), fit.cells))))


@dataclass(frozen=True, eq=False)
class Covariance:
    """The non-zero covariances of the vertices' values and slopes, for a unit error variance."""

    places: Integers
    values: Floats

    def variances(self, cells: Cells, points: Floats) -> Floats:
        """The variance of the interpolated surface at each point."""
        width, order = len(points) + 1, _by_cell(cells, points)
        points = taken(points, order)

        def of_part(part: slice) -> Floats:
            vertices, basis = cells.basis(points, part)
            columns = _columns(vertices, width)
            wanted = columns[:, None] * (len(cells.vertices) * width) + columns
            found = self.places.searchsorted(wanted).clip(max=len(self.places) - 1)
            covariance = np.where(self.places[found] == wanted, self.values[found], 0)
            return np.einsum("ji,ji->i", covariance @ basis, basis)

        with single_blas_thread:
            found = list(parallel_map(of_part, _cell_parts(len(order), cells)))
        return put_back(np.concatenate([np.empty(0), *found]), order)


def _by_cell(cells: Cells, points: Floats) -> Integers:
    # Small integers are sorted by counting.
    return cells.leaves(points).astype(np.min_scalar_type(len(cells.axes))).argsort(kind="stable")


def _width(fit: Smooth) -> int:
    return len(fit.sample.x) + 1


def _columns(vertices: Integers, width: int) -> Integers:
    return (vertices[:, None] * width + np.arange(width)).ravel()


def _parts(count: int, each: int) -> Iterator[slice]:
    return (slice(start, start + each) for start in range(0, count, each))


def _cell_parts(count: int, cells: Cells) -> Iterator[slice]:
    """Parts of rows, ordered by cell, that each lie in a few cells."""
    return _parts(count, min(max(8 * count // len(cells.axes), 256), _ROWS_A_TASK))


def _products(fit: Smooth, w: Floats, count: int) -> Any:
    """The first `count` of V V', V B and B'B, dense or sparse, with `w` as V's weights."""
    x, width, total = fit.sample.x, _width(fit), len(fit.cells.vertices)
    batch = min(max(int(len(w) * fit.settings.span / 3), 16), 256)
    dense = total * width <= _DENSE_COLUMNS

    def of_part(part: slice) -> tuple[Integers, Floats]:
        used, shares = fit.cells.terms(x, part)
        shares[:, :, w[part] == 0] = 0
        vertices: Integers = np.arange(total)
        fits = fit.plain
        if not dense:
            vertices = np.union1d(fit.near.reaching(fits.windows, x[:, part]), used)
            fits, used = fits.take(vertices), vertices.searchsorted(used)
        sums = np.zeros((count, len(vertices) * width, len(vertices) * width))
        given = (x, w, part.start, batch, fit.near.period, *fits.windows, fits.inverses)
        add_smoother_products(*given, used, shares, sums)
        return vertices, sums

    each = _ROWS_A_TASK if dense else min(max(int(4 * len(w) * fit.settings.span), 512), 1 << 16)
    patches = parallel_map(of_part, _parts(len(w), each))
    return sum(sums for _, sums in patches) if dense else _sum_sparse(patches, total, width)


def _sum_sparse(patches: Iterator[tuple[Integers, Floats]], vertices: int, width: int) -> Any:
    """Sum stacks of matrices that each cover some of the vertices, in pairs of like size."""
    from scipy.sparse import csr_array

    def spread(matrix: Floats, columns: Integers) -> Any:
        rows, others = matrix.nonzero()
        entries = (matrix[rows, others], (columns[rows], columns[others]))
        return csr_array(entries, shape=(vertices * width,) * 2)

    pending: list[list[Any]] = []
    for number, (covered, sums) in enumerate(patches, 1):
        pending.append([spread(matrix, _columns(covered, width)) for matrix in sums])
        for _ in range((number & -number).bit_length() - 1):
            pending[-2:] = [[a + b for a, b in zip(*pending[-2:], strict=True)]]
    totals: list[Any] = [sum(matrices) for matrices in zip(*pending, strict=True)]
    crowded = totals[0].nnz > 0.15 * (vertices * width) ** 2
    return [total.toarray() for total in totals] if crowded else totals

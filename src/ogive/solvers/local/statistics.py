"""Degrees of freedom and standard errors of a loess, whose fitted values are L y.

On the interpolated surface L = B V, where V takes the responses to the values and slopes at the
vertices and B blends those at the rows. Every trace of a product of L and L' is then one of
V B, V V' and B'B, which are small and are summed over the rows in a single pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import even_slices
from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map, single_blas_thread
from ogive.solvers.local import direct
from ogive.solvers.local.cells import Cells
from ogive.solvers.local.kernels import add_smoother_products
from ogive.solvers.local.neighbourhoods import LocalFits, Neighbourhoods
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
            trace = leverages(fit).sum()
            enp = fit.near.variances(fit.plain, w, 1.0)[w > 0].sum()
        elif self._is_small:
            with single_blas_thread:  # waking its threads takes longer than these products
                whole = self._whole()
                trace, enp = whole.trace(), np.float64(np.vdot(whole, whole))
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
        matrix = (self._products if is_known else _products(self.fit, np.sqrt(w), False))[0]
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
        return _products(self.fit, self.fit.sample.w, True)

    def _whole(self) -> Floats:
        """L among the rows that have weight."""
        fit, w = self.fit, self.fit.sample.w
        every = slice(0, len(w))
        if fit.settings.direct:
            smoother = fit.near.operator(fit.plain, w, every, 1)[:, 0]
        else:
            operator, smoother = _operator(fit, w, every), np.empty((len(w), len(w)))
            for part in _cell_parts(len(w), fit.cells):
                used, basis = fit.cells.basis(fit.sample.x[:, part])
                np.matmul(basis.T, operator[_columns(used, _width(fit))], out=smoother[part])
        return smoother if w.all() else smoother[np.ix_(w > 0, w > 0)]


def leverages(fit: Smooth) -> Floats:
    """The diagonal of L, in the sample's order."""
    x, w = fit.sample.x, fit.sample.w
    if fit.settings.direct:
        return w * (fit.plain.inverses[:, 0] ** 2).sum(axis=1)

    def of_part(part: slice) -> Floats:
        used, basis = fit.cells.basis(x[:, part])
        return np.einsum("ji,ji->i", basis, _operator(fit, w, part, used))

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
            vertices, basis = cells.basis(points[:, part])
            columns = _columns(vertices, width)
            wanted = columns[:, None] * (len(cells.vertices) * width) + columns
            found = self.places.searchsorted(wanted).clip(max=len(self.places) - 1)
            covariance = np.where(self.places[found] == wanted, self.values[found], 0)
            return np.einsum("ji,ji->i", covariance @ basis, basis)

        with single_blas_thread:
            found = list(parallel_map(of_part, _cell_parts(len(order), cells)))
        return put_back(np.concatenate(found), order)


def _by_cell(cells: Cells, points: Floats) -> Integers:
    # Small integers are sorted by counting.
    return cells.leaves(points).astype(np.min_scalar_type(len(cells.axes))).argsort(kind="stable")


def _width(fit: Smooth) -> int:
    return len(fit.sample.x) + 1


def _columns(vertices: Integers, width: int) -> Integers:
    return (vertices[:, None] * width + np.arange(width)).ravel()


def _cell_parts(count: int, cells: Cells) -> list[slice]:
    """Parts of rows, ordered by cell, that each lie in a few cells."""
    each = count // len(cells.axes)
    # A part has a fixed cost, and one for each pair of a row and a vertex. The root balances them.
    return even_slices(count, min(max(8 * each, int((20_000 * each) ** 0.5), 256), _ROWS_A_TASK))


def _operator(fit: Smooth, w: Floats, part: slice, vertices: Integers | None = None) -> Floats:
    """The columns of V at `part`, in the rows of some vertices or of all."""
    fits = fit.plain if vertices is None else fit.plain.take(vertices)
    operator = fit.near.operator(fits, w, part, _width(fit))
    return operator.reshape(-1, operator.shape[2])


def _products(fit: Smooth, w: Floats, with_blend: bool) -> list[Any]:
    """V V', V B and B'B, dense or sparse, with `w` as V's weights; without the blend, the first."""
    width, total = _width(fit), len(fit.cells.vertices)
    size = total * width
    is_dense = size <= _DENSE_COLUMNS

    def of_part(part: slice) -> tuple[Integers, Floats]:
        near, shares = fit.cells.terms(fit.sample.x[:, part])
        shares[:, :, w[part] == 0] = 0
        fits, places = fit.plain, np.arange(2 * total)
        if not is_dense:
            reached, own = fit.near.reaching(fits.windows, part), np.unique(near)
            fits, near = fits.take(reached), own.searchsorted(near)
            places = np.append(reached, own + total)
        blend = (len(places) - len(fits.coef), near, shares if with_blend else shares[:0])
        return _columns(places, width), _stacked_products(fit.near, fits, w, part.start, *blend)

    sparse_rows = min(max(int(2 * len(w) * fit.settings.span), 256), 1 << 16)
    patches = parallel_map(of_part, even_slices(len(w), _ROWS_A_TASK if is_dense else sparse_rows))
    sums = reduce(add, (s for _, s in patches)) if is_dense else _sum_sparse(patches, 2 * size)
    v, b = slice(size), slice(size, None)
    sums = sums + sums.T
    blocks: list[Any] = [sums[v, v], sums[v, b], sums[b, b]]
    is_crowded = not is_dense and blocks[0].nnz > 0.15 * size**2
    return [block.toarray() for block in blocks] if is_crowded else blocks


def _stacked_products(
    near: Neighbourhoods, fits: LocalFits, w: Floats, start: int, blended: int, *blend: Any
) -> Floats:
    """What `add_smoother_products` gives, for a blend of so many vertices."""
    width, batch = len(near.x) + 1, min(max(near.nearest // 3, 16), 256)
    size = width * (len(fits.coef) + blended)
    given: Any = (near.x, w, start, near.period, *fits.windows, fits.multipliers(width), *blend)
    stack, sums = np.empty((size, batch)), np.zeros((size, size))
    places, slots = np.empty(size, np.int64), np.empty(blended, np.int64)
    given = (*given, *near.room(batch), stack, places, slots, sums)
    add_smoother_products(*given)
    return sums


def _sum_sparse(patches: Iterator[tuple[Integers, Floats]], size: int) -> Any:
    """Sum matrices that each cover some rows and columns, in pairs of like size."""
    from scipy.sparse import csr_array

    pending: list[Any] = []
    for number, (places, matrix) in enumerate(patches, 1):
        rows, columns = matrix.nonzero()
        entries = (matrix[rows, columns], (places[rows], places[columns]))
        pending.append(csr_array(entries, shape=(size, size)))
        for _ in range((number & -number).bit_length() - 1):
            pending[-2:] = [add(*pending[-2:])]
    return reduce(add, pending)

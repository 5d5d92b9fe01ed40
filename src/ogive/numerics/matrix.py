"""One block of rows of a model matrix, in which factors stay as integer codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Column, Floats, Integers, Mask
from ogive.numerics.compact import Compact, Square

LARGE_FACTOR = 256


class Cells(NamedTuple):
    """`size` columns of which each row has one non-zero: `values` (or 1) in column `codes`.

    With `contrast` (size x k), the block stands for those columns times that matrix.
    """

    codes: Integers
    size: int
    values: Floats | None = None
    contrast: Floats | None = None

    @property
    def width(self) -> int:
        return self.size if self.contrast is None else self.contrast.shape[1]

    def spread(self, coef: Floats) -> Floats:
        """From one entry a column to one entry a cell, along the first axis."""
        return coef if self.contrast is None else self.contrast @ coef

    def condense(self, totals: Floats) -> Floats:
        """From one total a cell to one total a column, along the first axis."""
        return totals if self.contrast is None else self.contrast.T @ totals

    def scaled(self, per_row: Floats) -> Floats:
        """`per_row`, whose last axis is the rows, times each row's non-zero value."""
        return per_row if self.values is None else per_row * self.values

    def totals(self, per_row: Floats) -> Floats:
        """The sum, in each cell, of its value times `per_row`."""
        return np.bincount(self.codes, self.scaled(per_row), self.size).astype(float, copy=False)


@dataclass(frozen=True, slots=True, eq=False)
class Matrix:
    """Rows of a model matrix.

    The stored columns are the rows of `dense`, then the columns of each of `cells`. `order` gives
    the place among them of each model column; None means all of `dense` in order.
    """

    dense: Floats
    cells: tuple[Cells, ...] = ()
    order: Integers | None = None
    intercept: bool = False  # the first model column, and the first of `dense`, is all ones
    coarse: tuple[int, ...] = ()  # model columns that were stored as float32

    @staticmethod
    def of(array: Floats, intercept: bool = False) -> Matrix:
        """The Matrix for a rows x columns array."""
        return Matrix(np.ascontiguousarray(array.T, np.float64), intercept=intercept)

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.dense.shape[1]

    @property
    def width(self) -> int:
        """The number of model columns."""
        return len(self.dense) if self.order is None else len(self.order)

    @property
    def places(self) -> Integers:
        """The place of each model column among the stored ones."""
        return np.arange(len(self.dense)) if self.order is None else self.order

    def spans(self) -> list[slice]:
        """The stored columns of `dense`, and of each of `cells`."""
        spans = [slice(0, len(self.dense))]
        for cells in self.cells:
            spans.append(slice(spans[-1].stop, spans[-1].stop + cells.width))
        return spans

    def is_of_cells(self, which: int) -> Mask:
        """Whether each model column is one of those of `cells[which]`."""
        span = self.spans()[which + 1]
        return (self.places >= span.start) & (self.places < span.stop)

    def stored(self, coef: Floats) -> Floats:
        """From one entry a model column to one a stored column, along the first axis."""
        if self.order is None:
            return coef
        full = np.zeros((self.spans()[-1].stop, *coef.shape[1:]))
        full[self.order] = coef
        return full

    def times(self, coef: Floats) -> Floats:
        """X @ coef. Several sets of coefficients (columns x k) give k x rows."""
        coef = self.stored(coef)
        product = coef[: len(self.dense)].T @ self.dense
        if self.cells:
            for cells, span in zip(self.cells, self.spans()[1:], strict=True):
                product += cells.scaled(cells.spread(coef[span]).T.take(cells.codes, axis=-1))
        return product

    def transposed_times(self, per_row: Floats) -> Floats:
        """X' @ per_row."""
        # `dot` lets the other threads run, as `@` does not, but it would copy a slice.
        totals = self.dense.dot(per_row) if self.dense.flags.forc else self.dense @ per_row
        if self.cells:
            totals = np.concatenate([totals, *(c.condense(c.totals(per_row)) for c in self.cells)])
        return totals if self.order is None else totals[self.order]

    def large_factor(self) -> int | None:
        """Which of `cells` has most of the columns, if they are too many for a square array."""
        for which, cells in enumerate(self.cells):
            if cells.contrast is None and cells.size >= LARGE_FACTOR:
                used = np.count_nonzero(self.is_of_cells(which))
                if used >= max(2 * (self.spans()[-1].stop - cells.size), 1):
                    return which
        return None

    def quadratic_form(self, square: Square) -> QuadraticForm:
        """The function from blocks shaped like this one to each row's x' square x."""
        if isinstance(square, Compact):
            parts = (square.spine, square.left, square.right)
            full: Square = Compact(*(self.stored(part.T).T for part in parts))
        else:
            full = self.stored(self.stored(square).T)
        (dense, *spans), mixed, pairs = self.spans(), [], {}
        for i, cells in enumerate(self.cells):
            mixed.append(2 * np.ascontiguousarray(cells.spread(full[spans[i], dense])))
            for j, other in enumerate(self.cells[: i + 1]):
                if i == j and cells.contrast is None:
                    pairs[i, j] = full.diagonal()[spans[i]].copy()
                else:
                    pair = other.spread(cells.spread(full[spans[i], spans[j]]).T)
                    pairs[i, j] = pair.diagonal().copy() if i == j else 2 * pair
        return QuadraticForm(full[dense, dense].copy(), mixed, pairs)

    def take(self, rows: Integers | Mask | slice) -> Matrix:
        """Some of the rows."""
        if isinstance(rows, slice):
            dense = self.dense[:, rows]
        else:
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows
            dense = self.dense.take(rows, axis=1)
        # Cells that share their codes go on sharing them: cross-products rely on it.
        codes = {id(c.codes): c.codes[rows] for c in self.cells}
        cells = (
            c._replace(codes=codes[id(c.codes)], values=_take(c.values, rows)) for c in self.cells
        )
        return Matrix(dense, tuple(cells), self.order, self.intercept, self.coarse)

    def without_rows(self) -> Matrix:
        """Only the shape of the columns. An empty slice would hold on to the whole block."""
        if not self.cells:
            return Matrix(
                np.empty((len(self.dense), 0)), (), self.order, self.intercept, self.coarse
            )
        return self.take(np.empty(0, np.intp))

    def select(self, columns: Integers) -> Matrix:
        """Some of the model columns, in the order given."""
        intercept = self.intercept and len(columns) > 0 and columns[0] == 0
        coarse = np.flatnonzero(np.isin(columns, self.coarse)).tolist() if self.coarse else ()
        cells, order = list(self.cells), self.places[columns]
        # A large factor that is left out would still swell the cross-products.
        for which, span in reversed(list(enumerate(self.spans()[1:]))):
            if cells[which].size >= LARGE_FACTOR and not self.is_of_cells(which)[columns].any():
                order = order - (order >= span.stop) * cells.pop(which).width
        return Matrix(self.dense, tuple(cells), order, bool(intercept), tuple(coarse))

    def to_array(self) -> Floats:
        """The rows x columns array, with factors written out. It may be a view of `dense`."""
        parts = [self.dense]
        for cells in self.cells:
            if cells.contrast is None:
                part = np.zeros((cells.size, self.size))
                part[cells.codes, np.arange(self.size)] = cells.scaled(np.ones(self.size))
            else:
                part = cells.scaled(cells.contrast.T.take(cells.codes, axis=1))
            parts.append(part)
        stored = np.concatenate(parts) if self.cells else self.dense
        return (stored if self.order is None else stored[self.order]).T


class QuadraticForm(NamedTuple):
    """x' A x for each row, at a cost that does not grow with the number of levels."""

    dense: Floats
    mixed: list[Floats]
    pairs: dict[tuple[int, int], Floats]

    def __call__(self, x: Matrix) -> Floats:
        total = np.einsum("ij,ij->j", self.dense @ x.dense, x.dense)
        for cells, mixed in zip(x.cells, self.mixed, strict=True):
            total += cells.scaled(np.einsum("ji,ij->j", mixed.take(cells.codes, axis=0), x.dense))
        for (i, j), pair in self.pairs.items():
            left, right = x.cells[i], x.cells[j]
            entries = pair.take(left.codes) if i == j else pair[right.codes, left.codes]
            total += left.scaled(right.scaled(entries))
        return total


def _join(parts: Sequence[Any]) -> Any:
    return None if parts[0] is None else np.concatenate(parts, axis=-1)


def _take(values: Any, rows: Any) -> Any:
    return None if values is None else values[rows]


class Place(NamedTuple):
    """Where the rows of a block came from: of `size` rows from `start`, those at `kept`."""

    start: int
    size: int
    kept: Integers | None = None
    missing: int = 0  # how many were left out for a missing value, not by `subset`

    def positions(self) -> Integers:
        """The position of each kept row in the whole data."""
        return self.start + (np.arange(self.size) if self.kept is None else self.kept)

    def scatter(self, values: Floats) -> Floats:
        """One entry for each original row, along the first axis; NaN where one was left out."""
        if self.kept is None:
            return values
        full = np.full((self.size, *values.shape[1:]), np.nan)
        full[self.kept] = values
        return full


class Rows(NamedTuple):
    """What a solver sees of one block. It may be empty, and weights may be zero."""

    x: Matrix
    y: Floats
    w: Floats | None = None
    offset: Floats | None = None
    place: Place = Place(0, 0)
    clusters: tuple[Column, ...] = ()
    trials: Floats | None = None  # of a binomial response given as counts

    @staticmethod
    def joined(pieces: Sequence[Rows]) -> Rows:
        """The matrix, response, weights and offset of pieces of one design, as one block."""
        if len(pieces) == 1:
            return pieces[0]
        matrices, *vectors = zip(*(rows[:4] for rows in pieces), strict=True)
        terms = list(zip(*(x.cells for x in matrices), strict=True))
        # Cells that share their codes go on sharing them.
        codes = {id(it[0].codes): _join([cells.codes for cells in it]) for it in terms}
        cells = tuple(
            it[0]._replace(codes=codes[id(it[0].codes)], values=_join([c.values for c in it]))
            for it in terms
        )
        whole = replace(matrices[0], dense=_join([x.dense for x in matrices]), cells=cells)
        return Rows(whole, *map(_join, vectors))

    @property
    def net_y(self) -> Floats:
        """The response less the offset."""
        return self.y if self.offset is None else self.y - self.offset

    def weighted(self, values: Floats) -> Floats:
        """`values` times the weights."""
        return values if self.w is None else values * self.w

    def with_weight(self) -> Rows:
        """Without the rows of no weight."""
        return self if self.w is None or self.w.all() else self.take(self.w > 0)

    def take(self, rows: Integers | Mask | slice) -> Rows:
        """Some of the rows, without their place."""
        return Rows(
            self.x.take(rows),
            self.y[rows],
            _take(self.w, rows),
            _take(self.offset, rows),
            clusters=tuple(column[rows] for column in self.clusters),
            trials=_take(self.trials, rows),
        )

"""Weighted cross-products of model matrices, with factors counted instead of multiplied."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.numerics.compact import Compact, Square
from ogive.numerics.matrix import Cells, Matrix

# From this many dense columns on, a sparse product beats counting column by column.
_COLUMNS_FOR_SPARSE_PRODUCT = 12
# For a few long columns, BLAS is faster with one at a time than with a product of matrices.
_MOST_COLUMNS_ONE_BY_ONE = 24


class Products(NamedTuple):
    """X'WX in pieces, which `blocks.add` merges. It stays small when factors have many levels."""

    dense: Floats
    mixed: tuple[Floats, ...]  # each of the cells by the dense columns
    pairs: tuple[Any, ...]  # each of the cells by those before it, and by itself (the diagonal)

    def assemble(self, shape: Matrix) -> Floats:
        """The square matrix, for the model columns of blocks shaped like `shape`."""
        full = self.dense
        if shape.cells:
            full = np.zeros((shape.spans()[-1].stop,) * 2)
            for rows, columns, block in self._pieces(shape):
                full[columns, rows], full[rows, columns] = block.T, block
        return full if shape.order is None else full.take(shape.order, 0).take(shape.order, 1)

    def compact(self, shape: Matrix) -> Square:
        """Like `assemble`, but Compact if most columns are the levels of one large factor."""
        which = shape.large_factor()
        if which is None:
            return self.assemble(shape)
        levels, size = shape.spans()[which + 1], shape.spans()[-1].stop
        spine, others = np.zeros(size), np.delete(np.arange(size), levels)
        spine[levels] = self.pairs[(which + 1) * (which + 2) // 2 - 1]
        border = np.zeros((len(others), size))
        for rows, columns, block in self._pieces(shape, skip=which):
            for span, across, values in ((columns, rows, block.T), (rows, columns, block)):
                if span != levels:
                    border[others.searchsorted(span.start) :][: len(values), across] = values
        order = shape.places
        places = np.flatnonzero(~shape.is_of_cells(which))
        border = border[others.searchsorted(order[places])].take(order, axis=1)
        return Compact.bordered(spine[order], places, border)

    def _pieces(self, shape: Matrix, skip: int = -1) -> Iterator[tuple[slice, slice, Floats]]:
        """The blocks on and below the diagonal, but for that of the cells `skip` by themselves."""
        (dense, *spans), pairs = shape.spans(), iter(self.pairs)
        yield dense, dense, self.dense
        for i, cells in enumerate(shape.cells):
            yield spans[i], dense, cells.condense(self.mixed[i])
            for j, table in zip(range(i + 1), pairs, strict=False):
                if not i == j == skip:
                    yield spans[i], spans[j], _condense(table, cells, shape.cells[j])


def _condense(table: Any, left: Cells, right: Cells) -> Floats:
    if not isinstance(table, np.ndarray):
        table = table.toarray()
    table = np.diag(table) if table.ndim == 1 else table
    return right.condense(left.condense(table).T).T


def products(x: Matrix, w: Floats | None = None) -> Products:
    """X'WX for one block. Weights may be negative."""
    if not x.cells:
        return Products(_dense_products(x.dense, w), (), ())
    weighted = x.dense if w is None else x.dense * w
    mixed = tuple(cells_by_dense(cells, weighted) for cells in x.cells)
    pairs = []
    for i, cells in enumerate(x.cells):
        pairs += [_cells_by_cells(cells, other, w) for other in x.cells[:i]]
        is_known = x.intercept and cells.values is None
        pairs.append(mixed[i][:, 0] if is_known else _cells_by_cells(cells, cells, w))
    return Products(_dense_products(x.dense, w), mixed, tuple(pairs))


def _dense_products(columns: Floats, w: Floats | None) -> Floats:
    """By `dot`, since `@` keeps the other threads waiting when its result is small."""
    width, size = columns.shape
    columns = np.ascontiguousarray(columns)
    if width <= _MOST_COLUMNS_ONE_BY_ONE and size >= 500 * width + 2000:
        square = np.empty((width, width))
        for j, column in enumerate(columns):
            square[j, j:] = square[j:, j] = columns[j:].dot(column if w is None else column * w)
        return square
    if w is not None and w.min(initial=0) < 0:
        return (columns * w).dot(columns.T)
    scaled = columns if w is None else columns * np.sqrt(w)
    return scaled.dot(scaled.T)  # BLAS halves the work for a matrix times its transpose


def cross(left: Matrix, right: Matrix, w: Floats) -> Floats:
    """left' W right for one block, as a whole array."""
    weighted = left.dense * w
    rows = [[weighted.dot(right.dense.T)]]
    rows[0] += [cells.condense(cells_by_dense(cells, weighted)).T for cells in right.cells]
    for cells in left.cells:
        row = [cells.condense(cells_by_dense(cells, right.dense * w))]
        row += [_condense(_cells_by_cells(cells, other, w), cells, other) for other in right.cells]
        rows.append(row)
    full = np.block(rows) if left.cells or right.cells else rows[0][0]
    return full[np.ix_(left.places, right.places)]


def cells_by_dense(cells: Cells, dense: Floats) -> Floats:
    """The total of each dense column in each cell: cells x columns."""
    if len(dense) < _COLUMNS_FOR_SPARSE_PRODUCT:
        return np.array([cells.totals(column) for column in dense]).reshape(-1, cells.size).T
    from scipy.sparse import csc_array

    size = len(cells.codes)
    parts = (cells.scaled(np.ones(size)), cells.codes, np.arange(size + 1))
    return csc_array(parts, shape=(cells.size, size)) @ dense.T


def _cells_by_cells(left: Cells, right: Cells, w: Floats | None) -> Any:
    """The two-way table: only its diagonal for the same codes, and sparse if it is huge."""
    for values in (left.values, right.values):
        if values is not None:
            w = values if w is None else w * values
    if left.codes is right.codes:
        return np.bincount(left.codes, w, left.size).astype(float, copy=False)
    shape = (left.size, right.size)
    if left.size * right.size > 2**20:
        from scipy.sparse import csr_array

        entries = np.ones(len(left.codes)) if w is None else w
        return csr_array((entries, (left.codes, right.codes)), shape=shape)
    counts = np.bincount(left.codes * right.size + right.codes, w, left.size * right.size)
    return counts.astype(float, copy=False).reshape(shape)

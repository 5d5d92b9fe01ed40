"""Lists, arrays, series and tables as the columns of numbers that descriptions work on."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks
from ogive.data.columns import Column, Factor, Floats
from ogive.data.files import Scan, retrying
from ogive.data.frames import library_of, to_column
from ogive.data.sources import MOST_BLOCK_ROWS, Source, as_source
from ogive.data.tables import Library, make_table
from ogive.errors import OgiveError


def is_table(x: Any) -> bool:
    """Whether `x` has named columns."""
    if isinstance(x, np.ndarray):
        return x.dtype.names is not None
    is_frame = hasattr(type(x), "columns")
    return is_frame or isinstance(x, Mapping | str | os.PathLike | Scan | Source)


def library_for(x: Any) -> Library:
    """The library of the tables that answer a question about `x`."""
    return "pandas" if library_of(x) == "pandas" else "polars"


def name_of(x: Any) -> str:
    """A series' own name, or "x"."""
    return str(getattr(x, "name", None) or "x")


def numbers(x: Any, name: str | None = None) -> Floats:
    """One column as numbers, with NaN for missing. True and false count as 1 and 0."""
    if is_table(x):
        raise OgiveError(f"{name or 'x'} must be one column of numbers, such as data['height'].")
    name = name or name_of(x)
    column = to_column(x, name)
    if is_text(column):
        raise OgiveError(f"'{name}' holds text or a factor, not numbers. Convert it first.")
    return _as_numbers(column)


def is_text(column: Column) -> bool:
    return isinstance(column, Factor) and column.kind != "logical"


def _as_numbers(column: Column) -> Floats:
    return column.per_row([0.0, 1.0], np.nan) if isinstance(column, Factor) else column


def finite(values: Floats) -> Floats:
    """The finite values, without a copy if all are."""
    keep = np.isfinite(values)
    return values if keep.all() else values[keep]


def slices(size: int) -> Blocks[slice]:
    """Stretches of rows that stay in cache, and that threads share out."""
    starts = range(0, max(size, 1), MOST_BLOCK_ROWS)
    return LocalBlocks([slice(start, start + MOST_BLOCK_ROWS) for start in starts])


def blocks_of(values: Floats) -> Blocks[Floats]:
    return slices(len(values)).map(values.__getitem__)


@dataclass(frozen=True)
class Columns:
    """The numeric columns of a table or matrix, or a single column."""

    values: list[Floats]
    names: list[str]
    source: Source | None = None  # for a table
    is_single: bool = False

    @classmethod
    def of(cls, x: Any, name: str = "x") -> Columns:
        if is_table(x):
            source = as_source(x)
            found = retrying(lambda: {key: _whole(source, key) for key in source.names})
            kept = {key: values for key, values in found.items() if values is not None}
            if not kept:
                raise OgiveError(f"{name} has no column of numbers. Convert its text first.")
            return cls(list(kept.values()), list(kept), source)
        if is_matrix(x):
            return cls(*_matrix_columns(x, name))
        return cls([numbers(x, name)], [name], is_single=True)

    def each(self, statistic: Callable[[Floats], Any], label: str) -> Any:
        """A number for a single column, an array for a matrix, and for a table a row a column."""
        results = [statistic(values) for values in self.values]
        if self.source is not None:
            return make_table({"column": self.names, label: results}, self.source.library)
        return results[0] if self.is_single else np.array(results)


def is_matrix(x: Any) -> bool:
    """Whether `x` is a two-dimensional array, or a list of rows."""
    if isinstance(x, list | tuple):
        return bool(x) and isinstance(x[0], list | tuple | np.ndarray)
    return isinstance(x, np.ndarray) and x.ndim == 2


def _matrix_columns(x: Any, name: str) -> tuple[list[Floats], list[str]]:
    if not isinstance(x, np.ndarray) and len({np.shape(row) for row in x}) > 1:
        raise OgiveError(f"The rows of {name} differ in length. Give one value for each column.")
    values = [numbers(column, name) for column in np.asanyarray(x).T]
    return values, [f"V{at + 1}" for at in range(len(values))]


def _whole(source: Source, name: str) -> Floats | None:
    blocks = source.blocks([name]).map(lambda block: block.columns[name])
    return None if blocks.first(is_text) else source.gather(blocks, _as_numbers)


def labelled(
    matrix: Floats, label: str, rows: Sequence[Any], columns: Sequence[str], library: Library
) -> Any:
    """A matrix as a table. The row labels are pandas' index, or a first column."""
    values = dict(zip(columns, matrix.T, strict=True))
    if library == "pandas":
        return make_table(values, library, list(rows))
    while label in values:
        label = f".{label}"
    return make_table({label: list(rows), **values}, library)


def check_positive(argument: str, value: object) -> float:
    """A finite number above 0."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise OgiveError(f"{argument}={value!r} must be a number above 0.")
    return float(value)


def check_count(argument: str, value: object, least: int, most: int) -> int:
    """A whole number in a range."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise OgiveError(f"{argument}={value!r} must be a whole number from {least} to {most:,}.")
    return int(value)

"""Lists, arrays, series and tables as the columns of numbers that descriptions work on."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks, even_slices
from ogive.data.columns import Column, Factor, Floats
from ogive.data.files import Scan
from ogive.data.frames import library_of, to_column
from ogive.data.sources import MOST_BLOCK_ROWS, Source, as_source
from ogive.data.sources.base import block_rows
from ogive.data.tables import Library, make_table
from ogive.description.shared_passes import for_each_key
from ogive.errors import OgiveError, listing, warn

T = TypeVar("T")


def is_table(x: Any) -> bool:
    """Whether `x` has named columns."""
    if isinstance(x, np.ndarray):
        return x.dtype.names is not None
    return _is_table_type(type(x)) and getattr(x, "ndim", 2) == 2  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _is_table_type(kind: type) -> bool:
    return hasattr(kind, "columns") or issubclass(kind, (Mapping, str, os.PathLike, Scan, Source))


def library_for(x: Any) -> Library:
    """The library of the tables that answer a question about `x`."""
    return "pandas" if library_of(x) in ("pandas", "dask") else "polars"


def name_of(x: Any, default: str = "x") -> str:
    """A series' own name, if it has one."""
    return str(getattr(x, "name", None) or default)


def numbers(x: Any, name: str | None = None) -> Floats:
    """One column as numbers, with NaN for missing. True and false count as 1 and 0."""
    if is_table(x):
        raise OgiveError(f"{name or 'x'} must be one column of numbers, such as data['height'].")
    name = name or name_of(x)
    column = single_column(x, name)
    if is_text(column):
        raise OgiveError(f"'{name}' holds text or a factor, not numbers. Convert it first.")
    return as_numbers(column)


def single_column(x: Any, name: str) -> Column:
    return to_column(x.compute() if library_of(x) == "dask" else x, name)


def is_text(column: Column) -> bool:
    return isinstance(column, Factor) and column.kind != "logical"


def as_numbers(column: Column) -> Floats:
    return column.per_row([0.0, 1.0], np.nan) if isinstance(column, Factor) else column


def finite(values: Floats) -> Floats:
    """The finite values, without a copy if all are."""
    keep = np.isfinite(values)
    return values if keep.all() else values[keep]


def blocks_of(values: Floats) -> LocalBlocks[Floats]:
    """Stretches of rows that stay in cache, and that threads share out."""
    starts = range(0, max(len(values), 1), MOST_BLOCK_ROWS)
    return LocalBlocks([values[start : start + MOST_BLOCK_ROWS] for start in starts])


@dataclass(frozen=True)
class Columns:
    """The numeric columns of a table or matrix, or a single column."""

    names: list[str]
    held: list[Floats] | None  # None for a table that is not in memory
    source: Source | None = None  # for a table
    is_single: bool = False

    @classmethod
    def of(cls, x: Any, name: str = "x") -> Columns:
        if is_matrix(x):
            return _of_matrix(x, name)
        if not is_table(x):
            name = name_of(x, name)
            return cls([name], [numbers(x, name)], is_single=True)
        source = as_source(x)
        if not (names := [key for key, has_text in text_columns(source).items() if not has_text]):
            raise OgiveError(f"{name} has no column of numbers. Convert its text first.")
        columns = cls(names, None, source)
        return replace(columns, held=columns.values()) if source.in_memory else columns

    @classmethod
    def unnamed(cls, values: list[Floats]) -> Columns:
        return cls([""] * len(values), values)

    def values(self, purpose: str = "This") -> list[Floats]:
        """The whole columns. A table too large to load for this `purpose` is refused."""
        if self.held is not None or self.source is None:
            return self.held or []
        loaded = self.source.loaded(self.names, purpose)
        return [as_numbers(loaded.column(name)) for name in self.names]

    def blocks(self) -> Blocks[Mapping[int, Floats]]:
        """Stretches of rows, with each column under its position."""
        held, names = self.held, self.names
        if held is not None:
            parts = even_slices(len(held[0]), block_rows(len(held)))
            return LocalBlocks(parts).map(lambda rows: {k: v[rows] for k, v in enumerate(held)})
        assert self.source is not None
        return self.source.blocks(names).map(
            lambda block: {k: as_numbers(block.columns[name]) for k, name in enumerate(names)}
        )

    def each(self, statistic: Callable[[Blocks[Floats]], T]) -> list[T]:
        """A statistic of each column. Those of a stream share their passes."""
        if self.held is not None:
            return [statistic(blocks_of(values)) for values in self.held]
        found = for_each_key(self.blocks(), range(len(self.names)), statistic)
        return [found[place] for place in range(len(found))]


def text_columns(source: Source) -> dict[str, bool]:
    """Whether each column is text. Those of lists, bytes and the like only get a warning."""

    def kinds(names: Sequence[str]) -> dict[str, bool]:
        return source.blocks(names).first(lambda b: {k: is_text(c) for k, c in b.columns.items()})

    try:
        return kinds(source.names)
    except OgiveError:
        if not (odd := [name for name in source.names if not _is_usable(source, name)]):
            raise
    warn(f"Left out {listing(odd)}: only numbers, text, dates and truth values are described.")
    return kinds([name for name in source.names if name not in odd])


def _is_usable(source: Source, name: str) -> bool:
    values = source.specimen(name)
    try:
        to_column(values, name)
    except OgiveError:
        return False
    return True


def is_matrix(x: Any) -> bool:
    """Whether `x` is a two-dimensional array, or a list of rows."""
    if isinstance(x, list | tuple):
        return bool(x) and isinstance(x[0], list | tuple | np.ndarray)
    return isinstance(x, np.ndarray) and x.ndim == 2


def _of_matrix(x: Any, name: str) -> Columns:
    if not isinstance(x, np.ndarray) and len({np.shape(row) for row in x}) > 1:
        raise OgiveError(f"The rows of {name} differ in length. Give one value for each column.")
    values = [numbers(column, name) for column in np.asanyarray(x).T]
    if not values:
        raise OgiveError(f"{name} has no columns. Give a matrix with at least one.")
    return Columns([f"V{at + 1}" for at in range(len(values))], values)


def labelled(
    matrix: Floats, label: str, rows: Sequence[Any], columns: Sequence[str], library: Library
) -> Any:
    """A matrix as a table. The row labels are pandas' index, or a first column."""
    values = dict(zip(columns, matrix.T, strict=True))
    if library == "pandas":
        import pandas as pd

        return make_table(values, library, pd.Index(rows))
    while label in values:
        label = f".{label}"
    return make_table({label: list(rows), **values}, library)

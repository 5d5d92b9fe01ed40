"""Lists, arrays, series and tables as the columns of numbers that descriptions work on."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks, even_slices
from ogive.data.columns import Column, Factor, Floats
from ogive.data.files import Scan
from ogive.data.frames import library_of, to_column
from ogive.data.shared_passes import for_each_key
from ogive.data.sources import MOST_BLOCK_ROWS, MemorySource, Source, as_source, block_rows
from ogive.data.sources.base import type_name
from ogive.data.tables import Library, make_table
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError, listing, warn

_ROWS_WORTH_A_THREAD = 20_000
_TEXT_TYPE = re.compile(r"(?i)(large_)?str(ing)?\b|categor|enum")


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
    return _column_of_numbers(x, name or name_of(x))


def _column_of_numbers(x: Any, name: str) -> Floats:
    if is_text(column := single_column(x, name)):
        raise OgiveError(f"'{name}' holds text or a factor, not numbers. Convert it first.")
    return as_numbers(column)


def single_column(x: Any, name: str) -> Column:
    library = library_of(x)
    if library == "pandas" and hasattr(type(x), "ngroups"):
        raise OgiveError("x is grouped. Give a plain column, or use describe(data, by=...).")
    return to_column(x.compute() if library == "dask" else x, name)


def is_text(column: Column) -> bool:
    return isinstance(column, Factor) and column.kind != "logical"


def as_numbers(column: Column) -> Floats:
    return column.per_row([0.0, 1.0], np.nan) if isinstance(column, Factor) else column


def finite_values(x: Any, least: int) -> tuple[Floats, float, float]:
    """The finite values of a column that is to be put in bins, the lowest and the highest."""
    values = numbers(x)
    if np.count_nonzero(keep := np.isfinite(values)) < len(values):
        values = values[keep]
    if len(values) < least:
        raise OgiveError(f"x has {len(values)} finite values. Give at least {least}.")
    low, high = float(values.min()), float(values.max())
    if high - low > 1e300 or 0 < high - low < 1e-300:
        raise OgiveError(
            f"x runs from {low:g} to {high:g}, too far or too near for bins. Rescale it."
        )
    return values, low, high


def blocks_of(values: Floats) -> LocalBlocks[Floats]:
    """Stretches of rows that stay in cache, and that threads share out."""
    if len(values) <= MOST_BLOCK_ROWS:
        return LocalBlocks([values])
    return LocalBlocks([values[rows] for rows in even_slices(len(values), MOST_BLOCK_ROWS)])


def over_columns[T, S](work: Callable[[T], S], columns: Sequence[T], rows: int) -> list[S]:
    """`work` on each column, on our threads if there are rows enough to pay for them."""
    return list((parallel_map if rows > _ROWS_WORTH_A_THREAD else map)(work, columns))


class Columns(NamedTuple):
    """The numeric columns of a table or matrix, or a single column."""

    names: list[str]
    held: list[Floats] | None  # None for a table that is not in memory
    source: Source | None = None  # for a table
    is_single: bool = False

    @classmethod
    def of(cls, x: Any, name: str = "x") -> Columns:
        if is_table(x):
            return _of_table(as_source(x), name)
        if is_matrix(x):
            return _of_matrix(x, name)
        name = name_of(x, name)
        return cls([name], [_column_of_numbers(x, name)], None, True)

    @classmethod
    def unnamed(cls, values: Sequence[Floats]) -> Columns:
        return cls([""] * len(values), list(values))

    def values(self, purpose: str = "This") -> list[Floats]:
        """The whole columns. A table too large to load for this `purpose` is refused."""
        if self.held is not None or self.source is None:
            return self.held or []
        loaded = self.source.loaded(self.names, purpose)
        return [as_numbers(loaded.column(name)) for name in self.names]

    def blocks(self) -> Blocks[list[Floats]]:
        """Stretches of rows of all the columns."""
        held, names = self.held, self.names
        if held is None:
            assert self.source is not None
            blocks = self.source.blocks(names)
            return blocks.map(lambda block: [as_numbers(block.columns[name]) for name in names])
        if (size := len(held[0])) <= (most := block_rows(len(held))):
            return LocalBlocks([held])
        return LocalBlocks([[values[rows] for values in held] for rows in even_slices(size, most)])

    def each[T](self, statistic: Callable[[Blocks[Floats]], T]) -> list[T]:
        """A statistic of each column. Those of a stream share their passes."""
        if self.held is not None:
            return over_columns(statistic, list(map(blocks_of, self.held)), len(self.held[0]))
        places = range(len(self.names))
        found = for_each_key(self.blocks().map(lambda row: dict(enumerate(row))), places, statistic)
        return [found[place] for place in places]


def _of_table(source: Source, name: str) -> Columns:
    def whole(source: Any, names: Sequence[str]) -> dict[str, Column]:
        if source.size > _ROWS_WORTH_A_THREAD:  # long text is slow to code, only to be left out
            names = [it for it in names if not _TEXT_TYPE.match(type_name(source.specimen(it)))]
        return dict(zip(names, over_columns(source.column, names, source.size), strict=True))

    is_held = isinstance(source, MemorySource)
    columns = usable_columns(source, whole if is_held else empty_columns)
    values = {key: as_numbers(column) for key, column in columns.items() if not is_text(column)}
    if not values:
        raise OgiveError(f"{name} has no column of numbers. Convert its text first.")
    return Columns(list(values), list(values.values()) if is_held else None, source)


def empty_columns(source: Source, names: Sequence[str]) -> dict[str, Column]:
    """Columns without their rows, which show their kinds and the levels of factors."""
    return source.blocks(names).first(lambda it: {k: v[:0] for k, v in it.columns.items()})


def usable_columns[T](source: Source, read: Callable[[Source, Sequence[str]], T]) -> T:
    """`read` of all the columns. Those of lists, bytes and the like only get a warning."""
    try:
        return read(source, source.names)
    except OgiveError:
        if not (odd := [name for name in source.names if not _is_usable(source, name)]):
            raise
    warn(f"Left out {listing(odd)}: only numbers, text, dates and truth values are described.")
    return read(source, [name for name in source.names if name not in odd])


def _is_usable(source: Source, name: str) -> bool:
    values = source.specimen(name)
    try:
        to_column(values, name)
    except OgiveError:
        return False
    return True


def is_matrix(x: Any) -> bool:
    """Whether `x` is a two-dimensional array, or a list of rows."""
    if isinstance(x, (list, tuple)):
        return bool(x) and isinstance(x[0], list | tuple | np.ndarray)
    return isinstance(x, np.ndarray) and x.ndim == 2


def _of_matrix(x: Any, name: str) -> Columns:
    if not isinstance(x, np.ndarray) and len({np.shape(row) for row in x}) > 1:
        raise OgiveError(f"The rows of {name} differ in length. Give one value for each column.")
    values = [_column_of_numbers(column, name) for column in np.asanyarray(x).T]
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

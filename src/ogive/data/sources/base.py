"""What every source of rows offers."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from ogive.data.blocks import Blocks
from ogive.data.columns import Block, Column
from ogive.data.frames import Reader, TimeUnit, library_of, reader, to_column
from ogive.data.tables import Library, Table, make_table
from ogive.errors import OgiveError, missing_column

if TYPE_CHECKING:
    from ogive.data.sources.memory import MemorySource

# Blocks are large enough to hide Python's overhead, and small enough to stay in cache.
BLOCK_VALUES = 2**19
MOST_BLOCK_ROWS = 2**16
LEAST_BLOCK_ROWS = 2**11
# Data that are not in memory keep their first rows, which a fit looks at several times.
HEAD_ROWS = 2**11
# What cannot stream may load the columns that it uses, up to this many values (256 MB).
MOST_LOADED_VALUES = 2**25


def block_rows(width: int) -> int:
    """How many rows a block of that many columns has."""
    return min(max(BLOCK_VALUES // max(width, 1), LEAST_BLOCK_ROWS), MOST_BLOCK_ROWS)


def block_of(readers: Mapping[str, Reader], rows: slice, start: int = 0) -> Block:
    """Some rows of columns whose first is at `start` in the whole data."""
    columns = {name: read(rows) for name, read in readers.items()}
    return Block(columns, start + rows.start, rows.stop - rows.start)


class Source(ABC):
    """Named columns that can be read again and again, and never change."""

    names: tuple[str, ...]
    library: Library = "polars"
    in_memory: bool = False
    paths: tuple[Path, ...] = ()  # the files behind it, where they are known
    # Arrays that a caller gave beside the data, such as weights. `.` and tables do not see them.
    attached: Mapping[str, Column] = {}
    # What formula functions take as learned already: a resample keeps the knots of its original.
    learned: Mapping[str, Any] = {}

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of rows. A stream takes a pass to count them."""

    @abstractmethod
    def _blocks(self, names: Sequence[str], rows: int) -> Blocks[Block]: ...

    @abstractmethod
    def frame(self) -> Table:
        """All of the data, as a table of `library`."""

    @abstractmethod
    def specimen(self, name: str) -> Any:
        """Some or all values of a column, in the type that it is stored as."""

    @abstractmethod
    def loaded(self, names: Sequence[str], purpose: str) -> MemorySource:
        """These columns in memory, for a `purpose` that cannot stream. It may be refused."""

    def is_single_precision(self, name: str) -> bool:
        """Whether a column is stored as float32, and so carries more rounding."""
        return name not in self.attached and self._is_float32(name)

    def _is_float32(self, name: str) -> bool:
        return getattr(self._reader(name), "is_single", False)

    def _reader(self, name: str) -> Reader:
        return reader(self.specimen(name), name)

    def time_unit(self, name: str) -> TimeUnit | None:
        """What a column's numbers count since 1970, if it holds dates or datetimes."""
        return getattr(self._reader(name), "unit", None) if name in self._name_set else None

    def check_unchanged(self) -> None:  # noqa: B027
        """Refuse to go on if the files behind the data have changed."""

    def __contains__(self, name: str) -> bool:
        return name in self._name_set or name in self.attached

    @cached_property
    def _name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    def blocks(self, names: Sequence[str], width: int = 0) -> Blocks[Block]:
        """Blocks of the named columns, sized for work on `width` columns if that is more."""
        for name in names:
            if name not in self:
                raise missing_column(name, self.names)
        own = [name for name in names if name not in self.attached]
        rows = block_rows(max(width, len(names)))
        extra = {name: self.attached[name] for name in names if name in self.attached}
        return self._blocks_with(own, rows, extra) if extra else self._blocks(own, rows)

    def _blocks_with(
        self, names: Sequence[str], rows: int, attached: Mapping[str, Column]
    ) -> Blocks[Block]:
        return self._blocks(names, rows).map(lambda block: _with_attached(block, attached))

    def without(self, names: Sequence[str]) -> Self:
        """This source with some columns that `.` does not stand for, though they can be named."""
        narrowed = copy.copy(self)
        vars(narrowed).update(vars(self), _name_set=self._name_set)  # conversions are shared
        narrowed.names = tuple(name for name in self.names if name not in names)
        return narrowed

    def attach(self, name: str, values: Any) -> Self:
        """This source with one more column, copied from the caller's array."""
        column = to_column(snapshot(values), name.strip("()"))
        if len(column) != self.size:
            raise OgiveError(
                f"{name.strip('()')}= has {len(column):,} values, but the data have "
                f"{self.size:,} rows. Give one value a row, or the name of a column."
            )
        extended = copy.copy(self)
        extended.attached = {**self.attached, name: column}
        return extended

    def table(self, columns: Mapping[str, Any], usual: Library = "polars") -> Table:
        """A table of per-row results, with the index of the data if they have one.

        `usual` is the library for data that belong to none, as a dict of columns does.
        """
        return make_table(columns, self.library)

    def with_columns(self, columns: Mapping[str, Any]) -> Table:
        """The data with per-row results beside them."""
        if self.library == "pandas":
            return self.frame().assign(**columns)
        # Column by column, which keeps away from polars' threads: see `forks`.
        added = make_table(columns, "polars").to_dict()
        return pl.DataFrame(list((self.frame().to_dict() | added).values()))


def check_loadable(rows: int, width: int, purpose: str, whole: str) -> None:
    """Refuse to load too much unasked. `whole` is the code that loads the data on purpose."""
    if rows > (most := MOST_LOADED_VALUES // max(width, 1)):
        raise OgiveError(
            f"{purpose} cannot stream, and the {width} columns that it needs have more than the "
            f"{most:,} rows that it will load by itself. Pass a frame in memory, as {whole} "
            "gives, or work on a part of the rows at a time."
        )


def type_name(values: Any) -> str:
    """What its own library calls the type of a column; "" for a list."""
    return str(getattr(values, "dtype", getattr(values, "type", "")))


def _with_attached(block: Block, attached: Mapping[str, Column]) -> Block:
    rows = slice(block.start, block.start + block.size)
    columns = block.columns | {name: column[rows] for name, column in attached.items()}
    return Block(columns, block.start, block.size)


def snapshot(values: Any) -> Any:
    """Values that stay as they are whatever the caller later does, copied only if need be."""
    library = library_of(values)
    if isinstance(values, np.ndarray):
        return values.copy() if values.ndim else values.item()
    if library == "polars":
        return values.clone()
    if library == "pandas" and hasattr(values, "iloc"):
        import pandas as pd

        on_write = int(pd.__version__.partition(".")[0]) >= 3 or pd.options.mode.copy_on_write
        return values.copy(deep=on_write is not True)
    if library == "pandas" and hasattr(values, "copy"):
        return values.copy()
    is_iterable = hasattr(values, "__iter__") and not isinstance(values, str | Mapping)
    return list(values) if library == "python" and is_iterable else values

"""Sources: whatever a caller gives as `data`, held safely and cut into blocks of rows."""

from __future__ import annotations

import copy
import datetime as dt
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, Literal, ParamSpec, Self, TypeVar

import numpy as np
import polars as pl

from ogive.data.blocks import Blocks, LocalBlocks
from ogive.data.columns import Block, Column, Factor, Floats, Integers
from ogive.data.frames import Reader, Widened, library_of, reader, to_column
from ogive.data.tables import Library, Table, make_table
from ogive.errors import OgiveError, missing_column

P = ParamSpec("P")
T = TypeVar("T")

# Blocks are large enough to hide Python's overhead, and small enough to stay in cache.
BLOCK_VALUES = 2**19
MOST_BLOCK_ROWS = 2**16
LEAST_BLOCK_ROWS = 2**11


def block_rows(width: int) -> int:
    """How many rows a block of that many columns has."""
    return min(max(BLOCK_VALUES // max(width, 1), LEAST_BLOCK_ROWS), MOST_BLOCK_ROWS)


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
        return isinstance(self._reader(name), Widened)

    def _reader(self, name: str) -> Reader:
        return reader(self.specimen(name), name)

    def time_unit(self, name: str) -> Literal["day", "second"] | None:
        """What a column's numbers count since 1970, if it holds dates or datetimes."""
        values = self.specimen(name) if name in self.names else ()
        kind = _type_name(values)
        if kind in ("", "object"):
            times = (value for value in values if isinstance(value, dt.date | np.datetime64))
            first = next((value for value in times if value == value), None)
            kind = "datetime" if isinstance(first, dt.datetime) else _type_name(first)
            kind = kind or ("" if first is None else "date")
        if re.match(r"date(32|$)|datetime64\[[ymwd]\]", kind):
            return "day"
        return "second" if kind.startswith(("date", "timestamp")) else None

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
        blocks = self._blocks(own, block_rows(max(width, len(names))))
        extra = {name: self.attached[name] for name in names if name in self.attached}
        return blocks.map(lambda block: _with_attached(block, extra)) if extra else blocks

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

    def gather(self, blocks: Blocks[Any], step: Callable[[Any], Floats]) -> Floats:
        """The per-row results of `step`, joined along their first axis."""
        pieces = list(blocks.results(step))
        return pieces[0].copy() if len(pieces) == 1 else np.concatenate(pieces)

    def table(self, columns: Mapping[str, Any], usual: Library = "polars") -> Table:
        """A table of per-row results, with the index of the data if they have one.

        `usual` is the library for data that belong to none, as a dict of columns does.
        """
        return make_table(columns, self.library)

    def with_columns(self, columns: Mapping[str, Any]) -> Table:
        """The data with per-row results beside them."""
        if self.library == "pandas":
            return self.frame().assign(**columns)
        return self.frame().with_columns(make_table(columns, "polars").get_columns())

    def take(self, rows: Integers) -> MemorySource:
        """The rows at these positions, attached columns included."""
        taken = self._take(rows)
        taken.attached = {name: column[rows] for name, column in self.attached.items()}
        return taken

    def _take(self, rows: Integers) -> MemorySource:
        return PolarsSource(self.frame()[rows])


def _type_name(values: Any) -> str:
    return str(getattr(values, "dtype", getattr(values, "type", ""))).lower()


def _with_attached(block: Block, attached: Mapping[str, Column]) -> Block:
    rows = slice(block.start, block.start + block.size)
    columns = block.columns | {name: column[rows] for name, column in attached.items()}
    return Block(columns, block.start, block.size)


class MemorySource(Source):
    """Columns in memory. Each is converted when it is first used, so unused ones never matter."""

    in_memory = True

    def __init__(self, data: Any, names: Sequence[str]) -> None:
        self.data, self.names = data, tuple(names)
        self._readers: dict[str, Reader] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_readers": {}}

    @property
    def size(self) -> int:
        return len(self.data)

    def native(self, name: str) -> Any:
        """A column as the caller's library holds it."""
        return self.data[name]

    def frame(self) -> Table:
        return self.data

    def specimen(self, name: str) -> Any:
        return self.native(name)

    def loaded(self, names: Sequence[str], purpose: str) -> MemorySource:
        return self

    def column(self, name: str) -> Column:
        """One whole column."""
        if name not in self:
            raise missing_column(name, self.names)
        return self.attached[name] if name in self.attached else self._reader(name)(slice(None))

    def _reader(self, name: str) -> Reader:
        if name not in self._readers:
            if len(self._name_set) < len(self.names) and self.names.count(name) > 1:
                raise OgiveError(f"Several columns are named '{name}'. Rename all but one.")
            self._readers[name] = reader(self.native(name), name)
        return self._readers[name]

    def _blocks(self, names: Sequence[str], rows: int) -> Blocks[Block]:
        readers, size = {name: self._reader(name) for name in names}, self.size
        count = max(-(-size // rows), 1)
        rows = -(-size // count)  # even blocks keep the threads evenly busy

        def block(start: int) -> Block:
            part = slice(start, start + rows)
            columns = {name: read(part) for name, read in readers.items()}
            return Block(columns, start, min(rows, size - start))

        if count == 1:
            return LocalBlocks([block(0)])
        return LocalBlocks(range(0, size, rows)).map(block)


class PolarsSource(MemorySource):
    """A polars frame."""

    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame.clone(), frame.columns)

    def native(self, name: str) -> Any:
        return self.data.get_column(name)


class PandasSource(MemorySource):
    """A pandas frame. Rows are known by position; the index only labels results."""

    library = "pandas"

    def __init__(self, frame: Any) -> None:
        labels = frame.columns.tolist()
        super().__init__(snapshot(frame), [str(label) for label in labels])
        self._labels = dict(zip(self.names, labels, strict=True))

    def native(self, name: str) -> Any:
        return self.data[self._labels[name]]

    def table(self, columns: Mapping[str, Any], usual: Library = "polars") -> Table:
        return make_table(columns, "pandas", self.data.index)

    def _take(self, rows: Integers) -> MemorySource:
        return PandasSource(self.data.take(rows))


class ArrowSource(MemorySource):
    """An Arrow table or record batch."""

    def __init__(self, table: Any) -> None:
        super().__init__(table, table.column_names)

    def frame(self) -> Table:
        return pl.from_arrow(self.data)

    def _take(self, rows: Integers) -> MemorySource:
        return ArrowSource(self.data.take(rows))


class DictSource(MemorySource):
    """A dict of columns. A single value stands for the same value in every row."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        data = {str(name): snapshot(values) for name, values in columns.items()}
        sizes = {name: len(values) for name, values in data.items() if not _is_single(values)}
        first, self._size = next(iter(sizes.items()), ("", 1 if data else 0))
        for name, size in sizes.items():
            if size != self._size:
                raise OgiveError(
                    f"Column '{name}' has {size:,} values, but '{first}' has {self._size:,}. "
                    "Give columns of equal length."
                )
        data |= {name: [value] * self._size for name, value in data.items() if name not in sizes}
        super().__init__(data, list(data))

    @property
    def size(self) -> int:
        return self._size

    def table(self, columns: Mapping[str, Any], usual: Library = "polars") -> Table:
        return make_table(columns, usual)

    def frame(self) -> Table:
        return pl.DataFrame([self._series(name) for name in self.names])

    def _series(self, name: str) -> pl.Series:
        values = self.data[name]
        if isinstance(values, pl.Series):
            return values.alias(name)
        if isinstance(values, np.ndarray) and values.dtype != object:
            return pl.Series(name, values.copy())
        column = self.column(name)
        if isinstance(column, Factor) and column.kind != "logical":
            return pl.Series(name, column.per_row(column.levels, None).tolist(), pl.String)
        return pl.Series(name, list(values), strict=False)

    def _take(self, rows: Integers) -> MemorySource:
        return DictSource({name: take_values(values, rows) for name, values in self.data.items()})


def take_values(values: Any, rows: Integers) -> Any:
    """Some of the values of a column, in the type that holds them."""
    if isinstance(values, list):
        return [values[row] for row in rows.tolist()]
    return values.take(rows) if library_of(values) in ("pandas", "pyarrow") else values[rows]


def _is_single(value: object) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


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


def as_source(data: Any) -> Source:
    """The Source for anything that may be given as `data`."""
    if isinstance(data, pl.DataFrame):
        return PolarsSource(data)
    if isinstance(data, Source):
        return data
    if isinstance(data, Mapping):
        return DictSource(data)
    library = library_of(data)
    if library == "pandas" and hasattr(data, "columns"):
        return PandasSource(data)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return ArrowSource(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return DictSource({name: data[name] for name in data.dtype.names})
    if isinstance(data, str | os.PathLike | pl.LazyFrame) or hasattr(data, "batches"):
        from ogive.data.streams import open_source

        return open_source(data)
    if library == "dask" and hasattr(data, "columns"):
        from ogive.data.cluster import DaskSource

        return DaskSource(data)
    raise OgiveError(
        f"The data are of type {type(data).__name__}, which has no named columns. Give a pandas "
        "or polars frame, an Arrow table, a dict of columns or the path of a file."
    )


class Restart(OgiveError):
    """A late value changed the type of a column. `source` now has it right from the start."""

    given: Any  # what the caller passed as data
    source: Source


def restarting(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function that takes data begin again if a streamed column turns out to be text."""

    @wraps(function)
    def run(*arguments: Any, **options: Any) -> T:
        try:
            return function(*arguments, **options)
        except Restart as restart:  # each time, one more column has its final type
            given, source = restart.given, restart.source
            if not any(it is given or it is source for it in (*arguments, *options.values())):
                raise
        return run(
            *(source if value is given else value for value in arguments),
            **{name: source if value is given else value for name, value in options.items()},
        )

    return run

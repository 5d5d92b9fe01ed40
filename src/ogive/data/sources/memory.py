"""Sources for data in memory."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ogive.data.blocks import Blocks, LocalBlocks, even_slices
from ogive.data.columns import Block, Column, Factor, Integers
from ogive.data.frames import Reader, library_of, reader
from ogive.data.sources.base import Source, block_of, snapshot, type_name
from ogive.data.tables import Library, Table, make_table
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError, missing_column

# Coding a long text column takes as long as a fit does, and needs little of Python.
_ROWS_WORTH_THREADS = 200_000
_TEXT = re.compile(r"(?i)(large_)?str|categorical")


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

    def take(self, rows: Integers) -> MemorySource:
        """The rows at these positions, attached columns included."""
        taken = self._take(rows)
        taken.attached = {name: column[rows] for name, column in self.attached.items()}
        return taken

    def _take(self, rows: Integers) -> MemorySource:
        return PolarsSource(pl.DataFrame([column[rows] for column in self.frame()]))

    def _reader(self, name: str) -> Reader:
        if name not in self._readers:
            check_named_once(self, name)
            self._readers[name] = reader(self._values(name), name)
        return self._readers[name]

    def _values(self, name: str) -> Any:
        return self.native(name)

    def _blocks(self, names: Sequence[str], rows: int) -> Blocks[Block]:
        if self.size > _ROWS_WORTH_THREADS:
            unread = (name for name in names if name not in self._readers)
            texts = [name for name in unread if _TEXT.match(type_name(self.specimen(name)))]
            list(parallel_map(self._reader, texts))
        readers, size = {name: self._reader(name) for name in names}, self.size
        if size <= rows:
            return LocalBlocks([block_of(readers, slice(0, size))])
        return LocalBlocks(even_slices(size, rows)).map(partial(block_of, readers))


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
        self._places = dict(zip(self.names, range(len(labels)), strict=True))

    def native(self, name: str) -> Any:
        return self.data.iloc[:, self._places[name]]

    def _values(self, name: str) -> Any:
        # Wrapping each column in a Series would be a third of a small fit's time. pandas has no
        # public way round that, so its own shortcut is used for as long as it is there.
        if shortcut := getattr(type(self.data), "_get_column_array", None):
            values = shortcut(self.data, self._places[name])
            if values.dtype != object:
                return values
        return self.native(name)

    def table(self, columns: Mapping[str, Any], usual: Library = "polars") -> Table:
        return make_table(columns, "pandas", self.data.index)

    def _take(self, rows: Integers) -> MemorySource:
        return PandasSource(self.data.take(rows))


class ArrowSource(MemorySource):
    """An Arrow table or record batch."""

    def __init__(self, table: Any) -> None:
        super().__init__(table, table.column_names)

    def frame(self) -> Table:
        return pl.DataFrame(list(map(pl.Series, self.names, self.data.columns, strict=True)))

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


def check_named_once(source: Source, name: str) -> None:
    """Refuse a name that several columns have."""
    if len(source._name_set) < len(source.names) and source.names.count(name) > 1:
        raise OgiveError(f"Several columns are named '{name}'. Rename all but one.")


def take_values(values: Any, rows: Integers) -> Any:
    """Some of the values of a column, in the type that holds them."""
    if isinstance(values, list):
        return [values[row] for row in rows.tolist()]
    return values.take(rows) if library_of(values) in ("pandas", "pyarrow") else values[rows]


def _is_single(value: object) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")

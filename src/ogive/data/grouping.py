"""The groups of rows that key columns define, and a source for the rows of each."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ogive.data.columns import Column, Factor, Integers, sort_levels
from ogive.data.frames import MOST_LEVELS_WORTH_SORTING, Reader, TimeUnit
from ogive.data.keys import Keys
from ogive.data.sources import MemorySource, take_values
from ogive.data.tables import Library, Table, make_table
from ogive.errors import OgiveError, missing_column

_LARGEST_EXACT_INTEGER = 2**53


def key_names(by: Any, known: Sequence[str]) -> tuple[str, ...]:
    """The columns that `by=` names."""
    names = [by] if isinstance(by, str) else by
    if not (isinstance(names, list | tuple) and names and all(type(n) is str for n in names)):
        raise OgiveError("by= must be the name of a column, or a list of names.")
    for name in names:
        if name not in known:
            raise missing_column(name, known)
    return tuple(dict.fromkeys(names))


class Grouping:
    """Groups are numbered in the order of their keys. A row that lacks a key is in none."""

    def __init__(self, source: MemorySource, by: Sequence[str]) -> None:
        self.source, self.by = source, key_names(by, source.names)
        codes = _key_codes(source, self.by[0])
        for name in self.by[1:]:
            codes, more = _compact(codes), _compact(_key_codes(source, name))
            pairs = codes.astype(np.int64) * (int(more.max(initial=0)) + 1) + more
            codes = np.where((codes < 0) | (more < 0), -1, pairs)
        self.codes = _compact(codes)  # the group of each row, or -1
        counts = np.bincount(self.codes + 1, minlength=1)
        self.keyless, self.sizes = int(counts[0]), counts[1:]
        self.starts = np.cumsum(counts)[:-1]  # of each group in `order`
        self.order = _stable_order(self.codes)
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.sizes)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_columns": {}}

    def rows(self, group: int) -> Integers:
        """The positions of a group's rows, in their own order."""
        return self.order[self.starts[group] : self.starts[group] + self.sizes[group]]

    def part(self, group: int) -> MemorySource:
        """The rows of a group."""
        return Part(self, self.rows(group))

    def column(self, name: str) -> Column:
        """A whole column, converted only once for all groups."""
        if name not in self._columns:
            self._columns[name] = self.source.column(name)
        return self._columns[name]

    @cached_property
    def keys(self) -> Keys:
        """The values of the key columns in each group."""
        firsts, library = self.order[self.starts], self.source.library
        columns = {name: take_values(self.source.native(name), firsts) for name in self.by}
        if library == "pandas":  # without the index, which would be aligned
            return Keys({name: values.array for name, values in columns.items()}, library)
        return Keys(make_table(columns, library).to_dict(), library)


def _key_codes(source: MemorySource, name: str) -> Integers:
    """Whole numbers from 0 that sort as the values do, maybe with gaps, and -1 for missing."""
    column = source.column(name)
    if isinstance(column, Factor):
        is_sorted = column.kind != "text" or len(column.levels) <= MOST_LEVELS_WORTH_SORTING
        return (column if is_sorted else column.recode(sort_levels(column.levels))).codes
    low, high = (pick.reduce(column, initial=np.nan) for pick in (np.fmin, np.fmax))
    if np.isnan(low):
        return np.full(len(column), -1)
    if high < low + 4 * len(column) and max(-low, high) < _LARGEST_EXACT_INTEGER:
        steps = column - low
        np.copyto(steps, -1, where=np.isnan(steps))
        if ((codes := steps.astype(np.intp)) == steps).all():
            return codes
    # Long identifiers that differ may be equal as floats.
    is_exact = max(-low, high) < _LARGEST_EXACT_INTEGER
    return _ranks(pl.Series(column if is_exact else source.native(name)), np.isnan(column))


def _ranks(values: pl.Series, missing: Any) -> Integers:
    known = values.unique().sort()
    return np.where(missing, -1, values.replace_strict(known, np.arange(len(known))).to_numpy())


def _compact(codes: Integers) -> Integers:
    """The same order, without gaps."""
    top = int(codes.max(initial=0))
    if top > 4 * len(codes) + 2**16:
        return _ranks(pl.Series(np.where(codes < 0, top, codes)), codes < 0)
    used = np.zeros(top + 2, bool)
    used[codes] = True
    if used[:-1].all():
        return codes.astype(np.intp, copy=False)
    return np.append(np.cumsum(used[:-1]) - 1, -1).take(codes)


def _stable_order(codes: Integers) -> Integers:
    """Sorting each code and position as one number is several times faster than `argsort`."""
    positions = np.arange(len(codes))
    if (codes[1:] >= codes[:-1]).all():
        return positions
    bits = len(codes).bit_length()
    packed = codes << bits
    packed |= positions
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


class Part(MemorySource):
    """Some rows of grouped data. Only the columns that are used are copied.

    A formula may name the key columns, but `.` does not stand for them.
    """

    def __init__(self, grouping: Grouping, rows: Integers) -> None:
        self._grouping, self._rows, whole = grouping, rows, grouping.source
        self.names = tuple(name for name in whole.names if name not in grouping.by)
        self.library, self.paths, self._readers = whole.library, whole.paths, {}
        self.attached = {name: column[rows] for name, column in whole.attached.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._grouping.source or name in self.attached

    @property
    def size(self) -> int:
        return len(self._rows)

    @cached_property
    def _copy(self) -> MemorySource:
        return self._grouping.source.take(self._rows)

    def native(self, name: str) -> Any:
        return self._copy.native(name)

    def frame(self) -> Table:
        return self._copy.frame()

    def table(self, columns: Mapping[str, Any], usual: Library = "polars") -> Table:
        return self._copy.table(columns, usual)

    def _is_float32(self, name: str) -> bool:
        return self._grouping.source.is_single_precision(name)

    def time_unit(self, name: str) -> TimeUnit | None:
        return self._grouping.source.time_unit(name)

    def specimen(self, name: str) -> Any:
        return self._grouping.source.specimen(name)

    def check_unchanged(self) -> None:
        self._grouping.source.check_unchanged()

    def _take(self, rows: Integers) -> MemorySource:
        return Part(self._grouping, self._rows[rows])

    def _reader(self, name: str) -> Reader:
        if name not in self._readers:
            whole, rows = self._grouping.column(name), self._rows
            column = whole[rows] if isinstance(whole, Factor) else whole.take(rows)
            self._readers[name] = _without_spare_text(column).__getitem__
        return self._readers[name]


def _without_spare_text(column: Column) -> Column:
    """The levels of all groups together would make each group's work grow with their number."""
    if not isinstance(column, Factor) or column.kind != "text" or len(column.levels) <= len(column):
        return column
    used, codes = np.unique(np.append(column.codes, -1), return_inverse=True)
    return Factor(codes[:-1] - 1, tuple(column.levels[code] for code in used[1:].tolist()), "text")

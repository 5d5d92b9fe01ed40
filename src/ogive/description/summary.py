"""A summary of each column of a table, overall or by group, in three passes over its blocks."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ogive.data.blocks import Blocks, LocalBlocks
from ogive.data.columns import Block, Column, Factor, Floats, collation_key
from ogive.data.frames import library_of
from ogive.data.sources import MemorySource, Source, as_source, restarting
from ogive.data.tables import Table, make_table
from ogive.description.inputs import (
    Columns,
    is_matrix,
    is_table,
    library_for,
    name_of,
    single_column,
    text_columns,
)
from ogive.description.shared_passes import for_each_key
from ogive.errors import OgiveError, check_count
from ogive.numerics.distinct import Codebook, block_distinct
from ogive.numerics.moments import Moments, block_moments
from ogive.numerics.order import MARKS_A_BLOCK, quantiles

Group: TypeAlias = tuple[float | str | None, ...]
Key: TypeAlias = tuple[Group, str]  # a group, and the name of a column

MOST_LEVELS = 1_000_000  # a column with more is taken for an identifier, and only counted
_MOST_HELD_VALUES = 2**23
_STATISTICS = ("min", "q1", "median", "mean", "q3", "max", "sd")


@dataclass
class _Tally:
    """One column in one group: the moments of numbers, or the counts of levels."""

    rows: int
    present: int
    held: int = 0  # how many values the search for quartiles keeps
    moments: Moments | None = None
    levels: Counter[str] | None = None

    @classmethod
    def of(cls, column: Column) -> _Tally:
        if not isinstance(column, Factor):
            found = block_moments(column)
            return cls(len(column), found.size, min(found.size, MARKS_A_BLOCK), found)
        codes, counts = _code_counts(column)
        levels = Counter(
            {column.levels[c]: n for c, n in zip(codes, counts, strict=True) if c >= 0}
        )
        return cls(
            len(column), levels.total(), levels=levels if len(levels) <= MOST_LEVELS else None
        )

    def absorb(self, other: _Tally) -> None:
        self.rows += other.rows
        self.present += other.present
        self.held += other.held
        if self.moments and other.moments:
            self.moments = self.moments.merge(other.moments)
        if self.levels is not None and other.levels is not None:
            self.levels.update(other.levels)
        if other.levels is None or len(self.levels or ()) > MOST_LEVELS:
            self.levels = None


def _code_counts(column: Factor) -> tuple[list[int], list[int]]:
    if len(column.levels) > len(column):
        codes, counts = np.unique(column.codes, return_counts=True)
        return codes.tolist(), counts.tolist()
    counts = np.bincount(column.codes.astype(np.intp) + 1)
    return (np.flatnonzero(counts) - 1).tolist(), counts[counts > 0].tolist()


@restarting
def describe(
    data: Any,
    by: Any = None,
    *,
    columns: str | Sequence[str] | None = None,
    max_levels: int = 10,
) -> Table:
    """A summary of a column, or of each column of a table or file of any length.

    A row has `column n missing min q1 median mean q3 max sd`, where `n` and the statistics leave
    missing values out. Text, factors and truth values get a further row for each `level`, with
    its count; beyond `max_levels`, the rarest are pooled as "(other)". `by` names columns whose
    groups are described apart or, for a single column, gives the group of each value.

    >>> describe([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72])["n", "q1", "median", "q3"].row(0)
    (12, 41.5, 53.0, 64.5)
    """
    source, keys = _source_and_keys(data, by)
    library = source.library if is_table(data) else library_for(data)
    names = _names(columns, "columns") or [
        name for name in text_columns(source) if name not in keys
    ]
    max_levels = check_count("max_levels", max_levels, 0, MOST_LEVELS)
    for name in set(keys) & {"column", "level", "n", "missing", "date_range", *_STATISTICS}:
        raise OgiveError(f"The result has a column '{name}' of its own. Rename the one in by=.")
    if not names:
        raise OgiveError("There is no column to describe. Give data with at least one.")
    pieces = _pieces(source, keys, names)
    tallies = _tallies(pieces)
    if source.in_memory:
        quartiles = _quartiles(pieces, [key for key, tally in tallies.items() if tally.held])
    else:
        quartiles = _quartiles_in_lots(source, keys, tallies)
    orders = source.blocks(list(dict.fromkeys(keys + names))).first(_level_orders)
    groups = sorted({group for group, _ in tallies}, key=partial(_group_order, keys, orders))
    units = {name: source.time_unit(name) for name in names if orders[name] is None}
    rows = [
        {
            **dict(zip(keys, group, strict=True)),
            "column": name,
            **row,
            **_dates(row, units.get(name)),
        }
        for group in groups
        for name in names
        for row in _rows(
            tallies[group, name], quartiles.get((group, name)), orders[name], max_levels
        )
    ]
    return make_table(_table_columns(rows, keys, orders), library)


def _source_and_keys(data: Any, by: Any) -> tuple[Source, list[str]]:
    if is_table(data):
        return as_source(data), _names(by, "by")
    if is_matrix(data):
        matrix = Columns.of(data)
        return as_source(dict(zip(matrix.names, matrix.values(), strict=True))), _names(by, "by")
    name = name_of(data)
    is_series = library_of(data) in ("polars", "pandas") and hasattr(data, "name")
    columns = {name: data if is_series else single_column(data, name)}  # a series may hold dates
    if by is None or isinstance(by, str):
        return as_source(columns), _names(by, "by")
    key = "group" if name_of(by) in (name, "x") else name_of(by)
    return as_source(columns | {key: single_column(by, key)}), [key]


def _names(given: Any, argument: str) -> list[str]:
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise OgiveError(f"{argument}= must be the name of a column, or a list of names.")
    return list(dict.fromkeys(names))


def _pieces(source: Source, keys: list[str], names: list[str]) -> Blocks[Mapping[Key, Any]]:
    """Each block as the values of each column in each group."""
    needed = list(dict.fromkeys(keys + names))

    def split(block: Block) -> dict[Key, Column]:
        groups = _groups([block.columns[key] for key in keys])
        return {
            (group, name): block.columns[name][rows] for group, rows in groups for name in names
        }

    if keys and isinstance(source, MemorySource):  # so that a group is met once, not in each block
        whole = Block({name: source.column(name) for name in needed}, 0, source.size)
        return LocalBlocks([split(whole)])
    return source.blocks(needed).map(split)


def _groups(keys: Sequence[Column]) -> Iterator[tuple[Group, Any]]:
    if not keys:
        yield (), slice(None)
    elif len(keys[0]):
        codes = [
            k.codes if isinstance(k, Factor) else Codebook(block_distinct(k)).codes(k) for k in keys
        ]
        order = np.lexsort(codes)
        starts = np.any([np.diff(key[order]) != 0 for key in codes], axis=0)
        for rows in np.split(order, np.flatnonzero(starts) + 1):
            yield tuple(_value(key, rows[0]) for key in keys), rows


def _value(column: Column, row: int) -> float | str | None:
    if isinstance(column, Factor):
        return column.levels[column.codes[row]] if column.codes[row] >= 0 else None
    return None if math.isnan(column[row]) else float(column[row])


def _tallies(pieces: Blocks[Mapping[Key, Any]]) -> dict[Key, _Tally]:
    totals: dict[Key, _Tally] = {}
    for found in pieces.results(lambda block: {key: _Tally.of(it) for key, it in block.items()}):
        for key, tally in found.items():
            if totals.setdefault(key, tally) is not tally:
                totals[key].absorb(tally)
    return totals


def _quartiles(pieces: Blocks[Mapping[Key, Any]], wanted: list[Key]) -> dict[Key, Floats]:
    return for_each_key(pieces, wanted, partial(quantiles, probs=(0.25, 0.5, 0.75)))


def _quartiles_in_lots(
    source: Source, keys: list[str], tallies: dict[Key, _Tally]
) -> dict[Key, Floats]:
    """Two passes over a stream for each lot of columns and groups that fits in memory."""
    lots: dict[int, list[Key]] = {}
    held = 0
    for key in sorted(tallies, key=lambda key: key[1]):
        if tallies[key].held:
            lots.setdefault(held // _MOST_HELD_VALUES, []).append(key)
            held += tallies[key].held
    found: dict[Key, Floats] = {}
    for lot in lots.values():
        found |= _quartiles(_pieces(source, keys, list(dict.fromkeys(n for _, n in lot))), lot)
    return found


def _level_orders(block: Block) -> dict[str, dict[str, int] | None]:
    """The rank of each level of a factor; none for text, and None for numbers."""
    return {
        name: {level: at for at, level in enumerate(column.levels * (column.kind != "text"))}
        if isinstance(column, Factor)
        else None
        for name, column in block.columns.items()
    }


def _level_order(order: Mapping[str, int] | None, value: Any) -> tuple[Any, ...]:
    if value is None or order is None:
        return value is None, value
    return False, order.get(value, len(order)), collation_key(value)


def _group_order(keys: list[str], orders: Mapping[str, Any], group: Group) -> list[Any]:
    return [_level_order(orders[key], value) for key, value in zip(keys, group, strict=True)]


def _rows(
    tally: _Tally, quartiles: Floats | None, order: Mapping[str, int] | None, most: int
) -> Iterator[dict[str, Any]]:
    row: dict[str, Any] = {"n": tally.present, "missing": tally.rows - tally.present}
    if tally.moments and quartiles is not None:
        found, (q1, median, q3) = tally.moments, quartiles.tolist()
        values = (found.min, q1, median, found.mean, q3, found.max, math.sqrt(found.variance))
        row |= dict(zip(_STATISTICS, values, strict=True))
    yield row
    counts = tally.levels or Counter()
    # Ties in the count go by plain spelling, so that the order of the rows does not matter.
    shown = heapq.nsmallest(most, counts, key=lambda level: (-counts[level], level))
    for level in sorted(shown, key=partial(_level_order, order)):
        yield {"level": level, "n": counts[level]}
    if shown and len(shown) < len(counts):
        yield {"level": "(other)", "n": tally.present - sum(counts[level] for level in shown)}


def _dates(row: Mapping[str, Any], unit: str | None) -> dict[str, str]:
    """The range of a column of dates or datetimes, as people read it."""
    if unit is None or "min" not in row:
        return {}
    ends = np.floor([row["min"], row["max"]]).astype("M8[D]" if unit == "day" else "M8[s]")
    return {"date_range": " to ".join(map(str, ends)).replace("T", " ")}


def _table_columns(
    rows: Sequence[dict[str, Any]], keys: list[str], orders: Mapping[str, Any]
) -> dict[str, list[Any]]:
    level = ["level"] if any("level" in row for row in rows) else []
    has_numbers = any(order is None for name, order in orders.items() if name not in keys)
    names = [*keys, "column", *level, "n", "missing", *(_STATISTICS if has_numbers else ())]
    names += ["date_range"] * any("date_range" in row for row in rows)
    table = {name: [row.get(name) for row in rows] for name in names}
    for key in keys:
        if orders[key] is None and all(value is None or value.is_integer() for value in table[key]):
            table[key] = [value if value is None else int(value) for value in table[key]]
    return table

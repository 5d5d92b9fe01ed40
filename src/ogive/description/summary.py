"""`describe`: a summary of each column of a table, overall or by group."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ogive.data.columns import Column, Factor, collation_key, sort_levels
from ogive.data.frames import library_of
from ogive.data.sources import Source, as_source, restarting
from ogive.data.tables import Library, Table, from_rows, make_table
from ogive.description.inputs import (
    Columns,
    empty_columns,
    is_matrix,
    is_table,
    library_for,
    name_of,
    single_column,
    usable_columns,
)
from ogive.description.tallies import MOST_LEVELS, Group, Tally, tally_columns
from ogive.errors import OgiveError, check_count

_STATISTICS = ("min", "q1", "median", "mean", "q3", "max", "sd")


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
    chosen = _names(columns, "columns")
    kinds = empty_columns(source, chosen) if chosen else usable_columns(source, empty_columns)
    names = chosen or [name for name in kinds if name not in keys]
    kinds |= empty_columns(source, keys) if keys else {}
    max_levels = check_count("max_levels", max_levels, 0, MOST_LEVELS)
    for name in set(keys) & {"column", "level", "n", "missing", "date_range", *_STATISTICS}:
        raise OgiveError(f"The result has a column '{name}' of its own. Rename the one in by=.")
    if not names:
        raise OgiveError("There is no column to describe. Give data with at least one.")
    tallies = tally_columns(source, keys, names)
    orders = {name: _level_ranks(column) for name, column in kinds.items()}
    groups = sorted({group for group, _ in tallies}, key=partial(_group_order, keys, orders))
    units = {name: source.time_unit(name) for name, order in orders.items() if order is None}
    labels = [_labels({it[at] for it in groups}, key, units) for at, key in enumerate(keys)]
    rows = [
        {key: label[value] for key, label, value in zip(keys, labels, group, strict=True)}
        | {"column": name, **row, **_dates(row, units.get(name))}
        for group in groups
        for name in names
        for row in _rows(tallies[group, name], orders[name], max_levels)
    ]
    return _table(rows, keys, orders, library)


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
    is_list = isinstance(names, list | tuple) or type(names).__name__ == "Index"
    if not is_list or not all(isinstance(name, str) for name in names):
        raise OgiveError(f"{argument}= must be the name of a column, or a list of names.")
    return list(dict.fromkeys(names))


def _level_ranks(column: Column) -> dict[str, int] | None:
    """The rank of each level of a factor; none for text, and None for numbers."""
    if not isinstance(column, Factor):
        return None
    return {} if column.kind == "text" else {level: at for at, level in enumerate(column.levels)}


def _level_order(order: Mapping[str, int] | None, value: Any) -> tuple[Any, ...]:
    if value is None or order is None:
        return value is None, value
    return False, order.get(value, len(order)), collation_key(value)


def _group_order(keys: list[str], orders: Mapping[str, Any], group: Group) -> list[Any]:
    return [_level_order(orders[key], value) for key, value in zip(keys, group, strict=True)]


def _rows(tally: Tally, order: Mapping[str, int] | None, most: int) -> Iterator[dict[str, Any]]:
    row: dict[str, Any] = {"n": tally.present, "missing": tally.rows - tally.present}
    if (found := tally.moments) and tally.quartiles is not None:
        q1, median, q3 = tally.quartiles.tolist()
        values = (found.min, q1, median, found.mean, q3, found.max, math.sqrt(found.variance))
        row |= zip(_STATISTICS, values, strict=True)
    yield row
    if not (counts := tally.levels):
        return
    # Ties in the count go by plain spelling, so that the order of the rows does not matter.
    shown = heapq.nsmallest(most, counts, key=lambda level: (-counts[level], level))
    for level in sorted(shown, key=partial(_level_order, order)) if order else sort_levels(shown):
        yield {"level": level, "n": counts[level]}
    if shown and len(shown) < len(counts):
        yield {"level": "(other)", "n": tally.present - sum(counts[level] for level in shown)}


def _labels(values: set[Any], key: str, units: Mapping[str, str | None]) -> dict[Any, Any]:
    """How the values of a key are shown: as dates or whole numbers, if that is what they are."""
    known = [value for value in values if value is not None]
    shown = known
    if unit := units.get(key):
        ticks = np.rint(np.multiply(known, 1 if unit == "day" else 1e6))
        shown = ticks.astype("M8[D]" if unit == "day" else "M8[us]").tolist()
    elif key in units and all(value.is_integer() for value in known):
        shown = list(map(int, known))
    return {None: None, **dict(zip(known, shown, strict=True))}


def _dates(row: Mapping[str, Any], unit: str | None) -> dict[str, str]:
    """The range of a column of dates or datetimes, as people read it."""
    if unit is None or "min" not in row:
        return {}
    ends = np.floor([row["min"], row["max"]]).astype("M8[D]" if unit == "day" else "M8[s]")
    return {"date_range": " to ".join(map(str, ends)).replace("T", " ")}


def _table(
    rows: list[dict[str, Any]], keys: list[str], orders: Mapping[str, Any], library: Library
) -> Table:
    level = ["level"] if any("level" in row for row in rows) else []
    has_numbers = any(order is None for name, order in orders.items() if name not in keys)
    names = [*keys, "column", *level, "n", "missing", *(_STATISTICS if has_numbers else ())]
    names += ["date_range"] * any("date_range" in row for row in rows)
    blank = dict.fromkeys(names)
    if not rows:
        return make_table({name: [] for name in names}, library)
    return from_rows([blank | row for row in rows], library)

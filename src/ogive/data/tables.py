"""Tables out: pandas for those who gave pandas, otherwise polars."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

Library: TypeAlias = Literal["pandas", "polars"]
Table: TypeAlias = Any  # a pandas or polars DataFrame


def make_table(columns: Mapping[str, Any], library: Library, index: Any = None) -> Table:
    """A table from lists or arrays of equal length. It shares no memory with them."""
    if library == "pandas":
        return _pandas_table(columns, index)
    ready = _short_float_series(columns)
    series = [ready[name] if name in ready else _series(name, columns[name]) for name in columns]
    return series[0].to_frame().hstack(series[1:], in_place=True) if series else pl.DataFrame()


def _pandas_table(columns: Mapping[str, Any], index: Any) -> Table:
    import pandas as pd

    if not columns or int(pd.__version__.partition(".")[0]) < 3:
        return pd.DataFrame(columns, index=index, copy=True)
    # Working out types and aligning columns would take pandas a third of a small fit's time.
    from pandas.api.internals import create_dataframe_from_blocks

    names = _pandas_names(tuple(columns))
    arrays = [_pandas_array(values, names.dtype) for values in columns.values()]
    index = pd.RangeIndex(arrays[0].shape[-1]) if index is None else index
    places = np.arange(len(arrays))[:, None]
    return create_dataframe_from_blocks(list(zip(arrays, places, strict=True)), index, names.view())


def _pandas_array(values: Any, text: Any) -> Any:
    """A column as pandas stores it: one row of a NumPy array, or one of its own arrays."""
    import pandas as pd

    kinds = set(map(type, values)) if isinstance(values, list) else None
    if kinds in ({float}, {int}) or (isinstance(values, np.ndarray) and values.dtype.kind in "fib"):
        return np.array(values)[None]
    if kinds == {str}:
        return pd.array(values, text)
    series = pd.Series(values, copy=True)
    is_plain = isinstance(series.dtype, np.dtype)
    return series.to_numpy(copy=True)[None] if is_plain else series.array


@lru_cache(maxsize=32)
def _pandas_names(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(names)


def _short_float_series(columns: Mapping[str, Any]) -> dict[str, pl.Series]:
    """Cut from one series, since making each would take polars a tenth of a small fit's time."""
    floats = {name: v for name, v in columns.items() if _is_short_floats(v)}
    if len(floats) < 2:
        return {}
    whole = pl.Series(np.array(list(floats.values())).ravel())
    size = len(whole) // len(floats)
    return {name: whole.slice(k * size, size).alias(name) for k, name in enumerate(floats)}


def _is_short_floats(values: Any) -> bool:
    if type(values) is list:
        return len(values) == 1 and isinstance(values[0], float)
    return (
        type(values) is np.ndarray and values.dtype == float and values.size == len(values) < 1000
    )


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray):
        return pl.Series(name, values.tolist() if values.dtype == object else values.copy())
    return pl.Series(name, values, strict=False)


def from_rows(rows: Sequence[Mapping[str, Any]], library: Library) -> Table:
    """A table from rows that have the same keys."""
    names = rows[0] if rows else ()
    return make_table({name: [row[name] for row in rows] for name in names}, library)


def one_row(values: Mapping[str, Any], library: Library) -> Table:
    """A table with a single row."""
    return from_rows([values], library)


def table_columns(table: Table) -> dict[str, list[Any]]:
    """The columns of a small table as lists."""
    return {str(name): table[name].to_list() for name in table.columns}

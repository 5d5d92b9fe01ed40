"""Tables out: pandas for those who gave pandas, otherwise polars."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import polars as pl

type Library = Literal["pandas", "polars"]
type Table = Any  # a pandas or polars DataFrame

# Up to here, polars builds a table faster from its rows than from a series for each column.
_FEW_ROWS = 20
_PLAIN = {float: float, np.float64: float, int: int, np.int64: int, str: str}


def make_table(columns: Mapping[str, Any], library: Library, index: Any = None) -> Table:
    """A table from lists or arrays of equal length. It shares no memory with them."""
    if library == "pandas":
        return _pandas_table(columns, index)
    if columns and all(0 < len(v) <= _FEW_ROWS and _plain_type(v) for v in columns.values()):
        lists = [v if isinstance(v, list) else v.tolist() for v in columns.values()]
        rows = zip(*lists, strict=True)
        return pl.DataFrame([dict(zip(columns, row, strict=True)) for row in rows])
    series = _all_series(columns)
    return series[0].to_frame().hstack(series[1:], in_place=True) if series else pl.DataFrame()


def _pandas_table(columns: Mapping[str, Any], index: Any) -> Table:
    import pandas as pd

    if not columns or int(pd.__version__.partition(".")[0]) < 3:
        return pd.DataFrame(columns, index=index, copy=True)
    # Working out types and aligning columns would take pandas a third of a small fit's time.
    from pandas.api.internals import create_dataframe_from_blocks

    arrays, blocks = list(columns.values()), []
    alike: dict[type, list[int]] = defaultdict(list)
    for place, values in enumerate(arrays):
        if (kind := _plain_type(values)) in (None, str):
            blocks.append((_pandas_array(values, kind), np.array([place])))
        else:
            alike[kind].append(place)
    blocks += [(np.array([arrays[k] for k in same]), np.array(same)) for same in alike.values()]
    index = pd.RangeIndex(len(arrays[0])) if index is None else index
    return create_dataframe_from_blocks(blocks, index, _pandas_texts(tuple(columns)).view())


def _plain_type(values: Any) -> Any:
    """The type of a column that has only floats, only integers or only text; otherwise None."""
    if isinstance(values, np.ndarray):
        return _PLAIN.get(values.dtype.type) if values.ndim == 1 else None
    kinds = set(map(type, values)) if isinstance(values, list) else ()
    return _PLAIN.get(*kinds) if len(kinds) == 1 else None


def _pandas_array(values: Any, kind: Any) -> Any:
    """A column as pandas stores it: one row of a NumPy array, or one of its own arrays."""
    import pandas as pd

    is_short = kind is str and len(values) <= _FEW_ROWS
    series = _pandas_texts(tuple(values)) if is_short else pd.Series(values)
    is_plain = isinstance(series.dtype, np.dtype)
    return series.to_numpy(copy=True)[None] if is_plain else series.array.copy()


@lru_cache(maxsize=32)
def _pandas_texts(texts: tuple[str, ...]) -> Any:
    """Names of columns and of terms, which recur from one table to the next."""
    import pandas as pd

    return pd.Index(texts)


def _all_series(columns: Mapping[str, Any]) -> list[pl.Series]:
    arrays = list(columns.values())
    if len(arrays) < 3 or not all(len(v) < 1000 and _plain_type(v) is float for v in arrays):
        return list(map(_series, columns, arrays, strict=True))
    # Cutting a short series from another takes a quarter of the time of making one.
    whole, size = pl.Series(np.concatenate(arrays)), len(arrays[0])
    return [whole.slice(k * size, size).alias(name) for k, name in enumerate(columns)]


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray):
        return pl.Series(name, values.tolist() if values.dtype == object else values.copy())
    return pl.Series(name, values, strict=False)


def from_rows(rows: Sequence[Mapping[str, Any]], library: Library) -> Table:
    """A table from rows that have the same keys."""
    if library == "polars" and rows:
        return pl.DataFrame(rows, infer_schema_length=None)
    names = rows[0] if rows else ()
    return make_table({name: [row[name] for row in rows] for name in names}, library)


def one_row(values: Mapping[str, Any], library: Library) -> Table:
    """A table with a single row."""
    return from_rows([dict(values)], library)


def table_columns(table: Table) -> dict[str, list[Any]]:
    """The columns of a small table as lists."""
    return {str(name): table[name].to_list() for name in table.columns}

"""Tables out: pandas for those who gave pandas, otherwise polars."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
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
    return pl.DataFrame([_series(name, values) for name, values in columns.items()])


def _pandas_table(columns: Mapping[str, Any], index: Any) -> Table:
    import pandas as pd

    # Working out that names are text is a tenth of a small fit's time, so it is not left to pandas.
    names = _pandas_names(tuple(columns))

    def array(values: Any) -> Any:
        is_text = isinstance(values, list) and set(map(type, values)) == {str}
        return pd.array(values, names.dtype) if is_text else copy(values)

    table = pd.DataFrame(dict(enumerate(map(array, columns.values()))), index=index, copy=False)
    table.columns = names.copy()
    return table


@lru_cache(maxsize=32)
def _pandas_names(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(names)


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

"""Tables out: pandas for those who gave pandas, otherwise polars."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

Library: TypeAlias = Literal["pandas", "polars"]
Table: TypeAlias = Any  # a pandas or polars DataFrame


def make_table(columns: Mapping[str, Any], library: Library, index: Any = None) -> Table:
    """A table from lists or arrays of equal length. It shares no memory with them."""
    if library == "pandas":
        import pandas as pd

        return pd.DataFrame(dict(columns), index=index)
    return pl.DataFrame([_series(name, values) for name, values in columns.items()])


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, np.ndarray):
        return pl.Series(name, values.tolist() if values.dtype == object else values.copy())
    return pl.Series(name, values, strict=False)


def one_row(values: Mapping[str, Any], library: Library) -> Table:
    """A table with a single row."""
    return make_table({name: [value] for name, value in values.items()}, library)


def table_columns(table: Table) -> dict[str, list[Any]]:
    """The columns of a small table as lists."""
    return {str(name): table[name].to_list() for name in table.columns}

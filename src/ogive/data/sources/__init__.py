"""Sources: whatever a caller gives as `data`, held safely and cut into blocks of rows."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ogive.data import forks  # noqa: F401 (it must be watching before any fork)
from ogive.data.frames import library_of
from ogive.data.sources.base import MOST_BLOCK_ROWS, Source, block_rows
from ogive.data.sources.memory import (
    ArrowSource,
    DictSource,
    MemorySource,
    PandasSource,
    PolarsSource,
    take_values,
)
from ogive.data.sources.restart import restarting
from ogive.errors import OgiveError

__all__ = [
    "MOST_BLOCK_ROWS",
    "MemorySource",
    "Source",
    "as_source",
    "block_rows",
    "restarting",
    "take_values",
]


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
    if library == "dask" and hasattr(data, "assign") and data.ndim == 2:
        from ogive.data.cluster import DaskSource

        return DaskSource(data)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return DictSource({name: [row.get(name) for row in data] for name in names})
    raise OgiveError(
        f"The data are of type {type(data).__name__}, which has no named columns. Give a pandas "
        "or polars frame, an Arrow table, a dict of columns, a list of dicts or a file's path."
    )

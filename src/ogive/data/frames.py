"""Turn a column of pandas, polars, Arrow, NumPy or plain Python into a Column."""

import datetime as dt
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from itertools import accumulate
from numbers import Real
from typing import Any, Literal

import numpy as np
import polars as pl

from ogive.data.columns import (
    Column,
    Factor,
    FactorKind,
    Floats,
    Integers,
    logical,
    small_codes,
    sort_levels,
)
from ogive.data.labels import level_label
from ogive.errors import OgiveError

# Gives a slice of the rows. Numbers are converted slice by slice, so no whole copy is ever made.
type Reader = Callable[[slice], Column]
type TimeUnit = Literal["day", "second"]

SECONDS = {"day": 86400, "second": 1}
_TICKS_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
MOST_LEVELS_WORTH_SORTING = 20_000
_FEW_ROWS = 2000  # up to here, each call to polars takes longer than the work that it does
_SHARED_WITH_NUMPY = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt32}
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


@dataclass(frozen=True)
class Marked:
    """A Reader that remembers what the numbers were before they became doubles."""

    read: Reader
    is_single: bool = False  # float32, whose values carry more rounding
    unit: TimeUnit | None = None  # dates or datetimes, counted since 1970

    def __call__(self, rows: slice) -> Column:
        return self.read(rows)


def library_of(value: object) -> str:
    """The package that a frame or column comes from, found without importing any."""
    return _package(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _package(leaf: type) -> str:
    for kind in leaf.__mro__:
        package = kind.__module__.partition(".")[0]
        if package in ("polars", "pandas", "numpy", "pyarrow", "dask"):
            return package
    return "python"


def to_column(values: Any, name: str = "x") -> Column:
    """Any list, array or series as a whole Column."""
    return reader(values, name)(slice(None))


def reader(values: Any, name: str) -> Reader:
    """A function from a slice of rows to their values."""
    if isinstance(values, Factor):
        return values.__getitem__
    read = _READERS.get(library_of(values), _python_reader)
    return read(values, name)


def _unusable(name: str, held: object) -> OgiveError:
    return OgiveError(
        f"Column '{name}' holds {held}, which a model cannot use. "
        "Give one number, text, date or true/false value a row."
    )


def _factor(codes: Any, labels: Sequence[Any], kind: FactorKind, *, sort: bool = False) -> Factor:
    levels = tuple(labels if set(map(type, labels)) == {str} else map(level_label, labels))
    factor = Factor(small_codes(codes, len(levels)), levels, kind)
    # Sorted once here, the codes need no translation in each pass.
    if sort and len(levels) <= MOST_LEVELS_WORTH_SORTING:
        return factor.recode(sort_levels(set(levels)))
    return (
        factor if len(set(levels)) == len(levels) else factor.recode(tuple(dict.fromkeys(levels)))
    )


def _numbers(read: Reader, dtype: Any) -> Reader:
    return Marked(read, is_single=True) if dtype.kind == "f" and dtype.itemsize < 8 else read


def _numpy_reader(values: Any, name: str) -> Reader:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise _unusable(name, f"an array of shape {values.shape}")
    if isinstance(values, np.ma.MaskedArray):
        return _python_reader(values.tolist(), name)
    kind = values.dtype.kind
    if kind in "fiu":
        return _numbers(lambda rows: values[rows].astype(np.float64, copy=False), values.dtype)
    if kind == "b":
        return logical(values).__getitem__
    if kind in "Mm":
        read = _from_numpy_times(values).__getitem__
        return Marked(read, unit=_unit_of(values)) if kind == "M" else read
    if kind == "U":
        return _polars_reader(pl.Series(values), name)
    return _python_reader(values.tolist(), name)


def _unit_of(times: Any) -> TimeUnit:
    """That of a Python date or time, or of one or more of NumPy's."""
    if isinstance(times, dt.date | dt.timedelta):
        return "second" if isinstance(times, dt.datetime | dt.timedelta) else "day"
    return "day" if np.datetime_data(times.dtype)[0] in ("Y", "M", "W", "D") else "second"


def _from_numpy_times(values: Any) -> Floats:
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    return (values - np.datetime64("1970-01-01")) / np.timedelta64(SECONDS[_unit_of(values)], "s")


def _polars_reader(series: pl.Series, name: str) -> Reader:
    """Uses nothing that polars runs on its own threads, which a forked process does not have."""
    dtype = series.dtype
    if type(dtype) is pl.Float64 and len(series) <= _FEW_ROWS:
        return series.to_numpy().__getitem__
    if type(dtype) in (pl.String, pl.Categorical, pl.Enum):
        return _polars_factor(series).__getitem__
    if dtype.is_numeric() or dtype in (pl.Date, pl.Null):
        return _polars_numbers(series)
    if isinstance(dtype, pl.Datetime | pl.Duration) or dtype == pl.Time:
        ticks = _TICKS_A_SECOND[getattr(dtype, "time_unit", "ns")]
        unit: TimeUnit | None = "second" if isinstance(dtype, pl.Datetime) else None
        return Marked(lambda rows: series[rows].to_physical().to_numpy() / ticks, unit=unit)
    if dtype == pl.Boolean:
        codes = _polars_codes(series.cast(pl.Int8))
        return logical(codes > 0, codes < 0).__getitem__
    if dtype == pl.Object:
        return _python_reader(series.to_list(), name)
    raise _unusable(name, f"values of type {dtype}")


def _polars_numbers(series: pl.Series) -> Reader:
    if type(series.dtype) in _SHARED_WITH_NUMPY and not series.has_nulls():
        chunks = [chunk.to_numpy() for chunk in series.get_chunks()]
        return _numbers(
            partial(_from_chunks, chunks, [0, *accumulate(map(len, chunks))]), chunks[0].dtype
        )

    def read(rows: slice) -> Floats:
        part = series[rows].cast(pl.Float64)
        if len(part) > _FEW_ROWS and part.has_nulls():
            # Four times as fast as `to_numpy` alone. `fill_null` would use polars' threads.
            part = part.zip_with(part == part, pl.Series([np.nan]))
        return part.to_numpy()

    if series.dtype == pl.Date:
        return Marked(read, unit="day")
    return Marked(read, is_single=True) if series.dtype == pl.Float32 else read


def _from_chunks(chunks: list[Any], starts: list[int], rows: slice) -> Floats:
    """Some rows of arrays laid end to end; a view, where they are doubles in one array."""
    start, stop, _ = rows.indices(starts[-1])
    within = range(bisect_right(starts, start) - 1, bisect_left(starts, stop))
    parts = [chunks[k][max(start - starts[k], 0) : stop - starts[k]] for k in within]
    if len(parts) == 1:
        return parts[0].astype(np.float64, copy=False)
    return np.concatenate([np.empty(0), *parts])


def _polars_factor(series: pl.Series) -> Factor:
    if isinstance(series.dtype, pl.Enum):
        return _factor(_polars_codes(series), series.dtype.categories.to_list(), "factor")
    kind: FactorKind = "text" if series.dtype == pl.String else "factor"
    if len(series) <= _FEW_ROWS:
        return _factor(*_coded(series.to_list()), kind, sort=True)
    if kind == "text":
        series = series.cast(pl.Categorical(pl.Categories.random()))
    # A Categorical's codes are shared with other columns, so only those that occur are kept.
    raw = _polars_codes(series)
    row_of = np.full(int(raw.max()) + 2, -1)
    row_of[raw] = np.arange(len(raw))
    present = np.flatnonzero(row_of[:-1] >= 0)
    rows = row_of[present]
    labels = series[rows].to_list() if len(rows) > 30 else list(map(series.item, rows.tolist()))
    distinct = _factor(np.arange(len(present)), labels, kind, sort=True)
    table = np.full(len(row_of), -1, distinct.codes.dtype)
    table[present] = distinct.codes
    return Factor(table.take(raw), distinct.levels, kind)


def _polars_codes(series: pl.Series) -> Any:
    codes = series.to_physical().to_numpy()
    return np.where(np.isnan(codes), -1, codes).astype(np.int32) if series.has_nulls() else codes


def _pandas_reader(series: Any, name: str) -> Reader:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _numpy_reader(series.to_numpy(), name)
    array = getattr(series, "array", series)
    if dtype.name == "category":
        kind: FactorKind = "ordered" if dtype.ordered else "factor"
        return _factor(array.codes, dtype.categories.tolist(), kind).__getitem__
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow_reader(array.__arrow_array__(), name)
    if hasattr(array, "to_dense"):
        return _numpy_reader(array.to_dense(), name)
    if dtype.kind in "fiu":
        return _numbers(lambda rows: array[rows].to_numpy(np.float64, na_value=np.nan), dtype)
    if dtype.kind == "b":
        return logical(array.to_numpy(bool, na_value=False), array.isna()).__getitem__
    if dtype.kind == "M":
        return _numpy_reader(array.tz_convert(None).to_numpy(), name)
    try:
        codes, distinct = array.factorize()
    except TypeError:
        raise _unusable(name, "lists or other containers") from None
    return _from_distinct(codes, distinct.tolist(), name)


def _arrow_reader(array: Any, name: str) -> Reader:
    if not hasattr(array.type, "index_type"):
        return _polars_reader(pl.Series(array), name)
    # polars would lose the order of a dictionary's values.
    if hasattr(array, "unify_dictionaries"):
        array = array.unify_dictionaries().combine_chunks()
    codes = array.indices.cast("int32").fill_null(-1).to_numpy()
    kind: FactorKind = "ordered" if array.type.ordered else "factor"
    return _factor(codes, array.dictionary.to_pylist(), kind).__getitem__


def _python_reader(values: Any, name: str) -> Reader:
    if isinstance(values, str | dict) or not hasattr(values, "__iter__"):
        raise _unusable(name, f"a single {type(values).__name__}")
    values = list(values)
    if set(map(type, values)) <= {float, int, np.float64, type(None)}:
        return np.array(values, np.float64).__getitem__
    try:
        codes, distinct = _coded(values)
    except TypeError:
        raise _unusable(name, "lists or other containers") from None
    return _from_distinct(codes, distinct, name)


def _coded(values: list[Any]) -> tuple[Integers, list[Any]]:
    """Codes, with -1 for missing, and the distinct values that they stand for."""
    code_of = dict.fromkeys(values, -1)
    distinct = [value for value in code_of if not _is_null(value)]
    code_of.update(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(code_of.__getitem__, values), np.intp, len(values)), distinct


def _is_null(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | Decimal | np.generic) and bool(value != value)


def _from_distinct(codes: Any, distinct: list[Any], name: str) -> Reader:
    """A column of Python objects, given as codes into its distinct values."""
    kinds = set(map(type, distinct))
    if kinds and kinds <= {bool, np.bool_}:
        return logical(np.append(distinct, False)[codes], codes < 0).__getitem__
    if any(issubclass(kind, complex | bytes | tuple) for kind in kinds):
        raise _unusable(name, "complex numbers, bytes or tuples")
    if all(issubclass(kind, Real | Decimal) for kind in kinds):
        return np.array([*distinct, np.nan], np.float64)[codes].__getitem__
    if all(issubclass(kind, dt.date | dt.timedelta | np.datetime64) for kind in kinds):
        return _from_times(codes, distinct)
    return _factor(codes, distinct, "text", sort=True).__getitem__


def _from_times(codes: Any, distinct: list[Any]) -> Reader:
    """Dates among datetimes are counted in seconds too."""
    units = list(map(_unit_of, distinct))
    unit: TimeUnit = "second" if "second" in units else "day"
    scales = (SECONDS[own] // SECONDS[unit] for own in units)
    numbers = [time_as_number(time) * scale for time, scale in zip(distinct, scales, strict=True)]
    read = np.array([*numbers, np.nan])[codes].__getitem__
    return read if isinstance(distinct[0], dt.timedelta) else Marked(read, unit=unit)


def time_as_number(value: Any) -> float:
    """Days for a date, and seconds for a datetime or a duration."""
    if isinstance(value, np.datetime64):
        return float(_from_numpy_times(value))
    if isinstance(value, dt.datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - _EPOCH
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    return (value - _EPOCH.date()).days


_READERS: dict[str, Callable[[Any, str], Reader]] = {
    "numpy": _numpy_reader,
    "polars": _polars_reader,
    "pandas": _pandas_reader,
    "pyarrow": _arrow_reader,
}

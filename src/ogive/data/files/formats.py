"""Formats that are read whole, each by its own library."""

import io
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import IO, Any

import polars as pl

from ogive.data.files.locate import File, Listed
from ogive.data.files.readings import DATES
from ogive.data.files.scans import FileScan, check_same_columns
from ogive.errors import OgiveError, warn

# Python writes NaN as the value of a key, which JSON does not allow.
_KEY_END = rb'[^\\ :,\[]":'
_PYTHONS_NAN = rb"NaN(?:(?<=%bNaN)|(?<=%b NaN))(?=[,}])" % (_KEY_END, _KEY_END)


class LoadedScan(FileScan):
    """One or more files with the same columns, in memory."""

    def __init__(self, listed: Listed, files: Sequence[File]) -> None:
        self._loaded = frames = list(map(_load, files))
        if len(files) > 1:
            schema = common_schema(files, [frame.schema for frame in frames])
            self._loaded = [frame.cast(schema) for frame in frames]
        super().__init__(listed, files, frames[0].columns)
        self._is_small, self._room = True, 0

    def _frames(self, names: list[str]) -> Iterator[tuple[File, pl.DataFrame]]:
        for file, frame in zip(self._files, self._loaded, strict=True):
            yield file, frame if frame.columns == names else frame[names]


def common_schema(files: Sequence[File], schemas: Sequence[pl.Schema]) -> pl.Schema:
    """Types that hold the values of all files. Numbers are never turned into text."""
    check_same_columns(files, schemas)
    common = pl.Schema(schemas[0])
    for file, schema in zip(files, schemas, strict=True):
        for name, dtype in schema.items():
            if dtype != common[name]:
                common[name] = _common_type(common[name], dtype, name, file)
    return common


def _common_type(one: pl.DataType, other: pl.DataType, name: str, file: File) -> pl.DataType:
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in (one, other)):
        return pl.String()
    are_numbers = one.is_numeric() and other.is_numeric()
    if are_numbers or pl.Null in (one, other) or one.base_type() == other.base_type():
        empty = [pl.DataFrame(schema={name: dtype}) for dtype in (one, other)]
        return pl.concat(empty, how="vertical_relaxed").schema[name]
    raise OgiveError(
        f"Column '{name}' is of type {other} in '{file.name}', but {one} in the files before it. "
        "Write it with one type in all."
    )


def _load(file: File) -> pl.DataFrame:
    with file.open() as stream:
        return _LOADERS[file.format](stream)


def _optional(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise OgiveError(
            f"Reading this format needs {module}. Install it with: pip install 'ogive[formats]'"
        ) from None


def _json_lines(stream: IO[bytes]) -> pl.DataFrame:
    """Arrow refuses a word among numbers, where polars would turn them all into text."""
    from pyarrow.json import read_json

    text = re.sub(_PYTHONS_NAN, b"null", stream.read())
    return pl.DataFrame(list(map(_with_dates, pl.DataFrame(read_json(io.BytesIO(text))))))


def _json_list(stream: IO[bytes]) -> pl.DataFrame:
    return _json_lines(io.BytesIO("\n".join(map(json.dumps, json.load(stream))).encode()))


def _with_dates(column: pl.Series) -> pl.Series:
    """JSON has no dates but text, of which Arrow knows only ISO in whole seconds."""
    if column.dtype == pl.String:
        first = column.drop_nulls()[:1].to_list()
        tried = (way.attempt(column) for way in DATES[1::2] if first and way.matches(first))
        found = [times for times in tried if times.null_count() == column.null_count()]
        if len(found) > 1 and not found[0].equals(found[1]):
            warn(
                f"Column '{column.name}' is read as text, since in dates such as '{first[0]}' the "
                "day or the month may come first. Write them as 2020-03-25."
            )
        elif found:
            column = found[0]
    if column.dtype != pl.Datetime:
        return column
    is_days = (column.dt.truncate("1d") == column).all()
    return column.cast(pl.Date if is_days else pl.Datetime("us"))


def _labelled(stream: IO[bytes], reader: str) -> pl.DataFrame:
    """Stata or SPSS. A column whose values all have labels becomes a factor."""
    frame, meta = getattr(_optional("pyreadstat"), reader)(stream, output_format="polars")
    for name, labels in meta.variable_value_labels.items():
        used = sorted(frame[name].drop_nulls().unique())
        if used and all(value in labels for value in used):
            named = {value: labels[value] for value in used}
            levels = pl.Enum(list(dict.fromkeys(named.values())))
            frame = frame.with_columns(frame[name].replace_strict(named).cast(levels))
    return frame


def _rds(stream: IO[bytes]) -> pl.DataFrame:
    rdata = _optional("rdata")
    times = {
        "Date": lambda days, _: _r_times(days, 86_400).cast(pl.Date).to_numpy(),
        "POSIXct": lambda seconds, _: _r_times(seconds, 1).to_numpy(),
    }
    with warnings.catch_warnings():  # of classes, such as a tibble's, that add nothing
        warnings.simplefilter("ignore", UserWarning)
        parsed = rdata.parser.parse_data(stream.read(), extension=".rds")
        table = rdata.conversion.convert(parsed, {**rdata.conversion.DEFAULT_CLASS_MAP, **times})
    if not hasattr(table, "columns"):
        raise OgiveError("The RDS file holds no data frame. Save one with saveRDS().")
    return pl.DataFrame([_from_pandas(str(name), column) for name, column in table.items()])


def _r_times(values: Any, seconds_each: int) -> pl.Series:
    seconds = pl.Series(values.tolist(), dtype=pl.Float64).fill_nan(None) * seconds_each
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _from_pandas(name: str, column: Any) -> pl.Series:
    series = pl.Series(name, column)
    if column.dtype.name == "category":
        return series.cast(pl.String).cast(pl.Enum(list(map(str, column.dtype.categories))))
    if series.dtype == pl.Datetime and series.dtype != pl.Datetime("us"):
        return series.cast(pl.Date)  # pandas has no type for days, and gave them a coarse unit
    return series


_LOADERS: dict[str, Callable[[IO[bytes]], pl.DataFrame]] = {
    "parquet": pl.read_parquet,
    "arrow": lambda stream: pl.read_ipc(stream.read()),
    "arrow stream": lambda stream: pl.read_ipc_stream(stream.read()),
    "json": _json_list,
    "json lines": _json_lines,
    "stata": partial(_labelled, reader="read_dta"),
    "spss": partial(_labelled, reader="read_sav"),
    "rds": _rds,
}

"""Batches of rows to a file or to standard output."""

import io
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from ogive.cli.printing import strict_json
from ogive.cli.rows import ROW_NAMES
from ogive.data.files import retrying
from ogive.data.writing import atomic, is_device
from ogive.errors import OgiveError

_FORMATS = {"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".json": "json"}
_FORMATS |= {".parquet": "parquet", ".pq": "parquet"}
# A spreadsheet runs a cell that starts like this, unless the cell is only a number or a dash.
_FORMULA = r"^[\t\r]|^\s*[=+@-]"
_HARMLESS = r"^(?:[+-][$€£¥]?[0-9., ]*(?:[0-9][eE][+-]?[0-9]+)?[%$€£¥]?|--|[+-](?i:inf|infinity))$"


def format_of(path: str | None, as_json: bool) -> str:
    """The format that a file's name asks for."""
    kind = _FORMATS.get(Path(path or "").suffix.lower())
    if as_json and (kind == "json" or not Path(path or "").suffix):
        return "json"
    if as_json or kind is None:
        endings = ".json" if as_json else ".csv, .tsv, .json or .parquet"
        raise OgiveError(f"'{path}' names no format that can be written. End it with {endings}.")
    return kind


def write(frames: Callable[[], Iterator[pl.DataFrame]], path: str | None, kind: str) -> None:
    """A file is begun again if a late value changes a column's type. Standard output cannot be."""

    def to(stream: IO[bytes]) -> None:
        _WRITERS[kind](frames(), stream)

    def to_file(path: str) -> None:
        with atomic(path) as stream:
            to(stream)

    if path is None:
        to(sys.stdout.buffer)
    elif is_device(path):
        to_file(path)
    else:
        retrying(lambda: to_file(path))


def _delimited(frames: Iterator[pl.DataFrame], stream: IO[bytes], separator: str) -> None:
    for place, frame in enumerate(frames):
        text = io.BytesIO()  # polars would hide a closed pipe behind an error of its own
        if place == 0:
            names = ["" if name == ROW_NAMES else name for name in frame.columns]
            header = pl.DataFrame([names], orient="row")
            _inert(header).write_csv(text, separator=separator, include_header=False)
        _inert(frame).write_csv(text, separator=separator, include_header=False)
        stream.write(text.getbuffer())


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_as_text(series) for series in frame])


def _as_text(series: pl.Series) -> pl.Series:
    """An apostrophe before each cell that a spreadsheet would run."""
    if series.dtype.is_nested() or series.dtype == pl.Binary:
        raise OgiveError(
            f"Column '{series.name}' is of type {series.dtype}, which a text file cannot hold. "
            "Write Parquet, with -o FILE.parquet."
        )
    if series.dtype == pl.Duration:
        series = series.dt.to_string()
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return series
    text = series.cast(pl.String)
    if text.cast(pl.Float64, strict=False).null_count() == text.null_count():
        return text
    runs = text.str.contains(_FORMULA)
    if not runs.any():
        return text
    runs = (runs & ~text.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + text).zip_with(runs, text).alias(series.name)


def _json(frames: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    before = "["
    for frame in (frame for frame in frames if frame.height):
        # polars is many times faster, but writes infinities as null and cannot write bytes.
        if any(
            it.dtype == pl.Binary or (it.dtype.is_float() and it.is_infinite().any())
            for it in frame
        ):
            rows = list(map(strict_json, frame.iter_rows(named=True)))
        else:
            rows = frame.write_ndjson().rstrip().split("\n")
        stream.write(f"{before}\n".encode() + ",\n".join(rows).encode())
        before = ","
    stream.write(b"[]\n" if before == "[" else b"\n]\n")


def _parquet(frames: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (frame.to_arrow() for frame in frames)
    first = next(tables)
    # A dictionary only slows down columns of distinct numbers, such as the predictions.
    repeating = [field.name for field in first.schema if field.type != "double"]
    with ParquetWriter(stream, first.schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


_WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], IO[bytes]], None]] = {
    "csv": lambda frames, stream: _delimited(frames, stream, ","),
    "tsv": lambda frames, stream: _delimited(frames, stream, "\t"),
    "json": _json,
    "parquet": _parquet,
}

"""Go through files or a LazyFrame in batches, as often as needed, in bounded memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import polars as pl

from ogive.data.files.delimited import DelimitedParts
from ogive.data.files.excel import sheet_as_csv
from ogive.data.files.formats import LoadedParts, load
from ogive.data.files.locate import File, matches
from ogive.data.files.options import Options
from ogive.data.files.parquet import ParquetParts
from ogive.data.files.parts import Batch, Parts, Retyped, batch_rows
from ogive.data.files.plain import read_plain
from ogive.errors import OgiveError, missing_column

T = TypeVar("T")

# Inputs up to these sizes are simply loaded.
SMALL_BYTES = 2**25
SMALL_VALUES = 2**22
# Of text up to this many times as large, the columns in use are kept if they take half its room.
_MEDIUM = 8
_COMPRESSION_RATIO = 8
_ROWS_COMPARED = 100


class Scan(ABC):
    """A table that is read again for every pass over it. Any model takes it as its data."""

    names: list[str]
    paths: tuple[Path, ...] = ()  # the files on disk, where they are known

    @property
    @abstractmethod
    def schema(self) -> pl.Schema:
        """The types that `read` would give. For a large text file, finding them takes a pass."""

    @property
    @abstractmethod
    def in_memory(self) -> pl.DataFrame | None:
        """The whole table, if it is small or its format cannot be streamed."""

    @abstractmethod
    def _batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]: ...

    @abstractmethod
    def check_unchanged(self) -> None:
        """Refuse to go on if the input has changed since the scan began."""

    def as_written(self) -> Written | None:
        """For text files, the same rows with each cell as its text, and row names as a column."""
        return None

    def is_single_precision(self, name: str) -> bool:
        """Whether a column is stored as float32."""
        return self.schema[name] == pl.Float32

    def check_columns(self, names: Sequence[str]) -> None:
        """Refuse columns that are absent or ambiguous, and warn of numbers that are read as text.

        Until it is used, a column that can be read in two ways is simply text.
        """
        for name in set(names).difference(self.names):
            raise missing_column(name, self.names)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """One pass: at least one frame, in the order of the rows.

        With no columns named, the frames have the first column, to give them their height. Until
        `schema` has been asked for, a text file's integers may turn into decimals on the way, and
        any other late change of type raises an error, after which a new pass succeeds.
        """
        named = list(dict.fromkeys(columns or ()))
        self.check_columns(named)
        self.check_unchanged()
        started = False
        for frame in self._batches(self.names if columns is None else named or self.names[:1]):
            if frame.height:
                if not started:
                    self.check_columns(named)
                started = True
                yield frame
        if not started:
            yield frame
        self.check_unchanged()

    def collect(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Some or all columns, in memory."""
        return _joined(retrying(lambda: list(self.batches(columns))))


class Written(NamedTuple):
    """A text file's cells as text and as values, in batches of the same rows."""

    cells: Scan
    values: Scan
    decimal: str


def retrying(work: Callable[[], T]) -> T:
    """The result of work that makes passes over scans, begun again if a column's type changes."""
    try:
        return work()
    except Retyped:  # each time, one more column has its final type
        return retrying(work)


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed")


class FileScan(Scan):
    """A file, or the files of a folder or glob. `whole` says that all of it will be loaded."""

    def __init__(
        self, files: list[File], pattern: str | None, options: Options, whole: bool = False
    ) -> None:
        self._files, self._pattern, self._options = files, pattern, options
        self.paths = tuple(file.content for file in files if isinstance(file.content, Path))
        self._stamps = [file.stamp() for file in self._files]
        self._matches = self._pattern and matches(self._pattern)
        self._parts, self._is_small = _open(self._files, options, whole)
        self._partitions = _partition_types(self._files, self._parts.names)
        self.names = [*self._parts.names, *self._partitions]

    @cached_property
    def schema(self) -> pl.Schema:
        if isinstance(self._parts, ParquetParts):
            return pl.Schema({**self._parts.schema, **self._partitions})
        if self.in_memory is not None:
            return self.in_memory.schema
        return retrying(lambda: [frame.schema for frame in self.batches()])[-1]

    @cached_property
    def in_memory(self) -> pl.DataFrame | None:
        return self.collect() if self._is_small else None

    def _batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        stored = [name for name in names if name not in self._partitions]
        for file, frame in self._parts.batches(stored or self._parts.names[:1]):
            if self._partitions:
                frame = frame.with_columns(
                    pl.lit(file.partition.get(name), pl.String).cast(dtype).alias(name)
                    for name, dtype in self._partitions.items()
                )[list(names)]
            yield frame

    def as_written(self) -> Written | None:
        if any(file.format() != "text" for file in self._files):
            return None
        labels = self._options.row_names or "row_names"
        while not self._options.row_names and labels in self.names:
            labels = f".{labels}"
        options = replace(self._options, na=(), row_names=labels, types=None)
        cells = FileScan(self._files, self._pattern, options)
        cast(DelimitedParts, cells._parts).keep_as_text()
        values = self
        if not isinstance(self._parts, DelimitedParts):  # their batches must be those of the cells
            values = FileScan(self._files, self._pattern, replace(self._options, encoding="utf-8"))
        return Written(cells, values, cast(DelimitedParts, values._parts).decimal_mark)

    def is_single_precision(self, name: str) -> bool:
        return not isinstance(self._parts, DelimitedParts) and super().is_single_precision(name)

    def check_columns(self, names: Sequence[str]) -> None:
        super().check_columns(names)
        self._parts.check([name for name in names if name not in self._partitions])

    def check_unchanged(self) -> None:
        for file, stamp in zip(self._files, self._stamps, strict=True):
            if file.stamp() != stamp:
                raise _changed(f"'{file.name}' has")
        if self._pattern and matches(self._pattern) != self._matches:
            raise _changed(f"The files in '{self._pattern}' have")


def _changed(subject: str) -> OgiveError:
    return OgiveError(f"{subject} changed since the first reading. Read or fit the data again.")


def _open(files: list[File], options: Options, whole: bool) -> tuple[Parts, bool]:
    """The reader for these files, and whether they are to be held in memory."""
    may_be_plain = len(files) == 1 and not options.given()
    if may_be_plain and (whole or files[0].size() <= SMALL_BYTES):
        frame = read_plain(files[0])
        if frame is not None:
            return LoadedParts([Batch(files[0], frame)]), True
    files = [file for file in files if file.size()] or files[:1]  # a job's empty partitions
    by_format = {file.format(): file for file in files}
    if len(by_format) > 1:
        one, other, *_ = (file.name for file in by_format.values())
        raise OgiveError(f"'{one}' and '{other}' differ in format. Give a glob such as '*.csv'.")
    (kind,) = by_format
    unused = {"text": {"sheet"}, "excel": {"sep", "quote", "encoding"}}.get(
        kind, {*options.given()}
    )
    for name in unused.intersection(options.given()):
        raise OgiveError(f"{name}= does not apply to '{files[0].name}' ({kind}). Leave it out.")
    if kind == "excel":
        sheets = [sheet_as_csv(file, options.sheet) for file in files]
        return DelimitedParts(sheets, replace(options, sep=",", encoding="utf-8")), True
    if kind == "text":
        size = sum(file.size() * _COMPRESSION_RATIO ** file.is_compressed() for file in files)
        is_medium = not whole and SMALL_BYTES < size <= _MEDIUM * SMALL_BYTES
        room = _MEDIUM * SMALL_BYTES // 2 if is_medium else 0
        return DelimitedParts(files, options, room), size <= SMALL_BYTES
    if kind == "parquet" and not whole and _is_large_parquet(files):
        return ParquetParts(files), False
    return LoadedParts([load(file, kind) for file in files]), True


def _is_large_parquet(files: Sequence[File]) -> bool:
    values = 0
    for file in files:
        if isinstance(file.content, bytes) or file.is_compressed():
            return False
        with file.explained():
            stored = pl.scan_parquet(file.content, glob=False, hive_partitioning=False)
            values += stored.select(pl.len()).collect().item() * len(stored.collect_schema())
        if values > SMALL_VALUES or file.size() > SMALL_BYTES:
            return True
    return False


def _partition_types(files: Sequence[File], stored: Sequence[str]) -> dict[str, pl.DataType]:
    types = {}
    for name in dict.fromkeys(key for file in files for key in file.partition if key not in stored):
        text = pl.Series([file.partition.get(name) for file in files], dtype=pl.String)
        readings = (text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False), text)
        types[name] = next(it.dtype for it in readings if it.null_count() == text.null_count())
    return types


class LazyScan(Scan):
    """A polars query. Its files are not known, so its length and first rows stand for them."""

    def __init__(self, query: pl.LazyFrame) -> None:
        self._query, self._errors = query.clone(), File("the LazyFrame", b"")
        with self._errors.explained():
            self._schema = query.collect_schema()
        self.names = list(self._schema)
        self._rows: int | None = None
        self._starts: dict[str, str] = {}

    @property
    def schema(self) -> pl.Schema:
        return self._schema

    @cached_property
    def in_memory(self) -> pl.DataFrame | None:
        most = SMALL_VALUES // max(len(self.names), 1)
        with self._errors.explained():
            rows = self._query.head(most + 1).select(pl.len()).collect(engine="streaming").item()
            return self._query.collect() if rows <= most else None

    def _batches(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        query, rows = self._query.select(pl.nth(list(map(self.names.index, names)))), 0
        yield pl.DataFrame(schema=query.collect_schema())
        with self._errors.explained():
            for frame in query.collect_batches(chunk_size=batch_rows(len(names))):
                if not rows:
                    self._check_start(frame)
                rows += frame.height
                yield frame
        if self._rows not in (None, rows):
            raise _changed("The rows of the LazyFrame have")
        self._rows = rows

    def _check_start(self, frame: pl.DataFrame) -> None:
        for column in frame.head(_ROWS_COMPARED):
            start = repr(column.to_list())  # NaN is equal to itself as text
            if column.len() and self._starts.setdefault(column.name, start) != start:
                raise _changed("The rows of the LazyFrame, or their order, have")

    def check_unchanged(self) -> None:
        """Each pass checks for itself."""

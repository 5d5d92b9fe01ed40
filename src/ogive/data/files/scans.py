"""Go through files or a LazyFrame in batches, as often as needed, in bounded memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from ogive.data.files.locate import File, Listed, changed
from ogive.errors import OgiveError, listing, missing_column

# Inputs up to these sizes are simply loaded.
SMALL_BYTES = 2**25
SMALL_VALUES = 2**22
BATCH_VALUES = 2**20
# Of files up to this many times as large, the columns in use are kept if they take half that room.
_MEDIUM = 8
_BYTES_A_TEXT = 16  # that polars holds beside the characters
_ROWS_COMPARED = 100


def batch_rows(width: int) -> int:
    """How many rows a batch of that many columns has."""
    return min(max(BATCH_VALUES // max(width, 1), 2**10), 2**18)


class Retyped(OgiveError):
    """A late value changed the type of a column. The next pass has it right from the start."""


def retrying[T](work: Callable[[], T]) -> T:
    """The result of work that makes passes over scans, begun again if a column's type changes."""
    while True:
        with suppress(Retyped):  # each time, some column has fewer types left
            return work()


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
    def _batches(self, names: list[str]) -> Iterator[pl.DataFrame]: ...

    @abstractmethod
    def check_unchanged(self) -> None:
        """Refuse to go on if the input has changed since the scan began."""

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
        return joined(retrying(lambda: list(self.batches(columns))))


def joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The batches of a pass as one frame. It keeps away from polars' threads: see `forks`."""
    whole, *rest = _alike(frames)
    for frame in rest:
        whole = whole.vstack(frame)
    return whole


def _alike(frames: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Integers may have turned into decimals on the way, so the last frame has the types."""
    *earlier, last = frames
    return [
        *(pl.DataFrame(list(map(pl.Series.cast, it, last.dtypes, strict=True))) for it in earlier),
        last,
    ]


class FileScan(Scan):
    """The files of one format that hold a table, with a column for folders such as year=2020."""

    def __init__(self, listed: Listed, files: Sequence[File], stored: Sequence[str]) -> None:
        self._listed, self._files = listed, files
        self._partitions = _partition_types(files, stored)
        self.names = [*stored, *self._partitions]
        self.paths = tuple(it.content for it in listed.files if isinstance(it.content, Path))
        size = sum(file.size for file in files)
        self._is_small = size <= SMALL_BYTES
        # Reading costs more than fitting, so the last pass is kept for the next if there is room.
        self._room = _MEDIUM * SMALL_BYTES // 2 if size <= _MEDIUM * SMALL_BYTES else 0
        self._kept: list[pl.DataFrame] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": []}

    @abstractmethod
    def _frames(self, names: list[str]) -> Iterator[tuple[File, pl.DataFrame]]:
        """One pass over some of the stored columns: at least one frame, and the file of each."""

    @cached_property
    def schema(self) -> pl.Schema:
        if self.in_memory is not None:
            return self.in_memory.schema
        return retrying(lambda: [frame.schema for frame in self.batches()])[-1]

    @cached_property
    def in_memory(self) -> pl.DataFrame | None:
        return self.collect() if self._is_small else None

    def _batches(self, names: list[str]) -> Iterator[pl.DataFrame]:
        if (kept := self._kept) and set(names).issubset(kept[0].columns):
            yield from (frame[names] for frame in kept)
            return
        self._kept, kept, room = [], [], self._room
        stored = [name for name in names if name not in self._partitions]
        for file, frame in self._frames(stored or self.names[:1]):
            if self._partitions:
                frame = frame.with_columns(
                    pl.lit(file.partition.get(name), pl.String).cast(dtype).alias(name)
                    for name, dtype in self._partitions.items()
                )[names]
            texts = frame.dtypes.count(pl.String()) * frame.height
            room -= int(frame.estimated_size()) + _BYTES_A_TEXT * texts
            kept = [*kept, frame] if room > 0 else []
            yield frame
        self._kept = kept and _alike(kept)

    def check_unchanged(self) -> None:
        self._listed.check_unchanged()


def _partition_types(files: Sequence[File], stored: Sequence[str]) -> dict[str, pl.DataType]:
    types = {}
    for name in dict.fromkeys(key for file in files for key in file.partition if key not in stored):
        text = pl.Series([file.partition.get(name) for file in files], dtype=pl.String)
        readings = (text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False), text)
        types[name] = next(it.dtype for it in readings if it.null_count() == text.null_count())
    return types


def check_same_columns(files: Sequence[File], columns: Sequence[Collection[str]]) -> None:
    """Refuse files whose columns differ in more than their order."""
    for file, names in zip(files, columns, strict=True):
        if odd := sorted(set(names) ^ set(columns[0])):
            raise OgiveError(
                f"'{file.name}' and '{files[0].name}' differ in the columns {listing(odd)}. "
                "Name only files that hold the same table."
            )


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

    def _batches(self, names: list[str]) -> Iterator[pl.DataFrame]:
        query, rows = self._query.select(pl.nth(list(map(self.names.index, names)))), 0
        yield pl.DataFrame(schema=query.collect_schema())
        with self._errors.explained():
            for frame in query.collect_batches(chunk_size=batch_rows(len(names))):
                if not rows:
                    self._check_start(frame)
                rows += frame.height
                yield frame
        if self._rows not in (None, rows):
            raise changed("The rows of the LazyFrame have")
        self._rows = rows

    def _check_start(self, frame: pl.DataFrame) -> None:
        for column in frame.head(_ROWS_COMPARED):
            start = repr(column.to_list())  # NaN is equal to itself as text
            if column.len() and self._starts.setdefault(column.name, start) != start:
                raise changed("The rows of the LazyFrame, or their order, have")

    def check_unchanged(self) -> None:
        """Each pass checks for itself."""

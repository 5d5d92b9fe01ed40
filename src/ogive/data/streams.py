"""Sources for files and LazyFrames: loaded if small, and otherwise read again in every pass."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl

from ogive.data.blocks import Blocks, even_slices
from ogive.data.columns import Block
from ogive.data.files import Scan, retrying, scan
from ogive.data.files.scans import Retyped, joined
from ogive.data.forks import fork_safe, fork_safe_items, polars_is_stale
from ogive.data.frames import Reader, reader
from ogive.data.progress import track
from ogive.data.sources.base import HEAD_ROWS, Source, block_of, check_loadable
from ogive.data.sources.memory import MemorySource, PolarsSource
from ogive.data.sources.restart import Restart
from ogive.data.tables import Table
from ogive.data.threads import parallel_map


def open_source(data: Any) -> Source:
    """The Source for a path, a LazyFrame or a Scan."""
    table, frame = _opened(data, polars_is_stale())
    return StreamSource(table, data) if frame is None else LoadedSource(frame, table)


@fork_safe
def _opened(data: Any, settle_types: bool) -> tuple[Scan, pl.DataFrame | None]:
    """Passes in another process could not tell this one of a late change of type."""
    table = data if isinstance(data, Scan) else scan(data)
    if settle_types:
        _ = table.schema
    return table, table.in_memory


@fork_safe
def _collected(table: Scan, names: Sequence[str] | None = None) -> pl.DataFrame:
    return table.collect(names)


class LoadedSource(PolarsSource):
    """A file that was small enough to load, or some columns of one that was not."""

    def __init__(self, frame: pl.DataFrame, table: Scan) -> None:
        super().__init__(frame)
        self._table, self.names = table, tuple(table.names)
        self.paths = table.paths

    def native(self, name: str) -> Any:
        if name not in self.data:
            self.data = self.data.hstack(_collected(self._table, [name]))
        return super().native(name)

    def frame(self) -> Table:
        return self.data if self._table.in_memory is not None else _collected(self._table)

    def _reader(self, name: str) -> Reader:
        if name not in self._readers:
            self._table.check_columns([name])
        return super()._reader(name)

    def check_unchanged(self) -> None:
        self._table.check_unchanged()


class _Retyped(Restart, Retyped):
    """Both `restarting` and `retrying` know what to do about it."""


class StreamSource(Source):
    """Input of any length, of which only a few blocks are in memory at a time."""

    def __init__(self, table: Scan, given: Any) -> None:
        self._table, self._given, self.names = table, given, tuple(table.names)
        self.paths = table.paths
        self._head: dict[str, pl.Series] = {}
        self.known_size: int | None = None  # known once any pass has reached the end

    @property
    def size(self) -> int:
        if self.known_size is None:
            return retrying(lambda: sum(batch.height for batch in self._counted([])))
        return self.known_size

    def _counted(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        size = 0
        for batch in fork_safe_items(self._table.batches, names):
            size += batch.height
            yield batch
        self.known_size = size

    def batches(self, names: Sequence[str]) -> Generator[pl.DataFrame]:
        """One pass over some columns."""
        try:
            yield from self._counted(names)
        except Retyped as error:
            self._head.clear()
            restart = _Retyped(str(error))
            restart.given, restart.source = self._given, self
            raise restart from None

    def head(self, names: Sequence[str]) -> pl.DataFrame:
        """The first rows of some columns."""
        names = names or self.names[:1]
        if unread := [name for name in names if name not in self._head]:
            for column in self._first_rows(unread):
                # Gathering copies; a slice would hold on to the whole batch.
                self._head[column.name] = column[np.arange(min(len(column), HEAD_ROWS))]
        return pl.DataFrame([self._head[name] for name in names])

    def _first_rows(self, names: Sequence[str]) -> pl.DataFrame:
        frames = []
        with closing(self.batches(names)) as batches:
            for batch in batches:
                frames.append(batch)
                if sum(frame.height for frame in frames) >= HEAD_ROWS:
                    break
        return joined(frames)

    def _is_float32(self, name: str) -> bool:
        return self._table.is_single_precision(name)

    def specimen(self, name: str) -> Any:
        return self.head([name]).to_series()

    def _blocks(self, names: Sequence[str], rows: int) -> Blocks[Block]:
        return _StreamBlocks(self, names, rows)

    def frame(self) -> Table:
        return _collected(self._table)

    def loaded(self, names: Sequence[str], purpose: str) -> MemorySource:
        source = LoadedSource(retrying(lambda: self._load(names, purpose)), self._table)
        source.attached = self.attached
        return source

    def _load(self, names: Sequence[str], purpose: str) -> pl.DataFrame:
        rows, frames = 0, []
        for batch in self._counted(names):
            frames.append(batch)
            rows += batch.height
            check_loadable(max(rows, self.known_size or 0), len(names), purpose, "og.read(path)")
        return joined(frames)

    def check_unchanged(self) -> None:
        self._table.check_unchanged()


class _StreamBlocks(Blocks[Block]):
    def __init__(self, source: StreamSource, names: Sequence[str], rows: int) -> None:
        self._source, self._names, self._rows = source, names, rows

    def _batches(self) -> Iterator[tuple[pl.DataFrame, int]]:
        start = 0
        for batch in self._source.batches(self._names):
            yield batch, start
            start += batch.height

    def _blocks(self, frame: pl.DataFrame, start: int) -> Iterator[Block]:
        readers = {name: reader(frame.get_column(name), name) for name in self._names}
        for part in even_slices(frame.height, self._rows):
            yield block_of(readers, part, start)

    def results[S](self, step: Callable[[Block], S]) -> Iterator[S]:
        def work(batch: tuple[pl.DataFrame, int]) -> tuple[list[S], int]:
            return [step(block) for block in self._blocks(*batch)], batch[0].height

        done = parallel_map(work, self._batches())
        for results, _ in track(done, "Rows", self._source.known_size, lambda batch: batch[1]):
            yield from results

    def first[S](self, step: Callable[[Block], S]) -> S:
        return step(next(self._blocks(self._source.head(self._names), 0)))

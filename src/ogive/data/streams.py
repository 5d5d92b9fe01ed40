"""Sources for files and LazyFrames: loaded if small, and otherwise read again in every pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from ogive.data.blocks import Blocks
from ogive.data.columns import Block
from ogive.data.files import Scan, scan
from ogive.data.frames import Reader, to_column
from ogive.data.progress import track
from ogive.data.sources import PolarsSource, Source
from ogive.data.tables import Table
from ogive.data.threads import parallel_map

S = TypeVar("S")


def open_source(data: Any) -> Source:
    """The Source for a path, a LazyFrame or a Scan."""
    table = data if isinstance(data, Scan) else scan(data)
    frame = table.in_memory
    return StreamSource(table) if frame is None else LoadedSource(frame, table)


class LoadedSource(PolarsSource):
    """A file that was small enough to load."""

    def __init__(self, frame: pl.DataFrame, table: Scan) -> None:
        super().__init__(frame)
        self._table = table

    def _reader(self, name: str) -> Reader:
        if name not in self._readers:
            self._table.check_columns([name])
        return super()._reader(name)

    def check_unchanged(self) -> None:
        self._table.check_unchanged()


class StreamSource(Source):
    """Input of any length, of which only a few blocks are in memory at a time."""

    def __init__(self, table: Scan) -> None:
        self._table, self.names = table, tuple(table.names)

    @cached_property
    def size(self) -> int:
        return sum(batch.height for batch in self._table.batches([]))

    def _blocks(self, names: Sequence[str], rows: int) -> Blocks[Block]:
        return _StreamBlocks(self._table, names, rows)

    def frame(self) -> Table:
        return self._table.collect()

    def is_single_precision(self, name: str) -> bool:
        return (
            self._table.is_single_precision(name)
            if hasattr(self._table, "is_single_precision")
            else False
        )

    def check_unchanged(self) -> None:
        self._table.check_unchanged()


class _StreamBlocks(Blocks[Block]):
    def __init__(self, table: Scan, names: Sequence[str], rows: int) -> None:
        self._table, self._names, self._rows = table, names, rows

    def _pieces(self) -> Iterator[tuple[pl.DataFrame, int]]:
        start = 0
        for batch in self._table.batches(self._names):
            for first in range(0, max(batch.height, 1), self._rows):
                yield batch.slice(first, self._rows), start + first
            start += batch.height

    def _block(self, piece: tuple[pl.DataFrame, int]) -> Block:
        frame, start = piece
        columns = {name: to_column(frame.get_column(name), name) for name in self._names}
        return Block(columns, start, frame.height)

    def results(self, step: Callable[[Block], S]) -> Iterator[S]:
        results = parallel_map(lambda piece: step(self._block(piece)), self._pieces())
        return iter(track(results, "Blocks of rows"))

    def first(self, step: Callable[[Block], S]) -> S:
        with closing(self._pieces()) as pieces:  # type: ignore[type-var]
            return step(self._block(next(pieces)))

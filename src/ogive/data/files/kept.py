"""Parsed columns that are kept from one pass to the next, since parsing costs more than fitting."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import polars as pl

from ogive.data.files.locate import File
from ogive.data.files.parts import Batch

_BYTES_A_TEXT = 16  # that polars holds beside the characters


class Kept:
    """Whole columns, in the batches of their file, as long as they fit in `room` bytes."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._columns: dict[str, list[pl.Series]] = {}
        self._files: list[File] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Kept, (self._room,)

    def batches(
        self, names: Sequence[str], parse: Callable[[Sequence[str]], Iterator[Batch]]
    ) -> Iterator[Batch]:
        """One pass, which calls `parse` unless all these columns have been kept."""
        new: dict[str, list[pl.Series]] = {name: [] for name in names if name not in self._columns}
        if not new:
            for file, *pieces in zip(
                self._files, *(self._columns[it] for it in names), strict=True
            ):
                yield Batch(file, pl.DataFrame(pieces))
            return
        files, room = [], self._room - sum(map(_size, chain(*self._columns.values())))
        for batch in parse(names):
            files.append(batch.file)
            for name, pieces in new.items():
                pieces.append(batch.frame[name])
                room -= _size(pieces[-1])
            new = new if room > 0 else {}
            yield batch
        self._files = files
        # Integers may have turned into decimals on the way.
        self._columns = self._columns | {
            name: [piece.cast(pieces[-1].dtype) for piece in pieces] for name, pieces in new.items()
        }


def _size(piece: pl.Series) -> float:
    return piece.estimated_size() + _BYTES_A_TEXT * len(piece) * (piece.dtype == pl.String)

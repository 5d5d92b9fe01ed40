"""Text files as one table, in batches.

Types come from the first rows and are checked against every later value, so the usual file is
parsed once. A value that does not fit sends the column through a survey of the whole input.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ogive.data.files.chunks import Chunk, chunks, parse
from ogive.data.files.column_types import ColumnType, Style, without_nan
from ogive.data.files.kept import Kept
from ogive.data.files.layout import find_layout
from ogive.data.files.locate import File
from ogive.data.files.options import Options
from ogive.data.files.parts import Batch, Retyped, check_same_columns
from ogive.data.files.readings import DECIMAL, INTEGER, Reading
from ogive.data.threads import parallel_map
from ogive.errors import missing_column, warn

_NATIVE: dict[Reading | None, Any] = {INTEGER: pl.Int64, DECIMAL: pl.Float64}


class DelimitedParts:
    """One or more text files with the same columns, of which `room` bytes may be kept parsed."""

    def __init__(self, files: Sequence[File], options: Options, room: int = 0) -> None:
        self._kept = Kept(room)
        self._footer = options.footer
        self._layouts = [(file, find_layout(file, options)) for file in files]
        check_same_columns([(file, list(layout.columns)) for file, layout in self._layouts])
        layout = max(
            (layout for _, layout in self._layouts), key=lambda it: any(it.sample.values())
        )
        self.names = list(layout.columns)
        asked = options.types or {}
        for name in asked.keys() - self.names:
            raise missing_column(name, self.names)
        style = Style.of(options, layout.dialect.separator, list(layout.sample.values()))
        self.decimal_mark = style.mark or "."
        self._types = {
            name: ColumnType(name, style, values, asked.get(name))
            for name, values in layout.sample.items()
        }
        # Each spelling slows polars down, so it gets only those that the file is seen to use.
        seen = {"NA"}.union(*layout.sample.values())
        self._native_missing = [spelling for spelling in style.missing if spelling in seen]
        self._doubts: dict[str, str | None] = {}

    def keep_as_text(self) -> None:
        """Give no column a type."""
        self._kept = Kept(0)
        self._types = {
            name: ColumnType(name, it.style, (), "text") for name, it in self._types.items()
        }

    def _chunks(self) -> Iterator[Chunk]:
        for file, layout in self._layouts:
            yield from chunks(file, layout, self._footer)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """One pass. Raises Retyped if the batches so far had the wrong type."""
        return self._kept.batches(names, self._parsed)

    def _parsed(self, names: Sequence[str]) -> Iterator[Batch]:
        types = [self._types[name] for name in names]
        self._survey([column for column in types if not column.is_settled], whole=False)

        def parsed(chunk: Chunk) -> Batch:
            dtypes = {column.name: _NATIVE.get(column.reading, pl.String) for column in types}
            return Batch(chunk.file, parse(chunk, dtypes, self._native_missing))

        for done_before, (file, frame) in enumerate(parallel_map(parsed, self._chunks())):
            columns = [self._convert(series) for series in frame]
            misfits = [kind for kind, done in zip(types, columns, strict=True) if done is None]
            if misfits:
                self._survey(misfits, whole=True)
                if not done_before:
                    yield from self._parsed(names)
                    return
                odd = misfits[0].odd_value or "a later value"
                raise Retyped(
                    f"Column '{misfits[0].name}' is not of the type that its first rows have, "
                    f"because of {odd}. Correct the file, or give na= or types= to scan()."
                )
            yield Batch(file, pl.DataFrame(columns))
        for column in types:
            column.is_final = True

    def _convert(self, series: pl.Series) -> pl.Series | None:
        column = self._types[series.name]
        if series.dtype != pl.String:
            if series.dtype == pl.Int64:  # perhaps parsed before an earlier chunk had a decimal
                return series if column.reading is INTEGER else series.cast(pl.Float64)
            return without_nan(series)
        converted = column.convert(series)
        if converted is not None and column.reading is None and column.name not in self._doubts:
            self._doubts[column.name] = column.doubt(converted)
        return converted

    def _survey(self, types: Sequence[ColumnType], whole: bool) -> None:
        """Narrow the types on the text itself, to the end or until they are settled."""
        if not types:
            return
        row, file = 0, None
        for chunk in self._chunks():
            row, file = row if chunk.file is file else 0, chunk.file
            frame = parse(chunk, {column.name: pl.String for column in types}, ())
            for column in types:
                column.narrow(frame[column.name], row, file.name)
            row += frame.height
            if all(not column.candidates or (column.is_settled and not whole) for column in types):
                return
        for column in types:
            column.is_final = True

    def check(self, names: Sequence[str]) -> None:
        """Refuse those of these columns that are ambiguous, and warn once of doubtful ones."""
        for name in names:
            self._types[name].check()
        for name in names:
            if doubt := self._doubts.get(name):
                self._doubts[name] = None
                warn(doubt)

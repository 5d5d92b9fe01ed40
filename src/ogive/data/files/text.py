"""Text files as one table, in batches.

Types come from the first rows and are checked against every later value, so the usual file is
parsed once. A value that does not fit gives its column another type, and the pass begins again.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import polars as pl

from ogive.data.files.chunks import Chunk, chunks
from ogive.data.files.column_types import ColumnType, Style
from ogive.data.files.layout import Layout, find_layout
from ogive.data.files.locate import File, Listed
from ogive.data.files.options import ReadOptions
from ogive.data.files.parsing import Columns, Wanted, parse, parse_whole
from ogive.data.files.readings import DECIMAL, DECIMAL_COMMA, INTEGER, Reading
from ogive.data.files.scans import FileScan, Retyped, check_same_columns
from ogive.data.threads import parallel_map
from ogive.errors import missing_column

_DECIMALS = (DECIMAL, DECIMAL_COMMA)


class TextScan(FileScan):
    """One or more text files with the same columns."""

    def __init__(self, listed: Listed, files: Sequence[File], options: ReadOptions) -> None:
        self._options = options
        self._layouts = [find_layout(file, options) for file in files]
        check_same_columns(files, [layout.columns for layout in self._layouts])
        layout = max(self._layouts, key=lambda it: any(it.sample.values()))
        super().__init__(listed, files, list(layout.columns))
        asked = options.get("types") or {}
        for name in asked.keys() - layout.columns:
            raise missing_column(name, layout.columns)
        self.style = Style.of(options, layout.dialect.separator, list(layout.sample.values()))
        self._types = {
            name: ColumnType(name, self.style, values, asked.get(name))
            for name, values in layout.sample.items()
        }
        # Looking for "." slows polars down on any decimals, so it does so only if it is seen.
        has_dots = any("." in values for values in layout.sample.values())
        self._missing = [it for it in self.style.missing if it != "." or has_dots]

    def as_written(self, row_names: str) -> TextScan | None:
        """Batches of the same rows, with each cell as its text and any row names as a column."""
        if "text" not in {file.format for file in self._listed.files}:
            return None
        options = self._options | {"na": (), "types": None}
        cells = TextScan(self._listed, self._files, ReadOptions(row_names=row_names) | options)
        cells._types = {name: ColumnType(name, cells.style, (), "text") for name in cells._types}
        cells._room = 0
        return cells

    def is_single_precision(self, name: str) -> bool:
        return False

    def check_columns(self, names: Sequence[str]) -> None:
        super().check_columns(names)
        for name in filter(self._types.__contains__, names):
            self._types[name].check()

    def _chunks(self) -> Iterator[Chunk]:
        for file, layout in zip(self._files, self._layouts, strict=True):
            yield from chunks(file, layout, self._options.get("footer"))

    def collect(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        (file, *others), layout, types = self._files, self._layouts[0], [*self._types.values()]
        if columns is None and not (others or self._partitions or self._options.get("footer")):
            self.check_unchanged()
            self._settle(types)
            wanted = _wanted(types, layout)
            if parsed := parse_whole(file, layout, wanted, self._missing):
                values = self._values(parsed, wanted)
                if not any(it is None for it in values):
                    return _frame(types, values)
        return super().collect(columns)

    def _values(self, parsed: Columns, wanted: Wanted) -> list[pl.Series | None]:
        return [self.style.values(parsed[at], way) for at, way in wanted.items()]

    def _frames(self, names: list[str]) -> Iterator[tuple[File, pl.DataFrame]]:
        types = [self._types[name] for name in names]
        self._settle(types)

        def work(chunk: Chunk) -> tuple[Chunk, Columns, list[pl.Series | None]]:
            wanted = _wanted(types, chunk.layout)
            parsed = parse(chunk, wanted, self._missing)
            return chunk, parsed, self._values(parsed, wanted)

        # Many passes want only the first chunk, so the threads start after it.
        remaining, rows, file = self._chunks(), 0, None
        later = (map if self._is_small else parallel_map)(work, remaining)
        for chunk, parsed, values in chain(map(work, islice(remaining, 1)), later):
            rows = rows if chunk.file is file else 0
            if misfits := [it for it, done in zip(types, values, strict=True) if done is None]:
                before = [column.reading for column in misfits]
                _narrow(misfits, chunk, parsed, rows)
                if file:
                    _check_only_widened(misfits, before)
                self._settle(misfits)
                values = self._values(parsed, _wanted(types, chunk.layout))
            frame = _frame(types, values)
            rows, file = rows + frame.height, chunk.file
            yield file, frame

    def _settle(self, types: Sequence[ColumnType]) -> None:
        """Read ahead for columns that are empty so far, or that can be read in two ways."""
        remaining, rows, file = self._chunks(), 0, None
        while types := [column for column in types if not column.is_settled]:
            if (chunk := next(remaining, None)) is None:
                for column in types:
                    column.is_final = True
                return
            rows, file = rows if chunk.file is file else 0, chunk.file
            parsed = parse(chunk, dict.fromkeys(_wanted(types, chunk.layout)))
            _narrow(types, chunk, parsed, rows)
            rows += len(next(iter(parsed.values())))


def _wanted(types: Sequence[ColumnType], layout: Layout) -> Wanted:
    return {layout.columns[column.name]: column.reading for column in types}


def _narrow(types: Sequence[ColumnType], chunk: Chunk, parsed: Columns, first_row: int) -> None:
    for column in types:
        column.narrow(parsed[chunk.layout.columns[column.name]], first_row, chunk.file.name)


def _check_only_widened(types: Sequence[ColumnType], before: Sequence[Reading | None]) -> None:
    """Only from integers to decimals can a type change in the middle of a pass."""
    for column, old in zip(types, before, strict=True):
        allowed = (old, *_DECIMALS) if old is INTEGER else (old,)
        if column.reading not in allowed or not column.is_settled:
            raise Retyped(
                f"Column '{column.name}' is not of the type that its first rows have, because of "
                f"{column.odd_value or 'a later value'}. Correct the file, or give na= or types= "
                "to scan()."
            )


def _frame(types: Sequence[ColumnType], columns: Sequence[pl.Series | None]) -> pl.DataFrame:
    named = []
    for column, values in zip(types, columns, strict=True):
        assert values is not None
        if (reading := column.reading) is None:
            column.review(values)
        elif reading in _DECIMALS and not values.dtype.is_float():
            values = values.cast(pl.Float64)  # it was parsed before an earlier chunk had a decimal
        named.append(values.alias(column.name))
    return pl.DataFrame(named)

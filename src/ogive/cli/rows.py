"""The input of `ogive predict`, twice: as values for the model, and as cells to copy."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

import ogive as og
from ogive.data.files.text import TextScan

ROW_NAMES = "(row names)"


class Rows:
    """From text to text, cells are copied as they were written: 007 and 1.50 stay as they are.

    `texts` are columns that the model knows as text, even if all their values here are digits.
    """

    def __init__(self, table: Any, texts: Sequence[str], output: str) -> None:
        self._values: Any = og.scan(table.lazy()) if isinstance(table, pl.DataFrame) else table
        self._cells = table.as_written(ROW_NAMES) if isinstance(table, TextScan) else None
        self._output = output
        self.names = self._values.names
        self._texts = [name for name in texts if name in self.names]

    def batches(self, needed: list[str]) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """For each batch, all its columns to keep, and the values of those that are needed."""
        self._values.check_columns([name for name in needed if name not in self._texts])
        if self._cells and self._output in ("csv", "tsv"):
            converted = self._with_marks(self._cells) if self._values.style.mark == "," else []
            batches = self._cells.batches(), self._values.batches([*needed, *converted])
            for cells, values in zip(*batches, strict=True):
                kept = cells.with_columns(values[name] for name in converted)
                yield kept, self._with_texts(values, cells)
            return
        # A Parquet file has one schema, so a late decimal must be known from the start.
        schema = self._values.schema if self._output == "parquet" else {}
        frames: Iterator[pl.DataFrame] = (frame.cast(schema) for frame in self._values.batches())
        if self._cells and self._texts:
            frames = map(self._with_texts, frames, self._cells.batches(self._texts), strict=True)
        yield from ((frame, frame) for frame in frames)

    def _with_marks(self, written: TextScan) -> list[str]:
        """Numbers such as 1.234,5 are written anew, since the output has decimal points."""
        cells, values = next(written.batches()), next(self._values.batches())
        numbers = [series.name for series in values if series.dtype.is_numeric()]
        return [name for name in numbers if cells[name].str.contains("[0-9][.,]|,[0-9]").any()]

    def _with_texts(self, values: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
        mistaken = [name for name in self._texts if values.schema.get(name, pl.String) != pl.String]
        return values.with_columns(
            pl.when(pl.lit(values[name]).is_not_null()).then(cells[name]).alias(name)
            for name in mistaken
        )

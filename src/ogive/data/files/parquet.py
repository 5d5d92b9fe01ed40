"""Parquet files as one table, in batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from ogive.data.files.locate import File
from ogive.data.files.parts import Batch, batch_rows, common_schema

_BUFFER_BYTES = 2**18


class ParquetParts:
    """One or more Parquet files with the same columns."""

    def __init__(self, files: Sequence[File]) -> None:
        self._files = files
        self.schema = common_schema([(file, _schema(file)) for file in files])
        self.names = list(self.schema)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """One pass. Arrow decodes a page at a time, where polars would hold whole row groups."""
        import pyarrow.parquet as pq

        schema = pl.Schema({name: self.schema[name] for name in names})
        yield Batch(self._files[0], pl.DataFrame(schema=schema))
        for file in self._files:
            with file.explained():
                reader = pq.ParquetFile(file.content, buffer_size=_BUFFER_BYTES, pre_buffer=False)
                with reader:
                    if not reader.num_row_groups:  # older versions of Arrow fail on these
                        continue
                    for batch in reader.iter_batches(batch_rows(len(names)), columns=list(names)):
                        frame = pl.DataFrame(batch)[list(names)]
                        yield Batch(file, frame if frame.schema == schema else frame.cast(schema))

    def check(self, names: Sequence[str]) -> None:
        """Stored types leave no doubt."""


def _schema(file: File) -> pl.Schema:
    with file.open() as stream:
        return pl.Schema(pl.read_parquet_schema(stream))

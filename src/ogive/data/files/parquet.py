"""Large Parquet files as one table, in batches."""

from collections.abc import Iterator, Sequence

import polars as pl

from ogive.data.files import scans
from ogive.data.files.formats import common_schema
from ogive.data.files.locate import File, Listed

_BUFFER_BYTES = 2**18


def is_large(files: Sequence[File]) -> bool:
    """Whether some Parquet files are too large to load, and can be streamed."""
    values = 0
    for file in files:
        if isinstance(file.content, bytes) or file.compression:
            return False
        with file.explained():
            stored = pl.scan_parquet(file.content, glob=False, hive_partitioning=False)
            values += stored.select(pl.len()).collect().item() * len(stored.collect_schema())
        if values > scans.SMALL_VALUES or file.size > scans.SMALL_BYTES:
            return True
    return False


class ParquetScan(scans.FileScan):
    """One or more Parquet files with the same columns."""

    def __init__(self, listed: Listed, files: Sequence[File]) -> None:
        stored = common_schema(files, list(map(_schema, files)))
        super().__init__(listed, files, list(stored))
        self.schema, self._is_small = pl.Schema({**stored, **self._partitions}), False

    def _frames(self, names: list[str]) -> Iterator[tuple[File, pl.DataFrame]]:
        """Arrow decodes a page at a time, where polars would hold whole row groups."""
        import pyarrow.parquet as pq

        schema = pl.Schema({name: self.schema[name] for name in names})
        yield self._files[0], pl.DataFrame(schema=schema)
        for file in self._files:
            with file.explained():
                reader = pq.ParquetFile(file.content, buffer_size=_BUFFER_BYTES, pre_buffer=False)
                with reader:
                    for batch in reader.iter_batches(scans.batch_rows(len(names)), columns=names):
                        frame = pl.DataFrame(batch)[names]
                        yield file, frame if frame.schema == schema else frame.cast(schema)


def _schema(file: File) -> pl.Schema:
    with file.open() as stream:
        return pl.Schema(pl.read_parquet_schema(stream))

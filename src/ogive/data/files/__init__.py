"""Tables from files."""

from __future__ import annotations

import os
from pathlib import Path

import polars as pl

from ogive.errors import OgiveError


def read(path: str | os.PathLike[str]) -> pl.DataFrame:
    """A plain CSV, TSV or Parquet file as a polars frame."""
    if not Path(path).is_file():
        raise OgiveError(f"There is no file '{path}'.")
    content = Path(path).read_bytes()
    if content.startswith(b"PAR1"):
        return pl.read_parquet(content)
    separator = "\t" if b"\t" in content.partition(b"\n")[0] else ","
    return pl.read_csv(content, separator=separator, null_values="NA", infer_schema_length=None)

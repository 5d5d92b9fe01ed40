"""What the readers of all formats have in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import polars as pl

from ogive.data.files.locate import File
from ogive.errors import OgiveError, listing

BATCH_VALUES = 2**20


class Retyped(OgiveError):
    """A late value changed the type of a column. The next pass has it right from the start."""


class Batch(NamedTuple):
    """Consecutive rows, and the file that holds them."""

    file: File
    frame: pl.DataFrame


class Parts(Protocol):
    """One or more files of a format, seen as one table."""

    names: list[str]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """One pass over some columns; at least one batch."""

    def check(self, names: Sequence[str]) -> None:
        """Refuse or warn if the type of one of these columns is in doubt."""


def batch_rows(width: int) -> int:
    """How many rows a batch of that many columns has."""
    return min(max(BATCH_VALUES // max(width, 1), 2**10), 2**18)


def check_same_columns(parts: Sequence[tuple[File, Sequence[str]]]) -> None:
    """Refuse files whose columns differ in more than their order."""
    first, expected = parts[0]
    for file, names in parts:
        if odd := sorted(set(names) ^ set(expected)):
            raise OgiveError(
                f"'{file.name}' and '{first.name}' differ in the columns {listing(odd)}. "
                "Name only files that hold the same table."
            )


def common_schema(parts: Sequence[tuple[File, pl.Schema]]) -> pl.Schema:
    """Types that hold the values of all files. Numbers are never turned into text."""
    check_same_columns([(file, list(schema)) for file, schema in parts])
    common = pl.Schema(parts[0][1])
    for file, schema in parts:
        for name, dtype in schema.items():
            common[name] = _common_type(common[name], dtype, name, file)
    return common


def _common_type(one: pl.DataType, other: pl.DataType, name: str, file: File) -> pl.DataType:
    if one == other or pl.Null in (one, other):
        return other if one == pl.Null else one
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in (one, other)):
        return pl.String()
    if (one.is_numeric() and other.is_numeric()) or one.base_type() == other.base_type():
        empty = [pl.DataFrame(schema={name: dtype}) for dtype in (one, other)]
        return pl.concat(empty, how="vertical_relaxed").schema[name]
    raise OgiveError(
        f"Column '{name}' is of type {other} in '{file.name}', but {one} in the files before it. "
        "Write it with one type in all."
    )

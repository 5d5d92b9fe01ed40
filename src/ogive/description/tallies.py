"""The counts, moments and quartiles of each column in each group: three passes over a stream."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Block, Column, Factor, Floats, Integers
from ogive.data.shared_passes import for_each_key
from ogive.data.sources import MemorySource, Source
from ogive.description.inputs import blocks_of, over_columns
from ogive.numerics.distinct import Codebook, block_distinct, told_apart
from ogive.numerics.moments import Moments, block_moments
from ogive.numerics.order import MARKS_A_BLOCK, quantiles

type Group = tuple[float | str | None, ...]
type Key = tuple[Group, str]  # a group, and the name of a column

MOST_LEVELS = 1_000_000  # a column with more is taken for an identifier, and only counted
_MOST_HELD_VALUES = 2**23
_QUARTILES = np.array([0.25, 0.5, 0.75])


@dataclass
class Tally:
    """One column in one group: the moments and quartiles of numbers, or the counts of levels."""

    rows: int
    present: int
    held: int = 0  # how many values the search for quartiles keeps
    moments: Moments | None = None
    levels: Counter[str] | None = None
    quartiles: Floats | None = None

    @classmethod
    def of(cls, column: Column) -> Tally:
        if not isinstance(column, Factor):
            found = block_moments(column)
            return cls(len(column), found.size, min(found.size, MARKS_A_BLOCK), found)
        levels = Counter({column.levels[code]: n for code, n in _code_counts(column) if code >= 0})
        kept = levels if len(levels) <= MOST_LEVELS else None
        return cls(len(column), levels.total(), levels=kept)

    def absorb(self, other: Tally) -> Tally:
        self.rows += other.rows
        self.present += other.present
        self.held += other.held
        if self.moments and other.moments:
            self.moments = self.moments.merge(other.moments)
        if self.levels is not None and other.levels is not None:
            self.levels.update(other.levels)
        if other.levels is None or len(self.levels or ()) > MOST_LEVELS:
            self.levels = None
        return self


def _code_counts(column: Factor) -> Iterator[tuple[int, int]]:
    if len(column.levels) > len(column):
        return iter(Counter(column.codes.tolist()).items())
    counts = np.bincount(np.add(column.codes, 1, dtype=np.intp)).tolist()
    return ((code, count) for code, count in enumerate(counts, -1) if count)


def _quartiles(blocks: Blocks[Floats]) -> Floats:
    return quantiles(blocks, _QUARTILES)


def tally_columns(source: Source, keys: list[str], names: list[str]) -> dict[Key, Tally]:
    """Of the columns `names`, in the groups that the columns `keys` make."""
    if not isinstance(source, MemorySource):
        return _of_stream(source, keys, names)
    groups = list(_groups([source.column(key) for key in keys]))

    def of_column(name: str) -> list[tuple[Key, Tally]]:
        column = source.column(name)
        return [((group, name), _of_whole(column[rows])) for group, rows in groups]

    found = over_columns(of_column, names, source.size // max(len(groups), 1))
    return {key: tally for tallies in found for key, tally in tallies}


def _of_whole(column: Column) -> Tally:
    if isinstance(column, Factor):
        return Tally.of(column)
    blocks = blocks_of(column)
    tally = blocks.reduce(Tally.of, Tally.absorb)
    tally.quartiles = _quartiles(blocks) if tally.present else None
    return tally


def _of_stream(source: Source, keys: list[str], names: list[str]) -> dict[Key, Tally]:
    """One pass, and two more for each lot of columns and groups whose search fits in memory."""
    tallies: dict[Key, Tally] = {}
    pieces = _pieces(source, keys, names)
    for found in pieces.results(lambda block: {key: Tally.of(it) for key, it in block.items()}):
        for key, tally in found.items():
            tallies[key] = tallies[key].absorb(tally) if key in tallies else tally
    lots: dict[int, list[Key]] = {}
    held = 0
    for key in sorted(tallies, key=lambda key: key[1]):
        if tallies[key].held:
            lots.setdefault(held // _MOST_HELD_VALUES, []).append(key)
            held += tallies[key].held
    for lot in lots.values():
        pieces = _pieces(source, keys, list(dict.fromkeys(name for _, name in lot)))
        for key, quartiles in for_each_key(pieces, lot, _quartiles).items():
            tallies[key].quartiles = quartiles
    return tallies


def _pieces(source: Source, keys: list[str], names: list[str]) -> Blocks[Mapping[Key, Any]]:
    """Each block as the values of each column in each group."""

    def split(block: Block) -> dict[Key, Column]:
        groups = _groups([block.columns[key] for key in keys])
        return {
            (group, name): block.columns[name][rows] for group, rows in groups for name in names
        }

    return source.blocks(list(dict.fromkeys(keys + names))).map(split)


def _groups(keys: Sequence[Column]) -> Iterator[tuple[Group, Any]]:
    if not keys:
        yield (), slice(None)
    elif len(keys[0]):
        codes = list(map(_codes, keys))
        order = np.lexsort(codes)
        starts = np.any([np.diff(key[order]) != 0 for key in codes], axis=0)
        for rows in np.split(order, np.flatnonzero(starts) + 1):
            yield tuple(_value(key, rows[0]) for key in keys), rows


def _codes(key: Column) -> Integers:
    if isinstance(key, Factor):
        return key.codes
    return Codebook(told_apart(block_distinct(key))).codes(key)


def _value(column: Column, row: int) -> float | str | None:
    if isinstance(column, Factor):
        return column.levels[column.codes[row]] if column.codes[row] >= 0 else None
    return None if math.isnan(column[row]) else float(column[row])

"""Columns as the rest of Ogive sees them, whichever library held them."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.signedinteger[Any]]
type Mask = NDArray[np.bool_]
type FactorKind = Literal["text", "factor", "ordered", "logical"]

LOGICAL_LEVELS = ("FALSE", "TRUE")


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    """Integer codes into `levels`, with -1 for missing.

    The levels of "text" are in no particular order and may differ from block to block.
    """

    codes: Integers
    levels: tuple[str, ...]
    kind: FactorKind

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Factor:
        return Factor(self.codes[rows], self.levels, self.kind)

    def per_row(self, per_level: Sequence[Any] | NDArray[Any], missing: Any) -> NDArray[Any]:
        """Spread one value a level over the rows."""
        return np.array([*per_level, missing]).take(self.codes)

    def recode(self, levels: tuple[str, ...]) -> Factor:
        """The same values under other levels; one that `levels` lacks becomes missing."""
        if levels == self.levels:
            return self
        return Factor(_translation(self.levels, levels).take(self.codes), levels, self.kind)

    def used_levels(self) -> list[str]:
        """The levels that occur, in the order of `levels`."""
        seen = np.zeros(len(self.levels) + 1, bool)
        seen[self.codes] = True
        return [self.levels[code] for code in np.flatnonzero(seen[:-1]).tolist()]


@lru_cache(maxsize=16)
def _translation(old: tuple[str, ...], new: tuple[str, ...]) -> Integers:
    """The new code for each old one. Every block of every pass asks for the same table."""
    position = dict(zip(new, range(len(new)), strict=True))
    return small_codes([*map(position.get, old, repeat(-1)), -1], len(new))


# Numbers, dates (days) and datetimes (seconds) are float64 with NaN for missing.
type Column = Floats | Factor


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Consecutive rows of some columns. `start` is the position of the first in the whole."""

    columns: dict[str, Column]
    start: int
    size: int


def small_codes(codes: Any, level_count: int) -> Integers:
    """Codes in a narrow type, so that a factor costs little memory."""
    return np.asarray(codes).astype(np.int16 if level_count < 2**15 else np.int32, copy=False)


def logical(truth: Mask, missing: Mask | None = None) -> Factor:
    """A logical column from a mask."""
    codes = np.array(truth, np.int8)
    if missing is not None:
        codes = np.where(missing, np.int8(-1), codes)
    return Factor(codes, LOGICAL_LEVELS, "logical")


def is_missing(column: Column) -> Mask:
    """Which rows have no value."""
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


_PUNCTUATION = "\t\n\r _-–—,;:!?.'’\"()[]{}@*/\\&#%`^°+±<=>|~≤≥$£¥€"
_RANK = {ord(mark): chr(rank + 1) for rank, mark in enumerate(_PUNCTUATION)}
_BASE_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d"})


def collation_key(text: str) -> tuple[str, str, str]:
    """Sorts as English does under the Unicode collation algorithm, whatever the locale.

    Letters decide first, then accents, then case (lower before upper). Punctuation comes before
    digits, and digits before letters.
    """
    folded = letters = text.casefold()
    if not text.isascii():
        folded = unicodedata.normalize("NFKD", folded)
        bare = (char for char in folded.translate(_BASE_LETTERS) if not unicodedata.combining(char))
        # Symbols without a rank of their own also come before the digits.
        letters = "".join(c if c.isalnum() or ord(c) in _RANK else f"~{c}" for c in bare)
    accents = folded.replace("\u0301", "\u02ff") + "ß" * text.count("ß")  # acute comes first
    return letters.translate(_RANK), accents, text.swapcase()


def sort_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Text levels in R's English order."""
    levels = list(levels)
    joined = "\0".join(levels)
    if not joined.isascii() or joined.count("\0") != len(levels) - 1:
        return tuple(sorted(levels, key=collation_key))
    # Plain ASCII has no accents, so the keys of all levels can be made in one go.
    letters, cases = joined.lower().translate(_RANK).split("\0"), joined.swapcase().split("\0")
    return tuple(key[2] for key in sorted(zip(letters, cases, levels, strict=True)))

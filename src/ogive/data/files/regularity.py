"""Whether every row in some CSV bytes has all its fields, found far faster than by splitting them.

Each kind of byte becomes a bit mask, and quoted stretches are found 64 bytes at a time, as in
Langdale and Lemire (2019), "Parsing gigabytes of JSON per second".
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bits: TypeAlias = NDArray[np.uint64]

_CACHED_BYTES = 2**18
_ONE = np.uint64(1)


def _equal(data: bytes, character: str) -> Iterator[NDArray[np.bool_]]:
    text = np.frombuffer(data, np.uint8)
    for start in range(0, len(text), _CACHED_BYTES):
        yield text[start : start + _CACHED_BYTES] == ord(character)


def count(data: bytes, character: str) -> int:
    """Like `bytes.count`, but faster, and other threads can run meanwhile."""
    return int(sum(map(np.count_nonzero, _equal(data, character))))


def _bits(data: bytes, character: str) -> Bits:
    packed = [np.packbits(mask, bitorder="little") for mask in _equal(data, character)]
    padding = np.zeros(-sum(map(len, packed)) % 8, np.uint8)
    return np.concatenate([*packed, padding]).view("<u8")


def _quoted(quotes: Bits) -> Bits:
    """The bits from each opening quote up to its closing one."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    return inside


def _following(bits: Bits) -> Bits:
    """The bits just after these, and the very first."""
    return (bits << 1) | np.append(_ONE, bits[:-1] >> 63)


def has_shape(data: bytes, separator: str, quote: str | None, rows: int, width: int) -> bool:
    """Whether there are `rows` rows of `width` fields, with quotes only around whole fields."""
    ends = _bits(data, "\n")
    marks = ends | _bits(data, separator)
    if quote and quote.encode() in data:
        quotes = _bits(data, quote)
        inside = _quoted(quotes)
        if (quotes & inside & ~_following(marks | quotes)).any():
            return False
        marks, ends = marks & ~inside, ends & ~inside
    counts = np.bitwise_count(marks).astype(np.int64)
    if counts.sum() != rows * width or np.bitwise_count(ends).sum() != rows:
        return False
    # Counting separators and line ends alike, every line end must be at a multiple of the width.
    before = np.cumsum(counts) - counts
    while (left := np.flatnonzero(ends)).size:
        ends, marks, before = ends[left], marks[left], before[left]
        through_first_end = ends ^ (ends - _ONE)
        if ((before + np.bitwise_count(marks & through_first_end)) % width).any():
            return False
        ends &= ~through_first_end
    return True

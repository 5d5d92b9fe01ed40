"""The distinct values of a column of numbers, and each row's place among them."""

import math

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats, Integers, small_codes
from ogive.errors import OgiveError
from ogive.numerics.moments import present


def block_distinct(values: Floats) -> Floats:
    """The sorted distinct values, without NaN."""
    values = present(values)
    if len(values) > 256:
        low, high = values.min(), values.max()
        # Codes and years are small whole numbers, which are quicker to tick off than to sort.
        if math.isfinite(low) and high < low + 4 * len(values):
            steps = (values - low).astype(np.intp)
            if (steps + low == values).all():
                return np.flatnonzero(np.bincount(steps)) + low
    return np.unique(values)


def distinct(blocks: Blocks[Floats]) -> Floats:
    """The sorted distinct values of all blocks, each of which is to stand for a group."""
    return told_apart(blocks.reduce(block_distinct, _union))


def told_apart(known: Floats) -> Floats:
    """Refuse identifiers so long that, as doubles, different ones may have become equal."""
    if (largest := np.abs(known).max(initial=0, where=np.isfinite(known))) >= 2.0**53:
        raise OgiveError(
            f"Numbers as long as {largest:.0f} cannot be told apart as levels or clusters, since "
            "doubles keep 15 digits. Convert the column to text."
        )
    return known


def _union(left: Floats, right: Floats) -> Floats:
    # A stable sort merges two sorted runs in one sweep.
    both = np.sort(np.concatenate([left, right]), kind="stable")
    return both[np.append(True, both[1:] != both[:-1])] if len(both) else both


class Codebook:
    """Finds values among sorted distinct ones."""

    def __init__(self, known: Floats) -> None:
        self._known = np.append(known, np.nan)
        self._table: Integers | None = None
        if len(known) and known[-1] < known[0] + 4 * len(known) + 2**12 and not (known % 1).any():
            self._table = np.zeros(int(known[-1] - known[0]) + 1, np.intp)
            self._table[(known - known[0]).astype(np.intp)] = np.arange(len(known))

    def codes(self, values: Floats) -> Integers:
        """The place of each value, or -1 if it is missing or unknown."""
        if self._table is None:
            guess = self._known[:-1].searchsorted(values)
        else:
            with np.errstate(invalid="ignore"):
                guess = self._table.take((values - self._known[0]).astype(np.intp), mode="clip")
        found = self._known.take(guess) == values
        return small_codes(guess if found.all() else np.where(found, guess, -1), len(self._known))

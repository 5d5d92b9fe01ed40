"""Which levels a factor has in all the blocks together, and in what order."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Factor, FactorKind, Integers, sort_levels
from ogive.data.labels import parse_number
from ogive.errors import OgiveError, listing


class Tally(NamedTuple):
    """How many rows each level has."""

    levels: tuple[str, ...]
    counts: Integers
    kind: FactorKind
    has_order: bool  # false for text, and once blocks have disagreed about the levels

    @staticmethod
    def of(factor: Factor) -> Tally:
        codes = factor.codes
        present = codes[codes >= 0] if codes.min(initial=0) < 0 else codes
        counts = np.bincount(present, minlength=len(factor.levels))
        return Tally(factor.levels, counts, factor.kind, factor.kind != "text")

    def merge(self, other: Tally) -> Tally:
        if self.levels is other.levels or self.levels == other.levels:
            return self._replace(counts=self.counts + other.counts)
        counts = self.used()
        for level, count in other.used().items():
            counts[level] = counts.get(level, 0) + count
        return Tally(tuple(counts), np.array(list(counts.values()), np.intp), self.kind, False)

    @property
    def size(self) -> int:
        """The number of levels that occur."""
        return int(np.count_nonzero(self.counts))

    def used(self) -> dict[str, int]:
        """The counts of the levels that occur."""
        counts = self.counts.tolist()
        return dict(compress(zip(self.levels, counts, strict=True), counts))

    def ordered(self) -> tuple[str, ...]:
        """The levels that occur, in the factor's own order or else R's."""
        used = self.levels if self.counts.all() else tuple(self.used())
        return used if self.has_order else sort_levels(used)


def refuse_numbers_as_text(label: str, tally: Tally) -> None:
    """Text that is nearly all numbers is far more often a slip than a factor."""
    if tally.kind != "text":
        return
    counts = tally.used()
    odd = [level for level in counts if parse_number(level) is None]
    odd_share = sum(counts[level] for level in odd) / max(sum(counts.values()), 1)
    if 4 * len(odd) > len(counts) and odd_share > 0.1:
        return
    exceptions = f" except {listing(odd, 5)}" if odd else f", such as {listing(list(counts)[:3])}"
    raise OgiveError(
        f"Column '{label}' is text, but its values are all numbers{exceptions}. Write "
        f"as.numeric({label}) to use it as a number{' and leave those rows out' if odd else ''}, "
        f"or factor({label}) to use it as a factor."
    )

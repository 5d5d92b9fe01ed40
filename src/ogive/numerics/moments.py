"""Count, mean, variance and range in one pass."""

import math
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats


class Moments(NamedTuple):
    """A summary of the values that are not NaN. `squares` is about the mean."""

    size: int
    mean: float
    squares: float
    min: float
    max: float

    @property
    def variance(self) -> float:
        return self.squares / (self.size - 1) if self.size > 1 else math.nan

    def merge(self, other: Moments) -> Moments:
        """The summary of both sets of values (Chan, Golub and LeVeque, 1983)."""
        if not self.size or not other.size:
            return self if self.size else other
        size, gap = self.size + other.size, other.mean - self.mean
        mean = self.mean + gap * other.size / size if math.isfinite(gap) else self.mean + other.mean
        squares = self.squares + other.squares + gap * gap * self.size * other.size / size
        return Moments(size, mean, squares, min(self.min, other.min), max(self.max, other.max))


def present(values: Floats) -> Floats:
    """The values that are not NaN, without a copy if all are."""
    gaps = np.isnan(values)
    return values[~gaps] if np.count_nonzero(gaps) else values


@np.errstate(invalid="ignore", over="ignore")
def block_moments(values: Floats, with_range: bool = True) -> Moments:
    """The summary of one array. The range, which takes a third of the time, can be left NaN."""
    if not (size := values.size):
        return Moments(0, math.nan, math.nan, math.nan, math.nan)
    mean = float(values.sum()) / size
    if math.isnan(mean) and len(known := present(values)) < size:
        return block_moments(known, with_range)
    centred = values - mean
    # The mean of the centred values is the rounding error of the first mean.
    error = float(centred.sum()) / size if math.isfinite(mean) else 0.0
    squares = float(centred.dot(centred))
    if squares < math.inf:
        squares = max(squares - size * error * error, 0.0)
    least, most = (values.min(), values.max()) if with_range else (math.nan, math.nan)
    return Moments(size, mean + error, squares, float(least), float(most))


def moments(blocks: Blocks[Floats], with_range: bool = True) -> Moments:
    """The summary of all blocks."""
    return blocks.reduce(lambda values: block_moments(values, with_range), Moments.merge)

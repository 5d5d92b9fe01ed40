"""Count, mean, variance and range in one pass."""

from __future__ import annotations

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
    return values[~np.isnan(values)] if values.size and math.isnan(values.min()) else values


def block_moments(values: Floats) -> Moments:
    """The summary of one array."""
    values = present(values)
    if not values.size:
        return Moments(0, math.nan, math.nan, math.nan, math.nan)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float(values.sum()) / values.size
        centred = values - mean
        # The mean of the centred values is the rounding error of the first mean.
        error = float(centred.sum()) / values.size if math.isfinite(mean) else 0.0
        squares = max(float(centred @ centred) - values.size * error * error, 0.0)
    return Moments(values.size, mean + error, squares, float(values.min()), float(values.max()))


def moments(blocks: Blocks[Floats]) -> Moments:
    """The summary of all blocks."""
    return blocks.reduce(block_moments, Moments.merge)

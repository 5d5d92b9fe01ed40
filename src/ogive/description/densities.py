"""Kernel density estimates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.description.bandwidths import bandwidth
from ogive.description.inputs import blocks_of, finite_values
from ogive.errors import OgiveError, check_count, check_positive

_MOST_POINTS = 1_000_000


@dataclass(frozen=True, eq=False)
class Density:
    """The estimate `y` on the grid `x`, from `n` values with the bandwidth `bw`."""

    x: Floats
    y: Floats
    bw: float
    n: int


def density(
    x: Any, bw: float | str = "nrd0", *, adjust: float = 1, n: int = 512, cut: float = 3
) -> Density:
    """A Gaussian kernel density estimate, as in R. Missing and infinite values are left out.

    `bw` is the kernel's standard deviation, or one of R's rules: "nrd0", "nrd", "SJ" ("SJ-ste"),
    "SJ-dpi", "ucv" or "bcv". It is multiplied by `adjust`. The grid of `n` points ends `cut`
    bandwidths beyond the data.

    >>> round(density([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72]).bw, 2)
    8.7
    """
    values, low, high = finite_values(x, least=2 if isinstance(bw, str) else 1)
    bw = bandwidth(values, low, high, bw) if isinstance(bw, str) else bw
    width = check_positive("bw", bw, "0.5") * check_positive("adjust", adjust, "2")
    reach = width * (check_positive("cut", cut, "3") if cut else 0)
    grid = np.linspace(low - reach, high + reach, check_count("n", n, 1, _MOST_POINTS))
    points = max(512, 2 ** math.ceil(math.log2(n)))
    knots, step = np.linspace(grid[0] - 4 * width, high + reach + 4 * width, points, retstep=True)
    if not step > 0:
        raise OgiveError("The bandwidth is lost in the rounding of the values. Give a larger bw=.")
    mass = blocks_of(values).reduce(lambda part: _binned((part - knots[0]) / step, points))
    lags = (points - np.abs(np.arange(-points, points))) * (step / width)
    kernel = np.exp(-lags * lags / 2) / (width * math.sqrt(2 * math.pi) * len(values))
    heights = np.fft.irfft(np.fft.rfft(mass, 2 * points) * np.fft.rfft(kernel))[:points]
    return Density(grid, np.interp(grid, knots, np.maximum(heights, 0)), width, len(values))


def _binned(positions: Floats, points: int) -> Floats:
    """Each value shared between the two nearest points, by its distance from them."""
    left = np.minimum(positions.astype(np.intp), points - 2)
    to_the_right = np.bincount(left, positions - left, points)
    mass: Floats = np.bincount(left, minlength=points).astype(float) - to_the_right
    mass[1:] += to_the_right[:-1]
    return mass

"""Histograms and kernel density estimates."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.description.inputs import blocks_of, finite, numbers
from ogive.errors import OgiveError, check_choice, check_count, check_positive
from ogive.numerics.moments import moments
from ogive.numerics.order import quantiles

MOST_BINS = 1_000_000
_FUZZ = 1e-7  # in bin widths: a value this near to a break counts as lying on it


@dataclass(frozen=True, eq=False)
class Histogram:
    """The number of values between each break and the next."""

    breaks: Floats
    counts: Integers

    @property
    def mids(self) -> Floats:
        """The middle of each bin."""
        return (self.breaks[:-1] + self.breaks[1:]) / 2

    @property
    def density(self) -> Floats:
        """Heights of bars whose areas add up to 1."""
        return self.counts / (self.counts.sum() * np.diff(self.breaks))


def histogram(
    x: Any, breaks: Any = "sturges", *, width: float | None = None, right: bool = True
) -> Histogram:
    """Counts between round breaks, as in R. Missing and infinite values are left out.

    `breaks` is a rule ("sturges", "scott" or "fd"), a rough number of bins, or the breaks
    themselves; `width` puts them at its multiples instead. A bin includes its right end (with
    `right=False`, its left), and the outermost ends are both included.

    >>> found = histogram([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72])
    >>> found.breaks.tolist(), found.counts.tolist()
    ([20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0], [1, 2, 2, 2, 4, 1])
    """
    values, low, high = _finite_values(x, least=1)
    if width is not None:
        if not isinstance(breaks, str) or breaks != "sturges":
            raise OgiveError("breaks= and width= both set the bins. Give only one of them.")
        edges = _multiples(low, high, check_positive("width", width, "10"))
    elif isinstance(breaks, str | Real):
        edges = _round_breaks(low, high, _bin_count(values, high - low, breaks))
    else:
        edges = np.unique(numbers(breaks, "breaks"))
        if len(edges) < 2 or np.isnan(edges).any():
            raise OgiveError("breaks= needs at least two different numbers, and no missing one.")
    widths = np.diff(edges)
    fuzz = _FUZZ * min(
        np.median(widths) if len(edges) > 5 else widths.min(), high - low or math.inf
    )
    shifted = edges + (fuzz if right else -fuzz)
    shifted[[0, -1]] = edges[0] - fuzz, edges[-1] + fuzz
    if low < shifted[0] or high > shifted[-1]:
        raise OgiveError(
            f"The breaks run from {edges[0]:g} to {edges[-1]:g}, but the values from {low:g} to "
            f"{high:g}. Give breaks that cover them all."
        )
    # NumPy's bins are closed on the left, which matters where the fuzz is lost in rounding.
    if right:
        shifted[1:-1] = np.nextafter(shifted[1:-1], math.inf)
    return Histogram(edges, blocks_of(values).reduce(lambda part: np.histogram(part, shifted)[0]))


def _finite_values(x: Any, least: int) -> tuple[Floats, float, float]:
    """The values, the lowest and the highest."""
    values = finite(numbers(x))
    if len(values) < least:
        raise OgiveError(f"x has {len(values)} finite values. Give at least {least}.")
    low, high = float(values.min()), float(values.max())
    if high - low > 1e300 or 0 < high - low < 1e-300:
        raise OgiveError(
            f"x runs from {low:g} to {high:g}, too far or too near for bins. Rescale it."
        )
    return values, low, high


def _bin_count(values: Floats, span: float, rule: Any) -> int:
    if not isinstance(rule, str):
        return check_count("breaks", rule, 1, MOST_BINS)
    check_choice("breaks", rule.lower(), ("sturges", "scott", "fd"))
    if rule.lower() == "sturges" or not span:
        return math.ceil(math.log2(len(values)) + 1)
    width = 3.5 * math.sqrt(moments(blocks_of(values)).variance)
    if rule.lower() == "fd":
        width = 2 * _quartile_range(values) or width
    return min(math.ceil(span / width * len(values) ** (1 / 3)), MOST_BINS)


def _quartile_range(values: Floats) -> float:
    lower, upper = quantiles(blocks_of(values), [0.25, 0.75])
    return float(upper - lower)


def _round_breaks(low: float, high: float, bins: int) -> Floats:
    """Multiples of 1, 2 or 5 times a power of ten, by the rule that R documents for `pretty`."""
    size = max(abs(low), abs(high))
    step = (high - low) / bins
    if step <= size * 1e-15:  # the values are all but equal, so only their size sets the scale
        step = 0.75 * (1.0 if not size else size if size <= 10 else 9 + size / 10)
    unit = base = 10.0 ** math.floor(math.log10(step))
    # A larger unit wins even when it is somewhat further from the step.
    for multiple, bias in ((2, 1.5), (5, 2.75), (10, 1.5)):
        if multiple * base - step < bias * (step - unit):
            unit = multiple * base
    return _multiples(low, high, unit)


def _multiples(low: float, high: float, unit: float) -> Floats:
    if (high - low) / unit > 2 * MOST_BINS:
        raise OgiveError(f"A width of {unit:g} makes over {MOST_BINS:,} bins. Give a larger one.")
    first, last = math.floor(low / unit + 1e-10), math.ceil(high / unit - 1e-10)
    if first == last:
        first, last = (first - 1, last) if low >= 0 else (first, last + 1)
    steps = float(first) + np.arange(last - first + 1)
    # Dividing gives 0.3 where multiplying would give 0.30000000000000004.
    return steps / round(1 / unit) if unit < 1 and round(1 / unit) * unit == 1 else steps * unit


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

    `bw` is the kernel's standard deviation, or a rule: "nrd0" (Silverman's) or "nrd" (Scott's).
    It is multiplied by `adjust`. The grid of `n` points ends `cut` bandwidths beyond the data.

    >>> round(density([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72]).bw, 2)
    8.7
    """
    values, low, high = _finite_values(x, least=2 if isinstance(bw, str) else 1)
    width = _bandwidth(values, bw) if isinstance(bw, str) else check_positive("bw", bw, "0.5")
    width *= check_positive("adjust", adjust, "2")
    reach = width * (check_positive("cut", cut, "3") if cut else 0)
    grid = np.linspace(low - reach, high + reach, check_count("n", n, 1, MOST_BINS))
    points = max(512, 2 ** math.ceil(math.log2(n)))
    knots, step = np.linspace(grid[0] - 4 * width, high + reach + 4 * width, points, retstep=True)
    if not step > 0:
        raise OgiveError("The bandwidth is lost in the rounding of the values. Give a larger bw=.")
    mass = blocks_of(values).reduce(lambda part: _binned((part - knots[0]) / step, points))
    lags = np.fft.fftfreq(2 * points, 1 / (2 * points)) * step / width
    kernel = np.exp(-lags * lags / 2) / (width * math.sqrt(2 * math.pi) * len(values))
    heights = np.fft.irfft(np.fft.rfft(mass, 2 * points) * np.fft.rfft(kernel))[:points]
    return Density(grid, np.interp(grid, knots, heights.clip(0)), width, len(values))


def _bandwidth(values: Floats, rule: str) -> float:
    factors = {"nrd0": 0.9, "nrd": 1.06}
    check_choice("bw", rule, factors)
    deviation = math.sqrt(moments(blocks_of(values)).variance)
    spread = min(deviation, _quartile_range(values) / 1.34) or deviation or abs(values[0]) or 1
    return float(factors[rule] * spread * len(values) ** -0.2)


def _binned(positions: Floats, points: int) -> Floats:
    """Each value shared between the two nearest points, by its distance from them."""
    left = np.minimum(positions.astype(np.intp), points - 2)
    to_the_right = np.bincount(left, positions - left, points)
    return np.bincount(left, minlength=points) - to_the_right + np.roll(to_the_right, 1)

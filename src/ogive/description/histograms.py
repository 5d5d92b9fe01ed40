"""Histograms with R's round breaks."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.description.bandwidths import deviation_of, quartile_range
from ogive.description.inputs import blocks_of, finite_values, numbers
from ogive.errors import OgiveError, check_choice, check_count, check_positive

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
    values, low, high = finite_values(x, least=1)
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
    widths = np.sort(edges[1:] - edges[:-1])
    fuzz = _FUZZ * min(widths[len(widths) // 2 if len(edges) > 5 else 0], high - low or math.inf)
    shifted = edges + (fuzz if right else -fuzz)
    shifted[0], shifted[-1] = edges[0] - fuzz, edges[-1] + fuzz
    if low < shifted[0] or high > shifted[-1]:
        raise OgiveError(
            f"The breaks run from {edges[0]:g} to {edges[-1]:g}, but the values from {low:g} to "
            f"{high:g}. Give breaks that cover them all."
        )
    # NumPy's bins are closed on the left, which matters where the fuzz is lost in rounding.
    if right:
        shifted[1:-1] = np.nextafter(shifted[1:-1], math.inf)
    return Histogram(edges, blocks_of(values).reduce(lambda part: np.histogram(part, shifted)[0]))


def _bin_count(values: Floats, span: float, rule: Any) -> int:
    if not isinstance(rule, str):
        return check_count("breaks", rule, 1, MOST_BINS)
    check_choice("breaks", rule.lower(), ("sturges", "scott", "fd"))
    if rule.lower() == "sturges" or not span:
        return math.ceil(math.log2(len(values)) + 1)
    width = 3.5 * deviation_of(values, span)
    if rule.lower() == "fd":
        width = 2 * quartile_range(values) or width
    return min(math.ceil(span / width * len(values) ** (1 / 3)), MOST_BINS)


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

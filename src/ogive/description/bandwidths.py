"""Rules for the bandwidth of a Gaussian kernel, as in Venables and Ripley (2002), section 5.6."""

import math
from collections.abc import Callable

import numpy as np

from ogive.data.columns import Floats
from ogive.description.inputs import blocks_of
from ogive.errors import OgiveError, check_choice, warn
from ogive.numerics.moments import moments
from ogive.numerics.order import quantiles

_RULES_OF_THUMB = {"nrd0": 0.9, "nrd": 1.06}
_RULES = (*_RULES_OF_THUMB, "sj", "sj-ste", "sj-dpi", "ucv", "bcv")
_BINS = 1000
_ROOT_PI = math.sqrt(math.pi)


def quartile_range(values: Floats) -> float:
    lower, upper = quantiles(blocks_of(values), (0.25, 0.75)).tolist()
    return upper - lower


def deviation_of(values: Floats, span: float) -> float:
    """The standard deviation, worked out in units in which no square overflows."""
    unit = 2.0 ** math.frexp(span)[1]
    return unit * math.sqrt(moments(blocks_of(values).map(lambda part: part / unit)).variance)


def bandwidth(values: Floats, low: float, high: float, rule: str) -> float:
    """For two or more values from `low` to `high`."""
    check_choice("bw", rule := rule.lower(), _RULES)
    deviation = deviation_of(values, high - low)
    if rule in _RULES_OF_THUMB:
        spread = min(deviation, quartile_range(values) / 1.34) or deviation or abs(low) or 1
        return _RULES_OF_THUMB[rule] * spread * len(values) ** -0.2
    spread = min(deviation, quartile_range(values) / 1.349) if "sj" in rule else deviation
    if not spread:
        raise OgiveError(f"Too many values are equal for bw={rule!r}. Use 'nrd0' or a number.")
    pairs = _Pairs(values, low, high, spread)
    return spread * (_sheather_jones if "sj" in rule else _cross_validated)(pairs, rule)


class _Pairs:
    """How many pairs of values lie each number of bins apart. Distances are in `unit`s."""

    def __init__(self, values: Floats, low: float, high: float, unit: float) -> None:
        width, self.size = 1.01 * (high - low) / _BINS, len(values)
        first = math.trunc(low / width)
        counts = blocks_of(values).reduce(
            lambda part: np.bincount((np.trunc(part / width) - first).astype(np.intp), None, _BINS)
        )
        self.counts = np.fft.irfft(np.abs(np.fft.rfft(counts, 2048)) ** 2)[:_BINS].round()
        self.squares = (np.arange(_BINS) * (width / unit)) ** 2
        # The bandwidth that oversmooths (Terrell, 1990), below which the rules search.
        self.widest = 1.144 * self.size**-0.2

    def total(self, h: float, term: Callable[[Floats], Floats]) -> float:
        """Over ordered pairs of rows, each with itself too, a term of (distance / h)^2."""
        terms = term(self.squares[: self.squares.searchsorted(1000 * h * h)] / (h * h))
        return float(2 * terms.dot(self.counts[: len(terms)]) - terms[0] * self.counts[0])

    def roughness(self, h: float, order: int) -> float:
        """An estimate of the integral of the square of the second or the third derivative."""
        if order == 2:
            total = self.total(h, lambda s: np.exp(-s / 2) * (3 + s * (s - 6)))
        else:
            total = self.total(h, lambda s: np.exp(-s / 2) * (15 - s * (45 + s * (s - 15))))
        return total / (self.size * (self.size - 1) * h ** (2 * order + 1) * math.sqrt(2 * math.pi))


def _sheather_jones(pairs: _Pairs, rule: str) -> float:
    """The direct plug-in rule of Sheather and Jones (1991), or the root of their equation."""
    n, high = pairs.size, pairs.widest
    third = pairs.roughness(1.23 * n ** (-1 / 9), 3)

    def best(pilot: float) -> float:
        return (2 * _ROOT_PI * n * pairs.roughness(pilot, 2)) ** -0.2

    if rule == "sj-dpi":
        return best((2.394 / (n * third)) ** (1 / 7))
    from scipy.optimize import brentq

    factor = 1.357 * (pairs.roughness(1.24 * n ** (-1 / 7), 2) / third) ** (1 / 7)

    def excess(h: float) -> float:
        return best(factor * h ** (5 / 7)) - h

    low = high / 10
    while excess(low) * excess(high) > 0:  # which ends: it is positive near 0 and negative far out
        if excess(high := high * 1.2) * excess(low) > 0:
            low /= 1.2
    return float(brentq(excess, low, high, xtol=1e-9 * low))


def _cross_validated(pairs: _Pairs, rule: str) -> float:
    """Where the unbiased or the biased estimate of the error is least (Scott and Terrell, 1987)."""
    from scipy.optimize import fminbound

    def term(s: Floats) -> Floats:
        near = np.exp(-s / 4)
        return near * (1 - math.sqrt(8) * near if rule == "ucv" else (12 + s * (s - 12)) / 32)

    def error(h: float) -> float:
        between = pairs.total(h, term) / pairs.size - term(np.zeros(1))[0]
        return (1 + between * (1 if rule == "ucv" else 0.5)) / h

    low, high = pairs.widest / 10, pairs.widest
    h = float(fminbound(error, low, high, xtol=low / 10))
    if not 1.1 * low <= h <= high - low / 10:
        warn(f"The best bw={rule!r} is at an end of the range searched. Consider bw='SJ'.")
    return h

"""Functions of log-gamma that stay accurate where its large values would cancel."""

from __future__ import annotations

import numpy as np
from scipy import special

from ogive.data.columns import Floats
from ogive.distributions.base import overwrite

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


def stirling_error(x: Floats) -> Floats:
    """log Gamma(x) less Stirling's formula for it, (x - 1/2) log x - x + log(2 pi) / 2."""
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    return overwrite(
        series, x < 15, lambda: special.gammaln(x) - (x - 0.5) * np.log(x) + x - LOG_ROOT_TWO_PI
    )


def log_rising_excess(a: Floats, k: Floats | float) -> Floats:
    """log(Gamma(a + k) / (Gamma(a) a^k)), which goes to 0 as `a` goes to infinity."""
    excess = (a + k - 0.5) * np.log1p(k / a) - k + stirling_error(a + k) - stirling_error(a)
    return overwrite(excess, np.isinf(a), lambda: 0.0)


def half_gamma_ratio(a: Floats) -> Floats:
    """Gamma(a + 1/2) / (Gamma(a) sqrt(a)), which goes to 1."""
    return np.exp(log_rising_excess(a, 0.5))


def log_gamma_kernel(shape: Floats, ratio: Floats) -> Floats:
    """log(y f(y)) for a gamma density f, where `ratio` is y over the mean."""
    deviation = np.log(ratio) - (ratio - 1)
    return shape * deviation + 0.5 * np.log(shape) - LOG_ROOT_TWO_PI - stirling_error(shape)


def stirling_slopes(x: Floats) -> tuple[Floats, Floats]:
    """The first two derivatives of `stirling_error`: digamma and trigamma less their main terms."""
    # The series needs x above 10, to which a recurrence leads. SciPy's trigamma is far slower.
    small = x < 10
    far = x + 10 * small
    r = 1 / (far * far)
    first = -r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    second = r / far * (1 / 6 - r * (1 / 30 - r * (1 / 42 - r * (1 / 30 - r * 5 / 66))))
    if small.any():
        start, end = 1 / x, 1 / far
        total, squares = (start + end) / 2, (start * start + r) / 2
        for step in range(1, 10):
            term = 1 / (x + step)
            total += term
            squares += term * term
        first += small * (np.log(far * start) - total)
        second += small * (squares + end - start)
    return first, second

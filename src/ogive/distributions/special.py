"""Functions of log-gamma that stay accurate where its large values would cancel."""

from __future__ import annotations

import numpy as np
from scipy import special

from ogive.distributions.base import Floats, overwrite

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

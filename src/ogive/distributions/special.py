"""Special functions, in forms that stay accurate where large terms would cancel, and are quick."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from ogive.data.columns import Floats
from ogive.distributions.base import PIECE, overwrite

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


def student_cdf(t: Floats, nu: Floats) -> Floats:
    """Student's cdf; for large nu from Hill's (1970) series for the equivalent normal score."""
    if not (nu >= 100).any():
        return special.stdtr(nu, t)
    half = np.minimum(nu, 1e30) - 0.5
    s, r = half * np.log1p(t * t / (half + 0.5)), 1 / (48 * half * half)
    second = 85.5 + s * (24 + s * (3.3 + s * 0.4))
    third = 1788885 + s * (543375 + s * (89775 + s * (9801 + s * (788 + s * 64))))
    cdf = special.ndtr(
        np.copysign(np.sqrt(s), t) * (1 + r * (s + 3 - r * (second - r / 210 * third)))
    )
    # Within these bounds the series is right to 13 digits, also of a tiny tail.
    beyond = ~(s < 0.12 * half) | (nu < 100)
    cdf[beyond] = special.stdtr(np.broadcast_to(nu, t.shape)[beyond], t[beyond])
    return cdf


def in_pieces(function: Callable[..., Floats], *parameters: Floats) -> Floats:
    """An integral for each row, a few rows at a time so that nodes x rows stays in cache."""
    columns, step = np.broadcast_arrays(*parameters), PIECE // 128 + 1
    starts = range(0, len(columns[0]), step)
    return np.concatenate([function(*(c[i : i + step] for c in columns)) for i in starts])


def interpolated(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """A costly, smooth and positive function of a positive x, for many values of x.

    On a log-log scale a polynomial through a few points nearly always has it to 12 digits.
    """
    logs = np.log(x)
    finite = logs[np.isfinite(logs)]
    if len(finite) > 1000 and np.ptp(finite) > 1e-6:
        span = finite.min(), finite.max()
        curve = Chebyshev.interpolate(lambda at: np.log(function(np.exp(at))), 128, span)
        if np.abs(curve.coef[-16:]).max() < 1e-13:
            return np.exp(curve.trim(1e-13)(logs))
    return in_pieces(function, x)

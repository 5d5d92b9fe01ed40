"""Special functions, in forms that stay accurate where large terms would cancel, and are quick."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from ogive.data.columns import Floats
from ogive.distributions.base import PIECE, overwrite

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
# Chebyshev series: their length, their nodes, and the matrix from values there to coefficients.
_TERMS = 16
_ROOTS = chebyshev.chebpts2(_TERMS)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_ROOTS, _TERMS - 1))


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
    series = s + 3
    if (nu < 5e5).any():  # beyond that, the further terms are lost in rounding
        second = 85.5 + s * (24 + s * (3.3 + s * 0.4))
        third = 1788885 + s * (543375 + s * (89775 + s * (9801 + s * (788 + s * 64))))
        series -= r * (second - r / 210 * third)
    cdf = special.ndtr(np.copysign(np.sqrt(s), t) * (1 + r * series))
    # Within these bounds the series is right to 13 digits, also of a tiny tail.
    beyond = ~(s < 0.12 * half) | (nu < 100)
    cdf[beyond] = special.stdtr(np.broadcast_to(nu, t.shape)[beyond], t[beyond])
    return cdf


def in_pieces(function: Callable[..., Floats], *parameters: Floats, nodes: int = 128) -> Floats:
    """An integral for each row, a few rows at a time so that nodes x rows stays in cache."""
    columns, step = np.broadcast_arrays(*parameters), PIECE // nodes + 1
    starts = range(0, len(columns[0]), step)
    return np.concatenate([function(*(c[i : i + step] for c in columns)) for i in starts])


def interpolated(function: Callable[..., Floats], x: Floats, other: Floats | None = None) -> Floats:
    """A costly, smooth and positive function of a positive x and perhaps one more parameter.

    Many rows take it from polynomials that have its logarithm to 12 digits. Where none does, the
    rows are split in two, until so few are left that they are worked out one by one.
    """
    points = np.array([x] if other is None else np.broadcast_arrays(x, other))
    places = np.vstack([np.log(points[0]), points[1:]])
    result, usable = np.empty(len(places[0])), np.isfinite(places).all(axis=0)
    groups, exact = [np.flatnonzero(usable)], [np.flatnonzero(~usable)]
    while groups:
        rows = groups.pop()
        if len(rows) < 4 * _TERMS ** len(places):
            exact.append(rows)
            continue
        here = places.take(rows, axis=1)
        low, high = here.min(axis=1, keepdims=True), here.max(axis=1, keepdims=True)
        middle, reach = (low + high) / 2, (high - low) / 2 + 1e-9
        coef = _chebyshev_fit(function, middle + reach * _ROOTS)
        if coef is not None:
            scaled = (here - middle) / reach
            result[rows] = in_pieces(partial(_chebyshev_value, coef), *scaled, nodes=_TERMS)
        elif reach.max() < 1e-3:
            exact.append(rows)
        else:
            is_lower = (here < middle)[reach.argmax()]
            groups += [rows[is_lower], rows[~is_lower]]
    if len(rows := np.concatenate(exact)):
        result[rows] = in_pieces(function, *points[:, rows])
    return result


def _chebyshev_fit(function: Callable[..., Floats], axes: Floats) -> Floats | None:
    """The series for the function's logarithm on a grid, if it has died away by its last terms."""
    log_x, *other = (values.ravel() for values in np.meshgrid(*axes, indexing="ij"))
    logs = np.log(function(np.exp(log_x), *other)).reshape(_TERMS, -1)
    if (logs == np.inf).all():
        return logs[:1, :1]
    coef: Any = _TO_SERIES @ logs @ _TO_SERIES.T if other else _TO_SERIES @ logs
    last = np.append(coef[-2:], coef[:, _TERMS - 2 :])
    return coef if np.abs(last).max() < 1e-13 else None


def _chebyshev_value(coef: Floats, x: Floats, other: Floats | None = None) -> Floats:
    along = coef.T @ chebyshev.chebvander(x, len(coef) - 1).T
    if other is not None:
        along *= chebyshev.chebvander(other, len(coef) - 1).T
    return np.exp(along.sum(axis=0))

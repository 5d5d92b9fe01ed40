"""Residuals and their cross-products in twice the working precision.

A value is carried as an unevaluated sum of two doubles. Products are made exact by Dekker's
splitting (1971), and sums by the extraction of Rump, Ogita and Oishi (2008).
"""

import numpy as np

from ogive.data.columns import Floats


def _halves(a: Floats) -> tuple[Floats, Floats]:
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    rounded = a * b
    return rounded, ((a_high * b_high - rounded) + a_high * b_low + a_low * b_high) + a_low * b_low


def accurate_sum(terms: Floats, errors: Floats, axis: int = 0) -> tuple[Floats, Floats]:
    """The sum of `terms` and of their much smaller `errors`, and what its rounding lost."""
    largest = np.abs(terms).max(axis, keepdims=True, initial=0)
    # Rounded to multiples of one unit in the last place of `grid`, the terms add up exactly.
    grid = np.ldexp(1.0, np.frexp(largest * (terms.shape[axis] + 2))[1])
    leading = (terms + grid) - grid
    high, low = leading.sum(axis), ((terms - leading) + errors).sum(axis)
    total = high + low
    part = total - high
    return total, (high - (total - part)) + (low - part)


def accurate_gradient(
    columns: Floats, y: Floats, w: Floats | None, coef: Floats
) -> tuple[Floats, Floats, float]:
    """X'W(y - X coef) in two parts, and the residual sum of squares. `columns` is X'."""
    terms = _product(np.vstack([columns, y]), np.append(-coef, 1.0)[:, None])
    residual, low = accurate_sum(*terms)
    weighted = residual
    if w is not None:
        weighted, error = _product(residual, w)
        low = low * w + error
    rounded, error = _product(columns, weighted)
    return *accurate_sum(rounded, error + columns * low, axis=1), float(weighted @ residual)

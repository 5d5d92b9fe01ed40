"""A plane very near the optimum, by a primal-dual interior point method (Mehrotra, 1992).

It takes some twenty steps whatever the number of columns, and factors stay as codes, so it
leads the simplex method to the optimum when there are many columns.
"""

from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.numerics.cholesky import Whitener, whiten
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.products import products
from ogive.solvers.quantile.problem import Space, weights_of

_MOST_STEPS = 80


class _Point(NamedTuple):
    """Each residual as `over - under`, and each weight as `below + above`; all stay positive."""

    over: Floats
    under: Floats
    below: Floats
    above: Floats

    def gap(self) -> float:
        return float(self.below @ self.over + self.above @ self.under)


def approach(rows: Rows, space: Space, pull: Floats, start: Floats, precision: float) -> Floats:
    """Go on until residuals are right to about `precision`."""
    x, w, coef = rows.x, weights_of(rows), start.copy()
    totals = x.transposed_times(w)
    lift = (
        space.whitening @ totals @ space.whitening
    )  # raises the plane by about as much everywhere
    wanted = float(pull @ lift / (totals @ lift)) if totals.any() else 0.5
    # The share of the weight below the plane. With none on one side, the plane would run away.
    # A slight tilt leads to the lowest of several optima, as the simplex method prefers.
    share = float(np.clip(wanted * (1 - 0.02 * x.width / x.size), 0.01 / x.size, 1 - 0.01 / x.size))
    pull = pull + (share - wanted) * totals
    residuals = rows.net_y - x.times(start)
    margin = float(np.abs(residuals).mean()) + precision
    over = np.maximum(residuals, 0) + margin
    point = _Point(over, np.maximum(-residuals, 0) + margin, share * w, (1 - share) * w)
    # Keeps steps finite where these rows alone leave a coefficient unbounded.
    damping = np.diag(1e-9 * space.weight / margin * space.sizes**2)
    enough = precision * x.width * w.mean()
    for _ in range(_MOST_STEPS):
        if not point.gap() > enough:
            break
        ease = 1 / (point.over / point.below + point.under / point.above)
        whitener = whiten(products(x, ease).assemble(x) + damping)
        _, guess = _newton(x, pull, point, ease, whitener, -point.over, -point.under)
        target = (_advance(point, guess)[0].gap() / point.gap()) ** 3 * point.gap() / (2 * len(w))
        over_by = (target - guess.below * guess.over) / point.below - point.over
        under_by = (target - guess.above * guess.under) / point.above - point.under
        change, step = _newton(x, pull, point, ease, whitener, over_by, under_by)
        point, length = _advance(point, step)
        coef += length * change
    return coef


def _newton(
    x: Matrix,
    pull: Floats,
    point: _Point,
    ease: Floats,
    whitener: Whitener,
    over_by: Floats,
    under_by: Floats,
) -> tuple[Floats, _Point]:
    """The step, given how the parts of the residuals should change if the weights did not."""
    wanted = over_by - under_by
    change = whitener.solve(pull - x.transposed_times(point.below + ease * wanted))
    below = ease * (x.times(change) + wanted)
    over = over_by - point.over / point.below * below
    return change, _Point(over, under_by + point.under / point.above * below, below, -below)


def _advance(point: _Point, step: _Point) -> tuple[_Point, float]:
    """Go most of the way to the boundary, with one length for residuals and one for weights."""
    shrinking = [-float((by / value).min()) for value, by in zip(point, step, strict=True)]
    primal, dual = (0.9995 / max(*pair, 0.9995) for pair in (shrinking[:2], shrinking[2:]))
    parts = zip(point, step, (primal, primal, dual, dual), strict=True)
    return _Point(*(value + length * by for value, by, length in parts)), primal

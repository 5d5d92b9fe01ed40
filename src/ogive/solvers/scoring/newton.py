"""Newton's method with step halving, for any deviance that can state its derivatives."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers
from ogive.numerics.cholesky import Whitener, whiten, whiten_if_definite
from ogive.numerics.compact import Compact, Square

MOST_ITERATIONS = 100
_SINGULAR = 1e13  # a growth at which some pivot is mere rounding
# The shares of a step that are tried in turn: halves at first, then faster, for a wild step.
_SHARES = [0.5**k for k in (*range(6), *range(6, 30, 3), *range(30, 300, 10))]


class Surface(NamedTuple):
    """The deviance at a point, and the first two derivatives of the log-likelihood there."""

    deviance: float  # infinite where some mean is impossible
    score: Floats
    information: Square
    pearson: float = math.nan
    expected: Square | None = None  # the expected information, if the pass gave that too


# From a point, and whether the observed information is wanted rather than the expected.
Objective = Callable[[Floats, bool], Surface]


class Iterate(NamedTuple):
    """A point on the way, and the step that leads on from it."""

    point: Floats
    surface: Surface
    whitener: Whitener  # of the information
    step: Floats
    gain: float  # the fall in deviance that the step promises
    variances: Floats
    is_scoring: bool  # whether it is Fisher's step, which gains digits only at a steady rate
    drift: float = math.inf  # the largest change in the log of a variance since the last point
    was_blocked: bool = False  # whether the whole of the last step gave impossible means

    @property
    def target(self) -> Floats:
        return self.point + self.step


class Summit(NamedTuple):
    """Where a climb ended."""

    last: Iterate
    iterations: int
    point: Floats
    on_boundary: int = 0  # rows
    is_flat: bool = False  # whether only rounding holds some direction in place


def iterates(
    objective: Objective, start: Floats, score_at: Callable[[Floats], Floats] | None = None
) -> Iterator[Iterate]:
    """Ever better points, until no step helps. There are none if `start` is impossible.

    With `score_at`, light steps follow each of Newton's.
    """
    here = examine(objective, start, objective(start, True))
    for _ in range(MOST_ITERATIONS):
        if here is None:
            return
        yield here
        step = here.step
        if score_at is not None:
            step = light_steps(score_at, here.target, here.whitener, here.gain, 3) - here.point
        here = _advance(objective, here, step)


@np.errstate(over="ignore", invalid="ignore")  # a wild step is simply not taken
def light_steps(
    score_at: Callable[[Floats], Floats], point: Floats, whitener: Whitener, gain: float, most: int
) -> Floats:
    """Steps that keep an old information, for as long as each gains far less than the last."""
    proved = point
    for _ in range(most):
        effects = whitener.matrix @ score_at(point)
        if not (later := effects @ effects) < gain / 20:
            return proved
        proved, point = point, point + effects @ whitener.matrix
        if later * later < 3e-18 * gain < math.inf:  # the next step would be lost in rounding
            break
        gain = later
    return point


def examine(objective: Objective, point: Floats, surface: Surface) -> Iterate | None:
    """The Newton step from a point or, where the surface is not concave, Fisher's scoring step."""
    if not math.isfinite(surface.deviance):
        return None
    whitener = whiten_if_definite(surface.information)
    is_scoring = whitener is None
    if whitener is None or not whitener.growth.max(initial=1) < _SINGULAR:
        surface = objective(point, False) if is_scoring else surface
        diagonal = surface.information.diagonal()
        if not ((diagonal > 0) & np.isfinite(diagonal)).all():
            return None
        whitener = whiten(surface.information)
    effects = whitener.matrix @ surface.score
    step, gain = effects @ whitener.matrix, float(effects @ effects)
    return Iterate(point, surface, whitener, step, gain, whitener.variances(), is_scoring)


def _advance(objective: Objective, here: Iterate, step: Floats) -> Iterate | None:
    """Take the largest share of the step that does not make the fit worse."""
    before, was_blocked = here.surface.deviance, False
    for share in _SHARES:
        point = here.point + share * step
        surface = objective(point, True)
        rise = surface.deviance - before
        was_blocked |= math.isinf(rise)
        # Close to the optimum the deviance is lost in rounding, and only the gain shows progress.
        there = examine(objective, point, surface) if rise <= 1e-6 * abs(before) + 1e-9 else None
        if there is not None and (rise <= 1e-13 * abs(before) or there.gain < here.gain / 4):
            drift = np.abs(np.log(there.variances / here.variances)).max(initial=0)
            return Iterate(*there[:7], float(drift), was_blocked)
    return None


def embedded(square: Compact, places: Integers, size: int) -> Compact:
    """A larger matrix that has `square` at these rows and columns, and zeros elsewhere."""

    def widened(part: Floats) -> Floats:
        wide = np.zeros((*part.shape[:-1], size))
        wide[..., places] = part
        return wide

    return Compact(widened(square.spine), widened(square.left), widened(square.right))


def restricted(objective: Objective, origin: Floats, axes: Floats) -> Objective:
    """The objective at `origin + axes @ point`."""

    def on_axes(point: Floats, observed: bool) -> Surface:
        found = objective(origin + axes @ point, observed)
        return Surface(found.deviance, found.score @ axes, axes.T @ found.information @ axes)

    return on_axes

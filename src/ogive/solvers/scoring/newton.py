"""Newton's method with step halving, for any deviance that can state its derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf

from ogive.data.columns import Floats
from ogive.numerics.cholesky import Whitener, whiten

MOST_ITERATIONS = 100
# The shares of a step that are tried in turn: halves at first, then faster, for a wild step.
_SHARES = [0.5**k for k in (*range(6), *range(6, 30, 3), *range(30, 300, 10))]


class Surface(NamedTuple):
    """The deviance at a point, and the first two derivatives of the log-likelihood there."""

    deviance: float  # infinite where some mean is impossible
    score: Floats
    information: Floats
    pearson: float = math.nan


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
    drift: float = math.inf  # the largest change in the log of a variance since the last point
    was_blocked: bool = False  # whether the whole of the last step gave impossible means

    @property
    def target(self) -> Floats:
        return self.point + self.step


def iterates(objective: Objective, start: Floats) -> Iterator[Iterate]:
    """Ever better points, until no step helps. There are none if `start` is impossible."""
    here = examine(objective, start, objective(start, True))
    for _ in range(MOST_ITERATIONS):
        if here is None:
            return
        yield here
        here = _advance(objective, here)


def examine(objective: Objective, point: Floats, surface: Surface) -> Iterate | None:
    """The Newton step from a point or, where the surface is not concave, Fisher's scoring step."""
    if not math.isfinite(surface.deviance + surface.information.trace()):
        return None
    whitener = _whiten_if_concave(surface.information)
    if whitener is None:
        surface = objective(point, False)
        if not (surface.information.diagonal() > 0).all():
            return None
        whitener = whiten(surface.information)
    effects = whitener.matrix @ surface.score
    variances = np.einsum("ij,ij->j", whitener.matrix, whitener.matrix)
    step, gain = effects @ whitener.matrix, float(effects @ effects)
    return Iterate(point, surface, whitener, step, gain, variances)


def _whiten_if_concave(information: Floats) -> Whitener | None:
    return None if len(information) and dpotrf(information.T)[1] else whiten(information)


def _advance(objective: Objective, here: Iterate) -> Iterate | None:
    """Take the largest share of the step that does not make the fit worse."""
    before, was_blocked = here.surface.deviance, False
    for share in _SHARES:
        point = here.point + share * here.step
        surface = objective(point, True)
        rise = surface.deviance - before
        was_blocked |= math.isinf(rise)
        # Close to the optimum the deviance is lost in rounding, and only the gain shows progress.
        there = examine(objective, point, surface) if rise <= 1e-6 * abs(before) + 1e-9 else None
        if there is not None and (rise <= 1e-13 * abs(before) or there.gain < here.gain / 4):
            drift = np.abs(np.log(there.variances / here.variances)).max(initial=0)
            return there._replace(drift=float(drift), was_blocked=was_blocked)
    return None


def restricted(objective: Objective, origin: Floats, axes: Floats) -> Objective:
    """The objective at `origin + axes @ point`."""

    def on_axes(point: Floats, observed: bool) -> Surface:
        deviance, score, information, pearson = objective(origin + axes @ point, observed)
        return Surface(deviance, score @ axes, axes.T @ information @ axes, pearson)

    return on_axes

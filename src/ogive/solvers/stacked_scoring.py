"""Newton's method for many small generalised linear models at once.

Only whole steps are taken. A group for which they do not soon settle, as under separation or at a
boundary, is marked as not plain and left to the solver for a single problem.
"""

from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats, Integers, Mask
from ogive.distributions.families import Family
from ogive.solvers.stacked import Solutions, Stack, predictor, taken, times, whiten

_MOST_STEPS = 14
# A step of this squared length, in standard errors, ends the search.
_LAST_STEP = 1e-20


class Bound(NamedTuple):
    """Where `contrast @ working` is highest while the deviance is `deviance`."""

    contrast: Floats
    deviance: Floats


def _terms(stack: Stack, family: Family, eta: Floats, observed: bool) -> list[Floats]:
    return [stack.weighted(values) for values in family.terms(stack.y, eta, observed)]


def _eta(stack: Stack, working: Floats) -> Floats:
    eta = predictor(stack.x, working)
    return eta if stack.offset is None else eta + stack.offset


def maximise(stack: Stack, family: Family) -> tuple[Solutions, Floats, Integers]:
    """The solutions, and for each Pearson's statistic and the number of steps."""
    z, (working, steps) = stack.x, settle(stack, family, _start(stack, family))
    eta, (low, high) = _eta(stack, working), family.eta_range
    deviances, scores, information = _terms(stack, family, eta, False)
    whitener, is_plain = whiten(z, z * information[:, None])
    pearson = np.vecdot(scores, scores / (information + (information == 0)))
    is_plain &= (eta.min(axis=1) > low) & (eta.max(axis=1) < high)
    found = Solutions(stack.centre, working, whitener, deviances.sum(axis=1), is_plain)
    return found, pearson, steps


def _start(stack: Stack, family: Family) -> Floats:
    """One scoring step from means halfway between each response and its group's average."""
    eta = family.link((stack.y + stack.average()[:, None]) / 2)
    _, scores, information = _terms(stack, family, eta, False)
    weighted = stack.x * information[:, None]
    whitener, _ = whiten(stack.x, weighted)
    net = eta if stack.offset is None else eta - stack.offset
    return times(whitener.mT, times(whitener, times(weighted, net) + times(stack.x, scores)))


def settle(
    stack: Stack, family: Family, point: Floats, bound: Bound | None = None
) -> tuple[Floats, Integers]:
    """From `point` to each optimum or, with a `bound`, to the end of a profile interval.

    Gives the points, NaN where a group did not get there, and the numbers of steps.
    The bound is that of Venzon and Moolgavkar (1988).
    """
    found, groups = np.full(point.shape, np.nan), np.arange(len(point))
    before, steps = np.full(len(point), np.inf), np.zeros(len(point), int)
    for count in range(1, _MOST_STEPS + 1):
        deviances, scores, information = _terms(stack, family, _eta(stack, point), True)
        whitener, is_sound = whiten(stack.x, stack.x * information[:, None])
        deviance, effects = deviances.sum(axis=1), times(whitener, times(stack.x, scores))
        if bound is not None:
            outward = times(whitener, bound.contrast)
            room = bound.deviance - deviance + np.vecdot(effects, effects)
            effects += outward * np.sqrt(np.maximum(room, 0) / np.vecdot(outward, outward))[:, None]
        elif not family.is_canonical:  # a wild step might end at another, lower peak
            is_sound &= deviance <= before * (1 + 1e-9)
        point, length = point + times(whitener.mT, effects), np.vecdot(effects, effects)
        is_done: Mask = is_sound & (length < _LAST_STEP * deviance / stack.y.shape[1])
        found[groups[is_done]], steps[groups[is_done]] = point[is_done], count
        is_open, before = is_sound & ~is_done & np.isfinite(length), deviance
        if not is_open.any():
            break
        if not is_open.all():
            stack, point, bound, groups, before = taken(
                (stack, point, bound, groups, before), is_open
            )
    return found, steps


def profile_bounds(stack: Stack, family: Family, found: Solutions, rise: Floats) -> Floats:
    """Groups x columns x 2: where the deviance has risen by `rise`."""
    count, width = found.working.shape
    bounds, bread = np.empty((count, width, 2)), found.bread()
    for column in range(width):
        contrast = -found.centre if column == 0 else np.zeros((count, width))
        contrast[:, column] = 1
        step = times(bread, contrast)
        step *= np.sqrt(rise / np.vecdot(step, contrast))[:, None]
        for end, side in enumerate((-1, 1)):
            bound = Bound(side * contrast, found.deviance + rise)
            point, _ = settle(stack, family, found.working + side * step, bound)
            bounds[:, column, end] = np.vecdot(contrast, point)
    return bounds

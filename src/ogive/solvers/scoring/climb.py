"""From a start to the optimum, which may lie inside the range, on its boundary or at infinity."""

import math

import numpy as np

from ogive.data.columns import Floats
from ogive.distributions.families import Family
from ogive.errors import OgiveError
from ogive.solvers.scoring import boundary
from ogive.solvers.scoring.likelihood import Likelihood
from ogive.solvers.scoring.newton import Iterate, Summit, iterates
from ogive.solvers.scoring.separation import Separation, find_separation, separated_levels
from ogive.solvers.scoring.start import Start
from ogive.solvers.scoring.survey import Totals

# Newton's method squares the error, so once a step changes the variances by no more than this,
# they are right to about its square. The coefficients, which take one more step, are better still.
_DRIFT = 3e-5
_MOST_BLOCKED_STEPS = 4
_MANY_ITERATIONS = 60


def climb(likelihood: Likelihood, start: Start, totals: Totals) -> Summit | Separation:
    """Reach the optimum, inside the range of possible means or on its boundary."""
    family = likelihood.family
    if not boundary.is_bounded(family):
        return _reached(_ascend(likelihood, start, totals), family)
    point = boundary.feasible_start(likelihood, start.point, totals.average)
    if point is None:
        raise OgiveError(
            f"With the {family.link.name} link, no coefficients give every row a mean that the "
            f"{family.name} family allows. Add an intercept, check any offset, or change the link."
        )
    start = start._replace(point=point)
    summit = _ascend(likelihood, start, totals, may_give_up=bool(boundary.edges(family)))
    if summit is None and boundary.edges(family):
        summit = _along_barrier(likelihood, start, totals)
    summit = _reached(summit, family)
    if isinstance(summit, Separation):
        return summit
    count = boundary.rows_on_boundary(likelihood, summit.point, totals.average)
    return summit._replace(on_boundary=count)


def _reached(summit: Summit | Separation | None, family: Family) -> Summit | Separation:
    if summit is None:
        raise OgiveError(
            f"The fit did not converge: the {family.name} likelihood with the {family.link.name} "
            "link seems to have no maximum for these data. Look for extreme values, use fewer "
            "terms, or change the link."
        )
    return summit


def _ascend(
    likelihood: Likelihood, start: Start, totals: Totals, may_give_up: bool = False
) -> Summit | Separation | None:
    """Take Newton steps until they settle or are proved to go on for ever."""
    rows, blocked, was_steady = max(totals.counts.rows, 1), 0, False
    path = iterates(likelihood, start.point, likelihood.score if start.is_hastened else None)
    for count, here in enumerate(path, 1):
        deviance = abs(here.surface.deviance)
        if count == 1:
            first_deviance = deviance
        if start.is_hastened and _has_arrived(likelihood, here):
            return Summit(here, count, here.target)
        is_crawling = here.is_scoring and here.gain > 1e-16 * deviance and count < _MANY_ITERATIONS
        is_steady = _is_steady(here) and not is_crawling
        if is_steady and (was_steady or here.gain * rows <= 1e-6 * deviance):
            return Summit(here, count, here.point if here.was_blocked else here.target)
        was_steady, blocked = is_steady, blocked + here.was_blocked
        if may_give_up and blocked >= _MOST_BLOCKED_STEPS:
            return None
        # Variances that go on growing while the deviance hardly falls are the sign of separation.
        is_suspect = here.drift > 0.2 and here.gain * rows < 1e-2 * first_deviance
        if count % 2 == 0 and (found := _runaway(likelihood, start, here, count, is_suspect)):
            return found
    return None


def _runaway(
    likelihood: Likelihood, start: Start, here: Iterate, count: int, is_suspect: bool
) -> Summit | Separation | None:
    """Why the steps do not shrink, if that can be shown yet."""
    found = None
    if len(here.step) == likelihood.shape.width:  # theta is added only where there is no separation
        if count == 4 and here.drift > 0.5:
            found = separated_levels(likelihood)
        if is_suspect:
            found = found or find_separation(likelihood, here.step, start.units)
    if found is None and is_suspect and _is_flat(likelihood, here, count):
        return Summit(here, count, here.point, is_flat=True)
    return found


def _has_arrived(likelihood: Likelihood, here: Iterate) -> bool:
    """Whether the step that is left moves no row at all, which also rules out separation."""
    if here.gain > 1e-14 * here.surface.deviance or here.whitener.growth.max(initial=1) > 1e8:
        return False
    step = here.step
    moves = likelihood.blocks.results(lambda rows: np.abs(rows.x.times(step)).max(initial=0))
    return bool(max(moves) < 1e-9)


def _is_steady(here: Iterate) -> bool:
    """Whether the last step left the variances as they were, which under separation none does."""
    if here.was_blocked or here.drift > 0.01:
        return False
    rounding = 1e-15 * here.whitener.growth.max(initial=1)
    return bool(here.drift <= _DRIFT + rounding and rounding < 0.01)


def _is_flat(likelihood: Likelihood, here: Iterate, count: int) -> bool:
    """Whether the deviance is at its least, and the rest of the way would be lost in rounding."""
    is_lost = here.whitener.growth.max() > 1e10 or count >= _MANY_ITERATIONS
    is_least = here.gain < 1e-9 * abs(here.surface.deviance)
    return likelihood.family.reaches_ends and is_lost and is_least


def _along_barrier(
    likelihood: Likelihood, start: Start, totals: Totals
) -> Summit | Separation | None:
    """Follow the optimum as a barrier that keeps it off the boundary is lowered."""
    path: list[Floats] = []
    iterations = 0
    for stage, nudge in enumerate(boundary.NUDGES):
        barred = boundary.nudged(likelihood, nudge, totals.average)
        point = path[-1] if path else start.point
        if stage >= 2:  # the optimum moves in proportion to the nudge
            older, old = boundary.NUDGES[stage - 2 : stage]
            guess = point + (point - path[-2]) * (old - nudge) / (older - old)
            point = guess if math.isfinite(barred(guess, True).deviance) else point
        summit = _ascend(barred, start._replace(point=point), totals)
        if not isinstance(summit, Summit):
            return summit
        path.append(summit.point)
        iterations += summit.iterations
    assert isinstance(summit, Summit)
    return summit._replace(iterations=iterations)

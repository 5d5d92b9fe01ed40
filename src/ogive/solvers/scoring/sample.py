"""On many rows, a sample does most of the work, and passes over all of them only correct it.

A sample that has a finite optimum proves that all the rows have one too, so nothing here need look
out for separation. Whatever goes wrong gives None, and is left to the ordinary climb.
"""

import math
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.numerics.cholesky import MOST_GROWTH, whiten_if_definite
from ogive.solvers.scoring.likelihood import Likelihood
from ogive.solvers.scoring.newton import Iterate, Summit, Surface, examine, iterates

# The share by which the sample may misjudge a variance, when it accounts for the last step.
_LAST_ERROR = 3e-9
_MOST_STEPS = 12
# As a share of the deviance, the gain of a step that is too long for one look ahead.
_FAR = 0.01


def settled(sample: Likelihood, point: Floats) -> tuple[Iterate | None, bool]:
    """The last point on the way to the sample's own optimum, and whether it is near that."""
    here = None
    for here in islice(iterates(sample, point), _MOST_STEPS):
        if here.drift < 0.1:
            return here, True
    return here, False


class Foresight(NamedTuple):
    """What a pass would find after one more Newton step."""

    there: Iterate
    error: float  # in a variance, as a share
    move: float  # of the step: about the share by which it changes a typical row's weight


def foresee(sample: Likelihood, point: Floats, surface: Surface) -> Foresight | None:
    """From the `surface` of all rows at a point. The sample tells how that changes along the step.

    Its error is then only a small share of a small change, so that one pass does the work of two.
    """
    here = examine(sample, point, surface)
    if here is None or here.is_scoring or not here.whitener.growth.max() < 100 * MOST_GROWTH:
        return None
    before, after = sample(point, True), sample(here.target, True)

    def moved(field: str) -> Any:
        whole, old, new = (getattr(each, field) for each in (surface, before, after))
        return None if whole is None else whole + (new - old)

    score = after.score - before.score + before.information @ here.step
    changed = map(moved, ("information", "pearson", "expected"))
    there = examine(sample, here.target, Surface(surface.deviance - here.gain, score, *changed))
    own = whiten_if_definite(before.information)
    if there is None or there.is_scoring or own is None or not math.isfinite(there.gain):
        return None
    misjudged = np.abs(own.variances() / here.variances - 1)
    misjudged += np.sqrt(np.mean(misjudged**2)) / 2  # one may be right by luck
    move = math.sqrt(here.gain / abs(surface.deviance or math.nan))
    drifts = np.maximum(np.abs(there.variances / here.variances - 1), move)
    return Foresight(there, float((drifts * misjudged).max()), move)


def home_in(
    likelihood: Likelihood, sample: Likelihood, point: Floats, error: float = _LAST_ERROR
) -> Summit | None:
    """From near the optimum to it, by whole passes."""
    before = math.inf
    for count in range(1, _MOST_STEPS):
        ahead = foresee(sample, point, likelihood(point, True))
        if ahead is None or not ahead.move < before / 2:
            break
        point, before = ahead.there.target, ahead.move
        if ahead.error <= error:
            return Summit(ahead.there, count, point)
    return None


def from_afar(sample: Likelihood, point: Floats, surface: Surface) -> Iterate | None:
    """Like `foresee`, from the optimum of the first rows, which is far off if they are sorted."""
    ahead = foresee(sample, point, surface)
    return ahead.there if ahead is not None and ahead.move**2 < _FAR else None


@np.errstate(over="ignore", invalid="ignore")  # a wild step is simply not taken
def approach(likelihood: Likelihood, sample: Likelihood, start: Iterate, cost: float) -> Floats:
    """Nearer by the BFGS method, while its light passes, of that `cost` each, save whole ones."""
    inverse, point, deviance = start.whitener.inverse(), start.target, start.surface.deviance
    # Gains, as shares of the deviance, fall at about the rate at which the first arises.
    left = rate = len(point) / size_of(sample)
    last: tuple[Floats, Floats, float] | None = None
    for _ in range(_MOST_STEPS):
        if not _is_worth_a_light_pass(left, rate, cost):
            break
        score = likelihood.score(point)
        gain = float(score @ inverse @ score / deviance)
        rate = max(rate, gain) if last is None else gain / last[2]
        if last is not None:
            step, change = point - last[0], last[1] - score
            if not (rate < 1 and (curvature := change @ step) > 0):
                return last[0]
            pulled = inverse @ change / curvature
            stretch = (1 + change @ pulled) / curvature
            inverse += np.outer(step, stretch * step - pulled) - np.outer(pulled, step)
        last, point, left = (point, score, gain), point + inverse @ score, gain * rate
    return point


def _is_worth_a_light_pass(left: float, rate: float, cost: float) -> bool:
    """From the gain that is `left`, and the `rate` at which a light pass shrinks it."""
    error = 2 * math.sqrt(left * rate)  # if there were one whole pass from here
    if not (error > _LAST_ERROR and rate < 0.5):
        return False
    passes = math.ceil(2 * math.log(_LAST_ERROR / error) / math.log(rate))
    would_two_do = 2 * left * rate <= _LAST_ERROR
    return passes * cost < 1 or not would_two_do


def size_of(sample: Likelihood) -> int:
    """The number of rows."""
    return sample.blocks.reduce(lambda rows: rows.x.size)

"""The steps of a fit: find a start, climb to the optimum, and take limits if there is none."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.distributions.families import Family, NegativeBinomial, Poisson
from ogive.errors import OgiveError
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import Whitener, whiten
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Rows
from ogive.solvers.scoring import boundary
from ogive.solvers.scoring.likelihood import Likelihood
from ogive.solvers.scoring.newton import Iterate, iterates
from ogive.solvers.scoring.separation import Separation, find_separation
from ogive.solvers.scoring.survey import MANY_ROWS, Survey, Totals, survey

# Newton's method squares the error, so once a step changes the variances by no more than this,
# they are right to about its square. The coefficients, which take one more step, are better still.
_DRIFT, _DRIFT_WITH_MANY_ROWS = 3e-5, 1e-3
_MOST_SAMPLE_ITERATIONS = 12
_MOST_BLOCKED_STEPS = 4


class Optimum(NamedTuple):
    """A solved model. All but `coef` refer to the working columns of `basis`."""

    coef: Floats
    basis: Basis
    working: Floats  # under separation, the part that stays finite
    bread: Floats  # the inverse of the expected information
    deviance: float
    pearson: float  # NaN if the dispersion is fixed
    iterations: int
    family: Family  # with theta, if that was estimated
    theta_error: float = math.nan
    on_boundary: int = 0  # rows
    separation: Separation | None = None


class _Start(NamedTuple):
    basis: Basis
    point: Floats
    whitener: Whitener  # of a rough information, which gives each coefficient its units


class _Summit(NamedTuple):
    last: Iterate
    iterations: int
    point: Floats
    on_boundary: int = 0


def solve(blocks: Blocks[Rows], family: Family, surveyed: Survey | None = None) -> Optimum:
    """Maximise the likelihood. A binomial response is a proportion, weighted by its trials."""
    if family.name == "gaussian" and family.is_canonical:
        return _by_least_squares(blocks, family)
    totals, sample = surveyed or survey(blocks, family)
    needs_theta = isinstance(family, NegativeBinomial) and math.isnan(family.theta)
    first = Poisson(family.link) if needs_theta else family
    start = _from_sample(sample, first, totals) or _from_responses(blocks, first, totals)
    likelihood = Likelihood.of(blocks, first, start.basis)
    summit = _climb(likelihood, start, totals)
    if isinstance(summit, Separation):
        return _at_limit(likelihood.blocks, family, start, summit)
    if needs_theta:
        return _with_theta(likelihood, start, summit, totals)
    return _finish(likelihood, start.basis, summit)


def _by_least_squares(blocks: Blocks[Rows], family: Family) -> Optimum:
    found = least_squares(blocks)
    bread = found.whitener.inverse()
    return Optimum(found.coef, found.basis, found.working, bread, found.rss, found.rss, 1, family)


def _from_responses(blocks: Blocks[Rows], family: Family, totals: Totals) -> _Start:
    """One scoring step from means near the responses. It also finds the aliased columns."""
    average = totals.average

    def linearised(rows: Rows) -> Rows:
        eta = family.link(family.first_guess(rows.y, rows.w, average))
        _, score, information = family.terms(rows.y, eta)
        return rows._replace(y=eta + score / information, w=rows.weighted(information))

    found = least_squares(blocks.map(linearised), refine=False)
    return _Start(found.basis, found.working, found.whitener)


def _from_sample(sample: Blocks[Rows] | None, family: Family, totals: Totals) -> _Start | None:
    """The fit to a sample, if it is an ordinary one that estimates every coefficient."""
    if sample is None or boundary.is_bounded(family):
        return None
    basis, point, _ = _from_responses(sample, family, totals)
    if basis.rank < basis.width:
        return None
    path = iterates(Likelihood.of(sample, family, basis), point)
    for here in islice(path, _MOST_SAMPLE_ITERATIONS):
        if here.drift < 0.1:
            return _Start(basis, here.target, here.whitener)
    return None


def _climb(likelihood: Likelihood, start: _Start, totals: Totals) -> _Summit | Separation:
    """Reach the optimum, inside the range of possible means or on its boundary."""
    family = likelihood.family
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
    if summit is None:
        raise OgiveError(
            f"The fit did not converge: the {family.name} likelihood with the {family.link.name} "
            "link seems to have no maximum for these data. Look for extreme values, use fewer "
            "terms, or change the link."
        )
    if isinstance(summit, Separation):
        return summit
    count = boundary.rows_on_boundary(likelihood, summit.point, totals.average)
    return summit._replace(on_boundary=count)


def _ascend(
    likelihood: Likelihood, start: _Start, totals: Totals, may_give_up: bool = False
) -> _Summit | Separation | None:
    """Take Newton steps until they settle or are proved to go on for ever."""
    rows, blocked, was_steady = max(totals.counts.rows, 1), 0, False
    for count, here in enumerate(iterates(likelihood, start.point), 1):
        if count == 1:
            first_deviance = abs(here.surface.deviance)
        is_steady = _is_steady(here, rows)
        if is_steady and (was_steady or here.gain * rows <= 1e-6 * here.surface.deviance):
            return _Summit(here, count, here.point if here.was_blocked else here.target)
        was_steady, blocked = is_steady, blocked + here.was_blocked
        if may_give_up and blocked >= _MOST_BLOCKED_STEPS:
            return None
        # Variances that go on growing while the deviance hardly falls are the sign of separation.
        is_suspect = here.drift > 0.2 and here.gain * rows < 1e-2 * first_deviance
        if is_suspect and count % 2 == 0 and len(here.step) == likelihood.shape.width:
            units = np.linalg.norm(start.whitener.matrix, axis=0)
            if separation := find_separation(likelihood, here.step, units):
                return separation
    return None


def _is_steady(here: Iterate, rows: int) -> bool:
    """Whether the last step left the variances as they were, which under separation none does."""
    allowed = _DRIFT_WITH_MANY_ROWS if rows > MANY_ROWS else _DRIFT
    if here.was_blocked or here.drift > 0.01:
        return False
    rounding = 1e-15 * here.whitener.growth.max(initial=1)
    return bool(here.drift <= allowed + rounding and rounding < 0.01)


def _along_barrier(
    likelihood: Likelihood, start: _Start, totals: Totals
) -> _Summit | Separation | None:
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
        if not isinstance(summit, _Summit):
            return summit
        path.append(summit.point)
        iterations += summit.iterations
    assert isinstance(summit, _Summit)
    return summit._replace(iterations=iterations)


def _finish(likelihood: Likelihood, basis: Basis, summit: _Summit) -> Optimum:
    """Standard errors rest on the expected information, which may take one more pass."""
    family, last, point = likelihood.family, summit.last, summit.point
    if family.is_canonical:
        surface, whitener = last.surface, last.whitener
        deviance = surface.deviance - last.gain
    else:
        surface = likelihood(point, False)
        if math.isinf(surface.deviance):  # rounding took the last step over the boundary
            surface = likelihood(point := last.point, False)
        deviance, whitener = surface.deviance, whiten(surface.information)
    return Optimum(
        basis.coef(point),
        basis,
        point,
        whitener.inverse(),
        max(deviance, 0.0),
        surface.pearson,
        summit.iterations,
        family,
        on_boundary=summit.on_boundary,
    )


def _with_theta(poisson: Likelihood, start: _Start, summit: _Summit, totals: Totals) -> Optimum:
    """Go on from the Poisson fit to the negative binomial."""
    from ogive.solvers.scoring.theta import JointLikelihood, first_theta

    theta, error = first_theta(poisson, summit.point), math.nan
    if math.isfinite(theta):
        joint = JointLikelihood(poisson.blocks, poisson.family, poisson.shape)
        point = np.append(summit.point, math.log(theta))
        found = _climb(joint, start._replace(point=point), totals)
        assert isinstance(found, _Summit)  # the Poisson fit would have met any separation
        theta = math.exp(found.point[-1])
        error = theta / math.sqrt(found.last.surface.information[-1, -1])
        last = found.last._replace(point=found.last.point[:-1])
        summit = found._replace(last=last, point=found.point[:-1])
    final = replace(poisson, family=NegativeBinomial(poisson.family.link, theta))
    return _finish(final, start.basis, summit)._replace(theta_error=error)


def _at_limit(working: Blocks[Rows], family: Family, start: _Start, found: Separation) -> Optimum:
    """Fit the rows that are not separated: they alone decide whatever stays finite."""
    rest, basis = solve(working.map(found.remaining), family), start.basis
    if rest.separation is not None:
        found = found.followed_by(rest.separation, rest.basis)
    point = np.nan_to_num(rest.basis.coef(rest.working))
    units = np.sqrt(basis.variances(start.whitener.inverse()))
    return rest._replace(
        coef=found.limits(basis.coef(point), basis, units),
        basis=basis,
        working=point,
        bread=np.nan_to_num(rest.basis.covariance(rest.bread)),
        separation=found,
    )

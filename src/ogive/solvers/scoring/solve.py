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
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import whiten
from ogive.numerics.compact import Compact, Square
from ogive.numerics.least_squares import least_squares
from ogive.numerics.matrix import Rows
from ogive.solvers.scoring import boundary
from ogive.solvers.scoring.climb import Summit, climb
from ogive.solvers.scoring.likelihood import Likelihood
from ogive.solvers.scoring.newton import embedded, iterates, light_steps
from ogive.solvers.scoring.separation import Separation, find_separation, separated_levels
from ogive.solvers.scoring.start import Start, approach, from_responses
from ogive.solvers.scoring.survey import Offer, Survey, Totals, survey

_MOST_SAMPLE_ITERATIONS = 12


class Optimum(NamedTuple):
    """A solved model. All but `coef` refer to the working columns of `basis`."""

    coef: Floats
    basis: Basis
    working: Floats  # under separation, the part that stays finite
    bread: Square  # the inverse of the expected information
    deviance: float
    pearson: float  # NaN if the dispersion is fixed
    iterations: int
    family: Family  # with theta, if that was estimated
    on_boundary: int = 0  # rows
    flat: tuple[int, ...] = ()  # columns whose optimum is finite, but lost in rounding
    theta_error: float = math.nan
    separation: Separation | None = None


def solve(
    blocks: Blocks[Rows], family: Family, surveyed: Survey | None = None, is_cheap: bool = False
) -> Optimum:
    """Maximise the likelihood. A binomial response is a proportion, weighted by its trials.

    If reading the blocks `is_cheap`, several light passes are quicker than a full one; otherwise
    the number of passes is what counts.
    """
    if family.name == "gaussian" and family.is_canonical:
        return _by_least_squares(blocks, family)
    totals, sample = surveyed or survey(blocks.map(Offer.of), family)
    needs_theta = isinstance(family, NegativeBinomial) and math.isnan(family.theta)
    first = Poisson(family.link) if needs_theta else family
    start, hint = _begin(blocks, sample, first, totals)
    likelihood = Likelihood.of(blocks, first, start.basis)
    found = None
    if hint is not None:
        found = separated_levels(likelihood) or find_separation(likelihood, hint, start.units)
    if found is None and is_cheap:
        start = _hastened(likelihood, start)
    summit = found or climb(likelihood, start, totals)
    if isinstance(summit, Separation):
        rest = solve(likelihood.blocks.map(summit.remaining), family, None, is_cheap)
        return _at_limit(rest, start, summit)
    if needs_theta:
        return _with_theta(likelihood, start, summit, totals)
    return _finish(likelihood, start, summit)


def _hastened(likelihood: Likelihood, start: Start) -> Start:
    """Further on, by passes for the score alone."""
    if start.sample is not None:
        return start._replace(point=approach(likelihood.score, start))
    if not likelihood.family.is_natural:
        return start
    point = light_steps(likelihood.score, start.point, start.whitener, math.inf, 2)
    return start._replace(point=point, is_hastened=True)


def least_deviance(likelihood: Likelihood, point: Floats, dispersion: float) -> float | None:
    """The deviance at an optimum that is known to be finite, if `point` is near enough to it."""
    for here in islice(iterates(likelihood, point), 10):
        if here.gain <= 1e-7 * dispersion:
            return here.surface.deviance - here.gain
    return None


def _by_least_squares(blocks: Blocks[Rows], family: Family) -> Optimum:
    found = least_squares(blocks, compact=True)
    bread = found.whitener.inverse()
    return Optimum(found.coef, found.basis, found.working, bread, found.rss, found.rss, 1, family)


def _begin(
    blocks: Blocks[Rows], sample: Blocks[Rows] | None, family: Family, totals: Totals
) -> tuple[Start, Floats | None]:
    """The start, from the sample if that can be, and any direction that separates the sample."""
    if sample is None or boundary.is_bounded(family):
        return from_responses(blocks, family, totals.average), None
    start = from_responses(sample, family, totals.average)
    if start.basis.rank < start.basis.width:  # only all the rows can say what is aliased
        whole = from_responses(blocks, family, totals.average)
        if not np.array_equal(start.basis.kept, whole.basis.kept):
            return whole, None
    likelihood = Likelihood.of(sample, family, start.basis)
    step = None
    for here in islice(iterates(likelihood, start.point), _MOST_SAMPLE_ITERATIONS):
        if here.drift < 0.1:
            return Start(
                start.basis, here.target, here.whitener, likelihood, here.surface.deviance
            ), None
        step = here.step
    return start, step


def _finish(likelihood: Likelihood, start: Start, summit: Summit) -> Optimum:
    """Standard errors rest on the expected information, which may take one more pass."""
    family, last, point, basis = likelihood.family, summit.last, summit.point, start.basis
    surface, whitener = last.surface, last.whitener
    deviance = surface.deviance - last.gain
    if not family.is_canonical:
        surface = likelihood(point, False)
        if math.isinf(surface.deviance):  # rounding took the last step over the boundary
            surface = likelihood(point := last.point, False)
        deviance, whitener = surface.deviance, whiten(surface.information)
    bread = whitener.inverse()
    flat: tuple[int, ...] = ()
    if summit.is_flat:
        growth = basis.variances(bread) / basis.variances(start.whitener.inverse())
        flat = tuple(np.flatnonzero(growth >= min(1e5, np.nanmax(growth))).tolist())
    found = (max(deviance, 0.0), surface.pearson, summit.iterations, family)
    return Optimum(basis.coef(point), basis, point, bread, *found, summit.on_boundary, flat)


def _with_theta(poisson: Likelihood, start: Start, summit: Summit, totals: Totals) -> Optimum:
    """Go on from the Poisson fit to the negative binomial."""
    from ogive.solvers.scoring.theta import JointLikelihood, first_theta

    theta, error = first_theta(poisson, summit.point), math.nan
    if math.isfinite(theta):
        joint = JointLikelihood(poisson.blocks, poisson.family, poisson.shape)
        point = np.append(summit.point, math.log(theta))
        found = climb(joint, start._replace(point=point, sample=None, is_hastened=False), totals)
        assert isinstance(found, Summit)  # the Poisson fit would have met any separation
        theta = math.exp(found.point[-1])
        error = theta / math.sqrt(found.last.surface.information[-1, -1])
        last = found.last._replace(point=found.last.point[:-1])
        summit = found._replace(last=last, point=found.point[:-1])
    final = replace(poisson, family=NegativeBinomial(poisson.family.link, theta))
    return _finish(final, start, summit)._replace(theta_error=error)


def _at_limit(rest: Optimum, start: Start, found: Separation) -> Optimum:
    """From the fit to the rows that are not separated, which decide whatever stays finite."""
    basis = start.basis
    if rest.separation is not None:
        found = found.followed_by(rest.separation, rest.basis)
    point = np.nan_to_num(rest.basis.coef(rest.working))
    units = np.sqrt(basis.variances(start.whitener.inverse()))
    return rest._replace(
        coef=found.limits(basis.coef(point), basis, units),
        basis=basis,
        working=point,
        bread=_on_given_columns(rest.bread, rest.basis),
        flat=tuple(basis.kept[list(rest.flat)].tolist()),
        separation=found,
    )


def _on_given_columns(bread: Square, basis: Basis) -> Square:
    """For the columns from which `basis` was made, with zeros for those that it leaves out."""
    if isinstance(bread, Compact) and basis.centre is None and basis.replaced is None:
        return embedded(bread, basis.kept, basis.width)
    return np.nan_to_num(basis.covariance(bread))

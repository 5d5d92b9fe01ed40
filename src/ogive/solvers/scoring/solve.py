"""The steps of a fit: find a start, climb to the optimum, and take limits if there is none."""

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
from ogive.solvers.scoring.climb import climb
from ogive.solvers.scoring.likelihood import Likelihood, held
from ogive.solvers.scoring.newton import Iterate, Summit, embedded, iterates, light_steps
from ogive.solvers.scoring.sample import approach, from_afar, home_in, settled, size_of
from ogive.solvers.scoring.separation import Separation, find_separation, separated_levels
from ogive.solvers.scoring.start import Start, from_responses
from ogive.solvers.scoring.survey import Offer, Survey, Totals, survey
from ogive.solvers.scoring.theta import JointLikelihood, first_theta, lacks_theta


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
    blocks: Blocks[Rows], family: Family, surveyed: Survey | None = None, light_cost: float = 1.0
) -> Optimum:
    """Maximise the likelihood. A binomial response is a proportion, weighted by its trials.

    `light_cost` is that of a pass for the score alone, as a share of that of a whole pass.
    """
    if family.name == "gaussian" and family.is_canonical:
        return _by_least_squares(blocks, family)
    surveyed = surveyed or survey(blocks.map(Offer.of), family)
    totals, needs_theta = surveyed.totals, lacks_theta(family)
    first = Poisson(family.link) if needs_theta else family
    start, sample, near = _begin(blocks, surveyed, first)
    likelihood = Likelihood.of(blocks, first, start.basis)
    found: Summit | Separation | None = None
    if sample is not None and near is not None:
        if needs_theta and (joint := _theta_by_sample(likelihood, sample, near, totals)):
            return _with_theta(likelihood, start, joint)
        point = approach(likelihood, sample, near, light_cost) if light_cost < 1 else near.target
        found = home_in(replace(likelihood, with_expected=True), sample, point)
    elif near is not None:  # the sample seems to be separated
        found = separated_levels(likelihood) or find_separation(likelihood, near.step, start.units)
    elif likelihood.shape.large_factor() is not None:  # of so many levels, some are likely to be
        found = separated_levels(likelihood)
    if found is None and near is None and light_cost < 0.5 and first.is_natural:
        point = light_steps(likelihood.score, start.point, start.whitener, math.inf, 2)
        start = start._replace(point=point, is_hastened=True)
    summit = found or climb(likelihood, start, totals)
    if isinstance(summit, Separation):
        rest = solve(held(likelihood.blocks, summit.remaining), family, None, light_cost)
        return _at_limit(rest, start, summit)
    if needs_theta:
        return _with_theta(likelihood, start, _theta_by_climb(likelihood, start, summit, totals))
    return _finish(likelihood, start, summit)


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
    blocks: Blocks[Rows], surveyed: Survey, family: Family
) -> tuple[Start, Likelihood | None, Iterate | None]:
    """The start; the sample, if that has an optimum; and how far the sample has led."""
    totals, drawn, pilot, surface = surveyed
    if drawn is None or boundary.is_bounded(family):
        return from_responses(blocks, family, totals.average), None, None
    if pilot is not None and surface is not None:
        sample = Likelihood.of(drawn, family, pilot.basis, True)
        if here := from_afar(sample, pilot.point, surface):
            return Start(pilot.basis, here.target, here.whitener), sample, here
    start = from_responses(drawn, family, totals.average, is_sample=True)
    if not 0 < start.basis.rank == start.basis.width:  # only all the rows can say what is aliased
        whole = from_responses(blocks, family, totals.average)
        if not (whole.basis.rank and np.array_equal(start.basis.kept, whole.basis.kept)):
            return whole, None, None
    sample = Likelihood.of(drawn, family, start.basis)
    here, is_near = settled(sample, start.point)
    if here is None or not is_near:
        return start, None, here
    return Start(start.basis, here.target, here.whitener), replace(sample, with_expected=True), here


def _finish(likelihood: Likelihood, start: Start, summit: Summit) -> Optimum:
    """Standard errors rest on the expected information, which may take one more pass."""
    family, last, point, basis = likelihood.family, summit.last, summit.point, start.basis
    surface, whitener = last.surface, last.whitener
    deviance = surface.deviance - last.gain
    if surface.expected is None:
        surface = likelihood(point, False)
        if math.isinf(surface.deviance):  # rounding took the last step over the boundary
            surface = likelihood(point := last.point, False)
        deviance = surface.deviance
    if not family.is_canonical and surface.expected is not None:
        whitener = whiten(surface.expected)
    bread = whitener.inverse()
    flat: tuple[int, ...] = ()
    if summit.is_flat:
        growth = basis.variances(bread) / basis.variances(start.whitener.inverse())
        flat = tuple(np.flatnonzero(growth >= min(1e5, np.nanmax(growth))).tolist())
    found = (max(deviance, 0.0), surface.pearson, summit.iterations, family)
    return Optimum(basis.coef(point), basis, point, bread, *found, summit.on_boundary, flat)


def _theta_by_sample(
    poisson: Likelihood, sample: Likelihood, near: Iterate, totals: Totals
) -> Summit | None:
    """The optimum with log(theta), if the sample leaves no doubt that it is finite."""
    theta = first_theta(sample, near.target)
    if math.isinf(theta):
        return None
    guide = JointLikelihood(sample.blocks, sample.family, sample.shape)
    here, is_near = settled(guide, np.append(near.target, math.log(theta)))
    if here is None or not is_near or here.variances[-1] * totals.weight > size_of(sample) / 25:
        return None
    joint = JointLikelihood(poisson.blocks, poisson.family, poisson.shape)
    return home_in(joint, guide, here.target, 1e-7)  # a pass for the errors is still to come


def _theta_by_climb(poisson: Likelihood, start: Start, summit: Summit, totals: Totals) -> Summit:
    """From the Poisson fit to the optimum with log(theta), unless that is infinite."""
    theta = first_theta(poisson, summit.point)
    if math.isinf(theta):
        return summit
    joint = JointLikelihood(poisson.blocks, poisson.family, poisson.shape)
    point = np.append(summit.point, math.log(theta))
    found = climb(joint, start._replace(point=point, is_hastened=False), totals)
    assert isinstance(found, Summit)  # the Poisson fit would have met any separation
    return found


def _with_theta(poisson: Likelihood, start: Start, summit: Summit) -> Optimum:
    """The negative binomial fit, from a summit that lacks log(theta) if that is infinite."""
    theta, error = math.inf, math.nan
    if len(summit.point) > start.basis.rank:
        theta = math.exp(summit.point[-1])
        error = theta / math.sqrt(summit.last.surface.information[-1, -1])
        last = summit.last._replace(point=summit.last.point[:-1])
        summit = summit._replace(last=last, point=summit.point[:-1])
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

"""The negative binomial likelihood in the coefficients and log(theta) together."""

import math
from dataclasses import dataclass

import numpy as np

from ogive.data.columns import Floats
from ogive.distributions.families import Family, NegativeBinomial, by_count
from ogive.distributions.special import stirling_error, stirling_slopes
from ogive.numerics.compact import Compact, Square
from ogive.numerics.matrix import Rows
from ogive.numerics.products import Products, products
from ogive.solvers.scoring.likelihood import Likelihood, predictor, weighted_sum
from ogive.solvers.scoring.newton import Surface, embedded


def lacks_theta(family: Family) -> bool:
    """Whether it is the negative binomial, with theta yet to be estimated."""
    return isinstance(family, NegativeBinomial) and math.isnan(family.theta)


def first_theta(poisson: Likelihood, point: Floats) -> float:
    """A moment estimate at the Poisson fit; infinite if the counts vary no more than it says."""
    link = poisson.family.link

    def step(rows: Rows) -> tuple[float, float]:
        mu = link.inverse(predictor(rows, point))
        return weighted_sum(rows, mu * mu), weighted_sum(rows, (rows.y - mu) ** 2 - rows.y)

    squares, excess = poisson.blocks.reduce(step)
    return squares / excess if excess > 1e-9 * squares else math.inf


@dataclass(frozen=True)
class JointLikelihood(Likelihood):
    """The last coordinate of a point is log(theta).

    Its deviance is measured from the saturated Poisson model, which does not depend on theta.
    """

    def __call__(self, point: Floats, observed: bool) -> Surface:
        family = NegativeBinomial(self.family.link, math.exp(min(max(point[-1], -99), 99)))

        def step(rows: Rows) -> tuple[float, Floats, Products, Floats, Floats]:
            with np.errstate(all="ignore"):
                eta = predictor(rows, point)
                terms, mu = family.terms(rows.y, eta, observed), family.link.inverse(eta)
                level, slope, bend = _theta_terms(rows.y, mu, family.theta, observed)
                mixed = -terms.score * mu / (mu + family.theta) * observed
                deviance = weighted_sum(rows, terms.deviance - 2 * level)
                return (
                    deviance if family.allows(eta) else math.inf,
                    rows.x.transposed_times(rows.weighted(terms.score)),
                    products(rows.x, rows.weighted(terms.information)),
                    rows.x.transposed_times(rows.weighted(mixed)),
                    np.array([weighted_sum(rows, slope), weighted_sum(rows, bend)]),
                )

        deviance, score, information, mixed, (slope, bend) = self.reduce(step)
        full = _extended(information.compact(self.shape), np.append(mixed, bend))
        return Surface(deviance, np.append(score, slope), full)


def _extended(square: Square, border: Floats) -> Square:
    """With one more row and column."""
    if isinstance(square, Compact):
        last = Compact.bordered(np.zeros(len(border)), np.array([len(square)]), border[None])
        return embedded(square, np.arange(len(square)), len(border)) + last
    full = np.empty((len(border), len(border)))
    full[:-1, :-1] = square
    full[-1] = full[:, -1] = border
    return full


def _theta_terms(y: Floats, mu: Floats, theta: float, observed: bool) -> tuple[Floats, ...]:
    """The saturated log-likelihood less the Poisson's, and the score and information of log(theta).

    Unless it is to be `observed`, the information is the squared score, which is never negative.
    """
    level, first, second = _saturated(y, theta)
    ratio = (y - mu) / (mu + theta)
    score = theta * (first + np.log1p(ratio) - ratio)
    if not observed:
        return level, score, score * score
    return level, score, -score - theta**2 * (second + ratio * ratio / (y + theta))


def _saturated(y: Floats, theta: float) -> Floats:
    """What depends on the count and theta alone, with its first two derivatives in theta."""

    def table(values: Floats) -> Floats:
        shifted = np.append(values, 0) + theta
        error, (first, second) = stirling_error(shifted), stirling_slopes(shifted)
        share = values / (shifted[:-1] * theta)
        return np.array([
            error[:-1] - error[-1] - np.log1p(values / theta) / 2,
            first[:-1] - first[-1] + share / 2,
            second[:-1] - second[-1] - share * (1 / theta + 1 / shifted[:-1]) / 2,
        ])  # fmt: skip

    return by_count(table, y)

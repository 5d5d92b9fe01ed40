"""Distributions for quasi-likelihood fits, which state only a mean and a variance."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ogive.distributions.base import Distribution, per_row, refuse
from ogive.distributions.continuous import Beta
from ogive.distributions.discrete import BetaBinomial, NegativeBinomial
from ogive.distributions.positive import Gamma

_MATCHED = "matched to the mean and the estimated variance"


class _MatchedNegativeBinomial(NegativeBinomial):
    description = f"Negative binomial {_MATCHED}"


class _MatchedGamma(Gamma):
    description = f"Gamma {_MATCHED}"


class _MatchedBeta(Beta):
    description = f"Beta {_MATCHED}"


@dataclass(frozen=True, eq=False, repr=False)
class _MatchedBetaBinomial(BetaBinomial):
    capped: bool = field(default=False, kw_only=True)

    @property
    def description(self) -> str:
        cap = ", or all-or-none where no proportion can vary that much"
        return f"Beta-binomial proportion {_MATCHED}{cap * self.capped}"


def quasi_poisson(mu: ArrayLike, dispersion: ArrayLike) -> Distribution:
    """A distribution with mean `mu` and variance `dispersion * mu`.

    It is negative binomial. Below a dispersion of 1, where whole numbers cannot always have so
    small a variance, it is gamma.

    >>> quasi_poisson(4, 3).description
    'Negative binomial matched to the mean and the estimated variance'
    """
    mu, dispersion = per_row(mu=mu, dispersion=dispersion)
    refuse(dispersion < 0, "A dispersion cannot be negative", dispersion=dispersion)
    refuse(mu < 0, "The mean of a count cannot be negative", mu=mu)
    kind = _MatchedGamma if (dispersion < 1).any() else _MatchedNegativeBinomial
    return kind.from_moments(mu, dispersion * mu)


def quasi_binomial(size: ArrayLike, prob: ArrayLike, dispersion: ArrayLike) -> Distribution:
    """A proportion with mean `prob` and variance `dispersion * prob * (1 - prob) / size`.

    It is beta-binomial; below a dispersion of 1, or if `size` is not whole, it is beta. No
    proportion varies more than one that is all or none, so the dispersion stops at `size`.

    >>> quasi_binomial(20, 0.5, 2).var().round(3)
    array([0.025])
    """
    size, prob, dispersion = per_row(size=size, prob=prob, dispersion=dispersion)
    refuse(dispersion < 0, "A dispersion cannot be negative", dispersion=dispersion)
    refuse(size < 0, "The number of trials cannot be negative", size=size)
    size = np.where(size > 0, size, np.nan)
    if (dispersion < 1).any() or (np.abs(size - np.rint(size)) > 1e-7).any():
        share = np.minimum(dispersion / size, 1 - 1e-9)
        return _MatchedBeta.from_moments(prob, share * prob * (1 - prob))
    rho = np.minimum((dispersion - 1) / np.maximum(size - 1, 1), 1)
    capped = bool((dispersion > size).any())
    return _MatchedBetaBinomial(size, prob, rho, proportion=True, capped=capped)

"""The distributions that fits predict, for direct use. Each object holds one for each row.

>>> import ogive as og
>>> og.dist.Beta.from_moments([0.1, 0.3], 0.005).quantile(0.95).round(3)
array([0.238, 0.422])
"""

from ogive.distributions.base import Distribution
from ogive.distributions.box_cox import BoxCoxNormal
from ogive.distributions.continuous import Beta, Normal, StudentT
from ogive.distributions.discrete import BetaBinomial, Binomial, NegativeBinomial, Poisson
from ogive.distributions.positive import Gamma, InverseGaussian, LogNormal
from ogive.distributions.quantiles import Quantiles
from ogive.distributions.quasi import quasi_binomial, quasi_poisson

__all__ = [
    "Beta",
    "BetaBinomial",
    "Binomial",
    "BoxCoxNormal",
    "Distribution",
    "Gamma",
    "InverseGaussian",
    "LogNormal",
    "NegativeBinomial",
    "Normal",
    "Poisson",
    "Quantiles",
    "StudentT",
    "quasi_binomial",
    "quasi_poisson",
]

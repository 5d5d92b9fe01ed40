"""The Box-Cox normal distribution. Its moments and its CRPS have no closed form."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import special

from ogive.data.columns import Floats, Mask
from ogive.distributions.base import (
    NODES,
    WEIGHTS,
    Distribution,
    Parameter,
    Parametric,
    overwrite,
    refuse,
    shared,
)
from ogive.distributions.special import LOG_ROOT_TWO_PI, in_pieces, interpolated

_GAUSS = leggauss(14)


@dataclass(frozen=True, eq=False, repr=False)
class BoxCoxNormal(Parametric):
    """The distribution of LMS growth charts (Cole and Green, 1992), as gamlss's `BCCG`.

    `((y / mu)**nu - 1) / (nu * sigma)` is standard normal, cut off where y would not be positive.
    So `mu` is close to the median and `sigma` to the coefficient of variation, and `nu` below 1
    skews to the right.

    >>> BoxCoxNormal(16, 0.1, -1.5).quantile([0.03, 0.5, 0.97]).round(1)
    array([[13.6, 16. , 20. ]])
    """

    mu: Parameter
    sigma: Parameter
    nu: Parameter

    def _check(self) -> None:
        refuse(self.mu <= 0, "The median must be positive", mu=self.mu)
        refuse(self.sigma < 0, "A scale cannot be negative", sigma=self.sigma)
        refuse(np.isinf(self.nu), "The power must be finite", nu=self.nu)

    def _point_masses(self) -> tuple[Mask, Floats]:
        return self.sigma == 0, self.mu

    def _lost(self) -> Floats:
        """The normal probability that is cut off: below for a positive nu, else above."""
        return special.ndtr(-1 / shared(self.sigma * np.abs(self.nu)))

    def _cut(self) -> tuple[Floats, Floats]:
        """The normal probability that is cut off below, and that which is kept."""
        lost = self._lost()
        return np.where(self.nu > 0, lost, 0) if lost.any() else lost, 1 - lost

    def _z(self, y: Floats) -> Floats:
        return special.boxcox(np.maximum(y, 0) / self.mu, self.nu) / self.sigma

    def _quantile(self, p: Floats) -> Floats:
        below, kept = self._cut()
        scaled = self.sigma * special.ndtri(below + p * kept)
        ratio = special.inv_boxcox(scaled, self.nu)
        at_end = (p == 0) | (p == 1) | (scaled * self.nu <= -1)
        return self.mu * overwrite(ratio, at_end, lambda: np.where(p < 0.5, 0, np.inf))

    def _cdf(self, y: Floats) -> Floats:
        below, kept = self._cut()
        return np.where(y > 0, np.clip((special.ndtr(self._z(y)) - below) / kept, 0, 1), 0)

    def _survival(self, y: Floats) -> Floats:
        above = np.where(self.nu < 0, self._lost(), 0)
        return (special.ndtr(-self._z(y)) - above) / (1 - self._lost())

    def _logpdf(self, y: Floats) -> Floats:
        jacobian = self.nu * np.log(y / self.mu) - np.log(y * self.sigma * self._cut()[1])
        return np.where(y > 0, jacobian - 0.5 * self._z(y) ** 2 - LOG_ROOT_TWO_PI, -np.inf)

    def _mean(self) -> Floats:
        return self.mu * self._relative_moment(1)

    def _var(self) -> Floats:
        return self.mu**2 * self._relative_moment(2)

    def _relative_moment(self, order: int) -> Floats:
        moment = interpolated(partial(_moment, order), self.sigma, self.nu)
        return overwrite(moment, self.sigma == 0, lambda: float(order == 1))

    def _crps(self, y: Floats) -> Floats:
        """The score at mu, which many rows can interpolate, and its change from there to `y`."""
        ratio, nu = y / self.mu, np.where(self.nu == 0, 1e-100, self.nu)
        log_ratio = np.log(ratio)
        between = _partial_mean(self.sigma, nu, log_ratio) / (1 - self._lost())
        at_mu = interpolated(_relative_crps, self.sigma, self.nu)
        scores = at_mu + (ratio - 1) * (2 * self._cdf(y) - 1) - 2 * between
        # Within these bounds the few nodes of `_partial_mean` give 12 digits.
        far = ~((np.abs(self._z(y)) < 4) & (np.abs(log_ratio) * (1 + np.abs(nu)) < 2))
        far &= ~np.isnan(ratio)
        if far.any():
            columns = np.broadcast_arrays(self.sigma, self.nu, ratio)
            scores[far] = in_pieces(_relative_crps, *(column[far] for column in columns))
        return self.mu * scores


def _moment(order: int, sigma: Floats, nu: Floats) -> Floats:
    """The mean or the variance for a mu of 1, by quadrature over the quantiles.

    A negative `nu` gives a power tail, under which moments of order -nu and above are infinite.
    That is reported where the tail matters within the reach of the nodes, about 1e-14.
    """
    # The nodes count from the end that is cut off, where quantiles need all their digits.
    lost = special.ndtr(-1 / (sigma * np.abs(nu)))
    scaled = np.copysign(sigma, nu) * special.ndtri(lost + NODES * (1 - lost))
    values = special.inv_boxcox(scaled, nu)
    values = overwrite(values, scaled * nu <= -1, lambda: np.where(nu > 0, 0, np.inf))
    if order == 2:
        values = (values - (WEIGHTS * values).sum(axis=0)) ** 2
    terms = WEIGHTS * values
    total = terms.sum(axis=0)
    diverges = (nu < 0) & (nu >= -order) & ~(terms[0] <= 1e-3 * total)
    return np.where(diverges, np.inf, total)


def _relative_crps(sigma: Floats, nu: Floats, ratio: Floats | float = 1.0) -> Floats:
    """The score of `ratio` for a mu of 1, by quadrature over the quantiles.

    Like the mean, it is infinite where a power tail that is heavy enough comes within reach.
    """
    standard, share = BoxCoxNormal(1, sigma, nu), 1e-14
    scores = Distribution._crps(standard, np.atleast_2d(ratio))[0]
    tail = share**2 * standard._quantile(np.array([1 - share]))
    return np.where((nu < 0) & (nu >= -0.5) & (tail > 1e-6 * sigma), np.inf, scores)


def _partial_mean(sigma: Floats, nu: Floats, log_ratio: Floats) -> Floats:
    """The integral of (x - 1) f(x) from 1 to a ratio, for a mu of 1 and before any cutting off."""
    total, scale = np.zeros_like(log_ratio), -0.5 / (sigma * nu) ** 2
    for node, weight in zip(*_GAUSS, strict=True):
        log_x = (node + 1) / 2 * log_ratio
        power = nu * log_x
        total += weight * np.expm1(log_x) * np.exp(power + scale * np.expm1(power) ** 2)
    return total * log_ratio / (2 * sigma * np.sqrt(2 * np.pi))

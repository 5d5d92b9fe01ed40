"""Distributions on the whole line, and the beta between 0 and 1."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from ogive.data.columns import Floats, Mask
from ogive.distributions.base import (
    Parameter,
    Parametric,
    Shape,
    given_moments,
    overwrite,
    refuse,
    shared,
)
from ogive.distributions.special import (
    LOG_ROOT_TWO_PI,
    half_gamma_ratio,
    log_rising_excess,
    student_cdf,
)

# A gamma or beta with a shape this large is narrower than the gap between two doubles. It stands
# for a variance of 0, which an infinite shape could only express by losing the mean.
POINT_SHAPE = 2.0**130


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Parametric):
    """The normal distribution with mean `mu` and standard deviation `sigma`.

    >>> Normal(0, [1, 2]).quantile(0.975).round(2)
    array([1.96, 3.92])
    """

    mu: Parameter
    sigma: Parameter

    @classmethod
    def from_moments(cls, mean: ArrayLike, var: ArrayLike) -> Self:
        """The normal distribution with this mean and variance."""
        mean, var = given_moments(mean, var)
        return cls(mean, np.sqrt(var))

    def _check(self) -> None:
        refuse(self.sigma < 0, "A standard deviation cannot be negative", sigma=self.sigma)

    def _mean(self) -> Floats:
        return self.mu

    def _var(self) -> Floats:
        return self.sigma**2

    def _point_masses(self) -> tuple[Mask, Floats]:
        return self.sigma == 0, self.mu

    def _quantile(self, p: Floats) -> Floats:
        return self.mu + self.sigma * special.ndtri(p)

    def _cdf(self, y: Floats) -> Floats:
        return special.ndtr(self._z_score(y))

    def _z_score(self, y: Floats) -> Floats:
        return (y - self.mu) / self.sigma

    def _logpdf(self, y: Floats) -> Floats:
        return -0.5 * self._z_score(y) ** 2 - np.log(self.sigma) - LOG_ROOT_TWO_PI

    def _crps(self, y: Floats) -> Floats:
        z = self._z_score(y)
        distance = z * special.erf(z / np.sqrt(2)) + 2 * np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)
        return self.sigma * (distance - 1 / np.sqrt(np.pi))


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(Parametric):
    """`mu + sigma * T`, where T has Student's distribution on `nu` degrees of freedom.

    `sigma` is a scale, smaller than the standard deviation. An infinite `nu` gives the normal.

    >>> StudentT(0, 1, [5, float("inf")]).quantile(0.975).round(2)
    array([2.57, 1.96])
    """

    mu: Parameter
    sigma: Parameter
    nu: Parameter

    def _check(self) -> None:
        refuse(self.sigma < 0, "A scale cannot be negative", sigma=self.sigma)
        refuse(self.nu <= 0, "Degrees of freedom must be positive", nu=self.nu)

    def _mean(self) -> Floats:
        return np.where((self.nu > 1) | (self.sigma == 0), self.mu, np.nan)

    def _var(self) -> Floats:
        inflation = np.select([self.nu > 2, self.nu > 1], [1 / (1 - 2 / self.nu), np.inf], np.nan)
        return np.where(self.sigma == 0, 0, self.sigma**2 * inflation)

    def _point_masses(self) -> tuple[Mask, Floats]:
        return self.sigma == 0, self.mu

    def _quantile(self, p: Floats) -> Floats:
        nu = shared(self.nu)
        is_normal = (p == 0) | (p == 1) | np.isinf(nu)
        t = overwrite(special.stdtrit(nu, p), is_normal, lambda: special.ndtri(p))
        return self.mu + self.sigma * t

    def _cdf(self, y: Floats) -> Floats:
        return student_cdf((y - self.mu) / self.sigma, shared(self.nu))

    def _survival(self, y: Floats) -> Floats:
        return student_cdf((self.mu - y) / self.sigma, shared(self.nu))

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        return self.mu + self.sigma * rng.standard_t(np.minimum(self.nu, POINT_SHAPE), shape)

    def _logpdf(self, y: Floats) -> Floats:
        nu, square = shared(self.nu), ((y - self.mu) / self.sigma) ** 2
        kernel = overwrite((nu + 1) * np.log1p(square / nu), np.isinf(nu), lambda: square)
        return log_rising_excess(nu / 2, 0.5) - LOG_ROOT_TWO_PI - 0.5 * kernel - np.log(self.sigma)

    def _crps(self, y: Floats) -> Floats:
        # The formula is 0 / 0 at nu = 1, but continuous there.
        nu = shared(np.where(np.abs(self.nu - 1) < 1e-8, 1 + 1e-8, self.nu))
        z = (y - self.mu) / self.sigma
        decay = overwrite((nu - 1) * np.log1p(z * z / nu), np.isinf(nu), lambda: z * z)
        peak = half_gamma_ratio(nu / 2) / np.sqrt(2 * np.pi)
        spread = peak * np.sqrt(np.pi / (1 - 0.5 / nu)) / half_gamma_ratio(nu - 0.5)
        score = z * (2 * self._cdf(y) - 1) + 2 * peak * (np.exp(-decay / 2) - spread) / (1 - 1 / nu)
        return self.sigma * np.where(nu > 0.5, score, np.inf)


@dataclass(frozen=True, eq=False, repr=False)
class Beta(Parametric):
    """The beta distribution, with the parameters of R's `dbeta`.

    >>> Beta.from_moments(0.2, 0.01)
    <Beta, 1 row: shape1=3, shape2=12>
    """

    shape1: Parameter
    shape2: Parameter
    _costs: ClassVar = {"cdf": 32, "z_score": 32, "crps": 16, "quantile": 128}

    @classmethod
    def from_moments(cls, mean: ArrayLike, var: ArrayLike) -> Self:
        """The beta distribution with this mean and variance."""
        mean, var = given_moments(mean, var)
        rule = "The mean of a beta distribution lies between 0 and 1"
        refuse(mean > 1, rule, "If these are percentages, divide them by 100.", mean=mean)
        refuse(mean < 0, rule, "Use a model that keeps the mean positive.", mean=mean)
        limit = mean * (1 - mean)
        refuse(
            (var >= limit) & (var > 0),
            "The variance is too large: that of a beta distribution is below mean * (1 - mean)",
            "Check that it is the variance of proportions, not of percentages, or use another "
            "distribution.",
            mean=mean,
            var=var,
        )
        with np.errstate(all="ignore"):
            total = np.where(var == 0, POINT_SHAPE, limit / var - 1)
        return cls(mean * total, (1 - mean) * total)

    def _check(self) -> None:
        a, b = self.shape1, self.shape2
        wrong = (a < 0) | (b < 0) | (a + b == 0) | np.isinf(a + b)
        refuse(wrong, "Shapes must be positive and finite", shape1=a, shape2=b)

    def _mean(self) -> Floats:
        return self.shape1 / (self.shape1 + self.shape2)

    def _var(self) -> Floats:
        total = self.shape1 + self.shape2
        var = (self.shape1 / total) * (self.shape2 / total) / (total + 1)
        return np.where(total > POINT_SHAPE / 2, 0, var)

    def _spread_shapes(self) -> tuple[Floats, Floats]:
        """The shapes, without those of point masses, on which SciPy's iterations would stall."""
        return np.where(self._var() == 0, np.nan, self.shape1), self.shape2

    def _quantile(self, p: Floats) -> Floats:
        return special.betaincinv(*self._spread_shapes(), p)

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        return rng.beta(self.shape1, self.shape2, shape)

    def _cdf(self, y: Floats) -> Floats:
        return special.betainc(*self._spread_shapes(), np.clip(y, 0, 1))

    def _survival(self, y: Floats) -> Floats:
        return special.betainc(*self._spread_shapes()[::-1], np.clip(1 - y, 0, 1))

    def _logpdf(self, y: Floats) -> Floats:
        a, b = self.shape1, self.shape2
        inside = special.xlogy(a - 1, y) + special.xlog1py(b - 1, -y) - special.betaln(a, b)
        return np.where((y < 0) | (y > 1), -np.inf, inside)

    def _crps(self, y: Floats) -> Floats:
        a, b, inside = self.shape1, self.shape2, np.clip(y, 0, 1)
        log_kernel = special.xlogy(a, inside) + special.xlog1py(b, -inside) - special.betaln(a, b)
        distance = (y - self._mean()) * (2 * self._cdf(y) - 1) + 2 * np.exp(log_kernel) / (a + b)
        ratios = half_gamma_ratio(a) * half_gamma_ratio(b) / half_gamma_ratio(a + b)
        return distance - ratios * np.sqrt(a * b / (np.pi * (a + b) ** 3))

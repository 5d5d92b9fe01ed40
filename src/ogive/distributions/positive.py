"""Continuous distributions of positive amounts."""

from dataclasses import dataclass
from typing import Self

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
from ogive.distributions.continuous import POINT_SHAPE
from ogive.distributions.special import (
    LOG_ROOT_TWO_PI,
    half_gamma_ratio,
    interpolated,
    log_gamma_kernel,
)


def _mean_and_relative_var(mean: ArrayLike, var: ArrayLike, kind: str) -> tuple[Floats, Floats]:
    """The mean, and the variance over its square, which is 0 for a point mass."""
    mean, var = given_moments(mean, var)
    refuse(
        (mean < 0) | ((mean == 0) & (var > 0)),
        f"The mean of {kind} distribution is positive",
        "Use a model that keeps the mean positive, or the normal distribution.",
        mean=mean,
    )
    with np.errstate(all="ignore"):
        return mean, np.where(var == 0, 0, var / mean / mean)


@dataclass(frozen=True, eq=False, repr=False)
class LogNormal(Parametric):
    """The distribution whose logarithm is normal, with the parameters of R's `dlnorm`.

    >>> LogNormal(0, 1).quantile(0.5)
    array([1.])
    """

    meanlog: Parameter
    sdlog: Parameter

    @classmethod
    def from_moments(cls, mean: ArrayLike, var: ArrayLike) -> Self:
        """The log-normal distribution with this mean and variance."""
        mean, relative = _mean_and_relative_var(mean, var, "a log-normal")
        varlog = np.log1p(relative)
        with np.errstate(divide="ignore"):
            return cls(np.log(mean) - varlog / 2, np.sqrt(varlog))

    def _check(self) -> None:
        refuse(self.sdlog < 0, "A standard deviation cannot be negative", sdlog=self.sdlog)

    def _mean(self) -> Floats:
        return np.exp(self.meanlog + self.sdlog**2 / 2)

    def _var(self) -> Floats:
        return self._mean() ** 2 * np.expm1(self.sdlog**2)

    def _point_masses(self) -> tuple[Mask, Floats]:
        return (self.sdlog == 0) | np.isinf(self.meanlog), np.exp(self.meanlog)

    def _z_score(self, y: Floats) -> Floats:
        return (np.log(np.maximum(y, 0)) - self.meanlog) / self.sdlog

    def _quantile(self, p: Floats) -> Floats:
        return np.exp(self.meanlog + self.sdlog * special.ndtri(p))

    def _cdf(self, y: Floats) -> Floats:
        return special.ndtr(self._z_score(y))

    def _logpdf(self, y: Floats) -> Floats:
        inside = -0.5 * self._z_score(y) ** 2 - np.log(self.sdlog * y) - LOG_ROOT_TWO_PI
        return np.where(y > 0, inside, -np.inf)

    def _crps(self, y: Floats) -> Floats:
        z = self._z_score(y)
        shares = special.ndtr(z - self.sdlog) - special.ndtr(-self.sdlog / np.sqrt(2))
        return y * special.erf(z / np.sqrt(2)) - 2 * self._mean() * shares


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(Parametric):
    """The gamma distribution, with the parameters of R's `dgamma`: its mean is shape / rate.

    >>> Gamma.from_moments(10, 25)
    <Gamma, 1 row: shape=4, rate=0.4>
    """

    shape: Parameter
    rate: Parameter

    @classmethod
    def from_moments(cls, mean: ArrayLike, var: ArrayLike) -> Self:
        """The gamma distribution with this mean and variance."""
        mean, relative = _mean_and_relative_var(mean, var, "a gamma")
        with np.errstate(all="ignore"):
            shape = np.minimum(1 / relative, POINT_SHAPE)
            return cls(shape, shape / mean)

    def _check(self) -> None:
        wrong = (self.shape < 0) | np.isinf(self.shape)
        refuse(wrong, "The shape must be positive and finite", shape=self.shape)
        refuse(self.rate < 0, "The rate must be positive", rate=self.rate)

    def _mean(self) -> Floats:
        return self.shape / self.rate

    def _var(self) -> Floats:
        return np.where(self.shape >= POINT_SHAPE, 0, self._mean() / self.rate)

    def _quantile(self, p: Floats) -> Floats:
        return special.gammaincinv(shared(self.shape), p) / self.rate

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        return rng.standard_gamma(self.shape, shape) / self.rate

    def _cdf(self, y: Floats) -> Floats:
        return special.gammainc(self.shape, np.maximum(y, 0) * self.rate)

    def _survival(self, y: Floats) -> Floats:
        return special.gammaincc(self.shape, np.maximum(y, 0) * self.rate)

    def _logpdf(self, y: Floats) -> Floats:
        inside = log_gamma_kernel(shared(self.shape), y / self._mean()) - np.log(y)
        at_zero = special.xlogy(self.shape - 1, 0) + np.log(self.rate)
        return overwrite(inside, y <= 0, lambda: np.where(y == 0, at_zero, -np.inf))

    def _crps(self, y: Floats) -> Floats:
        shape, mean = shared(self.shape), self._mean()
        kernel = np.exp(log_gamma_kernel(shape, np.maximum(y, 0) / mean))
        spread = half_gamma_ratio(shape) * np.sqrt(shape / np.pi)
        return (y - mean) * (2 * self._cdf(y) - 1) + (2 * kernel - spread) / self.rate


@dataclass(frozen=True, eq=False, repr=False)
class InverseGaussian(Parametric):
    """The inverse Gaussian with mean `mu` and variance `mu**3 / shape`.

    >>> InverseGaussian(2, 4).var()
    array([2.])
    """

    mu: Parameter
    shape: Parameter

    @classmethod
    def from_moments(cls, mean: ArrayLike, var: ArrayLike) -> Self:
        """The inverse Gaussian distribution with this mean and variance."""
        mean, relative = _mean_and_relative_var(mean, var, "an inverse Gaussian")
        with np.errstate(all="ignore"):
            return cls(mean, np.where(relative == 0, np.inf, mean / relative))

    def _check(self) -> None:
        refuse(self.mu < 0, "The mean must be positive", mu=self.mu)
        refuse(self.shape <= 0, "The shape must be positive", shape=self.shape)

    def _mean(self) -> Floats:
        return self.mu

    def _var(self) -> Floats:
        return self.mu**2 * (self.mu / self.shape)

    def _quantile(self, p: Floats) -> Floats:
        p, precision = np.broadcast_arrays(p, self.shape / self.mu)
        log_ratio = _inverse_gaussian_log_quantile(p.ravel(), precision.ravel())
        return self.mu * np.exp(log_ratio.reshape(p.shape))

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        """One of the two values that give a drawn chi-square (Michael, Schucany and Haas, 1976)."""
        half = rng.standard_normal(shape) ** 2 * self.mu / (2 * self.shape)
        larger = 1 + half + np.sqrt(half * (half + 2))
        return self.mu * np.where(rng.random(shape) * (1 + larger) < 1, larger, 1 / larger)

    def _terms(self, y: Floats) -> tuple[Floats, Floats]:
        """z and m, where the cdf is Phi(z) + m."""
        root, ratio = np.sqrt(self.shape / np.maximum(y, 0)), y / self.mu
        z = root * (ratio - 1)
        return z, special.erfcx(root * (ratio + 1) / np.sqrt(2)) * np.exp(-z * z / 2) / 2

    def _cdf(self, y: Floats) -> Floats:
        z, mirrored = self._terms(y)
        return np.where(y > 0, special.ndtr(z) + mirrored, 0)

    def _survival(self, y: Floats) -> Floats:
        z, mirrored = self._terms(y)
        return special.ndtr(-z) - mirrored

    def _logpdf(self, y: Floats) -> Floats:
        square = self.shape / y * (y / self.mu - 1) ** 2
        inside = 0.5 * (np.log(self.shape) - 3 * np.log(y) - square) - LOG_ROOT_TWO_PI
        return np.where(y > 0, inside, -np.inf)

    def _crps(self, y: Floats) -> Floats:
        z, mirrored = (
            np.where(y > 0, t, end) for t, end in zip(self._terms(y), (-np.inf, 0), strict=True)
        )
        distance = (y - self.mu) * special.erf(z / np.sqrt(2)) + 2 * (y + self.mu) * mirrored
        return distance - self.mu * interpolated(_inverse_gaussian_gini, self.shape / self.mu)


def _inverse_gaussian_gini(precision: Floats) -> Floats:
    """E|X - X'| / (2 mu), by the trapezoid rule on an integral of the characteristic function."""
    step = np.minimum(2 * np.arcsinh(3 / np.sqrt(precision)), 36) / 128
    squares = np.sinh((np.arange(128)[:, None] + 0.5) * step / 2) ** 2
    return 2 / np.pi * step * (np.exp(-4 * precision * squares) / (1 + 2 * squares)).sum(axis=0)


def _inverse_gaussian_log_quantile(p: Floats, precision: Floats) -> Floats:
    """log(quantile / mean), by Newton's method on the logarithm of the nearer tail.

    The density of log y is log-concave, so its tails are too, and the steps cannot cycle.
    """
    side = np.where(p > 0.5, -1.0, 1.0)
    target = np.log(np.minimum(p, 1 - p))
    # The quantile of the first of the cdf's two terms, which lies just above the answer.
    result = 2 * np.arcsinh(special.ndtri(p) / (2 * np.sqrt(precision)))
    todo = np.flatnonzero(np.isfinite(result) & np.isfinite(precision))
    for _ in range(100):
        if not todo.size:
            break
        half, root, sign = result[todo] / 2, np.sqrt(2 * precision[todo]), side[todo]
        below, above = root * np.sinh(half), root * np.cosh(half)
        scaled_tail = (special.erfcx(-sign * below) + sign * special.erfcx(above)) / 2
        slope = sign * root * np.exp(-half) / (2 * np.sqrt(np.pi) * scaled_tail)
        step = (np.log(scaled_tail) - below**2 - target[todo]) / slope
        result[todo] -= step
        todo = todo[np.abs(step) * np.maximum(root, 1) > 1e-8]
    return result

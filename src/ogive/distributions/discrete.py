"""Distributions of counts, and of proportions of trials."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ogive.data.columns import Floats, Integers
from ogive.distributions.base import (
    PIECE,
    Parameter,
    Parametric,
    given_moments,
    overwrite,
    refuse,
    shared,
)
from ogive.distributions.special import log_gamma_kernel, log_rising_excess, stirling_error

# A cdf that falls short of p by rounding alone has reached it.
_REACHED = 1 - 16 * np.finfo(float).eps

# A trapezoid rule over (0, inf), for integrands that change around 1 and then fall as 1 / u^2.
_STEPS = np.arange(-10.6, 10.7, 0.2)[:, None]
_RAY_NODES = np.exp(4 * np.sinh(_STEPS / 4))
_RAY_WEIGHTS = 0.2 * np.cosh(_STEPS / 4) * _RAY_NODES


def _snap(values: Floats) -> Floats:
    """Round values that are whole but for rounding, such as 0.29 * 100."""
    whole = np.rint(values)
    return np.where(np.abs(values - whole) <= 1e-7 + 1e-15 * np.abs(whole), whole, values)


class _Counts(Parametric):
    """A distribution on the whole numbers from 0, reported as they are or over a divisor."""

    discrete = True
    _crps_cost = len(_RAY_NODES)

    @abstractmethod
    def _count_moments(self) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def _count_cdf(self, k: Floats) -> Floats: ...

    @abstractmethod
    def _count_logpdf(self, k: Floats) -> Floats: ...

    @abstractmethod
    def _count_quantile(self, p: Floats) -> Floats: ...

    @abstractmethod
    def _count_crps(self, y: Floats) -> Floats: ...

    def _largest(self) -> Floats | float:
        return np.inf

    def _divisor(self) -> Floats | float:
        return 1.0

    def _mean(self) -> Floats:
        return self._count_moments()[0] / self._divisor()

    def _var(self) -> Floats:
        return self._count_moments()[1] / self._divisor() ** 2

    def _quantile(self, p: Floats) -> Floats:
        counts = overwrite(self._count_quantile(p * _REACHED), p == 1, self._largest)
        return overwrite(counts, p == 0, lambda: 0) / self._divisor()

    def _cdf_anywhere(self, k: Floats) -> Floats:
        inside = self._count_cdf(np.clip(k, 0, self._largest()))
        return np.where(k < 0, 0, np.where(k >= self._largest(), 1, inside))

    def _logpdf_anywhere(self, k: Floats) -> Floats:
        possible = (k >= 0) & (k <= self._largest()) & (k == np.floor(k))
        return np.where(possible, self._count_logpdf(np.where(possible, k, 0)), -np.inf)

    def _cdf(self, y: Floats) -> Floats:
        return self._cdf_anywhere(np.floor(_snap(y * self._divisor())))

    def _logpdf(self, y: Floats) -> Floats:
        return self._logpdf_anywhere(_snap(y * self._divisor()))

    def _crps(self, y: Floats) -> Floats:
        return self._count_crps(y * self._divisor()) / self._divisor()


class _Katz(_Counts):
    """The binomial, Poisson and negative binomial, whose variance is mean * (1 + excess).

    The excess is negative, 0 and positive in turn, and formulas in it serve all three (Katz, 1965).
    """

    @abstractmethod
    def _excess(self) -> Floats: ...

    def _count_quantile(self, p: Floats) -> Floats:
        mean, var = self._count_moments()
        z = special.ndtri(p)
        guess = mean + np.sqrt(var) * z + (1 + 2 * self._excess()) * (z * z - 1) / 6
        guess = np.clip(np.rint(np.where(var > 0, guess, np.nan)), 0, self._largest())
        rows = np.broadcast_to(np.arange(len(self)), guess.shape).ravel()
        targets = np.broadcast_to(p, guess.shape).ravel()
        return self._search(guess.ravel(), rows, targets).reshape(guess.shape)

    def _search(self, guess: Floats, rows: Integers, p: Floats) -> Floats:
        """The least count whose cdf reaches p: doubling strides from a guess, then bisection."""
        short, enough = np.full(len(p), -1.0), np.full(len(p), np.inf)
        todo = np.flatnonzero(np.isfinite(guess))
        trial, stride = guess[todo], 1.0
        while todo.size:
            reached = ~(self._take(rows[todo])._cdf_anywhere(trial) < p[todo])
            low = short[todo] = np.where(reached, short[todo], trial)
            high = enough[todo] = np.where(reached, trial, enough[todo])
            middle = np.floor((low + high) / 2)
            up, down = np.minimum(low + stride, middle), np.maximum(high - stride, middle)
            unsettled = (middle > low) & ((middle < high) | np.isinf(high)) & np.isfinite(up)
            todo, trial = todo[unsettled], np.where(reached, down, up)[unsettled]
            stride *= 2
        return np.abs(enough)  # a guess can have been rounded to -0

    def _count_crps(self, y: Floats) -> Floats:
        """E|X - y| - E|X - X'| / 2, the second as an integral of the characteristic function."""
        (mean, var), excess, k = self._count_moments(), self._excess(), np.floor(y)
        shortfall = (mean + excess * k) * np.exp(self._logpdf_anywhere(k))
        distance = (y - mean) * (2 * self._cdf_anywhere(k) - 1) + 2 * shortfall
        scale = np.sqrt(1 + 4 * var + 4 * excess**2)
        sines = 4 * (1 + excess) / (1 + (scale * _RAY_NODES) ** 2)
        decay = overwrite(np.log1p(excess * sines) / excess, excess == 0, lambda: sines)
        return distance + scale * (_RAY_WEIGHTS * np.expm1(-mean * decay)).sum(axis=0) / (2 * np.pi)


def _poisson_logpdf(k: Floats, mu: Floats) -> Floats:
    return np.where(k == 0, -mu, log_gamma_kernel(k, mu / k) - np.log(k))


def negative_binomial_logpdf(k: Floats, mu: Floats, theta: Floats) -> Floats:
    """For a finite theta: a Poisson probability and a correction, so nothing large cancels."""
    growth = (theta + k) / (theta + mu)
    correction = stirling_error(theta + k) - stirling_error(theta) - 0.5 * np.log1p(k / theta)
    return _poisson_logpdf(k, mu * growth) + theta * (np.log(growth) - (growth - 1)) + correction


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(_Katz):
    """The Poisson distribution with mean `mu`.

    >>> Poisson([1, 10]).quantile(0.75)
    array([ 2., 12.])
    """

    mu: Parameter

    def _check(self) -> None:
        refuse(self.mu < 0, "The mean of a count cannot be negative", mu=self.mu)

    def _count_moments(self) -> tuple[Floats, Floats]:
        return self.mu, self.mu

    def _excess(self) -> Floats:
        return np.zeros(1)

    def _count_cdf(self, k: Floats) -> Floats:
        return special.gammaincc(k + 1, self.mu)

    def _count_logpdf(self, k: Floats) -> Floats:
        return _poisson_logpdf(k, self.mu)


@dataclass(frozen=True, eq=False, repr=False)
class NegativeBinomial(_Katz):
    """Counts with mean `mu` and variance `mu + mu**2 / theta`: R's `dnbinom(mu=, size=theta)`.

    An infinite `theta` gives the Poisson.

    >>> NegativeBinomial.from_moments(4, 12)
    <NegativeBinomial, 1 row: mu=4, theta=2>
    """

    mu: Parameter
    theta: Parameter

    @classmethod
    def from_moments(cls, mean: ArrayLike, var: ArrayLike) -> Self:
        """The negative binomial distribution with this mean and variance."""
        mean, var = given_moments(mean, var)
        refuse(
            (mean < 0) | ((mean == 0) & (var > 0)),
            "The mean of a negative binomial distribution is positive",
            "Use a model that keeps the mean positive.",
            mean=mean,
        )
        refuse(
            var < mean,
            "The variance of a negative binomial distribution cannot be below its mean",
            "These counts are underdispersed: use the gamma or the normal distribution.",
            mean=mean,
            var=var,
        )
        with np.errstate(all="ignore"):
            return cls(mean, np.where(var == mean, np.inf, mean**2 / (var - mean)))

    def _check(self) -> None:
        refuse(self.mu < 0, "The mean of a count cannot be negative", mu=self.mu)
        refuse(self.theta <= 0, "theta must be positive", theta=self.theta)

    def _count_moments(self) -> tuple[Floats, Floats]:
        return self.mu, self.mu * (1 + self._excess())

    def _excess(self) -> Floats:
        return self.mu / self.theta

    def _count_cdf(self, k: Floats) -> Floats:
        excess = self._excess()
        cdf = special.betainc(self.theta, k + 1, 1 / (1 + excess))
        # Close to the Poisson, 1 / (1 + excess) has lost the digits that matter.
        cdf = overwrite(
            cdf, excess < 1e-3, lambda: special.betaincc(k + 1, self.theta, excess / (1 + excess))
        )
        return overwrite(cdf, excess == 0, lambda: special.gammaincc(k + 1, self.mu))

    def _count_logpdf(self, k: Floats) -> Floats:
        theta = shared(self.theta)
        logpdf = negative_binomial_logpdf(k, self.mu, theta)
        return overwrite(logpdf, np.isinf(theta), lambda: _poisson_logpdf(k, self.mu))


class _Trials(_Counts):
    """Successes in `size` trials, as a count or as a proportion."""

    size: Parameter
    prob: Parameter
    proportion: bool

    def _check(self) -> None:
        size = _snap(self.size)
        wrong = (size < 0) | (size > np.floor(size)) | np.isinf(size)
        refuse(wrong, "The number of trials must be a whole number from 0", size=size)
        wrong = (self.prob < 0) | (self.prob > 1)
        refuse(wrong, "Probabilities lie between 0 and 1", "Write 0.9 for 90%.", prob=self.prob)
        size.flags.writeable = False
        object.__setattr__(self, "size", size)

    @property
    def description(self) -> str:
        return super().description + " proportion" * self.proportion

    def _largest(self) -> Floats:
        return self.size

    def _divisor(self) -> Floats | float:
        return self.size if self.proportion else 1.0

    def _binomial_logpdf(self, k: Floats) -> Floats:
        n = self.size
        both = _poisson_logpdf(k, n * self.prob) + _poisson_logpdf(n - k, n * (1 - self.prob))
        return both - _poisson_logpdf(n, n)


@dataclass(frozen=True, eq=False, repr=False)
class Binomial(_Trials, _Katz):
    """Successes in `size` trials, as R's `dbinom`; with `proportion=True`, their share of them.

    >>> Binomial(20, 0.3).quantile(0.9), Binomial(20, 0.3, proportion=True).quantile(0.9)
    (array([9.]), array([0.45]))
    """

    size: Parameter
    prob: Parameter
    proportion: bool = field(default=False, kw_only=True)

    def _count_moments(self) -> tuple[Floats, Floats]:
        mean = self.size * self.prob
        return mean, mean * (1 - self.prob)

    def _excess(self) -> Floats:
        return -self.prob

    def _count_cdf(self, k: Floats) -> Floats:
        cdf = special.betainc(self.size - k, k + 1, 1 - self.prob)
        # With many trials and a small probability, 1 - prob has lost the digits that matter.
        rare = (self.prob < 1e-3) & (self.size > 1e3)
        return overwrite(cdf, rare, lambda: special.betaincc(k + 1, self.size - k, self.prob))

    def _count_logpdf(self, k: Floats) -> Floats:
        return self._binomial_logpdf(k)


@dataclass(frozen=True, eq=False, repr=False)
class BetaBinomial(_Trials):
    """Successes in `size` trials that have correlation `rho`, from 0 (binomial) to 1 (all or none).

    The variance is that of the binomial times `1 + (size - 1) * rho`.

    >>> BetaBinomial(11, 0.5, 0.1).var()
    array([5.5])
    """

    size: Parameter
    prob: Parameter
    rho: Parameter
    proportion: bool = field(default=False, kw_only=True)
    _crps_cost = 1

    def _check(self) -> None:
        super()._check()
        refuse((self.rho < 0) | (self.rho > 1), "rho lies between 0 and 1", rho=self.rho)

    def _count_moments(self) -> tuple[Floats, Floats]:
        mean = self.size * self.prob
        return mean, mean * (1 - self.prob) * (1 + (self.size - 1) * self.rho)

    def _count_logpdf(self, k: Floats) -> Floats:
        n, prob, total = self.size, self.prob, 1 / self.rho - 1
        logpdf = (
            self._binomial_logpdf(k)
            + log_rising_excess(prob * total, k)
            + log_rising_excess((1 - prob) * total, n - k)
            - log_rising_excess(total, n)
        )
        return overwrite(
            logpdf, total == 0, lambda: np.log((k == n) * prob + (k == 0) * (1 - prob))
        )

    def _walk(self, width: int) -> Iterator[tuple[Integers, Floats, Floats]]:
        """Slabs of the cdf, which has no closed form, below the largest count.

        Yields the rows that have counts left, and the counts and the cdf as counts x 1 x rows.
        """
        start, total = 0, np.zeros(len(self))
        log_next = self._count_logpdf(total)
        correlation = np.minimum(self.rho, 1 - 2**-53)
        while (rows := np.flatnonzero(self.size > start)).size:
            n, prob, rho = self.size[rows], self.prob[rows], correlation[rows]
            stop = min(start + max(1, PIECE // (width * len(n))), int(n.max()))
            k = np.arange(start, stop, dtype=float)[:, None]
            odds = (prob * (1 - rho) + k * rho) / ((1 - prob) * (1 - rho) + (n - k - 1) * rho)
            log_ratios = np.log(odds * (n - k) / (k + 1))
            following = log_next[rows] + log_ratios.cumsum(axis=0)
            cdf = total[rows] + np.exp(following - log_ratios).cumsum(axis=0)
            start, total[rows], log_next[rows] = stop, cdf[-1], following[-1]
            yield rows, k[:, None], np.where(k < n, cdf, 1)[:, None]

    def _count_cdf(self, k: Floats) -> Floats:
        result = np.zeros(k.shape)
        for rows, counts, cdf in self._walk(len(k)):
            result[:, rows] += (cdf * (counts == k[:, rows])).sum(axis=0)
        return np.minimum(result, 1)

    def _count_quantile(self, p: Floats) -> Floats:
        result = np.zeros((len(p), len(self)))
        p = np.broadcast_to(p, result.shape)
        for rows, _, cdf in self._walk(len(p)):
            result[:, rows] += (cdf < p[:, rows]).sum(axis=0)
        return result

    def _count_crps(self, y: Floats) -> Floats:
        inside = np.clip(y, 0, self.size)
        result = np.abs(y - inside)
        for rows, counts, cdf in self._walk(len(y)):
            below = np.clip(inside[:, rows] - counts, 0, 1)
            result[:, rows] += (below * cdf**2 + (1 - below) * (1 - cdf) ** 2).sum(axis=0)
        return result

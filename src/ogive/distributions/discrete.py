"""Distributions of counts, and of proportions of trials."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from ogive.data.columns import Floats, Integers
from ogive.distributions.base import (
    PIECE,
    Parameter,
    Shape,
    given_moments,
    overwrite,
    refuse,
    shared,
)
from ogive.distributions.counts import Counts, Katz, half_difference, snap
from ogive.distributions.special import (
    LOG_ROOT_TWO_PI,
    in_pieces,
    interpolated,
    log_rising_excess,
    stirling_error,
)


def _peak(k: Floats) -> Floats:
    """The log probability of k under the Poisson with mean k."""
    return np.where(k == 0, 0, -0.5 * np.log(k) - LOG_ROOT_TWO_PI - stirling_error(k))


with np.errstate(all="ignore"):
    _PEAKS = _peak(np.arange(1024.0))


def _poisson_logpdf(k: Floats, mu: Floats) -> Floats:
    """For whole numbers from 0."""
    peak = _PEAKS[k.astype(np.intp)] if k.max(initial=0) < len(_PEAKS) else _peak(k)
    ratio = mu / k
    return np.where(k == 0, -mu, peak + k * (np.log(ratio) - (ratio - 1)))


def _poisson_draws(rng: Generator, mu: Floats, shape: Shape) -> Floats:
    """Past the range of whole numbers, a draw is its mean to nine digits."""
    return np.where(mu < 1e18, rng.poisson(np.fmin(mu, 1e18), shape), mu)


def negative_binomial_logpdf(k: Floats, mu: Floats, theta: Floats) -> Floats:
    """For a finite theta: a Poisson probability and a correction, so nothing large cancels."""
    growth = (theta + k) / (theta + mu)
    correction = stirling_error(theta + k) - stirling_error(theta) - 0.5 * np.log1p(k / theta)
    return _poisson_logpdf(k, mu * growth) + theta * (np.log(growth) - (growth - 1)) + correction


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(Katz):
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

    def _half_difference(self) -> Floats:
        return self.mu * (special.i0e(2 * self.mu) + special.i1e(2 * self.mu))

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        return _poisson_draws(rng, self.mu, shape)


@dataclass(frozen=True, eq=False, repr=False)
class NegativeBinomial(Katz):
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

    def _half_difference(self) -> Floats:
        theta = shared(self.theta)
        if len(theta) > 1:
            return in_pieces(half_difference, self.mu, self._excess())
        return interpolated(lambda mu: half_difference(mu, mu / theta), self.mu)

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        theta = np.minimum(self.theta, 1e40)
        return _poisson_draws(rng, self.mu * (rng.standard_gamma(theta, shape) / theta), shape)


class _Trials(Counts):
    """Successes in `size` trials, as a count or as a proportion."""

    size: Parameter
    prob: Parameter
    proportion: bool

    def _check(self) -> None:
        size = snap(self.size)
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
        n = shared(self.size)
        if (n == 1).all():
            return np.where(k == 1, np.log(self.prob), np.log1p(-self.prob))
        both = _poisson_logpdf(k, n * self.prob) + _poisson_logpdf(n - k, n * (1 - self.prob))
        return both - _poisson_logpdf(n, n)

    def _draw_trials(self, rng: Generator, prob: Floats, shape: Shape) -> Floats:
        return rng.binomial(self.size.astype(np.int64), prob, shape) / self._divisor()


@dataclass(frozen=True, eq=False, repr=False)
class Binomial(_Trials, Katz):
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

    def _half_difference(self) -> Floats:
        most = np.fmax.reduce(self.size, initial=1)
        if most > 200:
            return in_pieces(half_difference, self.size * self.prob, self._excess())
        # The integrand is then a short sum of cosines, for which the midpoint rule is exact.
        count, spread = int(most + 1) // 2, self.prob * (1 - self.prob)
        sines = 4 * np.sin((np.arange(count) + 0.5) * np.pi / (2 * count)) ** 2
        terms = (np.expm1(self.size * np.log1p(-s * spread)) / s for s in sines)
        return -sum(terms, np.zeros(1)) / count

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        return self._draw_trials(rng, self.prob, shape)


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

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        total = np.clip(1 / self.rho - 1, 1e-40, 1e40)
        prob = rng.beta(self.prob * total, (1 - self.prob) * total, shape)
        return self._draw_trials(rng, prob, shape)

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

"""What the distributions of counts share: steps in the cdf, the search for quantiles, and CRPS."""

from abc import abstractmethod

import numpy as np
from scipy import special

from ogive.data.columns import Floats, Integers
from ogive.distributions.base import (
    Parametric,
    overwrite,
)

# A cdf that falls short of p by rounding alone has reached it.
_REACHED = 1 - 16 * np.finfo(float).eps

# A trapezoid rule over (0, inf), for integrands that change around 1 and then fall as 1 / u^2.
_STEPS = np.arange(-10.6, 10.7, 0.2)[:, None]
_RAY_NODES = np.exp(4 * np.sinh(_STEPS / 4))
_RAY_WEIGHTS = 0.2 * np.cosh(_STEPS / 4) * _RAY_NODES


def snap(values: Floats) -> Floats:
    """Round values that are whole but for rounding, such as 0.29 * 100."""
    whole = np.rint(values)
    return np.where(np.abs(values - whole) <= 1e-7 + 1e-15 * np.abs(whole), whole, values)


class Counts(Parametric):
    """A distribution on the whole numbers from 0, reported as they are or over a divisor."""

    discrete = True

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
        return self._cdf_anywhere(np.floor(snap(y * self._divisor())))

    def _logpdf(self, y: Floats) -> Floats:
        return self._logpdf_anywhere(snap(y * self._divisor()))

    def _crps(self, y: Floats) -> Floats:
        return self._count_crps(y * self._divisor()) / self._divisor()


class Katz(Counts):
    """The binomial, Poisson and negative binomial, whose variance is mean * (1 + excess).

    The excess is negative, 0 and positive in turn, and formulas in it serve all three (Katz, 1965).
    """

    @abstractmethod
    def _excess(self) -> Floats: ...

    @abstractmethod
    def _half_difference(self) -> Floats:
        """E|X - X'| / 2, for two independent counts."""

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
        mean, excess, k = self._count_moments()[0], self._excess(), np.floor(y)
        shortfall = (mean + excess * k) * np.exp(self._logpdf_anywhere(k))
        distance = (y - mean) * (2 * self._cdf_anywhere(k) - 1) + 2 * shortfall
        return distance - self._half_difference()


def half_difference(mean: Floats, excess: Floats) -> Floats:
    """`Katz._half_difference`, as an integral of the characteristic function."""
    scale = np.sqrt(1 + 4 * mean * (1 + excess) + 4 * excess**2)
    sines = 4 * (1 + excess) / (1 + (scale * _RAY_NODES) ** 2)
    decay = overwrite(np.log1p(excess * sines) / excess, excess == 0, lambda: sines)
    return -scale * (_RAY_WEIGHTS * np.expm1(-mean * decay)).sum(axis=0) / (2 * np.pi)

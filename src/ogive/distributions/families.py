"""The families of generalised linear models (McCullagh and Nelder, 1989)."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from ogive.data.columns import Floats
from ogive.distributions.links import LINKS, Link, Mean
from ogive.errors import OgiveError, did_you_mean, listing

_TINY = 1e-200  # stands in for zero inside a logarithm that is then multiplied by zero


class Terms(NamedTuple):
    """What each row adds to the deviance, and to its derivatives with respect to `eta`."""

    deviance: Floats
    score: Floats  # the first derivative of -deviance / 2
    information: Floats  # the second derivative of deviance / 2, or its expectation


@dataclass(frozen=True)
class Family(ABC):
    """How the variance of a response depends on its mean, together with a link.

    Deviances, derivatives and likelihoods take arrays of any shape, such as groups x rows.
    """

    link: Link

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # the first is the default
    fixed_dispersion: ClassVar[bool] = False
    has_likelihood: ClassVar[bool] = True
    mean_range: ClassVar[tuple[float, float]] = (0.0, math.inf)
    reaches_ends: ClassVar[bool] = False  # whether a response may lie at an end of `mean_range`

    @abstractmethod
    def variance(self, mean: Mean) -> Floats:
        """The variance of a response of weight 1, over the dispersion."""

    @abstractmethod
    def variance_slope(self, mean: Mean) -> Floats:
        """The derivative of `variance` with respect to the mean."""

    @abstractmethod
    def deviance(self, y: Floats, mean: Mean) -> Floats:
        """The deviance of each row, at weight 1."""

    @abstractmethod
    def log_likelihood(self, y: Floats, w: Floats, trials: Floats, dispersion: Any) -> Floats:
        """The log-likelihood of each row if its mean were its own response.

        `dispersion` is a number, or one for each row.
        """

    def residual(self, y: Floats, mean: Mean) -> Floats:
        """The response less the mean."""
        return y - mean.mu

    def first_guess(self, y: Floats, w: Floats | None, average: float) -> Floats:
        """A mean for each row that is near its response and inside the range of every link."""
        return y

    @property
    def is_canonical(self) -> bool:
        """Whether observed and expected information are the same."""
        return self.link.name == self.links[0]

    @cached_property
    def is_natural(self) -> bool:
        """Whether the slope of the mean is the variance itself."""
        return self.is_canonical and self.reaches_ends

    @cached_property
    def eta_range(self) -> tuple[float, float]:
        """The linear predictors that give a possible mean."""
        with np.errstate(divide="ignore"):
            low, high = sorted(self.link(np.array(self.mean_range)).tolist())
        return low, high

    def allows(self, eta: Floats) -> bool:
        """Whether every linear predictor gives a possible mean."""
        low, high = self.eta_range
        is_above = low == -math.inf or eta.min(initial=math.inf) > low
        return bool(is_above and (high == math.inf or eta.max(initial=-math.inf) < high))

    def pull(self, y: Floats) -> Floats:
        """-1 or 1 for a row that fits ever better as `eta` goes that way to infinity, or else 0."""
        if not self.reaches_ends:
            return np.zeros(len(y))
        falls, rises = map(math.isinf, self.eta_range)
        return 1.0 * (rises & (y >= self.mean_range[1])) - (falls & (y <= 0))

    def derivatives(
        self, y: Floats, eta: Floats, mean: Mean, observed: bool = False
    ) -> tuple[Floats, Floats]:
        """The score at weight 1, and the expected information or else the `observed` one."""
        if self.is_natural:
            return self.residual(y, mean), mean.slope
        ratio = mean.slope / self.variance(mean)
        score, information = self.residual(y, mean) * ratio, mean.slope * ratio
        if observed and not self.is_canonical:
            information -= score * (self.link.bend(eta, mean) - ratio * self.variance_slope(mean))
        return score, information

    def terms(self, y: Floats, eta: Floats, observed: bool = False) -> Terms:
        """The deviance at weight 1, together with `derivatives`."""
        mean = self.link.mean(eta)
        return Terms(self.deviance(y, mean), *self.derivatives(y, eta, mean, observed))

    def score(self, y: Floats, eta: Floats) -> Floats:
        """The score alone, for steps that need no more and can spare its last digits."""
        if self.is_natural:
            return y - self.link.inverse(eta)
        return self.derivatives(y, eta, self.link.mean(eta))[0]


class Gaussian(Family):
    name = "gaussian"
    links = ("identity", "log", "inverse")
    mean_range = (-math.inf, math.inf)
    eta_range = (-math.inf, math.inf)

    def variance(self, mean: Mean) -> Floats:
        return np.ones(1)

    def variance_slope(self, mean: Mean) -> Floats:
        return np.zeros(1)

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        return (y - mean.mu) ** 2

    def log_likelihood(self, y: Floats, w: Floats, trials: Floats, dispersion: Any) -> Floats:
        return np.log(w / (2 * np.pi * dispersion)) / 2

    def first_guess(self, y: Floats, w: Floats | None, average: float) -> Floats:
        return np.where(y > 0 if self.link.name == "log" else y != 0, y, abs(average) / 10 or 1)

    def pull(self, y: Floats) -> Floats:
        return np.where((y <= 0) & (self.link.name == "log"), -1.0, 0.0)


class Binomial(Family):
    """The response is a proportion, and the weight its number of trials."""

    name = "binomial"
    links = ("logit", "probit", "cauchit", "cloglog", "log", "identity")
    fixed_dispersion = True
    mean_range = (0.0, 1.0)
    reaches_ends = True

    def variance(self, mean: Mean) -> Floats:
        return mean.mu * mean.rest

    def variance_slope(self, mean: Mean) -> Floats:
        return mean.rest - mean.mu

    def residual(self, y: Floats, mean: Mean) -> Floats:
        return y * mean.rest - (1 - y) * mean.mu  # keeps its digits when the mean is nearly 1

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        failed = 1 - y
        if not np.vdot(y, failed):  # all are 0 or 1, and one logarithm will do
            return -2 * np.log(y * mean.mu + failed * mean.rest)
        return 2 * (_times_log_ratio(y, mean.mu) + _times_log_ratio(failed, mean.rest))

    def log_likelihood(self, y: Floats, w: Floats, trials: Floats, dispersion: Any) -> Floats:
        if not np.vdot(y, 1 - y):
            return np.zeros(y.shape)
        ways = -np.log1p(trials) - special.betaln(trials * y + 1, trials * (1 - y) + 1)
        return w * (ways / trials - special.entr(y) - special.entr(1 - y))

    def first_guess(self, y: Floats, w: Floats | None, average: float) -> Floats:
        trials = 1 if w is None else np.where(y * (1 - y) > 0, w, 1)
        return (trials * y + (average if 0 < average < 1 else 0.5)) / (trials + 1)


class Poisson(Family):
    name = "poisson"
    links = ("log", "identity", "sqrt")
    fixed_dispersion = True
    reaches_ends = True

    def variance(self, mean: Mean) -> Floats:
        return mean.mu

    def variance_slope(self, mean: Mean) -> Floats:
        return np.ones(1)

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        return 2 * (_times_log_ratio(y, mean.mu) - (y - mean.mu))

    def log_likelihood(self, y: Floats, w: Floats, trials: Floats, dispersion: Any) -> Floats:
        return -w * by_count(lambda k: special.entr(k) + k + special.gammaln(k + 1), y)

    def first_guess(self, y: Floats, w: Floats | None, average: float) -> Floats:
        return (y + (average or 1)) / 2


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    fixed_dispersion = has_likelihood = False


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    fixed_dispersion = has_likelihood = False


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Counts with variance mu + mu^2 / theta. A `theta` of NaN has yet to be estimated."""

    theta: float = math.nan

    name = "negative_binomial"
    is_canonical = False

    def variance(self, mean: Mean) -> Floats:
        return mean.mu * (1 + mean.mu / self.theta)

    def variance_slope(self, mean: Mean) -> Floats:
        return 1 + 2 * mean.mu / self.theta

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        if math.isinf(self.theta):
            return super().deviance(y, mean)
        shrunk = (y + self.theta) * np.log1p((y - mean.mu) / (mean.mu + self.theta))
        return 2 * (_times_log_ratio(y, mean.mu) - shrunk)

    def log_likelihood(self, y: Floats, w: Floats, trials: Floats, dispersion: Any) -> Floats:
        poisson = super().log_likelihood(y, w, trials, dispersion)
        if math.isinf(self.theta):
            return poisson
        from ogive.distributions.special import stirling_error

        theta = self.theta
        extra = by_count(lambda k: stirling_error(k + theta) - np.log1p(k / theta) / 2, y)
        return poisson + w * (extra - stirling_error(np.array([theta])))


class Gamma(Family):
    name = "gamma"
    links = ("inverse", "identity", "log", "sqrt")

    def variance(self, mean: Mean) -> Floats:
        return mean.mu**2

    def variance_slope(self, mean: Mean) -> Floats:
        return 2 * mean.mu

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        ratio = y / mean.mu
        return 2 * (ratio - 1 - np.log(ratio))

    def log_likelihood(self, y: Floats, w: Floats, trials: Floats, dispersion: Any) -> Floats:
        from ogive.distributions.special import log_gamma_kernel

        return w * (log_gamma_kernel(np.atleast_1d(1 / dispersion), np.ones(1)) - np.log(y))

    def first_guess(self, y: Floats, w: Floats | None, average: float) -> Floats:
        return (y + average) / 2  # a response near zero would otherwise outweigh all the others


class InverseGaussian(Gamma):
    name = "inverse_gaussian"
    links = ("1/mu^2", "inverse", "identity", "log")

    def variance(self, mean: Mean) -> Floats:
        return mean.mu**2 * mean.mu

    def variance_slope(self, mean: Mean) -> Floats:
        return 3 * mean.mu**2

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        return (y / mean.mu - 1) ** 2 / y

    def log_likelihood(self, y: Floats, w: Floats, trials: Floats, dispersion: Any) -> Floats:
        return -w * (np.log(2 * math.pi * dispersion) + 3 * np.log(y)) / 2


def by_count(function: Callable[[Floats], Floats], y: Floats) -> Floats:
    """`function(y)`, with rows on its last axis. Counts repeat, so each is worked out once."""
    top = y.max(initial=0)
    if top < y.size / 2 and ((counts := y.astype(np.intp)) == y).all():
        return function(np.arange(top + 1)).take(counts, axis=-1)
    return function(y)


def _times_log_ratio(y: Floats, mu: Floats) -> Floats:
    return y * np.log(y / mu + _TINY)


_KINDS = (Gaussian, Binomial, Poisson, Gamma, InverseGaussian)
FAMILIES: dict[str, type[Family]] = {
    kind.name: kind for kind in (*_KINDS, QuasiBinomial, QuasiPoisson, NegativeBinomial)
}
_SPELLINGS = {name.replace("_", ""): name for name in FAMILIES} | {
    "normal": "gaussian",
    "negbin": "negative_binomial",
    "nb": "negative_binomial",
}
_R_CALL = re.compile(r"""([\w. -]+)\(\s*(?:link\s*=\s*)?["']?([\w/^]*)["']?\s*\)\s*""")


def family_of(name: str, link: str | None = None) -> Family:
    """The family for a name in our spelling or R's, which may hold the link.

    >>> family_of("Gamma(link = 'log')")
    Gamma(link=<log link>)
    """
    if not isinstance(name, str):
        raise OgiveError(
            f"family= is a name such as 'binomial', not a {type(name).__name__}. It comes after "
            "the data: glm(formula, data, family)."
        )
    return _family(name, None if link is None else str(link))


@lru_cache(maxsize=64)
def _family(name: str, link: str | None) -> Family:
    if re.search(r"\(\s*(theta|[\d.]+\s*[,)])", name):
        raise OgiveError("theta cannot be fixed. family='negative_binomial' estimates it.")
    if call := _R_CALL.fullmatch(name):
        if call[2] and link not in (None, call[2]):
            raise OgiveError(f"family={name!r} and link={link!r} name different links. Give one.")
        name, link = call[1], call[2] or link
    key = re.sub(r"[_. -]", "", name.lower())
    if key in ("logistic", "logit", "probit", "cloglog"):
        remedy = "" if key.startswith("logi") else f", link='{key}'"
        raise OgiveError(f"family={name!r} names a link. Use family='binomial'{remedy}.")
    if key not in _SPELLINGS:
        raise OgiveError(f"family={name!r} is not known. {did_you_mean(name, FAMILIES)}")
    kind = FAMILIES[_SPELLINGS[key]]
    if link is not None and link not in kind.links:
        raise OgiveError(
            f"The {kind.name} family has no link {link!r}. Use one of {listing(kind.links)}."
        )
    return kind(LINKS[link or kind.links[0]])

"""Links: the functions that join a mean to a linear predictor, `eta`."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ogive.data.columns import Floats


class Mean(NamedTuple):
    """The mean at some `eta`, kept a hair inside its range so that logs and ratios are finite."""

    mu: Floats
    slope: Floats  # d mu / d eta
    complement: Floats | None = None  # 1 - mu, from links that can do better than subtracting

    @property
    def rest(self) -> Floats:
        """1 - mu."""
        return 1 - self.mu if self.complement is None else self.complement


class Link(ABC):
    """A link, under R's name for it."""

    name: str

    @abstractmethod
    def __call__(self, mu: Floats) -> Floats:
        """The linear predictor for a mean."""

    @abstractmethod
    def inverse(self, eta: Floats) -> Floats:
        """The mean for a linear predictor, which may be infinite."""

    @abstractmethod
    def mean(self, eta: Floats) -> Mean:
        """The mean together with its derivative."""

    @abstractmethod
    def bend(self, eta: Floats, mean: Mean) -> Floats:
        """The second derivative of the mean over the first."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)  # there is one of each, so that equal families compare equal

    def __repr__(self) -> str:
        return f"<{self.name} link>"


class Logit(Link):
    name = "logit"

    def __call__(self, mu: Floats) -> Floats:
        return np.log(mu / (1 - mu))

    def inverse(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-eta))  # twice as fast as SciPy's expit

    def mean(self, eta: Floats) -> Mean:
        odds = np.exp(eta.clip(-300, 300))
        rest = 1 / (1 + odds)
        mu = odds * rest
        return Mean(mu, mu * rest, rest)

    def bend(self, eta: Floats, mean: Mean) -> Floats:
        return mean.rest - mean.mu


class Probit(Link):
    name = "probit"

    def __call__(self, mu: Floats) -> Floats:
        return special.ndtri(mu)

    def inverse(self, eta: Floats) -> Floats:
        return special.ndtr(eta)

    def mean(self, eta: Floats) -> Mean:
        eta = eta.clip(-25, 25)
        density = np.exp(-0.5 * eta * eta) / math.sqrt(2 * math.pi)
        return _symmetric(eta, special.ndtr(-np.abs(eta)), density)

    def bend(self, eta: Floats, mean: Mean) -> Floats:
        return -eta.clip(-25, 25)


class Cauchit(Link):
    name = "cauchit"

    def __call__(self, mu: Floats) -> Floats:
        return np.where(mu * (1 - mu) > 0, np.tan(np.pi * (mu - 0.5)), special.logit(mu))

    def inverse(self, eta: Floats) -> Floats:
        return np.arctan2(1, -eta) / np.pi

    def mean(self, eta: Floats) -> Mean:
        eta = eta.clip(-1e50, 1e50)
        return _symmetric(eta, self.inverse(-np.abs(eta)), 1 / (np.pi * (1 + eta * eta)))

    def bend(self, eta: Floats, mean: Mean) -> Floats:
        return -2 * np.pi * eta * mean.slope


class ComplementaryLogLog(Link):
    name = "cloglog"

    def __call__(self, mu: Floats) -> Floats:
        return np.log(-np.log1p(-mu))

    def inverse(self, eta: Floats) -> Floats:
        return -np.expm1(-np.exp(np.minimum(eta, 5.7)))

    def mean(self, eta: Floats) -> Mean:
        hazard = np.exp(eta.clip(-300, 5.7))
        rest = np.exp(-hazard)
        return Mean(-np.expm1(-hazard), hazard * rest, rest)

    def bend(self, eta: Floats, mean: Mean) -> Floats:
        return 1 - mean.slope / mean.rest


class Log(Link):
    name = "log"

    def __call__(self, mu: Floats) -> Floats:
        return np.log(mu)

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def mean(self, eta: Floats) -> Mean:
        mu = np.exp(eta.clip(-200, 200))
        return Mean(mu, mu)

    def bend(self, eta: Floats, mean: Mean) -> Floats:
        return np.ones(1)


class Power(Link):
    """eta = mu ** power."""

    def __init__(self, name: str, power: float) -> None:
        self.name, self.power = name, power

    def __call__(self, mu: Floats) -> Floats:
        return mu**self.power

    def inverse(self, eta: Floats) -> Floats:
        return eta ** (1 / self.power)

    def mean(self, eta: Floats) -> Mean:
        return Mean(self.inverse(eta), eta ** (1 / self.power - 1) / self.power)

    def bend(self, eta: Floats, mean: Mean) -> Floats:
        return np.zeros(1) if self.power == 1 else (1 / self.power - 1) / eta


def _named(name: str) -> Link:
    return LINKS[name]


def _symmetric(eta: Floats, tail: Floats, density: Floats) -> Mean:
    """The mean for a symmetric distribution, from its smaller tail."""
    middle = 1 - 2 * tail
    return Mean(tail + middle * (eta > 0), density, tail + middle * (eta < 0))


_POWERS = {"identity": 1, "sqrt": 0.5, "inverse": -1, "1/mu^2": -2}
LINKS: dict[str, Link] = {
    link.name: link for link in (Logit(), Probit(), Cauchit(), ComplementaryLogLog(), Log())
} | {name: Power(name, power) for name, power in _POWERS.items()}

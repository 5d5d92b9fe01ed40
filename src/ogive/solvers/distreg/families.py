"""The families of distributional regression: links, starting values, ranges and limits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from ogive.data.columns import Floats, Mask
from ogive.distributions.base import Distribution
from ogive.distributions.box_cox import BoxCoxNormal
from ogive.distributions.continuous import Beta, Normal, StudentT
from ogive.distributions.discrete import NegativeBinomial
from ogive.distributions.positive import Gamma, LogNormal
from ogive.errors import OgiveError, did_you_mean
from ogive.solvers.distreg import likelihoods

PARAMETERS = ("mu", "sigma", "nu")
INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.positive,
    "log": np.exp,
    "logit": special.expit,
}
# A row that is within this of a limiting distribution, in log-likelihood, has reached it.
NEAR = 1e-8
# Such rows are left where they are, which can hold others a little short. In the end, these count.
NEARLY = 1e-5


class Support(NamedTuple):
    """The responses that a family can have."""

    holds: Callable[[Floats], Mask]
    text: str


class Limits(NamedTuple):
    """Where the likelihood levels off, so that its maximum can lie at an infinite predictor."""

    # For the response and the predictors: how far each row's log-likelihood is from its limit,
    # by the position of the parameter that then ceases to matter.
    gaps: Callable[..., dict[int, Floats]]
    meaning: dict[int, str]


class Family(NamedTuple):
    """What the solver and the model need to know of a distribution."""

    name: str
    code: str  # in gamlss
    links: tuple[str, ...]
    derivatives: Callable[..., likelihoods.Derivatives]
    distribution: Callable[..., Distribution]  # from the values of the parameters
    support: Support | None = None
    # The fit starts from least squares for this stand-in for the predictor of mu...
    transform: Callable[[Floats], Floats] = np.positive
    # ...and from constants for the others, given its residual spread and root mean square.
    start: Callable[[float, float], tuple[float, ...]] = lambda spread, size: (np.log(spread),)
    limits: Limits | None = None
    discrete: bool = False

    @property
    def parameters(self) -> tuple[str, ...]:
        return PARAMETERS[: len(self.links)]


def _beta(mu: Floats, sigma: Floats) -> Beta:
    total = likelihoods.beta_precision(1 / sigma - 1)
    return Beta(mu * total, (1 - mu) * total)


def _count_gaps(y: Floats, log_mu: Floats, log_sigma: Floats) -> dict[int, Floats]:
    """A row ends as a certain 0, through a small mu or a large sigma, or as a Poisson count."""
    mu, sigma = np.exp(log_mu), np.exp(np.clip(log_sigma, -100, 100))
    to_zero = np.where(y == 0, np.log1p(mu * sigma) / sigma, np.inf)
    return {0: to_zero, 1: np.minimum(to_zero, sigma * np.maximum(mu, y - 1))}


_POSITIVE = Support(lambda y: y > 0, "a positive response")

_FAMILIES = (
    Family("normal", "NO", ("identity", "log"), likelihoods.normal, Normal),
    Family(
        "student_t",
        "TF",
        ("identity", "log", "log"),
        likelihoods.student_t,
        StudentT,
        start=lambda spread, size: (np.log(0.8 * spread), np.log(6)),
        limits=Limits(
            lambda y, mu, log_sigma, log_nu: {2: np.exp(-log_nu)},
            {2: "nu is infinite, as the tails are no heavier than the normal's"},
        ),
    ),
    Family(
        "lognormal",
        "LOGNO",
        ("identity", "log"),
        likelihoods.log_normal,
        LogNormal,
        _POSITIVE,
        np.log,
    ),
    Family(
        "gamma",
        "GA",
        ("log", "log"),
        likelihoods.gamma,
        lambda mu, sigma: Gamma.from_moments(mu, (mu * sigma) ** 2),
        _POSITIVE,
        np.log,
    ),
    Family(
        "beta",
        "BE",
        ("logit", "logit"),
        likelihoods.beta,
        _beta,
        Support(
            lambda y: (y > 0) & (y < 1),
            "proportions strictly between 0 and 1 (divide percentages by 100)",
        ),
        special.logit,
        start=lambda spread, size: (np.log(0.5 * min(spread, 4)),),
    ),
    Family(
        "negative_binomial",
        "NBI",
        ("log", "log"),
        likelihoods.negative_binomial,
        lambda mu, sigma: NegativeBinomial(mu, 1 / np.minimum(sigma, 1e100)),
        Support(lambda y: (y >= 0) & (y == np.floor(y)), "counts: whole numbers from 0"),
        lambda y: np.log(y + 0.5),
        start=lambda spread, size: (2 * np.log(max(spread, 0.1)) - 0.5,),
        limits=Limits(
            _count_gaps,
            {
                0: "mu is 0, as the counts are all 0",
                1: "sigma is at its limit, as counts are all 0 or vary no more than a Poisson's",
            },
        ),
        discrete=True,
    ),
    Family(
        "box_cox_normal",
        "BCCG",
        ("identity", "log", "identity"),
        likelihoods.box_cox_normal,
        BoxCoxNormal,
        _POSITIVE,
        start=lambda spread, size: (np.log(spread / size), 0.5),
    ),
)
FAMILIES = {family.name: family for family in _FAMILIES}
_SPELLINGS = {
    **{family.name.replace("_", ""): family for family in _FAMILIES},
    **{family.code.lower(): family for family in _FAMILIES},
    "gaussian": FAMILIES["normal"],
    "t": FAMILIES["student_t"],
    "student": FAMILIES["student_t"],
    "negbin": FAMILIES["negative_binomial"],
    "boxcox": FAMILIES["box_cox_normal"],
    "lms": FAMILIES["box_cox_normal"],
}


def find_family(name: object) -> Family:
    """The family of this name or gamlss code, whatever its case and punctuation."""
    family = _SPELLINGS.get("".join(filter(str.isalnum, str(name).lower())))
    if family is None:
        raise OgiveError(f"family={name!r} is not known. {did_you_mean(name, FAMILIES)}")
    return family

"""Scores of predictions, row by row. For all but coverage, lower is better."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import Source
from ogive.distributions.base import Distribution
from ogive.errors import OgiveError, check_level
from ogive.formula.model_data import weights_in

SCORES = ("rmse", "mae", "crps", "log_score", "pinball", "coverage", "width")


class Forecast(NamedTuple):
    """What a fit says of some rows. A fit of one quantile, at `tau`, has no distribution."""

    point: Floats
    distribution: Distribution | None
    tau: float | None = None


def forecast(fit: Any, new: Source | None) -> Forecast:
    """A fit's predictions for new rows, or for its own."""
    taus = np.ravel(fit.call.options.get("tau", ()))
    if len(taus) == 1:
        return Forecast(np.ravel(fit.predict(new)), None, float(taus[0]))
    distribution = fit.distribution(new, **_weights(fit, new))
    if len(taus):
        return Forecast(distribution.quantile(0.5), distribution)
    return Forecast(fit.predict(new), distribution)


def _weights(fit: Any, new: Source | None) -> dict[str, Any]:
    """New rows get the precision that the fit's weights give them, where their columns allow."""
    weights = weights_in(fit.call.options.get("weights"), new)
    # A glm finds its own, and knows whether they are precisions, trials or counts of cases.
    if weights is None or fit.call.model == "glm":
        return {}
    is_taken = "weights" in inspect.signature(fit.distribution).parameters
    return {"weights": weights} if is_taken else {}


class Scorer(NamedTuple):
    """The level of the interval, and the quantiles over which the pinball loss is averaged."""

    level: float
    taus: tuple[float, ...] | None

    @staticmethod
    def of(level: float, tau: float | Sequence[float] | None) -> Scorer:
        check_level(level)
        taus = None if tau is None else tuple(np.ravel(tau).tolist())
        for share in taus or ():
            check_level(share, "tau")
        if taus == ():
            raise OgiveError("tau= is empty. Give one or more numbers between 0 and 1.")
        return Scorer(level, taus)

    def __call__(self, y: Floats, made: Forecast) -> Floats:
        """One row for each of `SCORES`, the first being the squared error."""
        scores = np.empty((len(SCORES), len(y)))
        error, distribution = y - made.point, made.distribution
        scores[0], scores[1] = error * error, np.abs(error)
        if distribution is None:
            scores[2:] = np.nan
            if made.tau is not None and self.taus in (None, (made.tau,)):
                scores[4] = _pinball(error, made.tau)
            return scores
        taus = self.taus or ((1 - self.level) / 2, 0.5, (1 + self.level) / 2)
        lower, upper = distribution.interval(self.level)
        if self.taus is None:
            quantiles: Any = lower, distribution.quantile(0.5), upper
        else:
            quantiles = distribution.quantile(taus).T
        with np.errstate(invalid="ignore"):
            scores[2], scores[3] = distribution.crps(y), -distribution.logpdf(y)
            losses = (_pinball(y - q, tau) for q, tau in zip(quantiles, taus, strict=True))
            scores[4], scores[6] = sum(losses) / len(taus), upper - lower
            scores[5] = (lower <= y) & (y <= upper)
        scores[5, np.isnan(scores[6])] = np.nan
        return scores


def _pinball(error: Floats, tau: float) -> Floats:
    return np.maximum(tau * error, (tau - 1) * error)


def mean_scores(totals: Floats, counts: Any) -> Floats:
    """From totals, whose first axis runs over `SCORES`, to the scores that are reported."""
    with np.errstate(invalid="ignore", divide="ignore"):
        means = totals / counts
    means[0] = np.sqrt(means[0])
    return means

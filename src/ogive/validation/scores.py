"""Scores of predictions, row by row. For all but coverage, lower is better."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.errors import OgiveError, check_level
from ogive.inference.forecasts import Forecast
from ogive.validation.conformal import Calibrated

SCORES = ("rmse", "mae", "crps", "log_score", "pinball", "coverage", "width")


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
        np.square(error, out=scores[0])
        np.abs(error, out=scores[1])
        if distribution is None:
            scores[2:] = np.nan
            if made.tau is not None and self.taus in (None, (made.tau,)):
                scores[4] = _pinball(error, made.tau)
            return scores
        central = (1 - self.level) / 2, 0.5, (1 + self.level) / 2
        lower, _, upper = quantiles = distribution.quantile(central).T
        if isinstance(distribution, Calibrated):  # whose intervals are exact at any level
            quantiles[0], quantiles[2] = distribution.interval(self.level)
        if (taus := self.taus or central) != central:
            quantiles = distribution.quantile(taus).T
        with np.errstate(invalid="ignore"):
            scores[2], scores[4] = distribution.crps(y), 0
            np.negative(distribution.logpdf(y), out=scores[3])
            for quantile, tau in zip(quantiles, taus, strict=True):
                scores[4] += _pinball(y - quantile, tau)
            scores[4] /= len(taus)
            scores[5], scores[6] = (lower <= y) & (y <= upper), upper - lower
        scores[5, np.isnan(scores[6])] = np.nan
        return scores


def _pinball(error: Floats, tau: float) -> Floats:
    error *= tau - (error < 0)
    return error


def mean_scores(totals: Floats, counts: Any) -> Floats:
    """From totals, whose first axis runs over `SCORES`, to the scores that are reported."""
    with np.errstate(invalid="ignore", divide="ignore"):
        means = totals / counts
    means[0] = np.sqrt(means[0])
    return means

"""What any fit says of some rows, in one form. Scores and figures both start from it."""

from __future__ import annotations

import inspect
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import Source
from ogive.formula.model_data import weights_in

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution


class Forecast(NamedTuple):
    """A mean or median for each row. A fit of one quantile, at `tau`, has no distribution."""

    point: Floats
    distribution: Distribution | None
    tau: float | None = None


def forecast(fit: Any, new: Any = None) -> Forecast:
    """A fit's predictions for new rows, or for its own."""
    taus = taus_of(fit)
    if len(taus) == 1:
        return Forecast(point_of(fit, new), None, float(taus[0]))
    distribution = distribution_of(fit, new)
    return Forecast(distribution.quantile(0.5) if len(taus) else fit.predict(new), distribution)


def taus_of(fit: Any) -> Floats:
    """The probabilities of the quantiles that a fit predicts; none for a model of the mean."""
    return np.atleast_1d(np.asarray(fit.call.options.get("tau", ()), float))


def point_of(fit: Any, new: Any = None) -> Floats:
    """One prediction a row: of several quantiles, the median."""
    return forecast(fit, new).point if len(taus_of(fit)) > 1 else np.ravel(fit.predict(new))


def rmse(fit: Any, new: Any = None) -> float:
    """The root mean squared error, over the rows that have a response and a prediction."""
    if new is None and fit.call.model == "lm" and fit.call.options["weights"] is None:
        return math.sqrt(fit.deviance / fit.nobs)
    point = np.ravel(fit.fitted) if new is None and len(taus_of(fit)) < 2 else point_of(fit, new)
    return math.sqrt(np.nanmean((np.asarray(fit.observed(new)) - point) ** 2))


def distribution_of(fit: Any, new: Any = None) -> Distribution:
    """The distribution of each row, at the weight that the fit's own columns give it."""
    weights = weights_of(fit, new)
    # A glm finds its own, and knows whether they are precisions, trials or counts of cases.
    if weights is None or fit.call.model == "glm" or not takes_weights(fit):
        return fit.distribution(new)
    return fit.distribution(new, weights=weights)


def weights_of(fit: Any, new: Any) -> str | None:
    """The fit's `weights=`, if new rows have what it names."""
    weights = fit.call.options.get("weights")
    if weights is None or (isinstance(new, Source) and weights in new.attached):  # as in a fold
        return weights
    return weights_in(weights, new, first_fit(fit).design.scope)


def first_fit(fit: Any) -> Any:
    """The fit itself or, of fits by group, the first."""
    return next(fit.values()) if hasattr(fit, "group_keys") else fit


def takes_weights(fit: Any) -> bool:
    """Whether the weight of a row changes its distribution."""
    fit = first_fit(fit)
    family = fit.family.name if fit.call.model == "glm" else ""
    if family in ("poisson", "negative_binomial") or ("binomial" in family and fit.is_binary):
        return False
    return "weights" in inspect.signature(fit.distribution).parameters

"""Means, intervals and distributions from a fitted glm."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.lazy import by_rows, is_lazy
from ogive.data.sources import as_source
from ogive.distributions.families import Binomial, Family, NegativeBinomial, by_count
from ogive.errors import OgiveError, warn
from ogive.formula.model_data import ModelData, weights_in
from ogive.inference import wald
from ogive.numerics.matrix import Rows
from ogive.report.numbers import counted

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution
    from ogive.models.glm_fit import GeneralizedLinearModel


def predict(
    fit: GeneralizedLinearModel,
    new: Any,
    type: str,
    interval: str | None,
    level: float,
    weights: Any,
) -> Any:
    """What `fit.predict` gives."""
    family, data = fit.family, fit.rows_of(new, weights=weights)
    if interval is None:
        eta = fit.linear_predictor(data)
        return eta if type == "link" else _mean(family, eta)
    if type == "link" and interval == "prediction":
        raise OgiveError("A prediction interval is for a response. Leave out type='link'.")
    eta, error = fit.linear_predictor(data, std_errors=True).T
    reach, df = partial(wald.critical_value, level), fit.estimates.df
    margin = (by_count(reach, df) if np.ndim(df) else reach(df)) * error  # type: ignore[arg-type]
    columns = {"fit": eta, "se_fit": error, "lower": eta - margin, "upper": eta + margin}
    if type == "response":
        ends = by_rows(partial(_on_response_scale, family), *columns.values())
        columns = dict(zip(columns, (_mean(family, eta), *ends.T), strict=True))
    if interval == "prediction":
        spread = _distribution(fit, columns["fit"], columns["se_fit"], _weights(fit, new, weights))
        columns["lower"], columns["upper"] = spread.interval(level)
    return data.source.table(columns, fit.library)


def _mean(family: Family, eta: Floats) -> Floats:
    """The means, with a warning of any that the family cannot have."""
    low, high = family.eta_range
    is_checked = (math.isfinite(low) or math.isfinite(high)) and not is_lazy(eta)
    if is_checked and (count := int(((eta < low) | (eta > high)).sum())):
        warn(
            f"In {counted(count, 'row')} the {family.link.name} link leads outside the means that "
            f"the {family.name} family allows. The model does not hold that far from its data."
        )
    with np.errstate(all="ignore"):
        return by_rows(family.link.inverse, eta)


def _on_response_scale(
    family: Family, fit: Floats, se_fit: Floats, lower: Floats, upper: Floats
) -> Floats:
    """The error and the two bounds, as columns."""
    link, (low, high) = family.link, family.eta_range
    if link.name == "inverse":  # the mean passes through infinity where the predictor is 0
        low, high = np.where(fit < 0, -np.inf, 0.0), np.where(fit < 0, -0.0, np.inf)  # type: ignore[assignment]
    with np.errstate(all="ignore"):
        ends = [link.inverse(np.clip(end, low, high)) for end in (lower, upper)]
        error = se_fit * np.abs(link.mean(fit).slope)
    return np.array([error, np.minimum(*ends), np.maximum(*ends)]).T


def distribution(fit: GeneralizedLinearModel, new: Any, weights: Any) -> Distribution:
    """What `fit.distribution` gives."""
    family, data = fit.family, fit.rows_of(new, weights=weights)
    if family.name != "gaussian":
        mu, error = _mean(family, fit.linear_predictor(data)), np.zeros(1)
    else:
        eta, error = fit.linear_predictor(data, std_errors=True).T
        mu = _mean(family, eta)
        slope = by_rows(lambda at: family.link.mean(at).slope, eta)
        error = np.where(np.isinf(eta), 0, error * np.abs(slope))
    return _distribution(fit, mu, error, _weights(fit, new, weights))


def _distribution(fit: GeneralizedLinearModel, mu: Floats, error: Floats, w: Any) -> Distribution:
    from ogive.distributions.lazy import distribution_of

    constants = fit.family, fit.dispersion, fit.estimates.df, fit.is_binary
    return distribution_of(partial(_build, *constants), mu, error, w)


def _build(
    family: Family, dispersion: float, df: float, is_binary: bool, mu: Floats, error: Floats, w: Any
) -> Distribution:
    from ogive.distributions import continuous, discrete, positive, quasi

    low, high = family.mean_range
    mu = np.where((mu < low) | (mu > high), np.nan, mu)
    if isinstance(family, NegativeBinomial):
        return discrete.NegativeBinomial(mu, family.theta)
    match family.name:
        case "gaussian":
            scale = np.sqrt(error**2 + dispersion / w)
            return continuous.StudentT(mu, scale, np.where(df, df, np.nan))
        case "poisson":
            return discrete.Poisson(mu)
        case "quasipoisson":
            return quasi.quasi_poisson(mu, dispersion / w)
        case "gamma":
            with np.errstate(
                divide="ignore"
            ):  # rows that share a shape share the work of quantiles
                shape = np.minimum(np.divide(w, dispersion), continuous.POINT_SHAPE)
                return positive.Gamma(shape, shape / mu)
        case "inverse_gaussian":
            return positive.InverseGaussian.from_moments(mu, dispersion * mu**3 / w)
    is_whole = not np.any(np.abs(w - np.rint(w)) > 1e-7)
    # One trial has two outcomes, and no room for a dispersion.
    if is_whole and (family.fixed_dispersion or (is_binary and not np.any(w > 1))):
        return discrete.Binomial(w, mu, proportion=True)
    return quasi.quasi_binomial(w, mu, dispersion)


def _weights(fit: GeneralizedLinearModel, new: Any, weights: Any) -> Any:
    """The number of trials, or the precision, of each row; NaN where that is zero."""
    if fit.family.name in ("poisson", "negative_binomial"):  # their weights count cases
        if weights is not None:
            raise OgiveError(
                f"weights= does not change a {fit.family.name} distribution. For an exposure, put "
                "offset(log(exposure)) in the formula."
            )
        return 1.0
    data = fit.rows_of(new, weights=weights) if weights is not None else _as_in_fit(fit, new)
    if data is None:
        return 1.0

    def step(rows: Rows) -> Floats:
        sizes = rows.weighted(np.ones(rows.x.size)) if rows.trials is None else rows.trials
        return np.where(sizes > 0, sizes, np.nan)

    return data.per_row(step)


def _as_in_fit(fit: GeneralizedLinearModel, new: Any) -> ModelData | None:
    """The rows with the trials or weights that the fit's own columns give, if they are there."""
    design, given = fit.design, fit.call.options["weights"]
    is_binomial = isinstance(fit.family, Binomial)
    has_trials = design.response is not None and len(design.response.columns) == 2
    # The weights of responses that are all 0 or 1 count cases, each of a single trial.
    if not has_trials and (given is None or (is_binomial and fit.is_binary)):
        return None
    if new is None:
        return fit.training
    source = as_source(new)
    if has_trials:
        is_there = all(name in source for name in design.response_columns)
        return fit.rows_of(source, response=True) if is_there else None
    if weights_in(given, source, design.scope):
        return fit.rows_of(source, weights=given)
    if not is_binomial:
        warn("The fit is weighted, and new rows are taken to have weight 1. Pass weights=.")
    return None

"""Residuals and measures of fit of a glm, for a block of one fit or for a stack of groups."""

from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.distributions.families import Family
from ogive.inference.estimates import Local
from ogive.numerics.matrix import Rows
from ogive.solvers.stacked import Stack


def localise(rows: Rows, family: Family, eta: Floats, sides: Floats | None = None) -> Local:
    """Rows of working columns at the solution. Those separated to some side are fitted exactly."""
    with np.errstate(all="ignore"):
        if sides is not None:
            eta = np.where(sides, np.copysign(np.inf, sides), eta)
            rows = rows._replace(w=rows.weighted(1 - np.abs(sides)))
        mean = family.link.mean(eta)
        residuals = family.residual(rows.y, mean)
        working, fitted = residuals / mean.slope, family.link.inverse(eta)
        weights = _times_weights(rows, mean.slope * (mean.slope / family.variance(mean)))
    if sides is not None:
        working[sides != 0] = 0

    def deviance_residuals() -> Floats:
        with np.errstate(all="ignore"):
            deviances = _times_weights(rows, family.deviance(rows.y, mean))
        return np.sign(residuals) * np.sqrt(np.maximum(deviances, 0))

    return Local(rows.x, fitted, weights, working, deviance_residuals)


def _times_weights(rows: Rows | Stack, values: Floats) -> Floats:
    """A row of no weight gives zero, even if its mean is impossible."""
    return values if rows.w is None else np.where(rows.w > 0, rows.w * values, 0)


@np.errstate(all="ignore")
def null_deviance(rows: Rows | Stack, family: Family, average: Floats | None) -> Floats:
    """The deviance about an `average` or, for a model without an intercept, about the offset."""
    eta = rows.offset if average is None else family.link(average)
    mean = family.link.mean(np.zeros(1) if eta is None else eta)
    return _times_weights(rows, family.deviance(rows.y, mean)).sum(axis=-1)


def likeliest_dispersion(family: Family, deviance: Any, nobs: Any, total_weight: Any) -> Any:
    """As in R, weights are precisions for the Gaussian and numbers of cases otherwise."""
    if family.fixed_dispersion:
        return np.ones(np.shape(deviance))
    return deviance / (nobs if family.name == "gaussian" else total_weight)


@np.errstate(all="ignore")
def saturated_log_lik(rows: Rows | Stack, family: Family, dispersion: Any) -> Floats:
    """The log-likelihood if every mean were its own response."""
    w = rows.weighted(np.ones(rows.y.shape))
    each = family.log_likelihood(rows.y, w, w if rows.trials is None else rows.trials, dispersion)
    return np.where(w > 0, each, 0).sum(axis=-1)


def overall_fit(
    null_deviance: Any,
    log_lik: Any,
    deviance: Any,
    dispersion: Any,
    nobs: Any,
    rank: int,
    intercept: bool,
    extra_parameters: int,
) -> dict[str, Any]:
    """The values of `glance`, for one fit or for arrays of them."""
    count = rank + extra_parameters
    return {
        "null_deviance": null_deviance,
        "df_null": nobs - intercept,
        "log_lik": log_lik,
        "aic": 2 * count - 2 * log_lik,
        "bic": np.log(nobs) * count - 2 * log_lik,
        "deviance": deviance,
        "df_residual": nobs - rank,
        "nobs": nobs,
        "dispersion": dispersion,
    }

"""How much each row sways a fit (Belsley, Kuh and Welsch, 1980; Williams, 1987, for glm)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.inference.estimates import Estimates, Local
from ogive.numerics.compact import Square
from ogive.numerics.matrix import Matrix

# Beyond this a row is fitted exactly by a coefficient of its own, and leaving it out is undefined.
FULL_LEVERAGE = 1 - 1e-10


def leverage(shape: Matrix, bread: Square) -> Callable[[Local], Floats]:
    """The function that gives the hat values of a block."""
    form = shape.quadratic_form(bread)

    def hat(local: Local) -> Floats:
        values = form(local.z) if local.weights is None else form(local.z) * local.weights
        return np.where(values > FULL_LEVERAGE, 1.0, values)

    return hat


class Influence(NamedTuple):
    """The usual measures, one array each."""

    hat: Floats
    sigma: Floats  # the residual standard deviation without the row
    cooksd: Floats
    std_resid: Floats
    student_resid: Floats


def influence(
    local: Local, hat: Floats, estimates: Estimates, deviance: float, df_residual: int
) -> Influence:
    """The measures for one block."""
    residuals, pearson_squared = local.deviance_residuals(), local.scores * local.residuals
    free, dispersion = np.where(hat < 1, 1 - hat, np.nan), estimates.dispersion
    with np.errstate(divide="ignore", invalid="ignore"):
        remaining = deviance - np.where(hat < 1, residuals**2 / free, 0)
        others = df_residual - (1 if local.weights is None else local.weights > 0)
        sigma = np.sqrt(np.where(others > 0, np.maximum(remaining, 0) / others, np.nan))
        cooksd = pearson_squared * hat / (free**2 * dispersion * estimates.basis.rank)
        student = np.sign(residuals) * np.sqrt(residuals**2 + hat * pearson_squared / free)
        if np.isfinite(estimates.model_df):  # the dispersion was estimated
            student = student / sigma
        return Influence(hat, sigma, cooksd, residuals / np.sqrt(dispersion * free), student)


def dfbetas(local: Local, measures: Influence, estimates: Estimates) -> Floats:
    """The change in each coefficient when a row is left out, in standard errors: rows x columns."""
    basis, hat = estimates.basis, measures.hat
    root_weights = 1.0 if local.weights is None else np.sqrt(local.weights)
    # For a glm R uses the deviance residual here, which takes the sign of the response residual.
    pull = local.deviance_residuals() * root_weights / np.where(hat < 1, 1 - hat, np.inf)
    changes = basis.coef(local.z.times(np.asarray(estimates.bread))) * pull
    with np.errstate(divide="ignore", invalid="ignore"):
        return (changes / measures.sigma / np.sqrt(basis.variances(estimates.bread))[:, None]).T

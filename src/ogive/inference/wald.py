"""Tests and intervals from estimates and their covariance. Infinite `df` means the normal.

A finite `df` may also be an array, with one entry for each estimate.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from ogive.data.columns import Floats
from ogive.errors import check_level
from ogive.numerics.cholesky import whiten_if_definite


def _is_normal(df: Any) -> bool:
    return isinstance(df, float) and math.isinf(df)


def critical_value(level: float, df: Any) -> Any:
    """The multiple of the standard error that gives a two-sided interval."""
    check_level(level)
    tail = (1 - level) / 2
    return -(special.ndtri(tail) if _is_normal(df) else special.stdtrit(df, tail))


def tests(estimate: Floats, std_error: Floats, df: Any) -> dict[str, Floats]:
    """The columns estimate, std_error, statistic and p_value."""
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / std_error
    below = -np.abs(statistic)
    p_value = 2 * (special.ndtr(below) if _is_normal(df) else special.stdtr(df, below))
    return {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "p_value": p_value,
    }


def interval(table: dict[str, Floats], level: float, df: Any) -> tuple[Floats, Floats]:
    """Symmetric bounds for the rows of `tests`."""
    margin = critical_value(level, df) * table["std_error"]
    return table["estimate"] - margin, table["estimate"] + margin


def tidy_columns(
    names: Sequence[str],
    table: dict[str, Floats],
    bounds: tuple[Floats, Floats] | None = None,
    exponentiate: bool = False,
) -> dict[str, Any]:
    """The columns of `tidy()`. As in broom, standard errors are not exponentiated."""
    columns: dict[str, Any] = {"term": list(names), **table}
    if bounds is not None:
        columns["conf_low"], columns["conf_high"] = bounds
    if exponentiate:
        with np.errstate(over="ignore"):
            for name in {"estimate", "conf_low", "conf_high"} & columns.keys():
                columns[name] = np.exp(columns[name])
    return columns


def chi_square(estimate: Floats, covariance: Floats) -> float:
    """The Wald statistic for `estimate` being zero, or NaN if its covariance is singular."""
    variances = covariance.diagonal()
    if not len(estimate) or not (variances > 0).all() or not np.isfinite(estimate).all():
        return math.nan
    whitener = whiten_if_definite(covariance)
    if whitener is None or whitener.growth.max() > 1e12:
        return math.nan
    effects = whitener.matrix @ estimate
    return float(effects @ effects)


def f_p_value(statistic: Any, df: Any, df_residual: Any) -> Any:
    """The upper tail of the F distribution."""
    return special.fdtrc(df, df_residual, statistic)


def chi_square_p_value(statistic: Any, df: Any) -> Any:
    """The upper tail of the chi-squared distribution; NaN without degrees of freedom."""
    return np.where(np.asarray(df) > 0, special.chdtrc(df, np.maximum(statistic, 0)), np.nan)[()]

"""The summary of a glm, and the cautions that go with it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ogive.distributions.families import Binomial, Poisson
from ogive.errors import listing
from ogive.inference import wald
from ogive.report import summary as layout
from ogive.report.numbers import counted, format_number, format_numbers

if TYPE_CHECKING:
    from ogive.models.glm_fit import GeneralizedLinearModel

# Overdispersion is pointed out when it is both this large and this unlikely by chance.
_LARGE_DISPERSION, _CHANCE = 1.2, 0.01
_R_NAMES = {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian"}


def summary(fit: GeneralizedLinearModel) -> layout.Summary:
    """R's layout, followed by our own notes."""
    names, found, family = fit.design.names, fit._glance(), fit.family
    letter = "z" if math.isinf(fit.estimates.df) else "t"
    name = _R_NAMES.get(family.name, family.name)
    if fit.theta is not None:
        name = f"Negative Binomial({format_number(round(fit.theta, 4), 15)})"
    aic = "NA" if math.isnan(found["aic"]) else format_number(found["aic"], 5)
    dispersion = format_number(fit.dispersion, 7)
    parts = [*fit.heading(), *layout.coefficient_lines(names, fit._tests(), letter), ""]
    parts += [f"(Dispersion parameter for {name} family taken to be {dispersion})", ""]
    parts += [*_deviance_lines(fit, found["df_null"]), *layout.missing_lines(fit.missing)]
    parts += [f"AIC: {aic}", "", f"Number of Fisher Scoring iterations: {fit.iterations}"]
    is_aliased = ~np.isin(np.arange(len(names)), fit.estimates.basis.kept)
    notes = [*_event_lines(fit), *_dispersion_lines(fit), *fit.estimates.describe()]
    notes += [*layout.aliased_lines(names, np.where(is_aliased, np.nan, 0)), *cautions(fit)]
    return layout.Summary((*parts, *_theta_lines(fit), *[""] * bool(notes), *notes))


def _deviance_lines(fit: GeneralizedLinearModel, df_null: int) -> list[str]:
    deviances = format_numbers([fit.null_deviance, fit.deviance], 5)
    rows = zip(("Null", "Residual"), deviances, (df_null, fit.df_residual), strict=True)
    width, df_width = max(map(len, deviances)), len(str(df_null))
    return [
        f"{title:>8} deviance: {deviance:>{width}}  on {df:>{df_width}}  degrees of freedom"
        for title, deviance, df in rows
    ]


def _theta_lines(fit: GeneralizedLinearModel) -> list[str]:
    if fit.theta is None or math.isinf(fit.theta):
        return []
    decimals = max(2 - math.floor(math.log10(fit.theta_error)), 0)
    return [
        "",
        f"              Theta:  {fit.theta:.{decimals}f}",
        f"          Std. Err.:  {fit.theta_error:.{decimals}f}",
        "",
        f" 2 x log-likelihood:  {2 * fit.log_lik:.{decimals}f}",
    ]


def _event_lines(fit: GeneralizedLinearModel) -> list[str]:
    levels = fit.design.response.levels if fit.design.response else ()
    if not levels or not isinstance(fit.family, Binomial):
        return []
    return [f"The event is {fit.design.response_label} = '{levels[1]}', against '{levels[0]}'."]


def _has_set_variance(fit: GeneralizedLinearModel) -> bool:
    """Whether the data could belie the variance of the family. Responses of 0 or 1 cannot."""
    is_binary = isinstance(fit.family, Binomial) and fit.is_binary
    return fit.family.fixed_dispersion and fit.df_residual > 0 and not is_binary


def is_overdispersed(fit: GeneralizedLinearModel) -> bool:
    """Whether counts vary clearly more than their family allows."""
    if not _has_set_variance(fit):
        return False
    ratio, df = fit.pearson_dispersion, fit.df_residual
    return bool(ratio > _LARGE_DISPERSION and wald.chi_square_p_value(ratio * df, df) < _CHANCE)


def _dispersion_lines(fit: GeneralizedLinearModel) -> list[str]:
    if not _has_set_variance(fit):
        return []
    lines = [f"Pearson dispersion: {format_number(fit.pearson_dispersion)}"]
    if is_overdispersed(fit) and fit.estimates.robust is None:
        remedy = {
            "binomial": "family='quasibinomial' or ",
            "poisson": "family='quasipoisson', family='negative_binomial' or ",
        }.get(fit.family.name, "")
        lines += [
            "The counts are overdispersed, so these standard errors are too small.",
            f"Use {remedy}vcov='HC0'.",
        ]
    return lines


def cautions(fit: GeneralizedLinearModel) -> list[str]:
    """What a fit warns of."""
    family, label = fit.family, fit.design.response_label
    found = [] if fit.separation is None else [_separation(fit, fit.separation.rows)]
    if fit.flat_columns:
        found.append(
            "The data are all but separated: only rows that are fitted almost perfectly decide "
            f"{listing([fit.design.names[j] for j in fit.flat_columns], 20)}, so these estimates "
            "and their errors mean little. Merge rare levels or remove terms."
        )
    if fit.rows_on_boundary:
        found.append(
            f"The optimum is on the boundary: the mean of {counted(fit.rows_on_boundary, 'row')} "
            f"is at the end of its range, so standard errors and tests are unreliable. The "
            f"{family.links[0]} link has no boundary."
        )
    if fit.theta == math.inf:
        found.append(
            "The counts vary no more than Poisson counts do, so theta is infinite and this is the "
            "Poisson fit. Use family='poisson'."
        )
    if fit.has_fractions and family.has_likelihood:
        found.append(
            f"'{label}' has counts that are not whole. For a rate, model the count with "
            "offset(log(exposure)); for other amounts use family='quasipoisson'."
            if isinstance(family, Poisson)
            else f"'{label}' does not give whole numbers of successes. Give the trials behind "
            "each proportion as weights=, or use family='quasibinomial'."
        )
    if not family.fixed_dispersion and not fit.df_residual:
        found.append(
            "There are no residual degrees of freedom from which to estimate the dispersion, so "
            "the fit has no standard errors. Use fewer terms."
        )
    elif not family.fixed_dispersion and fit.is_perfect and fit.separation is None:
        found.append("The fit is perfect: its standard errors and tests reflect only rounding.")
    return found


def _separation(fit: GeneralizedLinearModel, rows: int) -> str:
    names, coef = fit.design.names, fit.estimates.coef
    kept = fit.estimates.basis.kept
    infinite = [names[j] for j in np.flatnonzero(np.isinf(coef)).tolist()]
    undecided = [names[j] for j in kept[np.isnan(coef[kept])].tolist()]
    kind = "Complete separation" if rows == fit.nobs else "Separation"
    text = (
        f"{kind}: the model fits {counted(rows, 'row')} perfectly, so the estimate is infinite "
        f"for {listing(infinite, 20)}"
    )
    if undecided:
        text += f", and undetermined for {listing(undecided, 20)}"
    return (
        f"{text}. Other coefficients and all predictions are at their limits. Merge rare levels or "
        "remove terms; tidy(conf_int=True) and drop1() still give bounds and tests."
    )

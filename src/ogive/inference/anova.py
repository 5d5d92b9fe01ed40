"""Analysis of variance and of deviance: term by term in one fit, or between nested fits."""

import math
from typing import Any

import numpy as np

from ogive.data.tables import Table, from_rows
from ogive.errors import OgiveError, check_choice
from ogive.inference import wald
from ogive.inference.nested import compare
from ogive.inference.protocols import Linear, linear
from ogive.inference.term_tests import Change, Columns, Submodels, choose_test, deviance_test
from ogive.numerics.cholesky import whiten

Row = dict[str, Any]


def anova(*fits: Any, type: int | str = 1, test: str | None = None) -> Table:
    """Test each term of one fit, or each of several nested fits against the one before.

    Args:
        fits: One lm or glm fit, or nested fits on the same rows, which may also be loess fits.
        type: For one fit. 1 tests each term after those before it, 2 after all terms that do not
            contain it, and 3 after all others.
        test: "F", "LRT" or "Wald". The default is R's (for types 2 and 3, that of `car::Anova`).
            Fits with a robust covariance always get Wald tests.

    >>> import ogive as og
    >>> fit = og.lm("breaks ~ wool * tension", og.datasets.load("warpbreaks"))
    >>> og.anova(fit)["statistic"].round(2).to_list()
    [3.77, 8.5, 4.19, nan]
    """
    type = {"I": 1, "II": 2, "III": 3}.get(type, type) if isinstance(type, str) else type
    check_choice("type", type, (1, 2, 3))
    if len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    if not fits or (len(fits) > 1 and type != 1):
        raise OgiveError("anova() takes one fit, with type= if you wish, or several without it.")
    if len(fits) > 1:
        return compare(fits, test)
    fit = linear(fits[0], "anova")
    is_lm, models = fit.call.model == "lm", Submodels(fit)
    test = choose_test(fit, test, None if is_lm or type == 1 else "LRT")
    comparisons = _comparisons(models, int(type), with_intercept=is_lm or test == "Wald")
    if test == "Wald":
        rows = [{"term": k, **_wald(models, *pair, type == 1)} for k, pair in comparisons.items()]
    elif is_lm:
        rows = _variance_rows(models, comparisons, test, keep_aliased=type != 1)
    else:
        rows = _deviance_rows(models, comparisons, test, sequential=type == 1)
    return from_rows(rows, fit.library)


def _comparisons(
    models: Submodels, type: int, with_intercept: bool
) -> dict[str, tuple[Columns, Columns]]:
    """For each term: its columns, and those that are absent while it is tested."""
    fit, labels = models.fit, list(models.columns)
    if type == 3 and fit.rank < len(models.all):
        raise OgiveError("Type 3 tests are undefined with aliased coefficients. Use type=2.")
    comparisons: dict[str, tuple[Columns, Columns]] = {}
    if type == 3 and with_intercept and fit.design.terms.intercept:
        comparisons["(Intercept)"] = frozenset({0}), frozenset()
    for place, label in enumerate(labels):
        absent = labels[place + 1 :] if type == 1 else models.containing(label) if type == 2 else []
        comparisons[label] = models.columns[label], models.of(absent)
    return comparisons


def _wald(models: Submodels, tested: Columns, absent: Columns, sequential: bool) -> Row:
    if not sequential:
        return models.wald(tested, absent)
    # What a term adds to those before it: its rows of the Cholesky factor, times the coefficients.
    estimates = models.fit.estimates
    places = np.flatnonzero(np.isin(estimates.basis.kept, list(tested)))
    if np.isinf(estimates.coef).any() or not estimates.can_test(len(places)):
        return models.wald_row(math.nan, len(places))
    # The Cholesky factor of the inverse is the inverse of the factor taken from the last column.
    rows = whiten(np.asarray(estimates.bread)[::-1, ::-1]).matrix[::-1, ::-1][places]
    statistic = wald.chi_square(rows @ estimates.working, rows @ estimates.covariance @ rows.T)
    return models.wald_row(statistic, len(places))


def _test(fit: Linear, change: Change, test: str) -> dict[str, float]:
    return deviance_test(change, fit.estimates.dispersion, fit.estimates.model_df, test)


def _variance_rows(
    models: Submodels,
    comparisons: dict[str, tuple[Columns, Columns]],
    test: str,
    keep_aliased: bool,
) -> list[Row]:
    def row(term: str, change: Change) -> Row:
        mean = change.deviance / change.df if change.df else math.nan
        return {"term": term, "df": change.df, "sumsq": change.deviance, "meansq": mean}

    fit = models.fit
    changes = {label: models.change(*pair) for label, pair in comparisons.items()}
    rows = [row(k, c) | _test(fit, c, test) for k, c in changes.items() if c.df or keep_aliased]
    residuals = row("Residuals", Change(fit.df_residual, fit.deviance))
    return [*rows, residuals | {"statistic": math.nan, "p_value": math.nan}]


def _deviance_rows(
    models: Submodels, comparisons: dict[str, tuple[Columns, Columns]], test: str, sequential: bool
) -> list[Row]:
    def row(term: str, tested: Columns, absent: Columns) -> Row:
        change = models.change(tested, absent)
        found = {"term": term, "df": change.df, "deviance": change.deviance}
        if sequential:
            deviance, rank = models.solve(models.all - absent)
            found |= {"df_residual": models.fit.nobs - rank, "residual_deviance": deviance}
        return found | _test(models.fit, change, test)

    rows = [row(label, *pair) for label, pair in comparisons.items()]
    if sequential:
        null = row("NULL", frozenset(), models.of(models.columns))
        rows.insert(0, null | {"df": math.nan, "deviance": math.nan})
    return rows

"""Tests between nested fits."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ogive.data.tables import Table, from_rows
from ogive.errors import OgiveError, check_choice, listing
from ogive.inference import wald
from ogive.inference.protocols import has_theta, model_name
from ogive.inference.term_tests import Change, Submodels, choose_test, deviance_test, scaled_test
from ogive.numerics.matrix import Rows

Row = dict[str, Any]


def compare(fits: Sequence[Any], test: str | None) -> Table:
    """One row a fit, each tested against the one before it."""
    _check_comparable(fits)
    model = fits[0].call.model
    if model == "rq":
        return _table(fits, lambda fit: {}, _by_names)
    if model == "loess":
        return _compare_smooths(fits, test)
    if model == "distreg" or any(map(has_theta, fits)):
        return _table(fits, lambda fit: {"log_lik": fit._glance()["log_lik"]}, _by_likelihood)
    largest = min(fits, key=_df_residual)
    test = choose_test(largest, test)
    if test == "Wald":
        return _table(fits, lambda fit: {}, _by_wald)
    level, fall = ("rss", "sumsq") if model == "lm" else ("residual_deviance", "deviance")
    scale = largest.estimates

    def by_deviance(smaller: Any, larger: Any) -> Row:
        change = Change(larger.rank - smaller.rank, smaller.deviance - larger.deviance)
        _check_nested(change.deviance, smaller.deviance, smaller, larger)
        found = deviance_test(change, scale.dispersion, scale.model_df, test)
        return {"df": change.df, fall: change.deviance, **found}

    return _table(fits, lambda fit: {level: fit.deviance}, by_deviance)


def _compare_smooths(fits: Sequence[Any], test: str | None) -> Table:
    """The approximate F test of Cleveland and Devlin (1988), by the scale of the roughest fit."""
    check_choice("test", test, (None, "F"))
    roughest = max(fits, key=lambda fit: fit.traces.enp)

    def by_traces(smaller: Any, larger: Any) -> Row:
        first, second = (fit.traces.delta1 for fit in (smaller, larger))
        squares = abs(first**2 / smaller.df_residual - second**2 / larger.df_residual)
        fall, change = smaller.deviance - larger.deviance, first - second
        df = change**2 / squares if abs(change) > 1e-6 else math.nan
        statistic = max(fall / change, 0) / roughest.sigma**2 if df > 0 else math.nan
        p_value = float(wald.f_p_value(statistic, df, roughest.df_residual))
        return {"df": df, "sumsq": fall, "statistic": statistic, "p_value": p_value}

    def own(fit: Any) -> Row:
        return {"term": str(fit.call), "enp": fit.traces.enp, "rss": fit.deviance}

    return _table(fits, own, by_traces)


def _df_residual(fit: Any) -> int:
    return fit.df_residual if fit.call.model in ("lm", "glm") else fit._glance()["df_residual"]


def _freedom(fit: Any) -> int:
    """What is left after every estimated parameter of the likelihood, theta included."""
    return _df_residual(fit) - has_theta(fit)


def _table(
    fits: Sequence[Any], own: Callable[[Any], Row], test: Callable[[Any, Any], Row]
) -> Table:
    tests = [test(*sorted(pair, key=_freedom, reverse=True)) for pair in pairwise(fits)]
    tests.insert(0, dict.fromkeys(tests[0], math.nan))
    rows = [
        {"term": fit.formula, "df_residual": _df_residual(fit), **own(fit), **found}
        for fit, found in zip(fits, tests, strict=True)
    ]
    return from_rows(rows, fits[0].library)


def _check_comparable(fits: Sequence[Any]) -> None:
    first, names = fits[0], [model_name(fit, "anova") for fit in fits]
    if len(set(names)) > 1 or names[0] not in ("lm", "glm", "rq", "distreg", "loess"):
        raise OgiveError(
            f"anova() compares fits of one kind (lm, glm, rq, distreg or loess), not "
            f"{listing(names)}. cross_validate() compares any fits."
        )
    for fit in fits[1:]:
        if fit.nobs != first.nobs:
            raise OgiveError(
                f"The fits use different rows: {first.nobs} and {fit.nobs}. Fit both to the rows "
                "that are complete for the larger model."
            )
        if names[0] == "glm" and _nest(fit) != _nest(first):
            raise OgiveError(f"The fits are not nested: one is {_kind(first)}, one {_kind(fit)}.")
    totals = [fit.training.rows.reduce(_totals) for fit in fits if fit.data is not None]
    if any(not np.allclose(total, totals[0], rtol=1e-9, atol=0) for total in totals):
        raise OgiveError(
            f"The fits use {first.nobs} rows each, but not the same rows, response and weights. "
            "Fit both to the rows that are complete for the larger model."
        )


def _kind(fit: Any) -> str:
    return f"{fit.family.name} with the {fit.family.link.name} link"


def _nest(fit: Any) -> str:
    """The Poisson is a negative binomial with an infinite theta."""
    return _kind(fit).removeprefix("poisson").removeprefix("negative_binomial")


def _totals(rows: Rows) -> Any:
    """Sums that differ if the rows do, whatever their order."""
    size = rows.weighted(np.abs(rows.y))
    return np.array([size.sum(), size @ np.abs(rows.y)])


def _check_nested(gain: float, size: float, smaller: Any, larger: Any) -> None:
    if _freedom(smaller) > _freedom(larger) and gain < -1e-6 * abs(size):
        raise OgiveError(
            f"The fits are not nested: '{larger.formula}' has more coefficients than "
            f"'{smaller.formula}' but fits worse. Compare them by AIC or cross_validate()."
        )


def _by_likelihood(smaller: Any, larger: Any) -> Row:
    df, best = _freedom(smaller) - _freedom(larger), larger._glance()["log_lik"]
    statistic = 2 * (best - smaller._glance()["log_lik"])
    _check_nested(statistic, best, smaller, larger)
    found = scaled_test(max(statistic, 0) if df else math.nan, df, math.inf)
    if has_theta(smaller) != has_theta(larger):
        if has_theta(smaller) or not df:
            raise OgiveError(
                "The fits are not nested: the Poisson fit has terms that the negative binomial "
                "lacks. Give the negative binomial all of them, or compare the fits by AIC."
            )
        # 1 / theta is on its boundary, and half the time takes no freedom (Self and Liang, 1987).
        without = wald.chi_square_p_value(statistic, df - 1) if df > 1 else statistic < 1e-8
        found["p_value"] = (found["p_value"] + float(without)) / 2
    return {"df": df, **found}


def _extra(smaller: Any, larger: Any) -> list[int]:
    """The places of the coefficients that only the larger fit has."""
    if lacking := [name for name in smaller.coef if name not in larger.coef]:
        raise OgiveError(
            f"A Wald test needs the larger fit to have all coefficients of the smaller, but it "
            f"lacks {listing(lacking)}. State the restrictions with hypothesis()."
        )
    return [place for place, name in enumerate(larger.coef) if name not in smaller.coef]


def _by_wald(smaller: Any, larger: Any) -> Row:
    found = Submodels(larger).wald(frozenset(_extra(smaller, larger)))
    return {"df_denominator" if key == "df_residual" else key: v for key, v in found.items()}


def _by_names(smaller: Any, larger: Any) -> Row:
    coef = np.asarray(larger.coef)
    if coef.ndim > 1 or not np.array_equal(smaller.call.options["tau"], larger.call.options["tau"]):
        raise OgiveError("anova() compares rq fits at one and the same tau. Fit that tau alone.")
    extra = [place for place in _extra(smaller, larger) if not math.isnan(coef[place])]
    statistic = wald.chi_square(coef[extra], larger.vcov()[np.ix_(extra, extra)])
    return {"df": len(extra), **scaled_test(statistic, len(extra), _df_residual(larger))}

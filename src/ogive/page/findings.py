"""Plain statements of what deserves attention in a fit."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

import ogive as og
from ogive.data.columns import Floats
from ogive.errors import OgiveError, gathered_warnings, listing
from ogive.models.glm_summary import is_overdispersed
from ogive.page.subject import Subject
from ogive.report.numbers import counted

INFLUENTIAL = 0.5  # Cook's distance
SIGNIFICANT = 0.05
# With many rows, tests find departures that are too small to matter.
LEAST_RATIO = 1.2


class Finding(NamedTuple):
    title: str
    text: str


def findings(subject: Subject) -> list[Finding]:
    fits = dict.fromkeys([subject.fit, subject.inner.fit])
    notes: list[Any] = [getattr(fit, "notes" if subject.by else "cautions", list)() for fit in fits]
    found = [Finding("Warning", note) for note in dict.fromkeys(chain(*notes))]
    for title, check in _checks(subject):
        # A check that these data do not allow, such as one among constant fitted values, is silent.
        with suppress(OgiveError), gathered_warnings():
            if text := check(subject.inner):
                found.append(Finding(title, text))
    return found


def _checks(subject: Subject) -> Iterator[tuple[str, Any]]:
    inner = subject.inner
    family = inner.first.family.name if inner.model == "glm" else None
    yield "Rows left out", _left_out
    if inner.model in ("lm", "glm", "rq", "distreg"):
        yield "Aliased terms", _aliased
    if inner.by or not getattr(inner.fit, "df_residual", 1):
        return
    if subject.model == "glm" and family in ("poisson", "binomial"):
        yield "Overdispersion", _overdispersion
    if subject.without_rows:
        return
    if hasattr(inner.fit, "influence"):
        yield "Influential rows", _influential
    if subject is inner and (subject.model in ("lm", "loess") or family == "gaussian"):
        yield "Changing variance", _changing_variance


def _left_out(subject: Subject) -> str | None:
    missing, sentences = sum(fit.missing for fit in subject.members), []
    if missing:
        table = subject.described
        counts = zip(table.get("column", ()), table.get("missing", ()), strict=True)
        gaps = [name for name, count in counts if count and count > 0]
        share, where = missing / (missing + subject.fit.nobs), f" in {listing(gaps)}" * bool(gaps)
        sentences += [f"{counted(missing, 'row')} ({share:.1%}) had a missing value{where}."]
    if subject.source is not None and (rest := subject.source.size - subject.fit.nobs - missing):
        causes = "outside the subset, of zero weight or in no fitted group"
        causes = causes if subject.by else "outside the subset or of zero weight"
        sentences += [f"{counted(rest, 'row')} {'was' if rest == 1 else 'were'} {causes}."]
    used = f"The fit rests on the other {subject.fit.nobs:,}."
    return " ".join([*sentences, used]) if sentences else None


def _aliased(subject: Subject) -> str | None:
    coefs = (pair for fit in subject.members for pair in fit.coef.items())
    names = list(dict.fromkeys(name for name, value in coefs if np.isnan(value).any()))
    if not names:
        return None
    return (
        f"{listing(names)} could not be estimated{' in some groups' * bool(subject.by)}: in these "
        "data each is a combination of earlier terms. The other estimates include their effect."
    )


def _influential(subject: Subject) -> str | None:
    table = subject.fit.influence()
    cook, hat = np.asarray(table["cooksd"]), np.asarray(table["hat"])
    labels = getattr(table, "index", range(1, len(cook) + 1))
    rows = np.flatnonzero(cook > INFLUENTIAL)
    rows, alone, sentences = rows[np.argsort(-cook[rows])], np.flatnonzero(hat > 1 - 1e-9), []
    if len(rows):
        sentences += [
            f"Cook's distance is above {INFLUENTIAL} in {_rows(labels, rows)}, and reaches "
            f"{cook[rows[0]]:.3g}. Leaving out one such row would move the coefficients markedly: "
            "check its values."
        ]
    if len(alone):
        sentences += [f"A coefficient rests on one row alone in {_rows(labels, alone)}."]
    return " ".join(sentences) or None


def _rows(labels: Any, places: Any) -> str:
    return f"row{'s' * (len(places) > 1)} {listing(labels[place] for place in places)}"


def _changing_variance(subject: Subject) -> str | None:
    fit = subject.fit
    kind = "response" if subject.model == "loess" else "pearson"
    residuals, fitted = np.asarray(fit.residuals(kind)), np.asarray(fit.fitted)
    used = np.isfinite(residuals) & np.isfinite(fitted)
    sign = _spread_by_fitted(residuals[used], fitted[used])
    if sign is None and subject.model == "lm" and fit.rank > 1:
        test = og.breusch_pagan(fit)
        p_value, statistic = (test[name].to_list()[0] for name in ("p_value", "statistic"))
        if p_value < SIGNIFICANT and statistic > 0.01 * fit.nobs:
            sign = f"The spread depends on the predictors (Breusch-Pagan p = {p_value:.2g})."
    if sign is None:
        return None
    options = fit.call.options
    is_plain = options.get("vcov") == "iid" and not options.get("cluster")
    return (
        f"{sign} Prediction intervals assume one spread; distreg, rq and variance_model do not."
        + ' For valid standard errors use vcov="HC3".' * is_plain
    )


def _spread_by_fitted(residuals: Floats, fitted: Floats) -> str | None:
    """Levene's test among the quarters of the fitted values."""
    quarter = np.searchsorted(np.quantile(fitted, [0.25, 0.5, 0.75]), fitted)
    quarters = [residuals[quarter == k] for k in np.unique(quarter)]
    sizes = np.abs(np.concatenate([part - np.median(part) for part in quarters]))
    test = og.lm("size ~ factor(quarter)", {"size": sizes, "quarter": np.sort(quarter)})
    p_value, spreads = test.glance()["p_value"].item(), [part.std() for part in quarters]
    if not p_value < SIGNIFICANT or max(spreads) < LEAST_RATIO * min(spreads):
        return None
    return (
        f"Across the fitted values, the standard deviation of the residuals ranges from "
        f"{min(spreads):.3g} to {max(spreads):.3g} (Levene's test, p = {p_value:.2g})."
    )


def _overdispersion(subject: Subject) -> str | None:
    fit = subject.fit
    if not is_overdispersed(fit):
        return None
    ratio, family = fit.pearson_dispersion, fit.family.name
    remedy = "quasipoisson or negative_binomial" if family == "poisson" else "quasibinomial"
    narrow = "prediction intervals" if fit.estimates.robust else "standard errors and intervals"
    return (
        f"The variance of the response is {ratio:.3g} times what the {family} family allows, so "
        f"{narrow} are too narrow. Try the family {remedy}."
    )

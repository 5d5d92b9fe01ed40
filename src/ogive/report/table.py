"""Tables for publication: fits side by side, or any tidy table."""

import math
from collections.abc import Mapping
from typing import Any

from ogive.data.tables import table_columns
from ogive.errors import OgiveError, check_choice
from ogive.report.markup import FORMATS, Sheet
from ogive.report.numbers import format_p_values, stars

_STATISTICS = {
    "nobs": "N",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "sigma": "Residual SE",
    "theta": "Theta",
    "log_lik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}


def table(
    fits: Any,
    format: str = "text",
    *,
    digits: int = 3,
    conf_int: bool = False,
    level: float = 0.95,
    exponentiate: bool = False,
    stars: bool = True,
) -> str:
    """Fits side by side, or a table such as `tidy` or `anova` gives, ready to paste.

    Args:
        fits: A fit, fits by group, a list or a dict of fits, or a pandas or polars table.
        format: "text", "markdown", "html" or "latex" (which needs the booktabs package).
        digits: Decimals; a number too small for them is shown to two significant digits.
        conf_int: Whether to show intervals at `level` instead of standard errors.
        exponentiate: Whether to show odds or rate ratios; they always come with intervals.
        stars: Whether to mark p-values below 0.05, 0.01 and 0.001.

    >>> import ogive as og
    >>> print(og.table(og.lm("dist ~ speed", og.datasets.load("cars")), "markdown"))
    |  | (1) |
    | :--- | ---: |
    | (Intercept) | -17.579\\* |
    |  | (6.758) |
    ...
    """
    format = {"md": "markdown", "tex": "latex"}.get(format, format)
    check_choice("format", format, FORMATS)
    check_choice("digits", digits, range(16))
    if hasattr(fits, "columns") and not hasattr(fits, "call"):
        return FORMATS[format](_tidy_sheet(table_columns(fits), digits))
    options = {"conf_int": conf_int or exponentiate, "level": level, "exponentiate": exponentiate}
    return FORMATS[format](_fit_sheet(_titled(fits), digits, stars, options))


def _titled(fits: Any) -> dict[str, Any]:
    if hasattr(fits, "by") and not isinstance(fits, Mapping):
        fits = {
            fits.group_keys.name_of(k if len(fits.by) > 1 else (k,)): f for k, f in fits.items()
        }
    if hasattr(fits, "call") and not isinstance(fits, Mapping):
        fits = [fits]
    if isinstance(fits, list | tuple):
        fits = {f"({place + 1})": fit for place, fit in enumerate(fits)}
    listed = fits.values() if isinstance(fits, Mapping) else []
    if not listed or not all(hasattr(fit, "coef") and not hasattr(fit, "by") for fit in listed):
        raise OgiveError(
            "table() takes fits that have coefficients, or one fit by groups, or a table such as "
            "tidy() gives."
        )
    return {str(title): fit for title, fit in fits.items()}


def _number(value: Any, digits: int) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if not math.isfinite(value):
        return "" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    is_lost = 0 < abs(value) < (10 if digits > 2 else 0.5) * 10.0**-digits
    return f"{value:#.2g}" if is_lost or abs(value) >= 1e15 else f"{value:.{digits}f}"


def _tidy_sheet(columns: dict[str, list[Any]], digits: int) -> Sheet:
    def cells(name: str, values: list[Any]) -> list[str]:
        numbers = [value for value in values if isinstance(value, float) and not math.isnan(value)]
        if name == "p_value":
            return [format_p_values([math.nan if v is None else v], nan="")[0] for v in values]
        is_whole = all(number.is_integer() for number in numbers)
        return [_number(value, 0 if is_whole else digits) for value in values]

    texts = [cells(name, values) for name, values in columns.items()]
    is_text = [any(isinstance(value, str) for value in values) for values in columns.values()]
    return Sheet(list(columns), [[list(row) for row in zip(*texts, strict=True)]], is_text)


def _fit_sheet(fits: dict[str, Any], digits: int, marked: bool, options: dict[str, Any]) -> Sheet:
    titles, columns, glances, errors = [], [], [], []
    for title, fit in fits.items():
        parts, glance = _estimates(fit, digits, marked, options), table_columns(fit.glance())
        for place, (tau, cells) in enumerate(parts.items()):
            titles.append(title if len(parts) == 1 else f"{title} tau = {tau:g}")
            columns.append(cells)
            glances.append({key: values[place % len(values)] for key, values in glance.items()})
            errors.append(_error_kind(fit))
    body = [
        [term if line == 0 else "", *(cells.get(term, ("", ""))[line] for cells in columns)]
        for term in dict.fromkeys(term for cells in columns for term in cells)
        for line in (0, 1)
    ]
    footer = [
        [label, *(_number(g.get(key), digits) for g in glances)]
        for key, label in _STATISTICS.items()
    ]
    footer = [row for row in [*footer, ["Standard errors", *errors]] if any(row[1:])]
    note = (
        f"{100 * options['level']:g}% intervals in brackets."
        if options["conf_int"]
        else "Standard errors in parentheses."
    )
    note += " * p < 0.05, ** p < 0.01, *** p < 0.001." if marked else ""
    return Sheet(["", *titles], [body, footer], [True] + [False] * len(titles), note)


def _estimates(
    fit: Any, digits: int, marked: bool, options: dict[str, Any]
) -> dict[float | None, dict[str, tuple[str, str]]]:
    """For each tau, or for None: the two lines of each coefficient."""
    columns = table_columns(fit.tidy(**options))
    parts: dict[float | None, dict[str, tuple[str, str]]] = {}
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, values, strict=True))
        mark = stars(row["p_value"]).strip(".") if marked else ""
        if options["conf_int"]:
            below = f"[{_number(row['conf_low'], digits)}, {_number(row['conf_high'], digits)}]"
        else:
            below = f"({_number(row['std_error'], digits)})"
        term = f"{row['parameter']}: {row['term']}" if "parameter" in row else row["term"]
        above = (_number(row["estimate"], digits) or "NA") + mark
        parts.setdefault(row.get("tau"), {})[term] = above, "" if below in ("()", "[, ]") else below
    return parts


def _error_kind(fit: Any) -> str:
    robust = getattr(getattr(fit, "estimates", None), "robust", None)
    if robust is None:
        return ""
    return f"clustered by {', '.join(robust.clusters)}" if robust.clusters else robust.kind

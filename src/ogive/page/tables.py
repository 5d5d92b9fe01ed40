"""The tables of a report, as text for the template."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ogive.data.tables import table_columns
from ogive.page.subject import Subject
from ogive.report.numbers import format_number, format_p_values

MOST_ROWS = 1000
_MOST_PROFILING = 10**8  # rows times squared coefficients
_TITLES = {
    "std_error": "Std. error",
    "p_value": "p-value",
    "conf_low": "Lower 95%",
    "conf_high": "Upper 95%",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "sigma": "Residual SD",
    "df": "Model df",
    "df_residual": "Residual df",
    "df_null": "Null df",
    "log_lik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "aicc": "AICc",
    "min_sd": "Least SD",
    "median_sd": "Median SD",
    "max_sd": "Greatest SD",
    "n_calibration": "Calibration rows",
    "nobs": "Rows",
    "enp": "Equivalent df",
    "n": "Count",
    "sd": "SD",
}


class Column(NamedTuple):
    title: str
    cells: list[str]
    is_text: bool


class Table(NamedTuple):
    columns: list[Column]
    left_out: int  # rows beyond MOST_ROWS
    note: str = ""


def coefficients(subject: Subject) -> list[tuple[str, Table]]:
    """Each table of coefficients, with its title."""
    is_variance = subject.model == "variance_model"
    parts = [("Coefficients of the mean" if is_variance else "Coefficients", subject.inner)]
    if is_variance:
        parts = [*parts[: not subject.by], ("Coefficients of the log variance", subject)]
    return [
        (title, _coefficients(part))
        for title, part in parts
        if hasattr(part.first, "tidy") and part.fit.call.options.get("method") in (None, "linear")
    ]


def _coefficients(subject: Subject) -> Table:
    options, note = {}, ""
    if subject.model == "glm":
        first, count = subject.first, len(subject.fit) if subject.by else 1
        work = max(subject.fit.nobs, 2000 * count) * first.rank**2
        is_quick = subject.source is not None and work <= _MOST_PROFILING
        is_profile = is_quick and first.estimates.robust is None
        options = {"method": "profile" if is_profile else "wald"}
        note = f"These are {'profile likelihood' if is_profile else 'Wald'} intervals."
    tidy = subject.fit.tidy(conf_int=True, **options)
    return _table(table_columns(tidy), subject.by)._replace(note=note)


def statistics(subject: Subject) -> Table:
    values = table_columns(subject.fit.glance())
    return _table({"f_statistic" if k == "statistic" else k: values[k] for k in values}, subject.by)


def columns(subject: Subject) -> Table | None:
    """A column's name stands once, above its levels."""
    found = subject.described
    if "level" in found:
        pairs = zip(found["column"], found["level"], strict=True)
        found = found | {"column": [None if isinstance(it, str) else name for name, it in pairs]}
    return _table(found, (), absent="") if found else None


def _table(values: Mapping[str, list[Any]], keys: tuple[str, ...], absent: str = "NA") -> Table:
    shown = [
        Column(name, [str(key) for key in column[:MOST_ROWS]], True)
        if name in keys
        else Column(
            _TITLES.get(name, name.replace("_", " ").capitalize()),
            [_cell(name, value, absent) for value in column[:MOST_ROWS]],
            any(isinstance(value, str) for value in column),
        )
        for name, column in values.items()
    ]
    return Table(shown, max(len(next(iter(values.values()))) - MOST_ROWS, 0))


def _cell(name: str, value: Any, absent: str) -> str:
    if not isinstance(value, float):
        return absent if value is None else str(value)
    if math.isnan(value):
        return absent
    if name == "p_value":
        return format_p_values([value], 2)[0]
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else format_number(value)

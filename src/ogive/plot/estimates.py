"""Coefficients with their intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ogive.data.labels import level_label
from ogive.data.tables import table_columns
from ogive.errors import OgiveError, did_you_mean
from ogive.inference.forecasts import taus_of
from ogive.plot import canvas
from ogive.plot.canvas import Target
from ogive.plot.points import dodge
from ogive.plot.rows import named, only

# For each series (a fit, or one tau of it), the estimate and the interval of each term.
Series = dict[str, dict[str, tuple[float, float, float]]]

_MOST_TERMS = 300


def _series(name: str | None, fit: Any, level: float, exponentiate: bool = False) -> Series:
    if not hasattr(fit, "coef"):
        raise OgiveError(f"{fit.call.model}() fits have no coefficients. Draw it with plot().")
    table = table_columns(fit.tidy(conf_int=True, level=level, exponentiate=exponentiate))
    found: Series = {}
    for row, term in enumerate(table["term"]):
        tau = f"tau = {level_label(table['tau'][row])}" if "tau" in table else None
        parameter = table["parameter"][row] if "parameter" in table else "mu"
        values = tuple(table[key][row] for key in ("estimate", "conf_low", "conf_high"))
        series = found.setdefault(", ".join(filter(None, [name, tau])), {})
        series[term if parameter == "mu" else f"({parameter})_{term}"] = values
    return found


def _terms(series: Series, wanted: Sequence[str] | None, intercept: bool) -> list[str]:
    known = list(dict.fromkeys(term for values in series.values() for term in values))
    if wanted is None:
        return [term for term in known if intercept or not term.endswith("(Intercept)")] or known
    terms = [wanted] if isinstance(wanted, str) else list(wanted)
    for term in terms:
        if term not in known:
            raise OgiveError(f"There is no coefficient {term!r}. {did_you_mean(term, known)}")
    return terms or known


def _values(series: Mapping[str, Any], term: str) -> Any:
    """An estimate and its bounds, with NaN for what is absent or infinite."""
    values = np.array(series.get(term, [np.nan] * 3), float)
    return np.where(np.isfinite(values), values, np.nan)


def _tick(term: str, series: Series) -> str:
    is_aliased = all(np.isnan(values[term][0]) for values in series.values() if term in values)
    return f"{term} (aliased)" if is_aliased else term


def coefficients(
    fits: Any,
    terms: Sequence[str] | None = None,
    *,
    level: float = 0.95,
    exponentiate: bool = False,
    ax: Target = None,
) -> Axes:
    """Each coefficient as a point with its confidence interval, or an arrowhead if it is infinite.

    Args:
        fits: One fit, a dict of them by name, or fits by group.
        terms: The coefficients to show; by default all but intercepts.
        level: The level of the intervals.
        exponentiate: Show odds or rate ratios, on a logarithmic axis.
        ax: An Axes or a Figure to draw on.

    >>> import ogive as og
    >>> ax = og.plot.coefficients(og.lm("mpg ~ wt + qsec", og.datasets.load("mtcars")))
    >>> [tick.get_text() for tick in ax.get_yticklabels()]
    ['wt', 'qsec']
    """
    models, series = named(fits), Series()
    for name, (fit, _) in models.items():
        series |= _series(name if len(models) > 1 else None, fit, level, exponentiate)
    shown = _terms(series, terms, intercept=False)
    if len(shown) > _MOST_TERMS:
        raise OgiveError(
            f"There are {len(shown):,} coefficients; the limit for a figure is {_MOST_TERMS}. "
            "Choose some with terms=."
        )
    panel = canvas.one_panel(ax, (7, 1 + len(shown) * min(0.15 + 0.1 * len(series), 0.6)))
    colours = canvas.colours(len(series))
    for lane, (values, colour) in enumerate(zip(series.values(), colours, strict=True)):
        estimate, low, high = np.array([_values(values, term) for term in shown]).T
        if exponentiate:
            estimate = np.where(estimate > 0, estimate, np.nan)
        heights = np.arange(len(shown)) + 0.6 * dodge(lane, len(series))[0]
        panel.hlines(heights, low, high, color=colour, linewidth=1.8)
        panel.plot(estimate, heights, "o", color=colour)
        for end, limit in enumerate((0 if exponentiate else -np.inf, np.inf)):
            is_there = [values.get(term, [np.nan])[0] == limit for term in shown]
            style: dict[str, Any] = {"transform": panel.get_yaxis_transform(), "clip_on": False}
            for height in heights[is_there]:  # an infinite estimate points off the panel
                panel.plot(end, height, "<>"[end], color=colour, markersize=8, **style)
    canvas.reference(panel, x=float(exponentiate))
    if exponentiate:
        canvas.log_axis(panel.xaxis)
    canvas.name_ticks(panel.yaxis, [_tick(term, series) for term in shown], _MOST_TERMS)
    panel.set_ylim(len(shown) - 0.5, -0.5)
    what = "exp(estimate)" if exponentiate else "Estimate"
    canvas.label(panel, x=f"{what} with {canvas.percent(level)} interval")
    canvas.legend(panel, canvas.swatches(list(series), line="-") if len(series) > 1 else [], "")
    return panel


def across_taus(
    fit: Any,
    terms: Sequence[str] | None = None,
    *,
    level: float = 0.95,
    against: Any = None,
    ax: Target = None,
) -> Figure:
    """How each coefficient of a quantile regression changes with tau, with its band.

    `against` is another fit, usually an `lm`, whose estimates and intervals are drawn flat.

    >>> import ogive as og
    >>> fit = og.rq("foodexp ~ income", og.datasets.load("engel"), tau=[0.25, 0.5, 0.75])
    >>> [ax.get_title() for ax in og.plot.across_taus(fit).axes]
    ['(Intercept)', 'income']
    """
    if not hasattr(fit, "designs") or len(taus_of(fit)) < 2:
        raise OgiveError("across_taus() needs a fit such as og.rq(..., tau=[0.25, 0.5, 0.75]).")
    series = _series(None, fit, level)
    flat = {}
    if against is not None:
        only(against, "across_taus")
        flat = next(iter(_series(None, against, level).values()))
    shown, taus = _terms(series, terms, intercept=True), np.array(fit.taus)
    axes, order = canvas.panels(ax, len(shown), (3.8, 3.1)), np.argsort(taus)
    for term, panel in zip(shown, axes, strict=True):
        estimate, low, high = np.array([_values(at, term) for at in series.values()])[order].T
        panel.fill_between(taus[order], low, high, color=canvas.BLUE, alpha=0.25, linewidth=0)
        (curve,) = panel.plot(taus[order], estimate, "o-", color=canvas.BLUE, markersize=4)
        if term in flat:
            level_at, low, high = _values(flat, term)
            panel.axhspan(low, high, color=canvas.RED, alpha=0.15, linewidth=0)
            line = panel.axhline(level_at, color=canvas.RED, linestyle="--")
            if panel is axes[0]:
                canvas.legend(panel, [(curve, fit.call.model), (line, against.call.model)])
        if np.prod(panel.get_ylim()) < 0:
            canvas.reference(panel, y=0)
        canvas.label(panel, "tau", "Estimate", term)
    return canvas.figure_of(axes)

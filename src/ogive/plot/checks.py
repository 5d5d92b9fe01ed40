"""Figures that check a fit: R's diagnostic panel, and the calibration of its distributions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import ndimage, special

from ogive.data.columns import Floats, Integers
from ogive.distributions.base import Distribution, Parametric
from ogive.errors import OgiveError, check_count, check_level
from ogive.inference.forecasts import taus_of
from ogive.plot import canvas
from ogive.plot.canvas import Target
from ogive.plot.points import MOST_POINTS, bin_means, draw_points, equal_bins
from ogive.plot.rows import Model, UsedRows, centres, in_memory, named, only, used_rows
from ogive.plot.scene import scene_of
from ogive.plot.variables import Variable, from_source, joined
from ogive.report.numbers import counted

_MOST_QQ_POINTS = 2000
_MOST_BINS = 1000
_MOST_NOTABLE = 300
_COOK_CONTOURS = (0.5, 1.0)


class _Residuals(NamedTuple):
    """The values of the panels, each with its label."""

    fitted: Variable
    raw: tuple[Floats, str]
    normal: tuple[Floats, str]  # which would be standard normal if the model held
    standardised: tuple[Floats, str]


def diagnostics(
    fit: Any, *, notable: int = 3, labels: str | None = None, ax: Target = None
) -> Figure:
    """R's panels: residuals, normal Q-Q, scale and location, and leverage with Cook's distance.

    Models other than `lm` and `glm` show quantile residuals, and have no leverage panel.

    Args:
        fit: Any fit.
        notable: How many of the most extreme rows are labelled in each panel.
        labels: A column that names the rows. By default the pandas index, or the number from 1.
        ax: A Figure to fill, or an Axes for each panel.

    >>> import ogive as og
    >>> figure = og.plot.diagnostics(og.lm("dist ~ speed", og.datasets.load("cars")))
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['49', '23', '35']
    """
    only(fit, "diagnostics")
    notable = check_count("notable", notable, 0, _MOST_NOTABLE)
    if fit.data is None:
        raise OgiveError("A loaded model holds no residuals. Fit it again with update(data=...).")
    rows = used_rows(fit.rows_of(), [])
    name_of, kept = _namer(fit, labels, rows.positions), rows.positions
    measures = None
    if hasattr(fit, "influence"):
        table = fit.influence()
        measures = {key: np.asarray(table[key])[kept] for key in ("hat", "cooksd", "std_resid")}
    found = _other_residuals(fit, rows) if measures is None else _linear(fit, rows, measures)
    fitted, (scaled, scale) = found.fitted, found.standardised
    if not np.isfinite(fitted.numbers).any():
        raise OgiveError(
            "The model separates the rows completely, which leaves no residuals to draw."
        )
    axes = canvas.panels(ax, 3 if measures is None else 4, (4.0, 3.2))

    def panel(ax: Axes, across: Variable, y: Floats, size: Floats, *titles: str) -> None:
        draw_points(ax, x := across.positions, y)
        _draw_trend(ax, x, y)
        across.mark_axis(ax.xaxis)
        canvas.label(ax, None, *titles)
        extreme = _largest(np.where(np.isfinite(x + y), size, np.nan), notable)
        if len(x) > MOST_POINTS:
            draw_points(ax, x[extreme], y[extreme])
        canvas.annotate(ax, [*map(name_of, extreme)], x[extreme], y[extreme])

    raw, up = found.raw
    panel(axes[0], fitted, raw, np.abs(raw), up, "Residuals vs Fitted")
    canvas.reference(axes[0], y=0)
    if separated := int(np.isinf(fitted.numbers).sum()):
        note = f"(infinite in {counted(separated, 'row')}, not shown)"
        canvas.label(axes[0], x=f"{fitted.name}\n{note}")
    _draw_qq(axes[1], *found.normal, notable, name_of)
    root = np.sqrt(np.abs(scaled))
    panel(axes[2], fitted, root, root, f"√|{scale}|", "Scale-Location")
    if measures is not None:
        hat, cook = measures["hat"], measures["cooksd"]
        axes[3].set_xlim(0, 1.08 * hat.max() or 1)
        panel(axes[3], Variable("Leverage", hat), scaled, cook, scale, "Residuals vs Leverage")
        _draw_cook_contours(axes[3], fit.rank)
    return canvas.figure_of(axes)


def _linear(fit: Any, rows: UsedRows, measures: dict[str, Floats]) -> _Residuals:
    standardised, kept = measures["std_resid"], rows.positions
    if fit.call.model == "lm":
        scaled = standardised, "Standardized residuals"
        return _on_response(rows.y, np.asarray(fit.fitted)[kept], scaled)
    pearson, free = np.asarray(fit.residuals("pearson"))[kept], 1 - measures["hat"]
    with np.errstate(all="ignore"):
        scaled = pearson / np.sqrt(fit.estimates.dispersion * np.where(free > 0, free, np.nan))
    return _Residuals(
        Variable("Linear predictor", np.asarray(fit.predict(type="link"))[kept]),
        (pearson, "Pearson residuals"),
        (standardised, "Std. deviance residuals"),
        (scaled, "Std. Pearson residuals"),
    )


def _other_residuals(fit: Model, rows: UsedRows) -> _Residuals:
    y, taus = rows.y.numbers, taus_of(fit)
    if len(taus) == 1:  # one quantile is no distribution
        raw = y - (fitted := centres(fit)[rows.positions])
        return _on_response(rows.y, fitted, (raw / (np.nanstd(raw) or 1), "Scaled residuals"))
    distribution = in_memory(fit, None)[rows.positions]
    fitted = distribution.quantile(0.5) if len(taus) else centres(fit)[rows.positions]
    return _on_response(rows.y, fitted, (distribution.z_score(y), "Quantile residuals"))


def _on_response(y: Variable, fitted: Floats, scaled: tuple[Floats, str]) -> _Residuals:
    raw = y.numbers - fitted, f"Residuals, in {y.unit}s" if y.unit else "Residuals"
    return _Residuals(Variable("Fitted values", fitted, y.unit), raw, scaled, scaled)


def _namer(fit: Any, labels: str | None, positions: Integers) -> Callable[[int], str]:
    source = fit.rows_of().source
    if labels is not None:
        names = from_source(source, labels)
        return lambda row: canvas.shortened(names.text(positions[row]), 30)
    index = getattr(source.table({}), "index", None) if source.in_memory else None
    return lambda row: str(positions[row] + 1 if index is None else index[positions[row]])


def _largest(values: Floats, count: int) -> Integers:
    """The rows of the largest finite values, largest first."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) > count > 0:
        rows = rows[np.argpartition(-values[rows], count)[:count]]
    return rows[np.argsort(-values[rows], kind="stable")][:count]


def _draw_trend(ax: Axes, x: Floats, y: Floats) -> None:
    """A local line through the means of bins. Unlike loess it copes with any number of ties."""
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.any():
        return
    sizes, x, y = bin_means(equal_bins(x[finite], 100), x[finite], y[finite])
    width, u = len(sizes) / (5 if finite.sum() < 1000 else 20), x - x.mean()
    total, *sums = (
        ndimage.gaussian_filter1d(sizes * each, width, mode="constant")
        for each in (1.0, u, y, u * u, u * y)
    )
    across, up, squares, products = np.array(sums) / total
    spread = squares - across**2 + (1e-9 * np.ptp(u) ** 2 or 1)
    trend = up + (products - across * up) / spread * (u - across)
    ax.plot(x, trend, color=canvas.RED, linewidth=1.5)


def _draw_qq(
    ax: Axes, values: Floats, name: str, notable: int, name_of: Callable[[int], str]
) -> None:
    canvas.label(ax, "Theoretical quantiles", name, "Normal Q-Q")
    ordered = np.sort(values[np.isfinite(values)])
    count, offset = len(ordered), 3 / 8 if len(ordered) <= 10 else 1 / 2
    if not count:
        return

    def expected(ranks: Any) -> Floats:
        return special.ndtri((ranks + 1 - offset) / (count + 1 - 2 * offset))

    ranks = np.arange(count)
    if count > _MOST_QQ_POINTS:  # even steps along the axis keep every row of the far tails
        steps = np.linspace(expected(0), expected(count - 1), _MOST_QQ_POINTS)
        ranks = np.unique((special.ndtr(steps) * count).astype(np.intp).clip(0, count - 1))
    draw_points(ax, expected(ranks), ordered[ranks])
    low, high = np.quantile(ordered, [0.25, 0.75])
    slope = (high - low) / (2 * special.ndtri(0.75))
    ax.axline((0, (low + high) / 2), slope=slope, color=canvas.GREY, linestyle=":", linewidth=1)
    extreme = _largest(np.abs(values), notable)
    places = expected(ordered.searchsorted(values[extreme]))
    canvas.annotate(ax, [*map(name_of, extreme)], places, values[extreme])


def _draw_cook_contours(ax: Axes, rank: int) -> None:
    ax.set_ylim(ax.get_ylim())
    hat = np.linspace(0, min(ax.get_xlim()[1], 1), 201)[1:]
    entries: canvas.Entries = []
    for distance, dashes in zip(_COOK_CONTOURS, ("--", "-."), strict=True):
        bound = np.sqrt(distance * rank * (1 - hat) / hat)
        lines = ax.plot(hat, bound, hat, -bound, color=canvas.BLUE, linestyle=dashes, linewidth=1)
        if bound[-1] < np.abs(ax.get_ylim()).max():
            entries.append((lines[0], f"Cook's distance {distance:g}"))
    canvas.reference(ax, y=0)
    canvas.legend(ax, entries)


def calibration(
    fits: Any,
    data: Any = None,
    x: str | None = None,
    *,
    level: float = 0.9,
    bins: int | None = None,
    ax: Target = None,
) -> Figure:
    """Whether predictive distributions hold: a PIT histogram, and coverage along a predictor.

    The histogram is flat, and the coverage stays near `level`, when they do. Bars are 95% Wilson
    intervals.

    Args:
        fits: One fit, or a dict of them by name.
        data: The rows to check on; by default those that were fitted.
        x: The predictor along which coverage is shown; by default the first that is numeric.
        level: The level of the prediction intervals.
        bins: Into how many ranges of equal count the predictor is cut; by default up to 8.
        ax: A Figure to fill, or two Axes.

    >>> import ogive as og
    >>> figure = og.plot.calibration(og.lm("bmi ~ age", og.datasets.load("dbbmi")))
    >>> figure.axes[1].get_ylabel()
    'Coverage of the 90% interval'
    """
    check_level(level)
    bins = None if bins is None else check_count("bins", bins, 1, _MOST_BINS)
    models = named(fits, data)
    scenes = []
    for fit, part in models.values():
        scenes.append(scene := scene_of(fit, x, data=part))
        x = scene.x.name if scene.typical else x
    # Groups may each lack some levels of the axis that they share.
    along = replace(scene.x, column=joined([each.x.column[:0] for each in scenes]))
    checks = [
        _check(each.x.like(along), each.rows, in_memory(*model), level, bins)
        for each, model in zip(scenes, models.values(), strict=True)
    ]
    left, right = canvas.panels(ax, 2, (4.4, 3.6))
    for (shares, places, coverage, reach), colour in zip(
        checks, canvas.colours(len(checks)), strict=True
    ):
        heights, edges = np.histogram(
            shares, 10 if len(shares) < 2000 else 20, (0, 1), density=True
        )
        left.stairs(heights, edges, color=colour, linewidth=1.8, baseline=None)
        left.stairs(heights, edges, color=colour, fill=True, alpha=0.2 / len(checks))
        right.errorbar(
            places, coverage, reach, fmt="o" if along.levels else "o-", color=colour, elinewidth=1
        )
    canvas.reference(left, y=1)
    left.set_ylim(0, 1.05 * left.get_ylim()[1])
    canvas.label(left, "Predicted probability of a smaller value", "Density", "PIT histogram")
    canvas.reference(right, y=level)
    along.mark_axis(right.xaxis)
    right.yaxis.set_major_formatter(lambda share, _: canvas.percent(share))
    canvas.label(right, y=f"Coverage of the {canvas.percent(level)} interval", title="Coverage")
    canvas.legend(right, canvas.swatches(list(models), line="-") if len(models) > 1 else [], "")
    return canvas.figure_of([left])


def _check(
    along: Variable, rows: UsedRows, distribution: Distribution, level: float, bins: int | None
) -> list[Any]:
    """The PIT of each row and, for each bin, its place, coverage and the reach of its bar."""
    y, distribution = rows.y.numbers, distribution[rows.positions]
    shares = special.ndtr(distribution.z_score(y))
    if not (known := np.isfinite(shares)).any():
        raise OgiveError("The fit predicts none of these rows, so there is nothing to check.")
    if isinstance(distribution, Parametric) and not distribution.discrete:
        inside = np.abs(shares - 0.5) <= level / 2  # which spares solving for quantiles
    else:
        lower, upper = distribution.interval(level)
        inside = (lower <= y) & (y <= upper)
    places = along.positions[known]
    bins = bins or int(np.clip(len(places) // 15, 2, 8))
    cut = along.codes[known] if along.levels else equal_bins(places, bins)
    sizes, places, coverage = bin_means(cut, places, inside[known])
    added = special.ndtri(0.975) ** 2 / sizes
    shift = added * (0.5 - coverage) / (1 + added)
    half = np.sqrt(added * (coverage * (1 - coverage) + added / 4)) / (1 + added)
    return [shares[known], places, coverage, np.maximum([half - shift, half + shift], 0)]

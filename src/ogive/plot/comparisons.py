"""Rival lines and rival fits, side by side with their errors."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ogive.data.columns import Floats
from ogive.description.inputs import numbers
from ogive.plot import canvas
from ogive.plot.canvas import Target
from ogive.plot.fits import draw_curves, draw_rows, finish
from ogive.plot.points import draw_points, padded, spread_out
from ogive.plot.rows import Model, centres, named
from ogive.plot.scene import scene_of
from ogive.plot.simple import simple_regression
from ogive.report.numbers import format_number

_MOST_SEGMENTS = 200


def candidates(
    formula: str,
    data: Any,
    intercepts: Sequence[float] | None = None,
    slopes: Sequence[float] | None = None,
    *,
    ax: Target = None,
) -> Figure:
    """A line for each intercept (rows) and slope (columns), titled with its sum of squares.

    The formula has one predictor. By default the grid is three by three, around the least-squares
    line. The best of the lines is drawn in another colour.

    >>> import ogive as og
    >>> figure = og.plot.candidates("dist ~ speed", og.datasets.load("cars"), [0], [2, 3])
    >>> figure.axes[1].get_title()
    'intercept 0, slope 3\\nRSS 13,063'
    """
    line = simple_regression(formula, data)
    x, y, step = line.x.numbers, line.y.numbers, line.y_spread
    slope_step = step / np.abs(x).max()
    a = _around(line.intercept, step) if intercepts is None else numbers(intercepts, "intercepts")
    b = _around(line.slope, slope_step) if slopes is None else numbers(slopes, "slopes")
    axes = canvas.panels(ax, len(a) * len(b), (2.9, 2.5), columns=len(b), share=True)
    least, ends = min(line.rss(*pair) for pair in product(a, b)), np.array([x.min(), x.max()])
    for (intercept, slope), panel in zip(product(a, b), axes, strict=True):
        rss = line.rss(intercept, slope)
        colour = canvas.RED if rss == least else canvas.BLUE
        draw_points(panel, line.x.positions, y, small=len(axes) > 1)
        if len(x) <= _MOST_SEGMENTS:
            panel.vlines(line.x.positions, intercept + slope * x, y, colour, lw=0.6, alpha=0.5)
        panel.plot(line.x.placed(ends), intercept + slope * ends, color=colour, linewidth=2)
        shown = f"{rss:,.0f}" if 1000 <= rss < 1e12 else format_number(rss)
        canvas.label(panel, title=f"intercept {intercept:.12g}, slope {slope:.12g}\nRSS {shown}")
        line.x.mark_axis(panel.xaxis)
        line.y.mark_axis(panel.yaxis)
        if ax is None:
            panel.label_outer()
    return canvas.figure_of(axes)


def _around(best: float, step: float) -> Floats:
    """The best value and one on each side, to no more digits than tell them apart."""
    decimals = 1 - int(np.floor(np.log10(step)))
    return np.round(best + step * np.array([-1, 0, 1]), decimals + 1)


def compare(fits: Any, test: Any = None, x: str | None = None, *, ax: Target = None) -> Figure:
    """A panel for each fit, with its training and test rows and their root mean squared errors.

    The axes keep to the data, so a wild curve leaves its panel.

    Args:
        fits: A dict of fits by name.
        test: Rows that were not fitted.
        x: The predictor on the x axis; by default the first that is numeric.
        ax: A Figure to fill, or an Axes for each fit.

    >>> import ogive as og
    >>> cars = og.datasets.load("cars")
    >>> fits = {"line": og.lm("dist ~ speed", cars[:40]), "flat": og.lm("dist ~ 1", cars[:40])}
    >>> og.plot.compare(fits, cars[40:]).axes[0].get_title()
    'line\\nRMSE: training 14.2, test 20.45'
    """
    models = named(fits, test)
    # A fit without predictors is drawn along the predictor of the others.
    with_predictors = (fit for fit, _ in models.values() if fit.designs[0].predictors)
    x = x or next((scene_of(fit).x.name for fit in with_predictors), None)
    axes = canvas.panels(ax, len(models), (3.9, 3.2))
    for (name, (fit, rows)), panel in zip(models.items(), axes, strict=True):
        tested = None if rows is None else scene_of(fit, x, data=rows)
        scene = scene_of(fit, x, reach=None if tested is None else tested.x)
        entries = draw_rows(panel, fit, scene)
        errors, heights = f"RMSE: training {_rmse(fit, None)}", [scene.rows.y.numbers]
        if tested is not None:
            heights.append(tested.rows.y.numbers)
            errors += f", test {_rmse(fit, rows)}"
            across = spread_out(tested.x.like(scene.x))
            draw_points(panel, across, heights[1], colour=canvas.RED, marker="^")
            entries += [_key("o", canvas.GREY, "Training"), _key("^", canvas.RED, "Test")]
        entries += draw_curves(panel, fit, scene)
        panel.set_ylim(padded(np.concatenate(heights), 0.15))
        finish(panel, scene, [name, errors], entries if panel is axes[0] else [], len(axes))
    return canvas.figure_of(axes)


def _key(marker: str, colour: str, name: str) -> tuple[Line2D, str]:
    return Line2D([], [], marker=marker, color=colour, linestyle="none"), name


def _rmse(fit: Model, data: Any) -> str:
    return format_number(np.sqrt(np.nanmean((fit.observed(data) - centres(fit, data)) ** 2)))

"""Rival lines and rival fits, side by side with their errors."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ogive.data.columns import Floats
from ogive.data.sources import as_source, restarting
from ogive.data.tables import table_columns
from ogive.description.inputs import numbers
from ogive.errors import OgiveError
from ogive.inference.forecasts import rmse
from ogive.plot import canvas
from ogive.plot.canvas import Target
from ogive.plot.fits import draw_curves, draw_rows, finish
from ogive.plot.points import Binned, draw_points, padded, spread_out
from ogive.plot.rows import named
from ogive.plot.scene import scene_of
from ogive.plot.simple import simple_regression
from ogive.report.numbers import format_number

_MOST_SEGMENTS = 200


@restarting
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
    x, step = line.x.numbers, line.y_spread
    slope_step = step / np.abs(x).max()
    a = _around(line.intercept, step) if intercepts is None else numbers(intercepts, "intercepts")
    b = _around(line.slope, slope_step) if slopes is None else numbers(slopes, "slopes")
    if not (len(a) and len(b) and np.isfinite([*a, *b]).all()):
        raise OgiveError("intercepts= and slopes= must each hold one or more finite numbers.")
    axes = canvas.panels(ax, len(a) * len(b), (2.9, 2.5), columns=len(b), share=True)
    least, ends = min(line.rss(*pair) for pair in product(a, b)), np.array([x.min(), x.max()])
    across, up = line.x.positions, line.y.positions
    binned: Binned = {}
    for (intercept, slope), panel in zip(product(a, b), axes, strict=True):
        rss = line.rss(intercept, slope)
        colour = canvas.RED if rss == least else canvas.BLUE
        draw_points(panel, across, up, small=len(axes) > 1, binned=binned)
        if len(x) <= _MOST_SEGMENTS:
            fitted = line.y.placed(intercept + slope * x)
            panel.vlines(across, fitted, up, colour, lw=0.6, alpha=0.5)
        heights = line.y.placed(intercept + slope * ends)
        panel.plot(line.x.placed(ends), heights, color=colour, linewidth=2)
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
    'line\\nRMSE: training 14.21, test 20.48'
    """
    models = named(fits, test)
    # A fit without predictors is drawn along the predictor of the others.
    with_predictors = (fit for fit, _ in models.values() if fit.designs[0].predictors)
    x = x or next((scene_of(fit).x.name for fit in with_predictors), None)
    axes = canvas.panels(ax, len(models), (3.9, 3.2))
    explained: set[tuple[str, ...]] = set()
    for (name, (fit, rows)), panel in zip(models.items(), axes, strict=True):
        scene = scene_of(fit, x, reach=rows)
        entries = draw_rows(panel, fit, scene)
        errors, heights = f"RMSE: training {format_number(rmse(fit))}", [scene.heights()]
        if rows is not None:
            held = {key: scene.typical[key].column for key in scene.held}
            tested = scene_of(fit, x, at=held, data=rows)
            heights.append(tested.heights())
            errors += f", test {format_number(rmse(fit, rows))}"
            across = spread_out(tested.x.like(scene.x))
            draw_points(panel, across, heights[1], colour=canvas.RED, marker="^")
            entries += [_key("o", canvas.GREY, "Training"), _key("^", canvas.RED, "Test")]
        entries += draw_curves(panel, fit, scene)
        panel.set_ylim(padded(np.concatenate(heights), 0.15))
        finish(panel, scene, [name, errors, *scene.notes()], entries, explained)
    return canvas.figure_of(axes)


def _key(marker: str, colour: str, name: str) -> tuple[Line2D, str]:
    return Line2D([], [], marker=marker, color=colour, linestyle="none"), name


def complexity(fits: Any, test: Any = None, *, label: str = "Model", ax: Target = None) -> Axes:
    """Training and held-out root mean squared error, from the simplest fit to the most complex.

    The least held-out error is ringed. Errors that differ tenfold get a logarithmic axis.

    Args:
        fits: A dict of fits, whose keys (such as degrees) go on the x axis. Or a table like that
            of `og.cross_validate`, with `model`, `train_rmse`, `rmse` and perhaps `rmse_se`.
        test: Rows that were not fitted. Without them, fits are cross-validated in ten folds.
        label: What the keys are.
        ax: An Axes or a Figure to draw on.

    >>> import ogive as og
    >>> cars = og.datasets.load("cars")
    >>> fits = {k: og.lm(f"dist ~ poly(speed, {k})", cars) for k in (1, 2, 4)}
    >>> og.plot.complexity(fits, label="Degree").lines[0].get_ydata().round(1)
    array([15.1, 14.7, 14.4])
    """
    table, held_out = _errors(fits, test)
    names = [str(name) for name in table["model"]]
    training, errors = (np.asarray(table[key], float) for key in ("train_rmse", "rmse"))
    panel = canvas.one_panel(ax)
    try:
        places = np.array(names, float)
        panel.set_xticks(places[:: -(-len(places) // 15)])
    except ValueError:
        places = np.arange(len(names))
        canvas.name_ticks(panel.xaxis, names)
    order = np.argsort(places)
    (low,) = panel.plot(places[order], training[order], "o--", color=canvas.BLUE)
    (high,) = panel.plot(places[order], errors[order], "^-", color=canvas.RED)
    best = np.argmin(np.nan_to_num(errors, nan=np.inf))
    panel.plot(places[best], errors[best], "o", ms=15, mfc="none", mec=canvas.DARK)
    if "rmse_se" in table:
        margin = np.asarray(table["rmse_se"], float)
        panel.vlines(places, errors - margin, errors + margin, canvas.RED, linewidth=1)
    if training.min() > 1e-6 * errors[best] and errors.max() > 10 * errors[best]:
        canvas.log_axis(panel.yaxis)
    canvas.label(panel, label, "Root mean squared error")
    canvas.legend(panel, [(high, held_out), (low, "Training")])
    return panel


def _errors(fits: Any, test: Any) -> tuple[Mapping[str, Any], str]:
    """The columns of `cross_validate`, and what its held-out error is called."""
    if (hasattr(fits, "columns") and not hasattr(fits, "call")) or (
        isinstance(fits, Mapping) and "rmse" in fits
    ):
        if not all(name in as_source(fits) for name in ("model", "train_rmse", "rmse")):
            raise OgiveError("A table of errors needs the columns model, train_rmse and rmse.")
        return fits if isinstance(fits, Mapping) else table_columns(fits), "Held out"
    models = named(fits, test)
    keys = list(fits if isinstance(fits, Mapping) else models)
    if test is None:
        folds = min(10, *(fit.nobs for fit, _ in models.values()))
        table = import_module("ogive").cross_validate({n: f for n, (f, _) in models.items()}, folds)
        return {**table_columns(table), "model": keys}, "Cross-validated"
    training, errors = zip(*((rmse(f), rmse(f, r)) for f, r in models.values()), strict=True)
    return {"model": keys, "train_rmse": training, "rmse": errors}, "Test"

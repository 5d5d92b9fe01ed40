"""Move a centre or a line by hand. The errors come from sums over all rows, so they are exact."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ogive import description
from ogive.data.sources import restarting
from ogive.explore import charts
from ogive.explore.charts import Axis, Cloud, Slider, Spec, constant, layer, sentence
from ogive.explore.explorer import Explorer
from ogive.plot.canvas import GREY
from ogive.plot.points import padded
from ogive.plot.simple import SimpleRegression, simple_regression
from ogive.plot.variables import Variable, read


def _loss_panel(
    slider: Slider, loss: Callable[[str], str], best: tuple[float, float], top: float, title: str
) -> Spec:
    """The loss at every place of the slider. `loss` makes its expression from the slider's."""
    curve = layer("line", {"x": slider.values}, {"color": GREY}, y=loss("datum.x"))
    marks = charts.loss_marks(slider, loss(slider.name), [*map(constant, best)])
    x = Axis(slider.name, padded(slider.values, 0.03), slider.unit)
    return charts.panel([curve, *marks], x, Axis(title, (0, 1.05 * top)))


@restarting
def centre(x: Any, data: Any = None) -> Explorer:
    """Move a centre over a histogram, and watch the mean squared error. The mean is the optimum.

    `x` is the name of a column of `data`, or the values themselves.

    >>> import ogive as og
    >>> og.explore.centre("child", og.datasets.load("galton")).spec["params"][0]["bind"]["step"]
    0.05
    """
    (column,) = read(data, x=x)
    values, bars = column.numbers, description.histogram(column.numbers)
    mean, variance, (low, high) = values.mean(), values.var(), bars.breaks[[0, -1]]
    slider = Slider.over("centre", low, high)._replace(unit=column.unit)

    def error(at: str) -> str:
        return f"{constant(variance)} + pow({at} - {constant(mean)}, 2)"

    edges = {"x": bars.breaks[:-1], "x2": bars.breaks[1:], "y": bars.counts}
    layers = [
        layer("rect", edges, {"color": "#BBBBBB", "stroke": "white"}, y2="0"),
        layer("rule", {}, charts.CHOSEN, x="centre"),
        layer("rule", {"x": [mean]}, charts.OPTIMUM, "reveal"),
    ]
    across = Axis(column.name, padded(bars.breaks, 0.03), column.unit)
    picture = charts.panel(layers, across, Axis("Count", (0, 1.05 * bars.counts.max())), 440)
    top = variance + max(mean - low, high - mean) ** 2
    digits = max(6, len(str(abs(slider.last))) + 2)  # enough to tell the steps apart
    at, best = (charts.in_unit(value, column.unit) for value in ("centre", constant(mean)))
    return charts.explorer(
        [picture, _loss_panel(slider, error, (mean, variance), top, "Mean squared error")],
        [slider.control(low + (high - low) / 5)],
        sentence("Centre {at}: mean squared error {error}", digits, at=at, error=error("centre")),
        sentence("Least at the mean, {at}: {error}", digits, at=best, error=constant(variance)),
    )


def _slope_slider(fit: SimpleRegression) -> Slider:
    """No least-squares slope is steeper than the ratio of the standard deviations."""
    steepest = 1.5 * fit.y_spread / np.sqrt(fit.x_squares / len(fit.x))
    return Slider.over("slope", -steepest, steepest)


def _line_layers(cloud: Cloud, chosen: str, best: str) -> list[Spec]:
    return [
        layer("rule", cloud.columns, charts.RESIDUAL, y2=chosen),
        layer("line", cloud.ends, charts.CHOSEN, y=chosen),
        layer("line", cloud.ends, charts.OPTIMUM, "reveal", y=best),
    ]


@restarting
def slope(formula: str, data: Any) -> Explorer:
    """Turn a line through the origin of the centred data, and watch the mean squared error.

    The formula has one numeric predictor, as in `"child ~ parent"`.

    >>> import ogive as og
    >>> og.explore.slope("child ~ parent", og.datasets.load("galton"))
    <Explorer with the controls slope, reveal; ...>
    """
    fit = simple_regression(formula, data)
    x, y = (Variable(f"{v.name}, centred", v.numbers - v.numbers.mean()) for v in (fit.x, fit.y))
    cloud, slider, best = Cloud.of(x, y), _slope_slider(fit), constant(fit.slope)
    least, variance = fit.least_rss / len(x), fit.x_squares / len(x)

    def error(at: str) -> str:
        return f"{constant(least)} + {constant(variance)} * pow({at} - {best}, 2)"

    top = least + variance * np.max((slider.values - fit.slope) ** 2)
    return charts.explorer(
        [
            cloud.panel(_line_layers(cloud, "slope * datum.x", f"{best} * datum.x")),
            _loss_panel(slider, error, (fit.slope, least), top, "Mean squared error"),
        ],
        [slider.control(0)],
        sentence("Slope {at}: mean squared error {error}", at="slope", error=error("slope")),
        sentence("Least at the slope {at}: {error}", at=best, error=constant(least)),
        cloud.note,
    )


@restarting
def line(formula: str, data: Any) -> Explorer:
    """Move an intercept and a slope, and see the residuals and their sum of squares.

    Where the predictor lies far from zero, the first slider sets the height of the line amid the
    data instead: a true intercept would throw the line off the picture at every turn.

    >>> import ogive as og
    >>> explorer = og.explore.line("child ~ parent", og.datasets.load("galton"))
    >>> explorer.spec["params"][0]["bind"]["name"]
    'height at 68 '
    """
    fit = simple_regression(formula, data)
    cloud, slopes, size = Cloud.of(fit.x, fit.y), _slope_slider(fit), len(fit.x)
    pivot, label = _pivot(fit.x)
    reach = 2 * fit.y_spread + slopes.values[-1] * abs(fit.x_mean - pivot)
    heights = Slider.over("intercept", fit.y_mean - reach, fit.y_mean + reach, label=label)
    heights = heights._replace(unit=fit.y.unit)
    x_mean, y_mean, best, least = map(constant, (fit.x_mean, fit.y_mean, fit.slope, fit.least_rss))

    def height(at: str, x: str) -> str:
        return f"intercept + {at} * ({x} - {constant(pivot)})"

    def rss(at: str) -> str:
        turn = f"{constant(fit.x_squares)} * pow({at} - {best}, 2)"
        return f"{least} + {size} * pow({height(at, x_mean)} - {y_mean}, 2) + {turn}"

    layers = _line_layers(
        cloud, height("slope", "datum.x"), f"{y_mean} + {best} * (datum.x - {x_mean})"
    )
    top, text = 4 * size * fit.y_spread**2, "intercept {a}, slope {b}: sum of squares {rss}"
    return charts.explorer(
        [
            cloud.panel(layers),
            _loss_panel(slopes, rss, (fit.slope, fit.least_rss), top, "Residual sum of squares"),
        ],
        [heights.control(fit.y_mean - fit.y_spread / 2), slopes.control(0)],
        sentence(f"With {text}", a=height("slope", "0"), b="slope", rss=rss("slope")),
        sentence(f"Least with {text}", a=constant(fit.intercept), b=best, rss=least),
        cloud.note,
    )


def _pivot(x: Variable) -> tuple[float, str]:
    """Where the line's height is set: at zero if that is near, or else at a round central value."""
    values = x.numbers
    width = np.ptp(values)
    if x.unit is None and values.min() - width <= 0 <= values.max() + width:
        return 0.0, "intercept"
    centre = Variable("", np.round([values.mean()], -int(np.floor(np.log10(width / 3)))), x.unit)
    at = centre.numbers[0]
    return at, f"height at {centre.text(0) if x.unit else format(at, '.15g')}"

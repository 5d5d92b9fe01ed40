"""Change how a model is fitted. The library fits every place of the slider beforehand."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.sources import Source, as_source, restarting
from ogive.errors import OgiveError, gathered_warnings
from ogive.explore import charts
from ogive.explore.charts import Axis, Cloud, Slider, Spec, constant, layer, sentence
from ogive.explore.explorer import Explorer
from ogive.inference.forecasts import rmse
from ogive.models.lm import lm
from ogive.plot.canvas import GREY
from ogive.plot.points import padded
from ogive.plot.simple import SimpleRegression, simple_regression
from ogive.validation.linear_folds import left_out

_GRID_POINTS = 150
_MOST_DEGREE = 12


def _at_each(slider: Slider, work: Callable[[float], Any]) -> tuple[Slider, list[Any]]:
    """The slider cut down to the first run of places at which the data allow a fit; the results."""
    results: list[Any] = []
    first, refusal = slider.first, None
    for value in slider.values.tolist():
        try:
            with gathered_warnings():
                results.append(work(value))
        except OgiveError as error:
            if results:
                break
            first, refusal = first + 1, error
    if refusal is not None and not results:
        raise refusal
    return slider._replace(first=first, last=first + len(results) - 1), results


def _left_out_rmse(fit: Any) -> float:
    """NaN if some row cannot be predicted from the others."""
    return float(np.sqrt(np.mean(left_out(fit, lambda errors, _: errors**2))))


def _curves(
    simple: SimpleRegression,
    slider: Slider,
    start: float,
    fit_at: Callable[[float, Source], Any],
    measures: Mapping[str, Callable[[Any], float]],
    drawn: int,
) -> Explorer:
    """The last of `measures` decides the optimum, and the last `drawn` of them are drawn."""
    cloud, x = Cloud.of(simple.x, simple.y), simple.x.numbers
    grid, order = np.linspace(x.min(), x.max(), _GRID_POINTS), x.argsort()
    rows = as_source({"x": x[order], "y": simple.y.numbers[order]})  # sorted once for all fits

    def work(value: float) -> tuple[Floats, list[float]]:
        fit = fit_at(value, rows)
        return fit.predict({"x": grid}), [measure(fit) for measure in measures.values()]

    slider, results = _at_each(slider, work)
    curves, values = zip(*results, strict=True)
    scores = dict(zip(measures, np.array(values, float).T, strict=True))
    columns = {
        "x": np.tile(grid, len(curves)),
        "y": np.concatenate(curves),
        "place": np.arange(len(curves)).repeat(len(grid)),
    }
    *_, (name, deciding) = scores.items()
    best = int(np.argmin(np.nan_to_num(deciding, nan=np.inf)))
    layers = [
        layer("line", columns, charts.CHOSEN, f"datum.place == {slider.place}"),
        layer("line", columns, charts.OPTIMUM, f"reveal && datum.place == {best}"),
    ]
    now = {f"s{n}": f"{constant(v)}[{slider.place}]" for n, v in enumerate(scores.values())}
    listed = ", ".join(f"{label} {{{key}}}" for label, key in zip(scores, now, strict=True))
    at, least = constant(slider.values[best]), constant(deciding[best])
    marks = charts.loss_marks(slider, list(now.values())[-1], (at, least))
    return charts.explorer(
        [cloud.panel(layers), _score_panel(slider, dict(list(scores.items())[-drawn:]), marks)],
        [slider.control(start)],
        sentence(f"{slider.name.capitalize()} {{at}}: {listed}", at=slider.name, **now),
        sentence(f"Least {name} at {slider.name} {{at}}: {{least}}", at=at, least=least),
        cloud.note,
    )


def _score_panel(slider: Slider, scores: Mapping[str, Any], marks: list[Spec]) -> Spec:
    values = np.array(list(scores.values()), float)
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    # Errors that explode with the degree would flatten the part that matters.
    limits = padded(known if len(scores) == 1 else np.minimum(known, 2 * known[0]), 0.06)
    *others, last = scores
    layers = [
        layer("line", {"x": slider.values, "y": row}, {"color": GREY, "strokeDash": dashes})
        for row, dashes in zip(values[::-1], ([1, 0], [3, 3]), strict=False)
    ]
    title = last + "".join(f" (dotted: {other})" for other in others)
    across = Axis(slider.name, padded(slider.values, 0.04))
    return charts.panel([*layers, *marks], across, Axis(title, limits))


@restarting
def degree(formula: str, data: Any) -> Explorer:
    """Change the degree of a polynomial. The optimum has the least leave-one-out error.

    The formula has one numeric predictor, as in `"accel ~ times"`.

    >>> import ogive as og
    >>> og.explore.degree("accel ~ times", og.datasets.load("mcycle"))
    <Explorer with the controls degree, reveal; ...>
    """
    simple = simple_regression(formula, data)
    return _curves(
        simple,
        Slider("degree", 0, int(np.clip(len(simple.x) - 2, 0, _MOST_DEGREE)), 1),
        1,
        lambda k, rows: lm(f"y ~ poly(x, {k})" if k else "y ~ 1", rows),
        {"training RMSE": rmse, "leave-one-out RMSE": _left_out_rmse},
        drawn=2,
    )


@restarting
def span(formula: str, data: Any) -> Explorer:
    """Change the span of a loess curve. The optimum has the least AICc, as for `span="auto"`.

    >>> import ogive as og
    >>> og.explore.span("accel ~ times", og.datasets.load("mcycle"))
    <Explorer with the controls span, reveal; ...>
    """
    from ogive.models.loess import loess
    from ogive.solvers.local.spans import aicc

    measures = {
        "equivalent parameters": lambda fit: fit.traces.enp,
        "training RMSE": rmse,
        "AICc": lambda fit: aicc(fit.deviance, fit.traces.trace, fit.nobs),
    }
    return _curves(
        simple_regression(formula, data),
        Slider("span", 1, 20, 0.05),
        0.75,
        lambda at, rows: loess("y ~ x", rows, span=at),
        measures,
        drawn=1,
    )


@restarting
def tau(formula: str, data: Any) -> Explorer:
    """Change the quantile that a line is fitted to, and shift the line to see its loss rise.

    >>> import ogive as og
    >>> og.explore.tau("foodexp ~ income", og.datasets.load("engel"))
    <Explorer with the controls tau, shift, reveal; ...>
    """
    from ogive.models.rq import rq

    simple = simple_regression(formula, data)
    cloud, taus = Cloud.of(simple.x, simple.y), Slider("tau", 1, 19, 0.05)
    reach = 2 * np.sqrt(simple.least_rss / len(simple.x)) + 1e-6 * simple.y_spread
    shifts = Slider.over("shift", -reach, reach, places=100)
    x, y = simple.x.numbers - simple.x_mean, simple.y.numbers
    with gathered_warnings():  # of ties and extreme taus, which a picture shows anyway
        fit = rq("y ~ x", {"x": x, "y": y}, tau=taus.values.tolist())
    heights, slopes = np.asarray(fit.coef)
    lines = zip(taus.values, heights, slopes, strict=True)
    found = [_pinball(y - a - b * x, share, shifts) for share, a, b in lines]
    losses, below = (f"{constant(table)}[{taus.place}]" for table in zip(*found, strict=True))
    a, b = (f"{constant(values)}[{taus.place}]" for values in (heights, slopes))
    fitted, least = (
        f"{a} + {b} * (datum.x - {constant(simple.x_mean)})",
        f"{losses}[{-shifts.first}]",
    )
    layers = [
        layer("circle", cloud.columns, charts.RESIDUAL, f"datum.y < {fitted} + shift"),
        layer("line", cloud.ends, charts.CHOSEN, y=f"{fitted} + shift"),
        layer("line", cloud.ends, charts.OPTIMUM, "reveal", y=fitted),
    ]
    places = {"x": shifts.values, "place": np.arange(len(shifts.values))}
    loss, share = f"{losses}[{shifts.place}]", f"100 * {below}[{shifts.place}]"
    curve = layer("line", places, {"color": GREY}, y=f"{losses}[datum.place]")
    across = Axis("shift", padded(shifts.values, 0.03))
    up = Axis("Mean pinball loss", (0, 1.05 * max(row.max() for row, _ in found)))
    return charts.explorer(
        [
            cloud.panel(layers),
            charts.panel([curve, *charts.loss_marks(shifts, loss, ("0", least))], across, up),
        ],
        [taus.control(0.5), shifts.control(0)],
        sentence("Tau {at}: pinball loss {loss}, {share}% below", at="tau", loss=loss, share=share),
        sentence(
            "Least with intercept {a}, slope {b}: {least}",
            a=f"{a} - {b} * {constant(simple.x_mean)}",
            b=b,
            least=least,
        ),
        cloud.note,
    )


def _pinball(residuals: Floats, tau: float, shifts: Slider) -> tuple[Floats, Floats]:
    """For each shift of a line: its mean pinball loss, and the share of rows below it."""
    at, size = shifts.values, len(residuals)
    # Rows on the line have residuals of rounding error, and are not below it.
    first_above = np.searchsorted(at, residuals + 1e-7 * shifts.step, side="right")
    counts, sums = (
        np.bincount(first_above, w, len(at) + 1)[:-1].cumsum() for w in (None, residuals)
    )
    return tau * (residuals.mean() - at) - (sums - at * counts) / size, counts / size

"""A fit over its data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ogive.data.columns import Floats
from ogive.errors import check_choice, check_level
from ogive.inference.forecasts import takes_weights, taus_of
from ogive.plot import canvas
from ogive.plot.canvas import Entries, Target
from ogive.plot.points import bin_means, dodge, draw_points, equal_bins, spread_out
from ogive.plot.rows import Model, centres, named, only
from ogive.plot.scene import Scene, scene_of
from ogive.plot.variables import Variable
from ogive.report.numbers import format_number

FAN = (0.98, 0.9, 0.8, 0.5)
_MODELS_OF_SPREAD = ("distreg", "variance_model", "conformalize")
_ENDS = ("lower", "upper")
_MOST_SEGMENTS = 2000
_MOST_WRITTEN_MARKS = 12


def fit(
    fit: Model,
    x: str | None = None,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    interval: str | None = "auto",
    level: float = 0.95,
    quantiles: float | Sequence[float] | None = None,
    fan: bool = False,
    residuals: bool = False,
    mark: Any = None,
    data: Any = None,
    ax: Target = None,
) -> Any:
    """The data, the fitted curve and its band. `fit.plot()` is the same.

    Args:
        fit: Any fit. Fits by group, or a dict of fits, get a panel each and give the Figure.
        x: The predictor on the x axis; by default the first that is numeric.
        by: A column whose groups get a colour each and, if it is a predictor, a curve. By default
            the first factor of up to seven levels.
        at: Values at which to hold other predictors, instead of the median or commonest level.
        interval: `"confidence"`, `"prediction"`, `"both"` or None. By default models of the spread
            show a prediction band, and others a confidence band if they have one.
        level: The level of the bands.
        quantiles: Probabilities whose quantile curves are drawn.
        fan: Shade the central 50%, 80%, 90% and 98% of the response, around its median.
        residuals: Join each row to its fitted value.
        mark: New rows, such as `{"speed": [21]}`, whose predictions are marked.
        data: Rows to draw instead of those that were fitted.
        ax: An Axes or a Figure to draw on.

    >>> import ogive as og
    >>> og.lm("dist ~ speed", og.datasets.load("cars")).plot(interval="both").get_xlabel()
    'speed'
    """
    check_choice("interval", interval, ("auto", "confidence", "prediction", "both", None))
    check_level(level)
    fits = named(fit, data)
    scenes = [scene_of(model, x, by, at, rows, mark) for model, rows in fits.values()]
    axes = canvas.panels(ax, len(fits), (3.8, 3.2), share=_alike(scenes))
    explained: set[tuple[str, ...]] = set()
    for (name, (model, rows)), scene, panel in zip(fits.items(), scenes, axes, strict=True):
        is_busy = fan or quantiles is not None or len(scene.paths) > len(canvas.PALETTE)
        kinds = _bands(model, interval, is_busy)
        entries = draw_rows(panel, model, scene)
        if residuals:
            _draw_residuals(panel, scene, centres(model, rows)[scene.rows.positions])
        if fan:
            entries += _draw_fan(panel, model, scene)
        else:
            entries += draw_curves(panel, model, scene, plain=quantiles is not None)
        for kind in kinds:
            entries += _draw_band(panel, model, scene, kind, level)
        if quantiles is not None:
            values = _ask(model, "distribution", scene).quantile(np.atleast_1d(quantiles))
            entries += _draw_quantiles(panel, scene, values, np.atleast_1d(quantiles))
        if mark is not None:
            _draw_marks(panel, model, scene, mark, kinds[0] if kinds else None, level)
        finish(panel, scene, [name, *scene.notes()], entries, explained)
    return axes[0] if hasattr(fit, "designs") else canvas.figure_of(axes)


def _alike(scenes: Sequence[Scene]) -> bool:
    return len({(scene.x.name, scene.x.levels, scene.rows.y.name) for scene in scenes}) == 1


def _bands(model: Model, interval: str | None, is_busy: bool) -> list[str]:
    if interval == "auto":
        if is_busy or len(taus_of(model)) > 1 or model.call.model == "local_quantile":
            return []
        return ["prediction" if model.call.model in _MODELS_OF_SPREAD else "confidence"]
    return [kind for kind in ("prediction", "confidence") if interval in (kind, "both")]


def _typical_weight(model: Model, scene: Scene) -> float | None:
    """The median weight or number of trials, if the spread of the response depends on it."""
    weights = scene.rows.weights
    if weights is None or not takes_weights(model):
        return None
    return float(np.quantile(weights, 0.5, method="lower"))


def _ask(model: Model, method: str, scene: Scene, new: Any = None, **options: Any) -> Any:
    """Call `predict` or `distribution` for the grid or other new rows, at a typical weight."""
    new = new or scene.grid
    if (weight := _typical_weight(model, scene)) is not None:
        options["weights"] = np.full(len(new[scene.x.name]), weight)
    return getattr(model, method)(new, **options)


def finish(
    ax: Axes, scene: Scene, titles: list[str], entries: Entries, explained: set[tuple[str, ...]]
) -> None:
    """The x axis, the title, and a legend unless an earlier panel has `explained` the same."""
    scene.x.mark_axis(ax.xaxis)
    canvas.label(ax, title="\n".join(titles))
    groups = scene.groups
    entries = entries if groups is None else canvas.swatches(groups.levels) + entries
    if (names := tuple(name for _, name in entries)) not in explained:
        explained.add(names)
        canvas.legend(ax, entries, None if groups is None else groups.name)


def draw_rows(ax: Axes, model: Model, scene: Scene) -> Entries:
    """The data. Two outcomes say little as points, so their shares in bins of x are added."""
    x, y, weights = spread_out(scene.x, scene.lanes), scene.rows.y, scene.rows.weights
    draw_points(ax, x, scene.heights(), scene.groups, weights=weights)
    y.mark_axis(ax.yaxis)
    if scene.scale is not None or not ((y.numbers == 0) | (y.numbers == 1)).all():
        return []
    response = model.designs[0].response
    if response is not None and len(response.levels) == 2:
        low, high = response.levels
        ax.set_yticks(np.linspace(0, 1, 5), [low, "0.25", "0.5", "0.75", high])
        canvas.literal(*ax.get_yticklabels())
    members = [np.arange(len(x))] if scene.lanes is None else scene.lanes.members()
    style: dict[str, Any] = {"marker": "s", "ls": "none", "markerfacecolor": "white", "ms": 5}
    for rows, path in zip(members, scene.paths, strict=True):
        count = int(np.clip(len(rows) ** 0.4, 2, 20))
        bins = scene.x.codes[rows] if scene.x.levels else equal_bins(x[rows], count)
        among = None if weights is None else weights[rows]
        _, places, shares = bin_means(bins, x[rows], y.numbers[rows], weights=among)
        ax.plot(places, shares, color=path.colour, **style)
    return [(Line2D([], [], color=_key_colour(scene), **style), "Observed share")]


def _key_colour(scene: Scene) -> str:
    return canvas.BLUE if scene.lanes is None else canvas.GREY


def draw_along(ax: Axes, scene: Scene, values: Floats, **options: Any) -> Line2D:
    """Draw one value for each row of the grid as curves, and give their sample for a legend."""
    style: Any = {"linewidth": 2, "solid_capstyle": "butt"} | options
    if scene.groups is not None and scene.lanes is None:
        style = {"color": canvas.DARK} | style
    heights = scene.rows.y.placed(values)
    for path in scene.paths:
        ax.plot(path.x, heights[path.rows], **dict[str, Any](color=path.colour) | style)
    return Line2D([], [], **dict[str, Any](color=_key_colour(scene)) | style)


def _shade(
    ax: Axes, scene: Scene, bounds: Sequence[Floats], alpha: float, layers: int = 1
) -> Patch:
    for path in scene.paths:
        lower, upper = (scene.rows.y.placed(bound[path.rows]) for bound in bounds)
        ax.fill_between(path.x, lower, upper, color=path.colour, alpha=alpha, lw=0, zorder=1.6)
    return Patch(color=_key_colour(scene), alpha=1 - (1 - alpha) ** layers, linewidth=0)


def draw_curves(ax: Axes, model: Model, scene: Scene, plain: bool = False) -> Entries:
    """What the fit predicts: its mean, or its quantiles. `plain` leaves colour to other curves."""
    values, taus = model.predict(scene.grid), taus_of(model)
    if len(taus):
        return _draw_quantiles(ax, scene, values.reshape(len(values), -1), taus)
    style = {"color": canvas.DARK, "linestyle": "--"} if plain and scene.lanes is None else {}
    return [(draw_along(ax, scene, values, **style), "Fit")]


def _draw_band(ax: Axes, model: Model, scene: Scene, kind: str, level: float) -> Entries:
    table = _ask(model, "predict", scene, interval=kind, level=level)
    size, alpha = len(scene.grid[scene.x.name]), 0.25 if kind == "confidence" else 0.14
    # Several quantiles have a confidence band each, one after another.
    for bounds in zip(
        *(np.reshape(table[end].to_numpy(), (-1, size)) for end in _ENDS), strict=True
    ):
        patch = _shade(ax, scene, bounds, alpha)
    weight = _typical_weight(model, scene) if kind == "prediction" else None
    response = model.designs[0].response
    note = " for {} trials" if response and len(response.columns) > 1 else " at weight {}"
    note = "" if weight is None else note.format(format_number(weight))
    return [(patch, f"{canvas.percent(level)} {kind} band{note}")]


def _draw_fan(ax: Axes, model: Model, scene: Scene) -> Entries:
    distribution = _ask(model, "distribution", scene)
    entries: Entries = []
    for layer, level in enumerate(FAN, 1):
        patch = _shade(ax, scene, distribution.interval(level), 0.15, layer)
        entries.insert(0, (patch, f"Central {canvas.percent(level)}"))
    return [(draw_along(ax, scene, distribution.quantile(0.5)), "Median"), *entries]


def _draw_quantiles(ax: Axes, scene: Scene, values: Floats, taus: Floats) -> Entries:
    order = np.argsort(taus)
    names = [canvas.percent(tau) for tau in taus[order]]
    if len(taus) == 1 or scene.groups is not None:
        style = {} if len(taus) == 1 and not ax.lines else {"linewidth": 1.2, "linestyle": "--"}
        samples = [draw_along(ax, scene, values[:, place], **style) for place in order]
        return [(samples[0], f"{', '.join(names)} quantile{'s' * (len(taus) > 1)}")]
    entries: Entries = [
        (draw_along(ax, scene, values[:, place], color=colour, linewidth=1.6), f"{name} quantile")
        for place, name, colour in zip(order, names, canvas.ramp(len(taus)), strict=True)
    ]
    shown = np.linspace(len(taus) - 1, 0, min(len(taus), 7)).round().astype(int)
    return [entries[place] for place in shown]


def _draw_residuals(ax: Axes, scene: Scene, fitted: Floats) -> None:
    some = slice(None, None, -(-len(fitted) // _MOST_SEGMENTS))
    x, y = spread_out(scene.x, scene.lanes)[some], scene.heights()[some]
    ends = scene.heights(fitted)[some]
    ax.vlines(x, ends, y, color=canvas.RED, linewidth=0.8, alpha=0.7, zorder=1.2)


def _draw_marks(
    ax: Axes, model: Model, scene: Scene, mark: Any, kind: str | None, level: float
) -> None:
    variables = scene.complete(mark)
    new = {name: variable.column for name, variable in variables.items()}
    predicted = replace(scene.rows.y, column=centres(model, new))
    x, y = variables[scene.x.name].like(scene.x).positions, predicted.positions
    if scene.x.levels and (lanes := scene.lanes) is not None:
        x = x + dodge(variables[lanes.name].like(lanes).codes, len(lanes.levels))[0]
    if kind is not None:
        table = _ask(model, "predict", scene, new, interval=kind, level=level)
        lower, upper = (predicted.placed(table[end].to_numpy()) for end in _ENDS)
        ax.vlines(np.resize(x, len(lower)), lower, upper, color=canvas.DARK, zorder=3)
    ax.plot(x, y, "D", color=canvas.DARK, markeredgecolor="white", markersize=8, zorder=4)
    if len(x) <= _MOST_WRITTEN_MARKS:
        texts = map(predicted.text, range(len(y))) if predicted.unit else map(format_number, y)
        canvas.annotate(ax, [*texts], x, y)


def variance(
    fit: Model,
    x: str | None = None,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    data: Any = None,
    ax: Target = None,
) -> Axes:
    """The squared residuals, with the variance that the fit gives to the response.

    The axis is on a square-root scale, so that a few large squares do not flatten the rest. With
    weights, all are shown as at the median weight. The arguments are those of `fit`.

    >>> import ogive as og
    >>> og.plot.variance(og.lm("dist ~ speed", og.datasets.load("cars"))).get_ylabel()
    'Squared residual of dist'
    """
    name, scene = only(fit, "variance"), scene_of(fit, x, by, at, data)
    rows, variances = scene.rows, _ask(fit, "distribution", scene).var()
    means = fit.distribution(data).mean() if len(taus_of(fit)) else fit.predict(data)
    squares = (rows.y.numbers - np.asarray(means)[rows.positions]) ** 2
    if rows.weights is not None and (weight := _typical_weight(fit, scene)):
        squares = squares * rows.weights / weight
    panel = canvas.one_panel(ax)
    panel.set_yscale("function", functions=(_signed_root, lambda root: root * np.abs(root)))
    draw_points(
        panel, spread_out(scene.x, scene.lanes), squares, scene.groups, weights=rows.weights
    )
    canvas.label(panel, y=f"Squared residual of {rows.y.name}")
    squared = rows._replace(y=Variable(rows.y.name, squares))  # no longer dates, if they were
    curve = draw_along(panel, replace(scene, rows=squared), variances)
    finish(panel, scene, [name, *scene.notes(scaled=False)], [(curve, "Fitted variance")], set())
    panel.set_ylim(0, panel.get_ylim()[1])
    top = panel.get_ylim()[1] ** 0.5
    roots = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, top))
    panel.set_yticks(roots[roots <= top] ** 2)
    panel.yaxis.set_major_formatter("{x:g}")
    return panel


def _signed_root(values: Floats) -> Floats:
    return np.sign(values) * np.sqrt(np.abs(values))

"""The shape of one column, or of several side by side, with R's breaks, bandwidths and hinges."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ogive import description
from ogive.data.columns import Floats
from ogive.data.sources import as_source, restarting
from ogive.description.inputs import is_table
from ogive.errors import OgiveError
from ogive.plot import canvas
from ogive.plot.canvas import Target
from ogive.plot.variables import Variable, numeric_names, read, sides
from ogive.report.numbers import format_number

_MOST_BARS = 200  # more are drawn as one outline
_OUTLIER_STEPS = 1000


class _Samples(NamedTuple):
    """The groups of one column, or several columns."""

    parts: dict[str, Variable]
    whole: Variable | None  # the column, if there is only one
    by: str | None


def _samples(x: Any, data: Any, by: Any) -> _Samples:
    if data is None and is_table(x) and not isinstance(x, str):
        data = as_source(x)
        x = [name for name in numeric_names(data) if not (isinstance(by, str) and name == by)]
    if data is not None and isinstance(x, list | tuple) and all(isinstance(n, str) for n in x):
        if len(x) == 1:
            return _samples(x[0], data, by)
        if by is not None or not x:
            raise OgiveError("Name one column of numbers or, without by=, several.")
        data = as_source(data)
        return _Samples({name: read(data, x=name)[0] for name in x}, None, None)
    if by is None and (named := sides(x, data)):
        x, by = named
    whole, groups = read(data, x=x, by=by)
    if groups is None:
        return _Samples({whole.name: whole}, whole, None)
    parts = {name: whole[rows] for name, rows in zip(groups.levels, groups.members(), strict=True)}
    return _Samples(parts, whole, groups.name)


def _shared_scale(parts: dict[str, Variable]) -> Variable:
    """Stands for several columns on one axis, which shows dates if they all hold them."""
    units = [part.unit for part in parts.values()]
    return Variable("", np.empty(0), units[0] if all(units) else None)


@restarting
def histogram(
    x: Any,
    data: Any = None,
    *,
    by: Any = None,
    mark: Any = None,
    breaks: Any = "sturges",
    width: float | None = None,
    ax: Target = None,
) -> Any:
    """Counts between the breaks of `og.histogram`. Several columns or groups get a panel each.

    Args:
        x: Values, the name of a column, a list of names, a table for all its numeric columns, or
            a formula such as `"y ~ group"`.
        data: The table that names refer to.
        by: Groups, which share their breaks and axes.
        mark: A value to mark in each panel, or `"mean"` or `"median"`.
        breaks: A rule, a rough number of bins, or the breaks themselves.
        width: The width of the bins, instead of `breaks`.
        ax: An Axes or a Figure to draw on.

    >>> import ogive as og
    >>> ax = og.plot.histogram([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72], mark="mean")
    >>> [int(bar.get_height()) for bar in ax.patches]
    [1, 2, 2, 2, 4, 1]
    """
    parts, whole, grouper = _samples(x, data, by)
    if whole is not None and grouper is not None:
        breaks, width = description.histogram(whole.numbers, breaks, width=width).breaks, None
    found = [description.histogram(part.numbers, breaks, width=width) for part in parts.values()]
    marks = [_mark(mark, part) for part in parts.values()]
    axes = canvas.panels(ax, len(parts), share=grouper is not None)
    for (name, part), bars, marked, panel in zip(parts.items(), found, marks, axes, strict=True):
        _draw_bars(panel, part.placed(bars.breaks), bars)
        part.mark_axis(panel.xaxis)
        canvas.label(panel, title=grouper and f"{grouper} = {name}")
        if marked is not None:
            line = panel.axvline(marked[0], color=canvas.RED, linewidth=2)
            panel.margins(y=0.18)  # room for the legend
            canvas.legend(panel, [(line, marked[1])])
    return axes[0] if len(axes) == 1 else canvas.figure_of(axes)


def _draw_bars(ax: Axes, edges: Floats, bars: description.Histogram) -> None:
    """As in R, bins of unequal width show densities, so that areas still stand for counts."""
    widths = np.diff(edges)
    is_even = np.allclose(widths, widths[0], rtol=1e-6, atol=0)
    heights = bars.counts if is_even else bars.density
    if len(heights) > _MOST_BARS:
        ax.stairs(heights, edges, fill=True, color=canvas.BLUE, alpha=0.7)
    else:
        ax.bar(edges[:-1], heights, widths, align="edge", color=canvas.BLUE, alpha=0.7, ec="white")
    if is_even:
        ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    canvas.label(ax, y="Count" if is_even else "Density")


def _mark(mark: Any, part: Variable) -> tuple[float, str] | None:
    """The place of the marked value, and its name."""
    if mark is None:
        return None
    if isinstance(mark, str) and mark in ("mean", "median"):
        name, value = f"{mark} ", getattr(np, mark)(part.numbers)
    elif isinstance(mark, Real) or (part.unit and hasattr(mark, "year")):
        name, value = "", read(None, mark=[mark])[0].numbers[0]
    else:
        raise OgiveError(f"mark={mark!r} must be a number, 'mean' or 'median'.")
    shown = (
        Variable("", np.floor([value]), part.unit).text(0) if part.unit else format_number(value)
    )
    return float(part.placed(value)), name + shown


@restarting
def density(
    x: Any,
    data: Any = None,
    *,
    by: Any = None,
    bw: float | str = "nrd0",
    adjust: float = 1,
    ax: Target = None,
) -> Axes:
    """The curve of `og.density`, for each column or group. See `histogram` for the arguments.

    >>> import ogive as og
    >>> og.plot.density([21, 32, 37, 43, 47, 51, 55, 61, 64, 66, 68, 72]).get_title()
    '12 values, bandwidth 8.696'
    """
    parts, whole, grouper = _samples(x, data, by)
    for name, part in parts.items():
        if len(part) < 2 and isinstance(bw, str):
            raise OgiveError(f"'{name}' has one value, too few to choose a bandwidth. Give bw=.")
    curves = [description.density(part.numbers, bw, adjust=adjust) for part in parts.values()]
    panel = canvas.one_panel(ax)
    for part, curve, colour in zip(parts.values(), curves, canvas.colours(len(parts)), strict=True):
        panel.plot(part.placed(curve.x), curve.y, color=colour, linewidth=2)
        if len(parts) <= canvas.MOST_LEGEND_LINES:
            panel.fill_between(part.placed(curve.x), curve.y, color=colour, alpha=0.15, linewidth=0)
    panel.set_ylim(bottom=0)
    canvas.label(panel, y="Density")
    (whole or _shared_scale(parts)).mark_axis(panel.xaxis)
    if len(parts) == 1:
        canvas.label(panel, title=f"{curve.n:,} values, bandwidth {format_number(curve.bw)}")
    else:
        canvas.legend(panel, canvas.swatches(list(parts), "none", "-"), grouper)
    return panel


@restarting
def box(x: Any, data: Any = None, *, by: Any = None, ax: Target = None) -> Axes:
    """The box of `og.boxplot_stats`, for each column or group. See `histogram` for the arguments.

    >>> import ogive as og
    >>> og.plot.box("breaks", og.datasets.load("warpbreaks"), by="tension").get_xlabel()
    'tension'
    """
    parts, whole, grouper = _samples(x, data, by)
    boxes = [_box(part) for part in parts.values()]
    panel = canvas.one_panel(ax)
    panel.bxp(
        boxes,
        range(len(boxes)),
        widths=0.5,
        patch_artist=True,
        boxprops={"facecolor": (canvas.BLUE, 0.3), "edgecolor": canvas.BLUE},
        medianprops={"color": canvas.RED, "linewidth": 2},
        flierprops={"markersize": 4, "markeredgecolor": canvas.GREY},
    )
    canvas.name_ticks(panel.xaxis, list(parts))
    canvas.label(panel, x=grouper)
    (whole or _shared_scale(parts)).mark_axis(panel.yaxis)
    return panel


def _box(part: Variable) -> dict[str, Any]:
    found = description.boxplot_stats(part.numbers)
    out = found.out
    if len(out) > _OUTLIER_STEPS and np.ptp(out):  # one of those that would cover each other
        steps = ((out - out.min()) / np.ptp(out) * _OUTLIER_STEPS).astype(int)
        out = out[np.unique(steps, return_index=True)[1]]
    five = zip(("whislo", "q1", "med", "q3", "whishi"), part.placed(found.stats), strict=True)
    return {**dict(five), "fliers": part.placed(out[: _OUTLIER_STEPS + 1])}

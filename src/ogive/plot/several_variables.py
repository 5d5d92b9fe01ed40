"""How two columns go together: scatters and lines."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from ogive.data.columns import Floats, Integers
from ogive.data.sources import restarting
from ogive.errors import OgiveError
from ogive.plot import canvas
from ogive.plot.canvas import Target
from ogive.plot.points import MOST_POINTS, binning_note, draw_points, spread_out
from ogive.plot.variables import Variable, read, sides

_MOST_LABELS = 300
_LINE_VERTICES = 40_000


def _read(x: Any, y: Any, data: Any, **others: Any) -> list[Any]:
    """Also takes R's way of naming them: ("y ~ x", data)."""
    if (y is None or data is None) and (named := sides(x, table := y if data is None else data)):
        (y, x), data = named, table
    return read(data, x=x, y=y, **others)


def _frame(ax: Axes, x: Variable, y: Variable, groups: Variable | None, **style: str) -> Axes:
    x.mark_axis(ax.xaxis)
    y.mark_axis(ax.yaxis)
    if groups is not None:
        canvas.legend(ax, canvas.swatches(groups.levels, **style), groups.name)
    return ax


@restarting
def scatter(
    x: Any,
    y: Any = None,
    data: Any = None,
    *,
    by: Any = None,
    labels: Any = None,
    ax: Target = None,
) -> Axes:
    """One point a row; over 10,000 rows are binned.

    Args:
        x: Values, the name of a column, or a formula `"y ~ x"`. Levels are jittered.
        y: The same for the other axis.
        data: The table that names refer to.
        by: Groups, which get a colour each.
        labels: Text to write beside the points; rows where it is missing or empty get none.
        ax: An Axes or a Figure to draw on.

    >>> import ogive as og
    >>> ax = og.plot.scatter([1, 2], [3, 5], labels=["Ann", "Bo"])
    >>> [text.get_text() for text in ax.texts]
    ['Ann', 'Bo']
    """
    across, up, groups, names = _read(x, y, data, by=by, labels=labels)
    labelled = np.empty(0, np.intp) if names is None else _labelled_rows(names)
    panel, xs, ys = canvas.one_panel(ax), spread_out(across, groups), spread_out(up, groups, seed=1)
    draw_points(panel, xs, ys, groups, colour=canvas.BLUE)
    canvas.label(panel, title="".join(binning_note(len(xs))) or None)
    canvas.annotate(panel, [names.text(row) for row in labelled], xs[labelled], ys[labelled])
    return _frame(panel, across, up, groups)


def _labelled_rows(names: Variable) -> Integers:
    if names.levels:
        rows = np.flatnonzero(np.array([*map(bool, names.levels), False])[names.codes])
    else:
        rows = np.flatnonzero(names.positions == names.positions)
    if len(rows) > _MOST_LABELS:
        raise OgiveError(
            f"labels= has {len(rows):,} labels; the limit is {_MOST_LABELS}, as more cannot be "
            "read. Make it missing or empty in the rows that need none."
        )
    return rows


@restarting
def counts(x: Any, y: Any = None, data: Any = None, *, ax: Target = None) -> Axes:
    """A scatter in which the area of a point shows how often its pair of values occurs.

    >>> import ogive as og
    >>> ax = og.plot.counts("parent", "child", og.datasets.load("galton"))
    >>> len(ax.collections[0].get_offsets())
    102
    """
    across, up = _read(x, y, data)
    panel, xs, ys = canvas.one_panel(ax), across.positions, up.positions
    # A few rows tell cheaply whether there are too many different pairs to draw.
    for rows in (slice(4 * MOST_POINTS), slice(None)):
        pairs, repeats = np.unique(xs[rows] + 1j * ys[rows], return_counts=True)
        if len(pairs) > MOST_POINTS:
            return scatter(x, y, data, ax=panel)
    most = int(repeats.max())
    unit = min(float(np.interp(len(pairs), [100, 2000], [300, 60])) / most, 30)
    areas = np.maximum(unit * repeats, 3)
    panel.scatter(pairs.real, pairs.imag, areas, canvas.BLUE, alpha=0.6, linewidths=0)
    style: dict[str, Any] = {
        "marker": "o",
        "ls": "none",
        "color": canvas.BLUE,
        "alpha": 0.6,
        "mew": 0,
    }
    shown = sorted({int(float(f"{most * share:.1g}")) or 1 for share in (0.02, 0.2, 0.8)})
    key: canvas.Entries = [(Line2D([], [], ms=(unit * n) ** 0.5, **style), f"{n:,}") for n in shown]
    canvas.legend(panel, key, "Rows")
    return _frame(panel, across, up, None)


@restarting
def lines(x: Any, y: Any = None, data: Any = None, *, by: Any = None, ax: Target = None) -> Axes:
    """One line for each group, through its rows in the order of x.

    >>> import ogive as og
    >>> ax = og.plot.lines("month", "rear_share", og.datasets.load("seatbelts"), by="year")
    >>> len(ax.collections[0].get_segments())
    16
    """
    across, up, groups = _read(x, y, data, by=by)
    xs, ys = across.positions, up.positions
    members = [np.arange(len(xs))] if groups is None else groups.members()
    paths = []
    for rows in members:
        ordered = rows[np.argsort(xs[rows], kind="stable")]
        kept = ordered[_extremes(ys[ordered], min(_LINE_VERTICES // len(members), 2000))]
        paths.append(np.column_stack([xs[kept], ys[kept]]))
    panel, colours = canvas.one_panel(ax), canvas.colours(len(paths))
    width = 1.6 if len(paths) <= canvas.MOST_LEGEND_LINES and len(xs) < 2000 else 0.9
    panel.add_collection(LineCollection(paths, colors=colours, linewidths=width))
    for path, colour in zip(paths, colours, strict=True):
        if len(path) == 1:
            panel.plot(*path.T, ".", color=colour)
    panel.autoscale_view()
    return _frame(panel, across, up, groups, marker="none", line="-")


def _extremes(y: Floats, most: int) -> Any:
    """The rows of a long line that decide how it looks: the top and bottom of each stretch."""
    if len(y) <= most:
        return slice(None)
    length = -(-2 * len(y) // most)
    stretches = np.pad(y, (0, -len(y) % length), mode="edge").reshape(-1, length)
    starts = np.arange(len(stretches)) * length
    ends = [0, len(y) - 1]
    return np.unique(np.r_[starts + stretches.argmin(1), starts + stretches.argmax(1), ends])

"""Each column against each other: pairs and correlations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, BboxTransform, Transform

from ogive import description
from ogive.data.columns import Floats
from ogive.data.sources import Source, as_source, restarting
from ogive.data.threads import parallel_map
from ogive.description.correlation import correlations as correlation_matrix
from ogive.errors import OgiveError
from ogive.plot import canvas
from ogive.plot.canvas import Target
from ogive.plot.points import MOST_POINTS, Binned, draw_points, padded, pairs_image
from ogive.plot.variables import Variable, from_source, numeric_names, read

_MOST_IN_PANELS = 8
_MOST_PAIRED = 20
_MOST_WRITTEN = 14  # columns whose correlations are written in their cells


def _chosen(source: Source, columns: Sequence[str] | None, by: Any = None) -> list[str]:
    if columns is None:
        columns = [n for n in numeric_names(source) if not (isinstance(by, str) and n == by)]
    if isinstance(columns, str) or len(columns) < 2:
        raise OgiveError("This figure needs two or more columns of numbers. List them in columns=.")
    return list(columns)


@restarting
def pairs(
    data: Any, columns: Sequence[str] | None = None, *, by: Any = None, ax: Target = None
) -> Figure:
    """Each column against each other: scatters below the diagonal, and correlations above.

    `columns` are by default all that hold numbers, and `by` colours groups. Rows with a missing
    value in any of them are left out. More than 8 columns share one Axes, without scales.

    >>> import ogive as og
    >>> len(og.plot.pairs(og.datasets.load("iris"), by="Species").axes)
    10
    """
    source = as_source(data)
    names = _chosen(source, columns, by)
    if (size := len(names)) > _MOST_PAIRED:
        raise OgiveError(
            f"There are {size} columns; the limit for pairs is {_MOST_PAIRED}. Choose some with "
            "columns=, or see them all with og.plot.correlations()."
        )
    *variables, groups = read(source, **{f"x{j}": name for j, name in enumerate(names)}, by=by)
    matrix = correlation_matrix([variable.numbers for variable in variables], "pearson")
    is_mosaic = size > _MOST_IN_PANELS and not isinstance(ax, list | tuple | np.ndarray)
    axes = (_mosaic if is_mosaic else _panels)(ax, variables, groups, matrix)
    if groups is not None:
        canvas.legend(axes[-1], canvas.swatches(groups.levels), groups.name)
    return canvas.figure_of(axes)


def _panels(
    ax: Target, variables: list[Variable], groups: Variable | None, matrix: Floats
) -> list[Axes]:
    """An Axes for each pair."""
    size, places = len(variables), [variable.positions for variable in variables]
    limits = [padded(values, 0.06) for values in places]
    side = float(np.clip(8 / size, 1.2, 2.4))
    cells = [(row, column) for row in range(size) for column in range(row + 1)]
    only = [row * size + column for row, column in cells]
    axes = canvas.panels(ax, size * size, (side, side), size, only=only)
    binned: Binned = {}
    diagonal = [axes[cells.index((place, place))] for place in range(size)]
    for (row, column), panel in zip(cells, axes, strict=True):
        if row == column:
            _draw_bars(panel, description.histogram(places[row]), panel.get_xaxis_transform())
        else:
            x, y = places[column], places[row]
            draw_points(panel, x, y, groups, colour=canvas.BLUE, small=True, binned=binned)
            # Placed by the panels in its row and column, since one of its own would cost time.
            text, within = f"r = {matrix[row, column]:z.2f}", (diagonal[row], diagonal[column])
            panel.annotate(text, (0.5, 0.5), xycoords=within, ha="center", in_layout=False)
        panel.set(xlim=limits[column], ylim=limits[row])
        _edge_axis(panel.xaxis, variables[column], row == size - 1)
        _edge_axis(panel.yaxis, variables[row], column == 0)
    axes[0].set_yticks([])  # a histogram's height is not on the scale of its column
    return axes


def _mosaic(
    ax: Target, variables: list[Variable], groups: Variable | None, matrix: Floats
) -> list[Axes]:
    """A tile of one Axes for each pair, since hundreds of Axes take seconds to lay out."""
    size, places = len(variables), [variable.positions for variable in variables]
    limits = [padded(values, 0.06) for values in places]
    panel, is_binned = canvas.one_panel(ax, (12, 12)), len(places[0]) > MOST_POINTS
    if is_binned:
        image = pairs_image(places, limits, groups, canvas.BLUE)
        panel.imshow(image, extent=(-0.5, size - 0.5, size - 0.5, -0.5), aspect="auto")
    bars = list(parallel_map(description.histogram, places))
    panel.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5))
    for row, column in np.transpose(np.tril_indices(size)).tolist():
        shown = Bbox(np.transpose([limits[column], (0, 1) if row == column else limits[row]]))
        tile = Bbox([(column - 0.5, row + 0.5), (column + 0.5, row - 0.5)])
        to_tile = BboxTransform(shown, tile).frozen() + panel.transData
        if row == column:
            _draw_bars(panel, bars[row], to_tile)
            continue
        if not is_binned:
            x, y = places[column], places[row]
            draw_points(panel, x, y, groups, colour=canvas.BLUE, small=True, transform=to_tile)
        text = f"{matrix[row, column]:z.2f}"
        panel.text(row, column, text, ha="center", va="center", size="small", in_layout=False)
    borders = np.arange(size + 1) - 0.5
    for draw in (panel.hlines, panel.vlines):
        draw(borders, borders[0], borders[-1], color="#DDDDDD", linewidth=0.6)
    for axis in (panel.xaxis, panel.yaxis):
        canvas.name_ticks(axis, [variable.name for variable in variables])
    return [panel]


def _draw_bars(ax: Axes, bars: Any, transform: Transform) -> None:
    heights = 0.9 * bars.counts / bars.counts.max()
    ax.stairs(heights, bars.breaks, fill=True, color="#BBBBBB", transform=transform)


def _edge_axis(axis: Any, variable: Variable, is_outer: bool) -> None:
    """Only the outer panels have ticks, which are most of the cost of a panel."""
    if is_outer:
        variable.mark_axis(axis)
        axis.set_tick_params(labelsize="small")
    else:
        axis.set_ticks([])


@restarting
def correlations(
    data: Any,
    columns: Sequence[str] | None = None,
    *,
    method: str = "pearson",
    use: str = "complete",
    ax: Target = None,
) -> Axes:
    """The matrix of `og.cor` as a map, blue for positive and red for negative.

    >>> import ogive as og
    >>> ax = og.plot.correlations(og.datasets.load("cars"))
    >>> [text.get_text() for text in ax.texts]
    ['1.00', '0.81', '0.81', '1.00']
    """
    source = as_source(data)
    names = _chosen(source, columns)
    found = description.cor(
        {n: from_source(source, n).numbers for n in names}, method=method, use=use
    )
    matrix = found[:, 1:].to_numpy()
    panel = canvas.one_panel(ax, (6.6, 5.4))
    image = panel.imshow(matrix, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    panel.figure.colorbar(image, ax=panel, label=f"{method.capitalize()} correlation", shrink=0.8)
    for axis in (panel.xaxis, panel.yaxis):
        canvas.name_ticks(axis, names, most=30)
    panel.spines[:].set_visible(False)
    if len(names) <= _MOST_WRITTEN:
        style: dict[str, Any] = {"ha": "center", "va": "center", "size": min(80 / len(names), 10)}
        for (row, column), value in np.ndenumerate(matrix):
            ink = "white" if abs(value) > 0.6 else canvas.DARK
            panel.text(
                column, row, "NA" if np.isnan(value) else f"{value:z.2f}", color=ink, **style
            )
    return panel

"""Rows as points or, when there are too many to tell apart, as shaded cells."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from ogive.data.columns import Floats, Integers
from ogive.plot import canvas
from ogive.plot.variables import Variable

MOST_POINTS = 10_000
_JITTER = 0.4  # of the room that a group has at a level


def draw_points(
    ax: Axes,
    x: Floats,
    y: Floats,
    groups: Variable | None = None,
    *,
    weights: Floats | None = None,
    colour: str = canvas.GREY,
    marker: str = "o",
    small: bool = False,
) -> Any:
    """Draw rows in the colour of their group, with areas that follow their weights."""
    palette = to_rgba_array([colour] if groups is None else canvas.colours(len(groups.levels)))
    codes = np.zeros(len(x), np.int8) if groups is None else groups.codes
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.all():
        x, y, codes = x[finite], y[finite], codes[finite]
        weights = None if weights is None else weights[finite]
    if len(x) > MOST_POINTS:
        return _draw_cells(ax, x, y, palette, codes, (60, 60) if small else (150, 110))
    area = np.interp(len(x), [50, 500, 5000], [26, 14, 6]) / (2.5 if small else 1)
    alpha = float(np.interp(len(x), [50, 500, 5000], [0.85, 0.55, 0.3]))
    sizes = area if weights is None else np.clip(area * weights / weights.mean(), 2, 10 * area)
    sizes = sizes if marker == "o" else 2 * sizes
    shades = palette if groups is None else palette[codes]
    return ax.scatter(x, y, sizes, shades, marker=marker, alpha=alpha, linewidths=0, zorder=1.5)


def _draw_cells(
    ax: Axes, x: Floats, y: Floats, palette: Floats, codes: Integers, shape: tuple[int, int]
) -> Any:
    """A cell takes the mean colour of its rows, and its strength from the log of their count."""
    (across, x_edges), (up, y_edges) = _cells(x, ax.xaxis, shape[0]), _cells(y, ax.yaxis, shape[1])
    cell, size = up * shape[0] + across, shape[0] * shape[1]
    counts = np.bincount(cell, minlength=size)
    shades = np.tile(palette[0], (size, 1))
    if len(palette) > 1:
        for channel in range(3):
            sums = np.bincount(cell, palette[:, channel].take(codes), size)
            shades[:, channel] = np.minimum(sums / np.maximum(counts, 1), 1)
    # A lone row must stay visible beside a cell of thousands.
    strength = np.log(np.maximum(counts, 1)) / np.log(max(counts.max(), 2))
    shades[:, 3] = np.where(counts, 0.25 + 0.65 * strength, 0)
    image = shades.reshape(shape[1], shape[0], 4)
    mesh = ax.pcolormesh(x_edges, y_edges, image, rasterized=True, zorder=0.5)
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()
    return mesh


def _cells(values: Floats, axis: Any, count: int) -> tuple[Integers, Floats]:
    """The cell of each value, and the edges: even on the axis's scale, whatever that is."""
    scale = axis.get_transform()
    values = scale.transform(values)
    low = values.min()
    width = (values.max() - low) / (count - 1) or 1 / count
    cells = ((values - low) / width + 0.5).astype(np.intp)
    return cells, scale.inverted().transform(low + width * (np.arange(count + 1) - 0.5))


def binning_note(count: int) -> list[str]:
    """What a title says when rows are shown as cells."""
    return [f"{count:,} rows, binned"] if count > MOST_POINTS else []


def padded(values: Floats, share: float) -> tuple[float, float]:
    """Limits of an axis that leave a margin around some values."""
    margin = share * np.ptp(values) or 0.5
    return values.min() - margin, values.max() + margin


def dodge(codes: Any, count: int) -> tuple[Any, float]:
    """How far groups stand from the tick of a level that they share, and the room of each."""
    room = 0.8 / count
    return (codes - (count - 1) / 2) * room, room


def spread_out(variable: Variable, groups: Variable | None = None, seed: int = 0) -> Floats:
    """The positions of rows; at a level they are jittered, each group in its own lane."""
    if not variable.levels:
        return variable.positions
    shift, room = dodge(0, 1) if groups is None else dodge(groups.codes, len(groups.levels))
    noise = np.random.default_rng(seed).uniform(-0.5, 0.5, len(variable))
    return variable.positions + shift + _JITTER * room * noise


def equal_bins(x: Floats, count: int) -> Integers:
    """The bin of each value, for at most `count` bins of about equal size that keep ties whole."""
    sample = np.sort(x[:: max(len(x) // 50_000, 1)])
    edges = np.unique(sample[np.arange(1, count + 1) * len(sample) // count - 1])
    return np.searchsorted(edges[edges < sample[-1]], x)


def bin_means(bins: Integers, *columns: Any, weights: Floats | None = None) -> list[Floats]:
    """The size of each bin that has rows, and then the means of each column in those bins."""
    sizes = np.bincount(bins, weights)
    sums = (np.bincount(bins, c if weights is None else c * weights) for c in columns)
    return [sizes[sizes > 0], *(total[sizes > 0] / sizes[sizes > 0] for total in sums)]

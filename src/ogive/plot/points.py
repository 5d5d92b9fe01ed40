"""Rows as points or, when there are too many to tell apart, as shaded cells."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.transforms import IdentityTransform, Transform

from ogive.data.columns import Floats, Integers
from ogive.data.threads import parallel_map
from ogive.plot import canvas
from ogive.plot.variables import Variable

MOST_POINTS = 10_000
_MOST_SHADES = 16
_SMALL_CELLS, _TILE_PIXELS = 48, 56  # with its margins, a tile has a pixel for every cell
_JITTER = 0.4  # of the room that a group has at a level


class _Cells(NamedTuple):
    values: Floats  # held, so that no other array takes their id
    cell: Integers
    edges: Floats


type Binned = dict[tuple[int, int], _Cells]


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
    binned: Binned | None = None,
    **style: Any,
) -> Any:
    """Draw rows in the colour of their group, with areas that follow their weights.

    Panels that show the same columns share one dict as `binned`, so that each is binned once;
    those columns must be finite. `style` goes to the scatter.
    """
    palette, codes = _coloured(groups, colour, len(x))
    if binned is None and not (finite := np.isfinite(x) & np.isfinite(y)).all():
        x, y, codes = x[finite], y[finite], codes[finite]
        weights = None if weights is None else weights[finite]
    if len(x) > MOST_POINTS:
        shape = (_SMALL_CELLS,) * 2 if small else (150, 110)
        binned = {} if binned is None else binned
        for values, axis, count in zip((x, y), (ax.xaxis, ax.yaxis), shape, strict=True):
            if (id(values), count) not in binned:
                binned[id(values), count] = _cells(values, axis.get_transform(), count)
        across, up = binned[id(x), shape[0]], binned[id(y), shape[1]]
        return _draw_cells(ax, across, up, _shades(across, up, palette, codes))
    area = np.interp(len(x), [50, 500, 5000], [26, 14, 6]) / (2.5 if small else 1)
    alpha = float(np.interp(len(x), [50, 500, 5000], [0.85, 0.55, 0.3]))
    sizes = area if weights is None else np.clip(area * weights / weights.mean(), 2, 10 * area)
    sizes = sizes if marker == "o" else 2 * sizes
    shades = palette if groups is None else palette[codes]
    style |= {"marker": marker, "alpha": alpha, "linewidths": 0, "zorder": 1.5}
    return ax.scatter(x, y, sizes, shades, **style)


def _coloured(groups: Variable | None, colour: str, size: int) -> tuple[Floats, Integers]:
    """The colours in use, and which of them each row has."""
    if groups is None:
        return to_rgba_array(colour), np.zeros(size, np.int8)
    return to_rgba_array(canvas.colours(len(groups.levels))), groups.codes


def _shades(x: _Cells, y: _Cells, palette: Floats, codes: Integers) -> Floats:
    """A cell takes the colour of a random one of its rows, and its strength from their count."""
    if len(palette) > _MOST_SHADES:  # neighbours on a ramp, which no eye tells apart
        step = -(-len(palette) // _MOST_SHADES)
        palette, codes = palette[::step], codes // np.intp(step)
    shape = len(y.edges) - 1, len(x.edges) - 1, len(palette)
    cell = y.cell * np.int16(shape[1]) + x.cell
    cell = cell if len(palette) == 1 else cell * np.int32(len(palette)) + codes
    pieces = np.array_split(cell, 1 + len(cell) // 100_000)  # which stay in cache
    by_colour = np.zeros(shape, np.intp)
    for piece in pieces:
        by_colour += np.bincount(piece, minlength=by_colour.size).reshape(shape)
    counts = by_colour.sum(axis=2)
    # A mean of colours would pass for the colour of another group.
    drawn = np.random.default_rng(0).random(counts.shape) * counts
    shades = palette[(by_colour.cumsum(axis=2) > drawn[..., None]).argmax(axis=2)]
    # A lone row must stay visible beside a cell of thousands.
    strength = np.log(np.maximum(counts, 1)) / np.log(counts.max(initial=2))
    shades[..., 3] = np.where(counts, 0.25 + (0.65 if len(palette) == 1 else 0.35) * strength, 0)
    return shades


def _draw_cells(ax: Axes, x: _Cells, y: _Cells, shades: Floats) -> Any:
    mesh: Any = ax.pcolormesh(x.edges, y.edges, shades, rasterized=True, zorder=0.5)
    mesh.get_paths = list  # or a legend in search of a place spends seconds on a path a cell
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()
    return mesh


def pairs_image(
    columns: list[Floats], limits: list[tuple[float, float]], groups: Variable | None, colour: str
) -> Any:
    """The binned scatters below the diagonal as one picture, which is drawn far faster."""
    size, colours = len(columns), _coloured(groups, colour, len(columns[0]))
    cells = [*parallel_map(lambda x: _cells(x, IdentityTransform(), _SMALL_CELLS), columns)]
    under = [
        each.edges.searchsorted(np.linspace(*ends, 2 * _TILE_PIXELS + 1)[1::2])
        for each, ends in zip(cells, limits, strict=True)
    ]
    image = np.zeros((size, _TILE_PIXELS, size, _TILE_PIXELS, 4), np.uint8)

    def fill(row: int) -> None:
        for column in range(row):
            shades = np.pad(_shades(cells[column], cells[row], *colours), ((1, 1), (1, 1), (0, 0)))
            image[row, ::-1, column] = 255 * shades[np.ix_(under[row], under[column])]

    list(parallel_map(fill, range(size)))
    return image.reshape(size * _TILE_PIXELS, -1, 4)


def _cells(values: Floats, scale: Transform, count: int) -> _Cells:
    """The cell of each value, and the edges: even on the axis's scale, whatever that is."""
    scaled = scale.transform(values)
    low = scaled.min()
    width = (scaled.max() - low) / (count - 1) or 1 / count
    if (scaled[:1000] % 1 == 0).all():  # as many whole numbers in each cell, to avoid stripes
        width = np.ceil(width) if width > 1 / 3 else width
    cells = ((scaled - low) / width + 0.5).astype(np.int16)
    edges = low + width * (np.arange(int(cells.max()) + 2) - 0.5)
    return _Cells(values, cells, scale.inverted().transform(edges))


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
    sizes = np.bincount(bins, weights).astype(float)
    sums = (np.bincount(bins, c if weights is None else c * weights) for c in columns)
    return [sizes[sizes > 0], *(total[sizes > 0] / sizes[sizes > 0] for total in sums)]

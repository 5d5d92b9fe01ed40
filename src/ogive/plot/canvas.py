"""Axes, colours and text. pyplot is touched only when the caller gives nothing to draw on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from ogive.errors import OgiveError

Target: TypeAlias = Any  # None, an Axes, a list of them, or a Figure to fill
Entries: TypeAlias = list[tuple[Artist, str]]  # the lines of a legend

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = PALETTE[:2]
GREY, DARK = "#6E6E6E", "#222222"
MOST_PANELS = 100
MOST_LEGEND_LINES = 12


def colours(count: int) -> list[str]:
    """One colour for each of some groups."""
    return list(PALETTE[:count]) if count <= len(PALETTE) else ramp(count)


def ramp(count: int) -> list[str]:
    """Colours in order, from dark to light, none too pale for a thin line."""
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 0.8, count))]


def panels(
    target: Target,
    count: int,
    size: tuple[float, float] = (3.4, 2.8),
    columns: int | None = None,
    share: bool = False,
) -> list[Axes]:
    """Axes for `count` panels, each of `size` inches if the figure is ours to make."""
    check_panel_count(count)
    if isinstance(target, Axes) and count == 1:
        return [target]
    if not (target is None or isinstance(target, Axes | FigureBase)):
        return _given_axes(target, count)
    columns = columns or (count if count <= 3 else math.ceil(math.sqrt(count)))
    rows = -(-count // columns)
    if count == 1:
        size = (max(size[0], 6.4), max(size[1], 4.4))
    figure, grid = _grid(target, rows, columns, (size[0] * columns, size[1] * rows))
    made: list[Axes] = []
    for place in range(count):
        first = made[0] if share and made else None
        made.append(figure.add_subplot(grid[place], sharex=first, sharey=first))
        made[-1].spines[["top", "right"]].set_visible(False)
    return made


def check_panel_count(count: int) -> None:
    if count > MOST_PANELS:
        raise OgiveError(
            f"This figure would have {count:,} panels; the limit is {MOST_PANELS}. "
            "Choose fewer columns, terms or groups."
        )


def one_panel(target: Target, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    return panels(target, 1, size)[0]


def _given_axes(target: Any, count: int) -> list[Axes]:
    given = list(np.ravel(target))
    if len(given) < count or not all(isinstance(ax, Axes) for ax in given):
        raise OgiveError(f"ax= must be a matplotlib Axes, a Figure, or a list of {count} Axes.")
    return given[:count]


def _grid(target: Target, rows: int, columns: int, size: tuple[float, float]) -> tuple[Any, Any]:
    if isinstance(target, Axes):
        space = target.get_subplotspec()
        if space is None:
            raise OgiveError(f"This figure has several panels. Give ax= {rows * columns} Axes.")
        target.set_axis_off()
        return target.figure, space.subgridspec(rows, columns)
    if target is None:
        from matplotlib import pyplot

        target = pyplot.figure(figsize=size)
    if isinstance(target, Figure) and target.get_layout_engine() is None:
        target.set_layout_engine("constrained")
    return target, target.add_gridspec(rows, columns)


def figure_of(axes: Sequence[Axes]) -> Figure:
    """The whole figure, also for panels within a subfigure."""
    figure: Any = axes[0].figure
    return figure.figure


def literal(*texts: Text) -> None:
    """Show users' text as it is: dollar signs are no mathematics, and nothing goes to TeX."""
    for text in texts:
        text.set_usetex(False)
        if "$" in text.get_text():
            text.set_parse_math(False)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def label(ax: Axes, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """Set those of the axis labels and the title that are given."""
    if x is not None:
        literal(ax.set_xlabel(shortened(x, 70)))
    if y is not None:
        literal(ax.set_ylabel(shortened(y, 50)))
    if title is not None:
        literal(ax.set_title(title, fontsize="medium"))


def name_ticks(axis: Any, names: Sequence[str], most: int = 40) -> None:
    """Put names at 0, 1, 2, ..., leaving some out if there are more than `most`."""
    places = range(0, len(names), -(-len(names) // most))
    shown = [shortened(names[place], 40) for place in places]
    slanted = axis.axis_name == "x" and len(shown) * max(map(len, shown)) > 48
    style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_ticks(places, shown, **style)
    literal(*axis.get_ticklabels())


def annotate(ax: Axes, texts: Sequence[str], x: Any, y: Any) -> None:
    """Write beside points: towards the middle of the panel, and clear of each other if possible."""
    ax.autoscale_view()
    points, scale = np.column_stack([x, y]), 72 / ax.figure.dpi
    spots, panel = ax.transData.transform(points) * scale, Bbox(ax.bbox.get_points() * scale)
    taken = [Bbox([spot - 2, spot + 2]) for spot in spots]
    for text, point, here in zip(texts, points, spots, strict=True):
        side, rise = np.where(here > panel.get_points().mean(axis=0), -1, 1)
        places = [(5 * s, 10 * r * rise) for r in (0, 1, -1, 2, -2) for s in (side, -side)]
        boxes = [
            Bbox([here + p - (0, 4.5), here + p + (1.1 * p[0] * len(text), 4.5)]) for p in places
        ]
        faults = [box.count_overlaps(taken) + (not panel.contains(*box.p1)) for box in boxes]
        chosen = int(np.argmin(faults))
        taken.append(boxes[chosen])
        note = ax.annotate(text, tuple(point), places[chosen], textcoords="offset points")
        note.set(
            size="small",
            ha="left" if places[chosen][0] > 0 else "right",
            va="center",
            in_layout=False,
        )
        note.set_bbox({"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5})
        literal(note)


def reference(ax: Axes, *, x: float | None = None, y: float | None = None) -> Line2D:
    """A quiet line at the value that a figure is read against."""
    style: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1}
    return ax.axhline(y, **style) if y is not None else ax.axvline(x or 0, **style)


def swatches(names: Sequence[str], marker: str = "o", line: str = "none") -> Entries:
    """Legend entries for groups in their colours. Of many, a few show how the colours run."""
    count, shades = len(names), colours(len(names))
    shown = range(count) if count <= MOST_LEGEND_LINES else np.linspace(0, count - 1, 6, dtype=int)
    return [(Line2D([], [], color=shades[n], marker=marker, ls=line), names[n]) for n in shown]


def legend(ax: Axes, entries: Entries, title: str | None = None) -> None:
    """A legend, if there is anything to explain."""
    if not entries:
        return
    handles, names = zip(*entries, strict=True)
    # Named afterwards, because matplotlib hides a label that starts with an underscore.
    box = ax.legend(
        handles,
        ["."] * len(names),
        title=title and shortened(title, 30),
        fontsize="small",
        title_fontsize="small",
        edgecolor="none",
        framealpha=0.7,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(shortened(name, 40))
    literal(box.get_title(), *box.get_texts())


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"

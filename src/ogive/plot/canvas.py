"""Axes, colours and text. pyplot is touched only when the caller gives nothing to draw on."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import LogLocator
from matplotlib.transforms import Bbox

from ogive.errors import OgiveError

type Target = Any  # None, an Axes, a list of them, or a Figure to fill
type Entries = list[tuple[Artist, str]]  # the lines of a legend

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = PALETTE[:2]
GREY, DARK = "#6E6E6E", "#222222"
MOST_PANELS = 100
MOST_LEGEND_LINES = 12
_CHARACTERS_AN_INCH = 14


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
    only: Sequence[int] | None = None,
) -> list[Axes]:
    """Axes for `count` panels, each of `size` inches if the figure is ours to make.

    `only` lists the places that get one, if not all do; the caller then sets the limit.
    """
    if only is None:
        check_panel_count(count)
    places = range(count) if only is None else only
    if isinstance(target, Axes) and count == 1:
        return [target]
    if not (target is None or isinstance(target, Axes | FigureBase)):
        given = _given_axes(target, count)
        for place in set(range(count)) - set(places):
            given[place].set_axis_off()
        return [given[place] for place in places]
    columns = columns or (count if count <= 3 else math.ceil(math.sqrt(count)))
    rows = -(-count // columns)
    if count == 1:
        size = (max(size[0], 7), max(size[1], 4.4))
    figure, grid = _grid(target, rows, columns, (size[0] * columns, size[1] * rows))
    made: list[Axes] = []
    for place in places:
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


def one_panel(target: Target, size: tuple[float, float] = (7, 4.4)) -> Axes:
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
    """Cut from the middle, because long names often differ only at their ends."""
    tail = width // 3
    return text if len(text) <= width else f"{text[: width - tail - 1]}…{text[-tail:]}"


def wrapped(text: str, width: int, most_lines: int = 2) -> str:
    """Each line of a text on as few lines as fit the width."""

    def wrap(line: str) -> str:
        if len(line) <= width:
            return line
        parts = textwrap.wrap(shortened(line, 2 * width * most_lines), width)
        rest = shortened(" ".join(parts[most_lines - 1 :]), width)
        return "\n".join([*parts[: most_lines - 1], rest]).rstrip()

    return "\n".join(map(wrap, text.split("\n")))


def _room(ax: Axes) -> tuple[int, int]:
    """About how many characters fit along the width and the height of a panel."""
    across, up = np.maximum(np.divide(ax.bbox.size, ax.figure.dpi) * _CHARACTERS_AN_INCH, 14)
    return int(across), int(up)


def label(ax: Axes, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """Set those of the axis labels and the title that are given."""
    across, up = _room(ax)
    if x is not None:
        literal(ax.set_xlabel(wrapped(x, across)))
    if y is not None:
        literal(ax.set_ylabel(wrapped(y, up)))
    if title is not None:
        literal(ax.set_title(wrapped(title, int(np.clip(across, 32, 64))), fontsize="medium"))


def name_ticks(axis: Any, names: Sequence[str], most: int = 40) -> None:
    """Put names at 0, 1, 2, ..., leaving some out if there are more than `most`."""
    room, style = _room(axis.axes)[0], dict[str, Any]()
    most = min(most, room // 3) if axis.axis_name == "x" else most
    places = range(0, len(names), -(-len(names) // most))
    shown, each = [names[place] for place in places], int(0.75 * room / len(places))
    if axis.axis_name == "y":
        shown = [shortened(name, 32) for name in shown]
    elif each >= min(max(map(len, shown)), 12):
        shown = [wrapped(name, each, 3) for name in shown]
    else:
        shown = [shortened(name, 18) for name in shown]
        style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(places, shown, **style)
    for tick in axis.get_major_ticks():
        literal(tick.label1, tick.label2)


def annotate(ax: Axes, texts: Sequence[str], x: Any, y: Any) -> None:
    """Write beside points: towards the middle of the panel, and clear of each other if possible."""
    ax.autoscale_view()
    points, scale = np.column_stack([x, y]), 72 / ax.figure.dpi
    spots, panel = ax.transData.transform(points) * scale, Bbox(ax.bbox.get_points() * scale)
    taken = [Bbox([spot - 2, spot + 2]) for spot in spots]
    for text, point, here in zip(texts, points, spots, strict=True):
        side, rise = np.where(here > panel.get_points().mean(axis=0), -1, 1)
        places = [(6 * s, 10 * r * rise) for r in (0, 1, -1, 2, -2) for s in (side, -side)]
        boxes = [
            Bbox([here + p - (0, 4.5), here + p + (0.9 * p[0] * len(text), 4.5)]) for p in places
        ]
        faults = [box.count_overlaps(taken) + (not panel.contains(*box.p1)) for box in boxes]
        chosen = int(np.argmin(faults))
        taken.append(boxes[chosen])
        leader = _leader(places[chosen][0]) if abs(places[chosen][1]) > 10 else None
        note = ax.annotate(
            text, tuple(point), places[chosen], textcoords="offset points", arrowprops=leader
        )
        note.set(
            size="small",
            ha="left" if places[chosen][0] > 0 else "right",
            va="center",
            in_layout=False,
        )
        note.set_bbox({"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5})
        literal(note)


def _leader(side: float) -> dict[str, Any]:
    """A hairline from a label that had to move away to its point."""
    return {"arrowstyle": "-", "color": GREY, "lw": 0.5, "relpos": (float(side < 0), 0.5)}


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
    """A legend. One of groups, which has a title, stands beside the panel if room can be made."""
    if not entries:
        return
    handles, names = zip(*entries, strict=True)
    is_beside = title is not None and figure_of([ax]).get_layout_engine() is not None
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if is_beside else {}
    # Named afterwards, because matplotlib hides a label that starts with an underscore.
    box = ax.legend(
        handles,
        ["."] * len(names),
        title=title and wrapped(title, 24),
        alignment="left",
        fontsize="small",
        title_fontsize="small",
        edgecolor="none",
        framealpha=0.7,
        **place,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(wrapped(name, 24 if is_beside else 40))
    literal(box.get_title(), *box.get_texts())


def log_axis(axis: Any) -> None:
    """A logarithmic axis with plain numbers, and with more of them if it spans little."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.axes.autoscale_view()
    axis.set_major_formatter("{x:,g}")
    span = np.ptp(np.log10(axis.get_view_interval()))
    if span < 2.5:
        axis.set_minor_locator(LogLocator(subs=(2, 5) if span > 0.8 else "auto"))
        axis.set_minor_formatter("{x:,g}")


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"

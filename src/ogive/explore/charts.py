"""The parts of a Vega-Lite chart that all explorers share.

Users' text goes only into titles, never into a field's name or an expression, so it stays text.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.data.columns import Floats
from ogive.explore.explorer import Explorer
from ogive.plot.canvas import BLUE, GREY, PALETTE, RED
from ogive.plot.points import padded
from ogive.plot.variables import Variable

type Spec = dict[str, Any]

GREEN = PALETTE[2]
MOST_POINTS = 2000
_CHANNELS = ("x", "y", "x2", "y2")
_MILLISECONDS = {None: 1, "day": 86_400_000, "second": 1000}

# What the reader moves, what it misses by, and the optimum.
CHOSEN = {"color": BLUE, "strokeWidth": 3}
RESIDUAL = {"color": RED, "opacity": 0.5}
OPTIMUM = {"color": GREEN, "strokeWidth": 2.5, "strokeDash": [7, 4]}
_AXIS_STYLE = {
    "gridColor": "#EEEEEE",
    "titleFontSize": 12,
    "titleLimit": 320,
    "labelOverlap": True,
    "labelSeparation": 8,
    "aria": False,
}


class Slider(NamedTuple):
    """A slider whose places are the multiples `first` to `last` of `step`."""

    name: str
    first: int
    last: int
    step: float
    label: str = ""
    unit: str | None = None  # if its values are dates

    @classmethod
    def over(cls, name: str, low: float, high: float, places: int = 400, label: str = "") -> Slider:
        """A slider with round steps, and no more than about `places` of them."""
        rough = (high - low) / places
        power = math.floor(math.log10(rough))
        step = next(s for m in (1, 2, 5, 10) if (s := float(f"{m}e{power}")) >= rough)
        return cls(name, math.floor(low / step), math.ceil(high / step), step, label)

    @property
    def values(self) -> Floats:
        return np.array([float(f"{k * self.step:.15g}") for k in range(self.first, self.last + 1)])

    @property
    def place(self) -> str:
        """The expression for the position of the slider's value in `values`."""
        return f"(round({self.name} / {self.step}) - ({self.first}))"

    def control(self, start: float) -> Spec:
        values = self.values.tolist()
        bind = {"input": "range", "min": values[0], "max": values[-1], "step": self.step}
        nearest = min(values, key=lambda value: abs(value - start))
        label = f"{self.label or self.name}{f', in {self.unit}s' if self.unit else ''} "
        return {"name": self.name, "value": nearest, "bind": bind | {"name": label}}


def constant(values: Any) -> str:
    """A number, or an array of them, as an expression."""
    if np.ndim(values):
        return f"[{','.join(map(constant, values))}]"
    return f"({float(values)!r})" if math.isfinite(values) else "NaN"


def sentence(template: str, digits: int = 6, /, **expressions: str) -> str:
    """The expression for our own text with the values of some expressions in its braces."""
    shown = {
        name: value if value.startswith("utcFormat") else f"format({value}, '.{digits}~g')"
        for name, value in expressions.items()
    }
    return "'" + template.format(**{name: f"' + {text} + '" for name, text in shown.items()}) + "'"


def in_unit(value: str, unit: str | None) -> str:
    """An expression for `sentence` that shows days or seconds since 1970 as a date."""
    pattern = "%Y-%m-%d" if unit == "day" else "%Y-%m-%d %H:%M:%S"
    return f"utcFormat({value} * {_MILLISECONDS[unit]}, '{pattern}')" if unit else value


def layer(
    mark: str,
    columns: Mapping[str, Any],
    style: Mapping[str, Any],
    where: str | None = None,
    **calculated: str,
) -> Spec:
    """Marks at the fields x and y (and to x2 or y2), which are given or else calculated."""
    names, lists = list(columns), (np.asarray(values).tolist() for values in columns.values())
    rows = [
        {
            name: value if math.isfinite(value) else None
            for name, value in zip(names, row, strict=True)
        }
        for row in zip(*lists, strict=True)
    ]
    steps = [] if where is None else [{"filter": where}]
    steps += [{"calculate": value, "as": name} for name, value in calculated.items()]
    channels = [name for name in _CHANNELS if name in columns or name in calculated]
    return {
        "data": {"values": rows or [{}]},
        "transform": steps,
        "mark": {"type": mark, "clip": True, "aria": False, **style},
        "encoding": {name: {"field": name} for name in channels},
    }


class Axis(NamedTuple):
    """An axis with fixed limits, so that nothing but the fit moves."""

    title: str
    limits: Sequence[float]
    unit: str | None = None

    def encoding(self) -> Spec:
        domain = [float(limit) * _MILLISECONDS[self.unit] for limit in self.limits]
        if self.unit is not None:
            scale = {"domain": domain, "type": "utc"}
            return {"scale": scale, "axis": {"title": self.title}}
        return {
            "scale": {"domain": domain, "zero": False, "nice": False},
            "axis": {"title": self.title, "format": ".12~g"},
        }


def panel(layers: Sequence[Spec], x: Axis, y: Axis, width: int = 270) -> Spec:
    """Layers on shared axes. Their days or seconds become the milliseconds of a time scale."""
    # Vega warns of a scale of dates that is given twice, or on a layer of ranges such as bars.
    unset = {"x": x.encoding(), "y": y.encoding()}
    for each in sorted(layers, key=lambda each: len(each["encoding"].keys() & {"x2", "y2"})):
        for name in filter(each["encoding"].__contains__, _CHANNELS):
            axis = x if name.startswith("x") else y
            if name in ("x", "y"):
                kind = "temporal" if axis.unit else "quantitative"
                each["encoding"][name] |= {"type": kind, **unset.pop(name, {})}
            if axis.unit is not None:
                in_time = f"datum.{name} * {_MILLISECONDS[axis.unit]}"
                each["transform"].append({"calculate": in_time, "as": f"time_{name}"})
                each["encoding"][name]["field"] = f"time_{name}"
    return {"layer": list(layers), "width": width, "height": 320}


class Cloud(NamedTuple):
    """The points that are shown. Repeated pairs are one larger point."""

    x: Variable
    y: Variable
    columns: dict[str, Any]

    @classmethod
    def of(cls, x: Variable, y: Variable) -> Cloud:
        rows = np.random.default_rng(0).choice(len(x), min(len(x), MOST_POINTS), replace=False)
        pairs, counts = np.unique(x.numbers[rows] + 1j * y.numbers[rows], return_counts=True)
        return cls(x, y, {"x": pairs.real, "y": pairs.imag, "count": counts})

    @property
    def ends(self) -> dict[str, Any]:
        """The columns for a straight line across the panel."""
        return {"x": padded(self.x.numbers, 0.04)}

    @property
    def note(self) -> str:
        count = len(self.x)
        shown = f"A random {MOST_POINTS:,} of {count:,} rows are shown; the numbers use them all."
        return shown if count > MOST_POINTS else ""

    def panel(self, layers: Sequence[Spec]) -> Spec:
        """The points under some layers."""
        dots = layer("circle", self.columns, {"color": GREY, "opacity": 0.7})
        most = int(self.columns["count"].max())
        area = min(np.interp(len(self.columns["x"]), [100, 2000], [40, 14]), 300 / most)
        scale = {"domain": [0, most], "range": [0, float(area * most)]}
        size = {"field": "count", "type": "quantitative", "scale": scale, "legend": None}
        dots["encoding"]["size"] = size
        x = Axis(self.x.name, self.ends["x"], self.x.unit)
        y = Axis(self.y.name, padded(self.y.numbers, 0.12), self.y.unit)
        return panel([dots, *layers], x, y, width=440)


def loss_marks(slider: Slider, loss: str, best: Sequence[str]) -> list[Spec]:
    """On a curve of loss: where the slider stands, and the optimum once it is revealed."""
    ring = {"color": GREEN, "size": 260, "strokeWidth": 2.5, "opacity": 1}
    return [
        layer("circle", {}, {"color": BLUE, "size": 120, "opacity": 1}, x=slider.name, y=loss),
        layer("point", {}, ring, "reveal", x=best[0], y=best[1]),
    ]


def _gather_data(panels: Sequence[Spec]) -> dict[str, Any]:
    """Move the rows of the layers to named sets, which are stored once and cost Altair no time."""
    found: list[Any] = []
    for each in (each for panel in panels for each in panel["layer"]):
        if (rows := each["data"]["values"]) not in found:
            found.append(rows)
        each["data"] = {"name": f"rows{found.index(rows)}"}
    return {f"rows{place}": rows for place, rows in enumerate(found)}


def explorer(
    panels: Sequence[Spec], controls: Sequence[Spec], now: str, best: str, note: str = ""
) -> Explorer:
    """Panels under two lines of text, the expressions `now` and `best`, with their controls."""
    box = {"input": "checkbox", "name": "show the optimum "}
    text = {"expr": f"[{now}, reveal ? {best} : ' ']"}
    return Explorer(
        {
            "datasets": _gather_data(panels),
            "title": {
                "text": text,
                "subtitle": note,
                "anchor": "start",
                "fontSize": 15,
                "lineHeight": 22,
            },
            "params": [*controls, {"name": "reveal", "value": False, "bind": box}],
            "hconcat": list(panels),
            "config": {"axis": _AXIS_STYLE},
        }
    )

"""The figures of a report, drawn without pyplot so that no window opens and none is left open."""

import base64
import io
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from ogive import plot
from ogive.errors import OgiveError
from ogive.page.subject import Subject

_DOTS_AN_INCH = 150


class Picture(NamedTuple):
    """A figure as PNG in base64 or, if it cannot be drawn, only the reason as its caption."""

    title: str
    caption: str
    png: str = ""


def drawn(draw: Callable[..., Any], fit: Any) -> Figure:
    """A new figure from a function of `og.plot`, sized for its panels."""
    figure = Figure(dpi=_DOTS_AN_INCH)
    draw(fit, ax=figure)
    rows, columns = figure.axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    size = (8, 4.8) if rows == columns == 1 else (4 * columns, 3.2 * rows)
    figure.set_size_inches(size)
    return figure


def figures(subject: Subject) -> list[Picture]:
    if subject.without_rows:
        return []
    found = [_picture(plot.fit, subject, "The fit", "The rows, and what the model predicts.")]
    if not subject.by:
        residuals = "A curve or a funnel among the residuals is a pattern that the model misses."
        holding = "If the model holds, the histogram is flat and the coverage stays on its line."
        found += [
            _picture(plot.diagnostics, subject, "Residuals", residuals),
            _picture(plot.calibration, subject, "Predictive distributions", holding),
        ]
    return found


def _picture(draw: Callable[..., Any], subject: Subject, title: str, caption: str) -> Picture:
    try:
        figure = drawn(draw, subject.fit)
    except OgiveError as error:
        return Picture(title, f"There is no figure. {error}")
    content = io.BytesIO()
    figure.savefig(content, format="png", metadata={"Software": None})
    return Picture(title, caption, base64.b64encode(content.getvalue()).decode())

"""An Explorer: a chart with sliders, and the ways to show it."""

from __future__ import annotations

import html
import json
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ogive.errors import OgiveError


class _ScriptSafe(json.JSONEncoder):
    """JSON that can stand inside a script element, whatever the columns are called."""

    def encode(self, value: Any) -> str:
        return super().encode(value).replace("<", "\\u003c")


@dataclass(frozen=True, eq=False, repr=False)
class Explorer:
    """A chart with sliders. It shows itself in a notebook. `spec` is its Vega-Lite specification.

    >>> import ogive as og
    >>> explorer = og.explore.line("dist ~ speed", og.datasets.load("cars"))
    >>> explorer
    <Explorer with the controls intercept, slope, reveal; show it in a notebook or save() it>
    """

    spec: dict[str, Any]

    @property
    def chart(self) -> Any:
        """The chart as Altair's object, to restyle or combine with others."""
        if not (find_spec("altair") and find_spec("vl_convert")):
            raise OgiveError('Sliders need Altair. Install it with: pip install "ogive[explore]"')
        import altair

        return altair.HConcatChart.from_dict(self.spec, validate=False)

    def to_html(self) -> str:
        """A whole page, with the data and the chart's scripts inside it."""
        # Vega's menu of actions would offer to send the data to an online editor.
        options = {"actions": False, "renderer": "svg"}
        return self.chart.to_html(
            inline=True, embed_options=options, json_kwds={"cls": _ScriptSafe}
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file whose name ends in .html."""
        target = Path(path).expanduser()
        if target.suffix.lower() not in (".html", ".htm"):
            raise OgiveError(f"'{path}' must end in .html: sliders are saved as a web page.")
        page = self.to_html()
        try:
            target.write_text(page, encoding="utf-8")
        except OSError as error:
            raise OgiveError(f"'{path}' cannot be written: {error.strerror}.") from None

    def _repr_html_(self) -> str:
        # In a frame of its own the page needs nothing from the notebook or the network.
        style = "width: 100%; height: 560px; border: 0; background: white"
        page = html.escape(self.to_html())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        names = ", ".join(control["name"] for control in self.spec["params"])
        return f"<Explorer with the controls {names}; show it in a notebook or save() it>"

"""An Explorer: a chart with sliders, and the ways to show it."""

import html
import json
import os
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ogive.data.writing import write_text
from ogive.errors import OgiveError

# The controls go under the chart, and are wide enough for a mouse to reach every step.
_HEAD = """<title>Ogive</title>
<style>
  #vis.vega-embed { display: block; font: 14px sans-serif; }
  #vis .vega-bind { margin: 6px 0; }
  #vis .vega-bind-name { display: inline-block; min-width: 11em; }
  #vis input { vertical-align: middle; margin-right: 1em; }
  #vis input[type=range] { width: min(460px, 55vw); }
</style>
"""


def _altair() -> Any:
    if not (find_spec("altair") and find_spec("vl_convert")):
        raise OgiveError('Sliders need Altair. Install it with: pip install "ogive[explore]"')
    return import_module("altair")


@cache
def _page_parts() -> list[str]:
    """Altair's page before and after a chart. Bundling its scripts takes seconds, so once only."""
    altair, marker = _altair(), {"the chart": None}
    versions = altair.VEGA_VERSION, altair.VEGAEMBED_VERSION, altair.VEGALITE_VERSION
    # Vega's menu of actions would offer to send the data to an online editor.
    options = {"actions": False, "renderer": "svg"}
    page = altair.utils.spec_to_html(
        marker, "vega-lite", *versions, embed_options=options, template="inline"
    )
    start, body = page.rsplit("</head>", 1)
    return f"{start}{_HEAD}</head>{body}".rsplit(json.dumps(marker), 1)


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
        return _altair().HConcatChart.from_dict(self.spec, validate=False)

    def to_html(self) -> str:
        """A whole page, with the data and the chart's scripts inside it."""
        # Without a "<", no column's name can end the script element.
        return json.dumps(self.spec).replace("<", "\\u003c").join(_page_parts())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file whose name ends in .html."""
        if not str(path).lower().endswith((".html", ".htm")):
            raise OgiveError(f"'{path}' must end in .html: sliders are saved as a web page.")
        write_text(path, self.to_html())

    def _repr_html_(self) -> str:
        # In a frame of its own the page needs nothing from the notebook or the network.
        style = "width: 100%; height: 560px; border: 0; background: white"
        page = html.escape(self.to_html())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        names = ", ".join(control["name"] for control in self.spec["params"])
        return f"<Explorer with the controls {names}; show it in a notebook or save() it>"

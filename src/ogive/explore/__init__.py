"""Sliders that teach least squares, in a notebook or as one HTML file that needs no network.

Showing or saving one needs Altair: `pip install "ogive[explore]"`.
"""

from ogive.explore.curves import degree, span, tau
from ogive.explore.explorer import Explorer
from ogive.explore.lines import centre, line, slope

__all__ = ["Explorer", "centre", "degree", "line", "slope", "span", "tau"]

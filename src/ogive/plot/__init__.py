"""Figures of data and of fits, drawn with matplotlib.

Each function takes `ax=`: an Axes, a list of them, or a Figure to fill. Without it pyplot makes a
new figure. A figure of one panel gives its Axes, and one of several its Figure.
"""

from ogive.plot.checks import calibration, diagnostics
from ogive.plot.comparisons import candidates, compare, complexity
from ogive.plot.estimates import across_taus, coefficients
from ogive.plot.fits import fit, variance
from ogive.plot.matrices import correlations, pairs
from ogive.plot.one_variable import box, density, histogram
from ogive.plot.several_variables import counts, lines, scatter

__all__ = [
    "across_taus",
    "box",
    "calibration",
    "candidates",
    "coefficients",
    "compare",
    "complexity",
    "correlations",
    "counts",
    "density",
    "diagnostics",
    "fit",
    "histogram",
    "lines",
    "pairs",
    "scatter",
    "variance",
]

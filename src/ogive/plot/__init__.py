"""Figures of data and of fits, drawn with matplotlib.

Each function takes `ax=`: an Axes, a list of them, or a Figure to fill. Without it pyplot makes a
new figure. A figure of one panel gives its Axes, and one of several its Figure.
"""

from ogive.plot.checks import calibration, diagnostics
from ogive.plot.fits import fit, variance

__all__ = ["calibration", "diagnostics", "fit", "variance"]

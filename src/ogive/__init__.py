"""Regression with R's formulas and R's numbers.

>>> import ogive as og
>>> fit = og.lm("child ~ parent", og.datasets.load("galton"))
>>> round(fit.coef["parent"], 3)
0.646
"""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, so that `import ogive` loads nothing heavy.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `import *` leaves out the modules that need an extra.
__all__ = [name for name in _names if name not in ("explore", "sklearn")]

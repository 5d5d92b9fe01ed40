"""Regression with R's formulas and R's numbers.

>>> import ogive as og
>>> fit = og.lm("child ~ parent", og.datasets.load("galton"))
>>> round(fit.coef["parent"], 3)
0.646
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that `import ogive` loads no heavy library.
_EXPORTS = {
    "errors": "OgiveError OgiveWarning",
    "data.threads": "get_threads set_threads",
    "data.files": "read scan",
    "description": "boxplot_stats cor cor_test cov density describe fivenum histogram quantile "
    "scale sd var",
    "simulation": "RRandom make_regression simulate",
    "models.lm": "lm",
    "models.glm": "glm",
    "models.rq": "rq",
    "models.loess": "loess",
    "models.local_quantile": "local_quantile",
    "models.variance": "variance_model",
    "models.distreg": "distreg",
    "inference.anova": "anova",
    "inference.selection": "drop1 step",
    "inference.hypothesis": "hypothesis",
    "inference.diagnostics": "breusch_pagan vif",
    "report.table": "table",
    "validation": "bootstrap conformalize cross_validate evaluate",
    "storage": "load",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
_MODULES = ("datasets", "dist", "explore", "plot", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"ogive.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'ogive' has no attribute '{name}'")
    value = globals()[name] = getattr(import_module(f"ogive.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES])

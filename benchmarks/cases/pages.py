"""Sliders and reports, written to a file.

R has neither. Where a slider rests on many fits, R makes those fits and no page. The rest have the
limit of 3 s for each figure.
"""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

FOLDER = tempfile.TemporaryDirectory()
PATH = Path(FOLDER.name) / "page.html"
MODELS = {
    "lm": partial(og.lm, f"y ~ {terms(5)}"),
    "logistic": partial(og.glm, f"I(y > 0) ~ {terms(5)}", family="binomial"),
}
FITS_IN_R = {
    "degree": "for (k in 1:12) rstandard(lm(y ~ poly(x0, k), d), type = 'predictive')",
    "span": "for (k in 1:20) try(loess(y ~ x0, d, span = k / 20))",
    "tau": "quantreg::rq(y ~ x0, 1:19 / 20, d, method = if (nrow(d) > 999) 'pfnb' else 'br'); NULL",
}


def explore(kind, data):
    getattr(og.explore, kind)("y" if kind == "centre" else "y ~ x0", data).save(PATH)


def report(fit):
    replace(fit).report(PATH)  # a copy, which has worked nothing out yet


def workload(name, rows, ours, peers, **options):
    data = partial(regression, rows, 5)
    return Workload(f"{name}, {SIZES[rows]}", data, ours, peers, inputs=("pandas",), **options)


WORKLOADS = [
    *(
        workload(f"explore.{kind}", rows, partial(explore, kind), {}, limit=3)
        for kind in ("centre", "slope", "line")
        for rows in SIZES
    ),
    *(
        workload(f"explore.{kind}", rows, partial(explore, kind), {"R's fits": R(code)})
        for kind, code in FITS_IN_R.items()
        for rows in SIZES
    ),
    *(
        workload(f"report of {name}", rows, report, {}, setup=model, limit=9)
        for name, model in MODELS.items()
        for rows in SIZES
    ),
]

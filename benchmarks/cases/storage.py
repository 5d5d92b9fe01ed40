"""Saving and loading. R's files are uncompressed, which is its fastest, and hold the rows.

Ours are flushed to the disk, and hold all that a summary shows, which saving works out afresh.
"""

import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import polars as pl

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

FOLDER = tempfile.TemporaryDirectory()
PATH, FORMULA = Path(FOLDER.name) / "fit.json", f"y ~ {terms(5)}"
MODELS = {
    "lm": (partial(og.lm, FORMULA), f"lm({FORMULA}, d)"),
    "logistic": (
        partial(og.glm, f"I(y > 0) ~ {terms(5)}", family="binomial"),
        f"glm(I(y > 0) ~ {terms(5)}, binomial, d)",
    ),
    "rq": (partial(og.rq, FORMULA), f"quantreg::rq({FORMULA}, data = d, method = 'fn')"),
    "loess": (partial(og.loess, "y ~ x0"), "loess(y ~ x0, d, statistics = 'none')"),
    "distreg": (
        partial(og.distreg, FORMULA, sigma="~ x0"),
        f"gamlss::gamlss({FORMULA}, ~ x0, data = d, trace = FALSE, n.cyc = 1)",
    ),
    "lm in 10 groups": (
        partial(og.lm, FORMULA, by="g"),
        f"lapply(split(d, d$g), lm, formula = {FORMULA})",
    ),
}


@cache
def data(rows, groups=10):
    return regression(rows, 5).with_columns(g=pl.int_range(rows) % groups)


def save(fit):
    """Of a copy, which has worked nothing out yet."""
    parts = {"fits": {k: replace(v) for k, v in fit.fits.items()}} if hasattr(fit, "by") else {}
    replace(fit, **parts).save(PATH)


def load(_):
    og.load(PATH)


def saving_and_loading(name, rows, model, code):
    saving = "saveRDS(fit, file, compress = FALSE)"
    setup = f"file <- tempfile(); fit <- {code}; {saving}"
    for ours, label, peer, before in (
        (save, "saveRDS", saving, model),
        (load, "readRDS", "readRDS(file); NULL", lambda d: model(d).save(PATH)),
    ):
        peers = {label: R(peer, setup)}
        yield Workload(
            f"{ours.__name__}, {name}", rows, ours, peers, inputs=("polars",), setup=before
        )


WORKLOADS = [
    *(
        workload
        for rows, size in SIZES.items()
        for name, job in MODELS.items()
        for workload in saving_and_loading(f"{name}, {size}", partial(data, rows), *job)
    ),
    *saving_and_loading(
        "lm in 2,000 groups of 100", partial(data, 200_000, 2000), *MODELS["lm in 10 groups"]
    ),
]

"""Loess, from a frame to the fitted values, their standard errors or the summary."""

import numpy as np
import polars as pl

import ogive as og
from benchmarks.harness import R, Workload


def wave(rows):
    rng = np.random.default_rng(1)
    x, z, u, v = rng.random((4, rows))
    y = np.sin(6 * x) + z + 0.5 * rng.normal(size=rows)
    return pl.DataFrame({"y": y, "x": x, "z": z, "u": u, "v": v})


def scikit_misc(names):
    def fit(d):
        from skmisc.loess import loess

        options = {"span": 0.3, "statistics": "approximate", "trace_hat": "approximate"}
        # Its cells differ from R's, so its answer is not compared.
        loess(d[names].to_numpy(), d["y"].to_numpy(), **options).fit()

    return fit


def fitted(name, data, names=("x",), target=1):
    formula = f"y ~ {' + '.join(names)}"
    return Workload(
        f"loess, {name}",
        data,
        lambda d: og.loess(formula, d, span=0.3).fitted,
        {
            "R": R(f"loess({formula}, d, span = 0.3, statistics = 'none')$fitted"),
            "scikit-misc": scikit_misc(list(names)),
        },
        target=target,
        tolerance=1e-7,
    )


def summarised(rows, formula, span=0.75, surface="interpolate"):
    def ours(d):
        fit = og.loess(formula, d, span=span, surface=surface)
        fit.summary()
        return fit.fitted

    return Workload(
        f"loess with its summary, {rows:,} rows, {formula}, span {span}, {surface}",
        lambda: wave(rows),
        ours,
        {"R": R(f"summary(loess({formula}, d, span = {span}, surface = '{surface}'))$fitted")},
        tolerance=1e-7,
    )


def errors(d):
    return og.loess("y ~ x", d, span=0.3).predict(interval="confidence")["se_fit"].to_numpy()


WORKLOADS = [
    fitted("1M, span 0.3", lambda: wave(10**6), target=5),
    fitted("1M, sorted", lambda: wave(10**6).sort("x")),
    fitted("100k, 50 distinct values", lambda: wave(10**5).with_columns(pl.col("x") // 0.02)),
    fitted("100k, two predictors", lambda: wave(10**5), ("x", "z")),
    Workload(
        "loess with standard errors, 5k",
        lambda: wave(5000),
        errors,
        {"R": R("predict(loess(y ~ x, d, span = 0.3), se = TRUE)$se.fit")},
        target=50,
        tolerance=1e-3,  # by default R approximates the degrees of freedom
    ),
    Workload("loess with standard errors, 100k", lambda: wave(10**5), errors, {}),
    Workload("loess with standard errors, 1M", lambda: wave(10**6), errors, {}),
    *(summarised(rows, formula) for rows in (200, 1000) for formula in ("y ~ x", "y ~ x + z")),
    summarised(200, "y ~ x", span=0.2),
    summarised(1000, "y ~ x", span=0.1),
    summarised(200, "y ~ x + z", span=0.3),
    summarised(1000, "y ~ x + z + u + v"),
    summarised(1000, "y ~ x", surface="direct"),
]

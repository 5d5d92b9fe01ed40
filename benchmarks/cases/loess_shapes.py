"""The options and methods of loess, variance_model and local_quantile, at three sizes."""

import numpy as np
import polars as pl

import ogive as og
from benchmarks.cases.loess import wave
from benchmarks.harness import R, Workload

SIZES = {"100": 100, "10k": 10**4, "1M": 10**6}
FIT = "loess(y ~ x, d, statistics = 'none')"
SQUARES = "d$s <- residuals(lm(y ~ x, d))^2"
GRID = np.linspace(0.1, 0.9, 100)
AICC = """
aicc <- function(span) with(loess(y ~ x, d, span = span, trace.hat = trace),
  log(mean(residuals^2)) + 2 * (trace.hat + 1) / (n - trace.hat - 2))
trace <- if (nrow(d) > 500) 'approximate' else 'exact'
loess(y ~ x, d, span = optimize(aicc, c(0.1, 2), tol = 0.05)$minimum, statistics = 'none'); NULL
"""
# R has no cycles. The usual way round that repeats as much of the data as the ends need.
CYCLE = """
e <- with(d, data.frame(x = c(x - 1, x, x + 1), y = y)); e <- e[abs(e$x - 0.5) < 0.65, ]
predict(loess(y ~ x, e, span = 0.3 / 1.3, statistics = 'none'), d); NULL
"""


def loess(d, formula="y ~ x", **options):
    return og.loess(formula, d, **options)


def variance(d, method):
    return og.variance_model(og.lm("y ~ x", d), method=method).variance()


def rolling_median(library):
    """Both libraries take centred windows only in time, so x becomes nanoseconds."""

    def median(d):
        import pandas as pd

        order = d["x"].to_numpy().argsort()
        x, y = (d["x"].to_numpy()[order] * 1e15).astype(np.int64), d["y"].to_numpy()[order]
        if library == "pandas":
            window = pd.Series(y, pd.to_datetime(x)).rolling("100000s", center=True)
            sorted_medians = window.median().to_numpy()
        else:
            window = {"period": f"{10**14}i", "offset": f"-{5 * 10**13}i"}
            frame = pl.DataFrame({"x": x, "y": y})
            sorted_medians = frame.rolling("x", **window).agg(pl.median("y"))["y"].to_numpy()
        medians = np.empty(len(x))
        medians[order] = sorted_medians
        return medians

    return median


# Each has our function of the data, and the peers. R is stopped where it is quadratic.
FITS = {
    "loess": (lambda d: loess(d).fitted, {"R": R(f"{FIT}$fitted")}),
    "loess, two predictors": (
        lambda d: loess(d, "y ~ x + z").fitted,
        {"R": R("loess(y ~ x + z, d, statistics = 'none')$fitted")},
    ),
    "loess, direct": (
        lambda d: loess(d, surface="direct").fitted,
        {"R": R("loess(y ~ x, d, surface = 'direct', statistics = 'none')$fitted")},
    ),
    "loess, period": (lambda d: loess(d, span=0.3, period=1).fitted, {"R": R(CYCLE)}),
    "loess, span by AICc": (lambda d: loess(d, span="auto").fitted, {"R": R(AICC)}),
    "loess, anova": (
        lambda d: og.anova(loess(d), loess(d, span=0.3)),
        {"R": R("anova(loess(y ~ x, d), loess(y ~ x, d, span = 0.3)); NULL")},
    ),
    "loess, errors on a grid": (
        lambda d: loess(d).predict({"x": GRID}, interval="confidence"),
        {"R": R("predict(loess(y ~ x, d), seq(0.1, 0.9, length.out = 100), se = TRUE); NULL")},
    ),
    "variance_model, local": (
        lambda d: variance(d, "local"),
        {
            "locfit": R(
                f"{SQUARES}; fitted(locfit(s ~ lp(x, nn = 0.75), d, family = 'gamma')); NULL",
                "library(locfit)",
            )
        },
    ),
    "variance_model, loess": (
        lambda d: variance(d, "loess"),
        {"R": R(f"{SQUARES}; loess(s ~ x, d, statistics = 'none')$fitted")},
    ),
    "variance_model, linear": (
        lambda d: variance(d, "linear"),
        {"R": R(f"{SQUARES}; glm(s ~ x, Gamma('log'), d)$fitted; NULL")},
    ),
    "local_quantile": (
        lambda d: og.local_quantile("y ~ x", d, radius=0.05).fitted,
        {library: rolling_median(library) for library in ("pandas", "polars")},
    ),
    "local_quantile, two predictors, on a grid": (
        lambda d: og.local_quantile("y ~ x + z", d, radius=0.3).predict({"x": GRID, "z": GRID}),
        {
            "R": R(
                "sapply(seq(0.1, 0.9, length.out = 100), "
                "function(at) with(d, median(y[(x - at)^2 + (z - at)^2 < 0.09])))"
            )
        },
    ),
}

WORKLOADS = [
    Workload(f"{name}, {size} rows", lambda rows=rows: wave(rows), ours, peers, tolerance=1e-7)
    for size, rows in SIZES.items()
    for name, (ours, peers) in FITS.items()
]
WORKLOADS += [
    Workload(
        f"loess, one new row, {size} rows",
        lambda rows=rows: wave(rows),
        lambda fit: fit.predict({"x": [0.5]}),
        {"R": R("predict(fit, data.frame(x = 0.5))", f"fit <- {FIT}")},
        inputs=("polars",),
        setup=loess,
    )
    for size, rows in SIZES.items()
]

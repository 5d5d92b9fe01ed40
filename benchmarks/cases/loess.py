"""Local models, from a frame to the fitted values, their standard errors or the summary."""

import numpy as np
import polars as pl

import ogive as og
from benchmarks.harness import R, Workload

PLAIN = "loess({} ~ x, d, statistics = 'none')"


def wave(rows):
    rng = np.random.default_rng(1)
    x, z, u, v = rng.random((4, rows))
    y = np.sin(6 * x) + z + 0.5 * rng.normal(size=rows)
    return pl.DataFrame({"y": y, "x": x, "z": z, "u": u, "v": v})


def scikit_misc(names):
    def fit(d):
        from skmisc.loess import loess

        cheap = {"span": 0.3, "statistics": "approximate", "trace_hat": "approximate"}
        # Its cells differ from R's, so its answer is not compared.
        loess(d[names].to_numpy(), d["y"].to_numpy(), **cheap).fit()

    return fit


def fitted(name, data, names="x", target=1, **options):
    formula = f"y ~ {' + '.join(names)}"
    in_r = "".join(f", {key} = {v if key == 'weights' else repr(v)}" for key, v in options.items())
    peers = {"R": R(f"loess({formula}, d, span = 0.3, statistics = 'none'{in_r})$fitted")}
    if not options:
        peers["scikit-misc"] = scikit_misc(list(names))
    return Workload(
        f"loess, {name}",
        data,
        lambda d: og.loess(formula, d, span=0.3, **options).fitted,
        peers,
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
    fitted("100k, two predictors", lambda: wave(10**5), "xz"),
    fitted("100k, four predictors", lambda: wave(10**5), "xzuv"),
    fitted("100k, weighted", lambda: wave(10**5), weights="u"),
    fitted("100k, symmetric", lambda: wave(10**5), family="symmetric"),
    fitted("10k, direct", lambda: wave(10**4), surface="direct"),
    Workload(
        "loess, 1M predictions",
        lambda: wave(10**6).with_columns(pl.col("x").clip(0.01, 0.99)),
        lambda d: og.loess("y ~ x", d[:10_000], span=0.3).predict(d),
        {"R": R("predict(loess(y ~ x, d[1:10000, ], span = 0.3, statistics = 'none'), d)")},
        tolerance=1e-7,
    ),
    Workload(
        "variance model of a loess, 100k",
        lambda: wave(10**5),
        lambda d: og.variance_model(og.loess("y ~ x", d), method="loess").variance(),
        {"R": R(f"d$s <- {PLAIN.format('y')}$residuals^2; {PLAIN.format('s')}$fitted")},
        tolerance=1e-7,
    ),
    Workload(
        "moving-window medians, 10k",
        lambda: wave(10**4),
        lambda d: og.local_quantile("y ~ x", d, radius=0.05).fitted,
        {"R": R("sapply(d$x, function(at) median(d$y[abs(d$x - at) < 0.05]))")},
    ),
    Workload(
        "moving-window medians, 10k, two predictors",
        lambda: wave(10**4),
        lambda d: og.local_quantile("y ~ x + z", d, radius=0.1).fitted,
        {"R": R("with(d, mapply(function(a, b) median(y[(x - a)^2 + (z - b)^2 < 0.01]), x, z))")},
        inputs=("polars",),
    ),
    Workload(
        "moving-window medians, 100k, two predictors",
        lambda: wave(10**5),
        lambda d: og.local_quantile("y ~ x + z", d, radius=0.1).fitted,
        {},
        inputs=("polars",),
    ),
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

"""rq on awkward shapes, and each of its methods, at three sizes."""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.cases.rq import quantreg, quietly
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

FIVE, TAUS = f"y ~ {terms(5)}", [0.1, 0.25, 0.5, 0.75, 0.9]
X, Y = pl.col("x0"), pl.col("y")


def fit(name, rows, data, formula=FIVE, tau=0.5, weights=None):
    """Answers are not compared: most of these shapes have many optima."""

    def ours(d):
        return (quietly(formula, d, tau, weights=weights).coef, None)[1]

    method, more = "br" if rows == 100 else "pfn", f", weights = {weights}" if weights else ""
    peers = {f"quantreg {method}": quantreg(formula, method, tau, 2, more)}
    if rows == 10**4:
        peers["quantreg fn"] = quantreg(formula, "fn", tau, 2, more)
    return Workload(f"rq, {SIZES[rows]}, {name}", data, ours, peers)


def shapes(n):
    def changed(**columns):
        return lambda: regression(n, 5, seed=7).with_columns(**columns)

    def rare():
        codes = np.random.default_rng(2).geometric(0.4, n)
        return regression(n, 5).with_columns(g=pl.Series(codes).cast(pl.String) + "th")

    yield fit("heavy ties", n, lambda: regression(n, 5).select(pl.all().round()))
    yield fit("counts", n, lambda: regression(n, 5, response="count"))
    yield fit("mostly zeros", n, changed(y=(Y - 1).clip(0)), tau=0.6)
    yield fit("heavy tails", n, changed(y=Y / X.reverse(), x1=pl.col("x1") / X.reverse()))
    yield fit("heteroscedastic", n, changed(y=Y * (2 * X).exp()), tau=0.8)
    yield fit("sorted, correlation 0.999", n, lambda: regression(n, 5, correlation=0.999).sort(X))
    yield fit("weights", n, changed(w=(1.5 * X.reverse()).exp()), weights="w")
    yield fit("rare levels", n, rare, f"{FIVE} + g")
    yield fit("a spline", n, changed(y=Y + (3 * X).sin()), "y ~ bs(x0, df = 12)", 0.9)
    yield fit("tau 0.999", n, changed(), tau=0.999)
    if n > 100:
        yield fit("100 columns", n, lambda: regression(n, 100), f"y ~ {terms(100)}")


def method(name, rows, ours, code):
    """A method of a fit. A fit remembers some answers, so each run gets a fresh copy."""
    how = "br" if rows == 100 else "fn" if rows == 10**4 else "pfnb"
    setup = f"library(quantreg); fit <- rq({FIVE}, c{tuple(TAUS)}, d, method = '{how}')"
    return Workload(
        f"rq, {SIZES[rows]}, five taus, {name}",
        lambda: regression(rows, 5),
        lambda given: (ours(replace(given[0]), given[1]), None)[1],
        {"quantreg": R(f"{code}; NULL", f"{setup}; one <- d[1, ]")},
        setup=lambda d: (quietly(FIVE, d, TAUS), d),
    )


def methods(n):
    summary = "capture.output(summary(fit, se = 'nid'))"
    yield method("summary", n, lambda f, d: str(f.summary()), summary)
    yield method("predict one row", n, lambda f, d: f.predict(d[:1]), "predict(fit, one)")
    yield method("predict", n, lambda f, d: f.predict(d), "predict(fit, d)")


WORKLOADS = [workload for rows in SIZES for workload in (*shapes(rows), *methods(rows))]

"""lm on awkward shapes, and each of its methods, at three sizes."""

from dataclasses import replace

import numpy as np
import polars as pl

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

FIVE = f"y ~ {terms(5)}"


def with_gaps(rows):
    rng = np.random.default_rng(2)
    gaps = {f"x{j}": np.flatnonzero(rng.random(rows) < 0.02) for j in range(5)}
    d = regression(rows, 5)
    return d.with_columns(d[name].scatter(places, None) for name, places in gaps.items())


def with_text(rows):
    return regression(rows, 5, (4, 12)).with_columns(pl.col("f0", "f1").cast(pl.String))


def fit(name, rows, data, formula, absorbed=None, weights=None):
    """Beside R's lm and fixest, which gets the formula `absorbed` if there is one."""
    extra = ("", "") if weights is None else (f", weights = {weights}", f", weights = ~{weights}")
    peers = {}
    if absorbed is None or rows < 10**4:
        peers["R"] = R(f"coef(summary(lm({formula}, d{extra[0]})))['x0', 2]", "library(splines)")
    options = f"'iid', notes = FALSE, fixef.rm = 'none'{extra[1]}"
    peers["fixest"] = R(
        f"se(feols({absorbed or formula}, d, {options}))['x0']",
        "library(fixest); library(splines)",
    )

    def ours(d):
        return og.lm(formula, d, weights=weights).tidy()["std_error"][1]

    return Workload(f"lm, {SIZES[rows]}, {name}", data, ours, peers)


def shapes(n):
    yield fit("10% of rows missing", n, lambda: with_gaps(n), FIVE)
    yield fit("text columns", n, lambda: with_text(n), f"{FIVE} + f0 + f1", f"{FIVE} | f0 + f1")
    yield fit(
        "weights, sorted, correlation 0.999",
        n,
        lambda: regression(n, 5, correlation=0.999).with_columns(w=pl.col("x1").exp()).sort("x0"),
        FIVE,
        weights="w",
    )
    yield fit(
        "splines", n, lambda: regression(n, 4), "y ~ x0 + ns(x1, 5) + bs(x2, 6) + poly(x3, 3)"
    )
    yield fit(
        "factor by number",
        n,
        lambda: regression(n, 3, (5 if n == 100 else 50,)),
        "y ~ x0 + f0 * (x1 + x2)",
        "y ~ x0 | f0[x1, x2]",
    )
    if n > 100:
        levels = "y ~ x0 + x1 + f0", "y ~ x0 + x1 | f0"
        yield fit("a factor of 5,000 levels", n, lambda: regression(n, 2, (5000,)), *levels)


def method(name, rows, ours, code):
    """A method of a fit. A fit remembers some answers, so each run gets a fresh copy."""
    formula = f"{FIVE} + f0"
    return Workload(
        f"lm, {SIZES[rows]}, {name}",
        lambda: regression(rows, 5, (5,)),
        lambda given: (ours(replace(given[0]), given[1]), None)[1],
        {"R": R(f"{code}; NULL", f"fit <- lm({formula}, d); one <- d[1, ]")},
        setup=lambda d: (og.lm(formula, d), d),
    )


METHODS = {
    "summary": (lambda f, d: str(f.summary()), "capture.output(summary(fit))"),
    "tidy with intervals": (lambda f, d: f.tidy(conf_int=True), "summary(fit); confint(fit)"),
    "glance": (lambda f, d: f.glance(), "summary(fit); AIC(fit)"),
    "vcov": (lambda f, d: f.vcov(), "vcov(fit)"),
    "augment": (lambda f, d: f.augment(), "broom::augment(fit)"),
    "studentized residuals": (lambda f, d: f.residuals("studentized"), "rstudent(fit)"),
    "influence": (lambda f, d: f.influence(), "rstudent(fit); cooks.distance(fit)"),
    "dfbetas": (lambda f, d: f.dfbetas(), "dfbetas(fit)"),
    "model_matrix": (lambda f, d: f.model_matrix(), "model.matrix(fit)"),
    "update": (lambda f, d: f.update(". ~ . - x4"), "update(fit, . ~ . - x4)"),
    "predict one row": (lambda f, d: f.predict(d[:1]), "predict(fit, one)"),
    "predict": (lambda f, d: f.predict(d), "predict(fit, d)"),
    "predict with intervals": (
        lambda f, d: f.predict(d, interval="confidence"),
        "predict(fit, d, interval = 'confidence')",
    ),
    "distribution().quantile": (
        lambda f, d: f.distribution(d).quantile(0.95),
        "predict(fit, d, interval = 'prediction', level = 0.9)",
    ),
    "anova, type 2": (lambda f, d: og.anova(f, type=2), "car::Anova(fit)"),
    "hypothesis": (
        lambda f, d: og.hypothesis(f, "x0 = 2 * x1"),
        "car::linearHypothesis(fit, 'x0 = 2 * x1')",
    ),
    "breusch_pagan": (lambda f, d: og.breusch_pagan(f), "lmtest::bptest(fit)"),
    "table": (lambda f, d: og.table(f), "capture.output(summary(fit))"),
}
WORKLOADS = [
    *(workload for rows in SIZES for workload in shapes(rows)),
    *(method(name, rows, *both) for rows in SIZES for name, both in METHODS.items()),
    fit("500 columns", 10**4, lambda: regression(10**4, 500), f"y ~ {terms(500)}"),
]

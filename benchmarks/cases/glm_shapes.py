"""glm on awkward shapes, and each of its methods, at three sizes."""

from dataclasses import replace

import numpy as np
import polars as pl

import ogive as og
from benchmarks.cases.glm import SMALL, base_r, binary, fixest, newton_cholesky, ours
from benchmarks.cases.lm_shapes import with_gaps
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression
from ogive.errors import gathered_warnings


def with_response(rows, draw):
    """Five predictors, and the response that `draw` makes of a generator and a predictor."""
    d = regression(rows, 5)
    eta = (0.5 * d["x0"] - 0.3 * d["x1"]).to_numpy()
    return d.with_columns(y=draw(np.random.default_rng(2), eta).astype(float))


def rare(rows):
    rate = max(0.001, 10 / rows)
    return with_response(rows, lambda rng, eta: rng.random(rows) < rate * np.exp(eta))


def weighted(rows):
    return binary(rows).with_columns(w=np.random.default_rng(2).integers(1, 6, rows) * 1.0)


def incomplete(rows):
    return with_gaps(rows).with_columns(y=(pl.col("y") > 0).cast(float))


def grouped(rows):
    return regression(rows, 5, (3 if rows < 1000 else 12,), "count")


def positive(rows):
    return with_response(rows, lambda rng, eta: rng.gamma(2, np.exp(eta)))


def overdispersed(rows):
    return with_response(rows, lambda rng, eta: rng.poisson(rng.gamma(1.5, np.exp(eta + 1))))


SHAPES = {
    "rare events": (rare, SMALL, "binomial"),
    "correlation 0.999": (lambda rows: binary(rows, correlation=0.999), SMALL, "binomial"),
    "sorted rows": (lambda rows: binary(rows).sort("y", "x0"), SMALL, "binomial"),
    "weights": (weighted, SMALL, "binomial"),
    "10% missing": (incomplete, SMALL, "binomial"),
    "probit": (binary, SMALL, "binomial(probit)"),
    "factor by number": (grouped, "y ~ x0 + x1 + x2 + f0 * (x3 + x4)", "poisson"),
    "splines": (binary, "y ~ x0 + x1 + x2 + ns(x3, 4) + bs(x4, 4)", "binomial"),
    "gamma": (positive, SMALL, "Gamma(log)"),
    "negative binomial": (overdispersed, SMALL, "negative_binomial"),
}


def shape(name, rows):
    make, formula, family = SHAPES[name]
    options = {"weights": "w"} if name == "weights" else {}
    return Workload(
        f"glm, {name}, {SIZES[rows]}",
        lambda: make(rows),
        ours(formula, family, 3, **options),
        {"R": base_r(formula, family, 3, ", weights = w" * bool(options))},
        tolerance=1e-4,  # R stops early
    )


def afterwards(name, rows, work, code, setup=""):
    """`work` gets a Poisson fit and its data, as R's `code` gets `fit` and `d`."""

    def run(given):
        fit, d = given
        return work(replace(fit), d)

    return Workload(
        f"glm {name}, {SIZES[rows]}",
        lambda: regression(rows, 5, response="count"),
        run,  # on a copy, which remembers nothing of the last run
        {"R": R(code, f"fit <- glm({SMALL}, poisson, d); {setup}")},
        setup=lambda d: (og.glm(SMALL, d, "poisson"), d),
        tolerance=1e-4,
    )


METHODS = {
    "summary": (
        lambda fit, d: str(fit.summary()) and None,
        "capture.output(print(summary(fit))); NULL",
    ),
    "augment": (lambda fit, d: fit.augment()[".cooksd"], "broom::augment(fit)$.cooksd"),
    "predict": (lambda fit, d: fit.predict(d), "predict(fit, d, 'response')"),
    "predict one row": (
        lambda fit, d: fit.predict(d[:1]),
        "predict(fit, one, 'response')",
        "one <- d[1, ]",
    ),
    "predict with errors": (
        lambda fit, d: fit.predict(d, interval="confidence")["se_fit"],
        "predict(fit, d, 'response', se.fit = TRUE)$se.fit",
    ),
    "quantile": (
        lambda fit, d: fit.distribution(d).quantile(0.75),
        "qpois(0.75, predict(fit, d, 'response'))",
    ),
}


def levels(family, rows):
    """fixest absorbs the factor, and leaves out the levels that are separated."""

    def fit(d):
        with gathered_warnings():
            return ours("y ~ x0 + x1 + f0", family, 2)(d)

    return Workload(
        f"glm, {family} with 5,000 levels, {SIZES[rows]}",
        lambda: regression(rows, 2, (5000,), "binary" if family == "binomial" else "count"),
        fit,
        {"fixest": fixest("y ~ x0 + x1 | f0", family, 2)},
        tolerance=1e-5,
    )


WORKLOADS = [
    Workload(
        "logistic, 20,000 x 500",
        lambda: binary(20_000, 500),
        ours("y ~ .", "binomial", 500),
        {"scikit-learn": newton_cholesky, "R": base_r("y ~ .", "binomial", 500)},
    ),
    *(levels(family, rows) for family in ("binomial", "poisson") for rows in (10**4, 10**6)),
    *(shape(name, rows) for rows in SIZES for name in SHAPES),
    *(afterwards(name, rows, *METHODS[name]) for rows in SIZES for name in METHODS),
]

"""Generalised linear models, from a frame to the table of coefficients.

Answers are the first numeric slopes. The workloads with a target above 1 come first; the others
are shapes that nothing was tuned on, and what users ask of a fit afterwards.
"""

import numpy as np
import polars as pl

import ogive as og
from benchmarks.cases.lm import glum
from benchmarks.harness import R, Workload
from benchmarks.synthetic import regression, terms

SMALL, WIDE = f"y ~ {terms(5)}", f"y ~ {terms(20)}"
SIZES = {"100": 100, "10,000": 10**4, "1M": 10**6}


def ours(formula, family, slopes, **options):
    def fit(d):
        return og.glm(formula, d, family, **options).tidy()["estimate"].to_numpy()[1 : slopes + 1]

    return fit


def base_r(formula, family, slopes, options=""):
    call = f"glm({formula}, {family}, d{options})"
    if family == "negative_binomial":
        call = f"MASS::glm.nb({formula}, d)"
    return R(f"coef(summary({call}))[1 + 1:{slopes}, 1]", "library(splines)")


def fixest(formula, family, slopes):
    fit = f"feglm({formula}, d, {family}, vcov = 'iid')"
    return R(f"coeftable({fit})[paste0('x', 1:{slopes} - 1), 1]", "library(fixest)")


def fastglm(formula, family):
    fit = f"fastglm::fastglm(model.matrix({formula}, d), d$y, family = {family}(), method = 2)"
    return R(f"coef({fit})[-1]")


def newton_cholesky(d):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
    return model.fit(d.drop(columns="y"), d["y"]).coef_[0]  # without standard errors


def binary(rows, columns=5, **options):
    return regression(rows, columns, response="binary", **options)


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


def with_gaps(rows):
    draws = np.random.default_rng(2).random((5, rows))
    gaps = [pl.when(pl.Series(draws[j] > 0.02)).then(f"x{j}").alias(f"x{j}") for j in range(5)]
    return binary(rows).with_columns(gaps)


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
    "10% missing": (with_gaps, SMALL, "binomial"),
    "probit": (binary, SMALL, "binomial(probit)"),
    "factor by number": (grouped, "y ~ x0 + x1 + x2 + f0 * (x3 + x4)", "poisson"),
    "splines": (binary, "y ~ x0 + x1 + x2 + ns(x3, 4) + bs(x4, 4)", "binomial"),
    "gamma": (positive, SMALL, "Gamma(log)"),
    "negative binomial": (overdispersed, SMALL, "negative_binomial"),
}


def shape(name, size):
    make, formula, family = SHAPES[name]
    options = {"weights": "w"} if name == "weights" else {}
    return Workload(
        f"glm, {name}, {size} rows",
        lambda: make(SIZES[size]),
        ours(formula, family, 3, **options),
        {"R": base_r(formula, family, 3, ", weights = w" * bool(options))},
        tolerance=1e-4,  # R stops early
    )


def afterwards(name, size, work, code, setup=""):
    """`work` gets a Poisson fit and its data, as R's `code` gets `fit` and `d`."""

    def run(given):
        fit, d = given
        return work(type(fit)(**{k: getattr(fit, k) for k in fit.__dataclass_fields__}), d)

    return Workload(
        f"glm {name}, {size} rows",
        lambda: regression(SIZES[size], 5, response="count"),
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

WORKLOADS = [
    Workload(
        "logistic, 1,000 x 5",
        lambda: binary(1000),
        ours(SMALL, "binomial", 5),
        {"R": base_r(SMALL, "binomial", 5)},
        target={"polars": 2, "pandas": 1},
    ),
    Workload(
        "logistic, 1M x 20",
        lambda: binary(10**6, 20),
        ours(WIDE, "binomial", 20),
        {
            "scikit-learn": newton_cholesky,
            "glum": glum(20, "binomial", gradient_tol=1e-8),
            "fastglm": fastglm(WIDE, "binomial"),
            "fixest": fixest(WIDE, "binomial", 20),
            "R": base_r(WIDE, "binomial", 20),
        },
        target=3,
    ),
    Workload(
        "Poisson, 1M x 5 and factors of 50 and 200 levels",
        lambda: regression(10**6, 5, (50, 200), "count"),
        ours(f"{SMALL} + f0 + f1", "poisson", 5),
        {
            "glum": glum(5, "poisson", gradient_tol=1e-8),
            "fixest": fixest(f"{SMALL} | f0 + f1", "poisson", 5),
        },
        target=3,
    ),
    Workload(
        "logistic, 20,000 x 500",
        lambda: binary(20_000, 500),
        ours("y ~ .", "binomial", 500),
        {"scikit-learn": newton_cholesky, "R": base_r("y ~ .", "binomial", 500)},
    ),
    *(shape(name, size) for name in SHAPES for size in SIZES),
    *(afterwards(name, size, *METHODS[name]) for name in METHODS for size in SIZES),
]

"""Generalised linear models, from a frame to the table of coefficients.

Answers are the first numeric slopes.
"""

import ogive as og
from benchmarks.cases.lm import glum
from benchmarks.harness import R, Workload
from benchmarks.synthetic import regression, terms

SMALL, WIDE = f"y ~ {terms(5)}", f"y ~ {terms(20)}"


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

    model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-6)
    return model.fit(d.drop(columns="y"), d["y"]).coef_[0]  # without standard errors


def binary(rows, columns=5, **options):
    return regression(rows, columns, response="binary", **options)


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
        tolerance=1e-5,  # the peers stop early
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
]

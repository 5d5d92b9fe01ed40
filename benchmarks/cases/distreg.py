"""Distributional regression. Answers are the slopes of mu."""

import numpy as np
from scipy.special import expit

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import regression, terms

FORMULA, SIGMA = f"y ~ {terms(5)}", f"~ {terms(2)}"
RESPONSES = {
    "NO": lambda mu, sigma: og.dist.Normal(mu, sigma),
    "TF": lambda mu, sigma: og.dist.StudentT(mu, sigma, 4),
    "LOGNO": lambda mu, sigma: og.dist.LogNormal(mu, sigma),
    "GA": lambda mu, sigma: og.dist.Gamma(sigma**-2, sigma**-2 / np.exp(mu)),
    "BE": lambda mu, sigma: og.dist.Beta(9 * expit(mu) / sigma, 9 * expit(-mu) / sigma),
    "NBI": lambda mu, sigma: og.dist.NegativeBinomial(np.exp(mu + 2), 1 / sigma),
    "BCCG": lambda mu, sigma: og.dist.BoxCoxNormal(10 + mu, sigma / 4, -0.5),
}


def data(rows, family):
    frame = regression(rows, 5)
    x = frame.drop("y").to_numpy()
    mu, sigma = x @ [0.4, -0.3, 0.2, 0.1, -0.2], np.exp(x[:, :2] @ [0.3, -0.2] - 1)
    return frame.with_columns(y=RESPONSES[family](mu, sigma).sample(1, seed=2)[:, 0])


def fitting(label, rows, family, target):
    # Large fits leave out gamlss's standard errors, to its advantage.
    fit = f"m <- gamlss({FORMULA}, {SIGMA}, family = {family}, data = d, trace = FALSE)"
    summary = "capture.output(summary(m));" if rows <= 1000 else ""
    return Workload(
        f"distreg {family}, {label} x 5, sigma on 2",
        lambda: data(rows, family),
        lambda d: og.distreg(FORMULA, d, family, sigma=SIGMA).tidy()["estimate"].to_numpy()[1:6],
        {"gamlss": R(f"{{{fit}; {summary} coef(m)[-1]}}", "library(gamlss)")},
        target=target,
        tolerance=5e-3,  # gamlss stops when the deviance changes by less than 0.001
    )


WORKLOADS = [
    *(fitting("100k", 10**5, family, 5) for family in RESPONSES),
    *(fitting(f"{rows:,}", rows, family, 1) for rows in (200, 1000) for family in RESPONSES),
]

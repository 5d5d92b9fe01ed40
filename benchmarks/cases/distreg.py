"""Distributional regression and quantiles of distributions. Answers are the slopes of mu."""

import numpy as np
import polars as pl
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


def quantiles(name, ours, code):
    def means():
        return pl.DataFrame({"m": np.random.default_rng(1).lognormal(1.5, 1, 10**6)})

    return Workload(
        f"{name} quantiles, 1M",
        means,
        lambda d: ours(d["m"]).quantile(0.75),
        {"R": R(code)},
        inputs=("polars",),
    )


WORKLOADS = [
    *(fitting("100k", 10**5, family, 5) for family in RESPONSES),
    *(fitting(f"{rows:,}", rows, family, 1) for rows in (200, 1000) for family in RESPONSES),
    quantiles("Poisson", og.dist.Poisson, "qpois(0.75, d$m)"),
    quantiles("Gamma", lambda m: og.dist.Gamma(m, 2), "qgamma(0.75, d$m, 2)"),
    quantiles("Beta", lambda m: og.dist.Beta(m, 9), "qbeta(0.75, d$m, 9)"),
]

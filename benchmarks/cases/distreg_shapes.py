"""distreg on other shapes, its methods, and the functions of distributions."""

import numpy as np
import polars as pl

import ogive as og
from benchmarks.cases.distreg import FORMULA, RESPONSES, SIGMA, data, fitting
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

# Ours, and the name and arguments of R's functions, for means `m` and shares `u`.
DISTRIBUTIONS = {
    "normal": (lambda d: og.dist.Normal(d["m"], d["u"]), "norm", "m, u"),
    "t, 5 df": (lambda d: og.dist.StudentT(0 * d["m"], 1, 5), "t", "5"),
    "t, 1M df": (lambda d: og.dist.StudentT(0 * d["m"], 1, 1e6), "t", "1e6"),
    "log-normal": (lambda d: og.dist.LogNormal(d["u"], d["u"]), "lnorm", "u, u"),
    "gamma": (lambda d: og.dist.Gamma(d["m"], 2), "gamma", "m, 2"),
    "beta": (lambda d: og.dist.Beta(d["m"], 9), "beta", "m, 9"),
    "Box-Cox": (lambda d: og.dist.BoxCoxNormal(d["m"], d["u"], -0.5), "BCCG", "m, u, -0.5"),
    "Poisson": (lambda d: og.dist.Poisson(d["m"]), "pois", "m"),
    "negative binomial": (lambda d: og.dist.NegativeBinomial(d["m"], 2), "nbinom", "2, mu = m"),
    "binomial": (lambda d: og.dist.Binomial(20, d["u"]), "binom", "20, u"),
}


def shape(name, rows, frame, formula, family="NO", sigma=SIGMA, nu="~ 1"):
    code = f"gamlss({formula}, {sigma}, {nu}, family = {family}, data = d, trace = FALSE)"
    return Workload(
        f"distreg, {rows}, {name}",
        frame,
        lambda d: og.distreg(formula, d, family, sigma=sigma, nu=nu).deviance,
        {"gamlss": R(f"deviance({code})", "library(gamlss)")},
        tolerance=1e-4,
    )


def method(name, rows, ours, code):
    fit = f"fit <- gamlss({FORMULA}, {SIGMA}, data = d, trace = FALSE)"
    return Workload(
        f"distreg, {SIZES[rows]}, {name}",
        lambda: data(rows, "NO"),
        lambda given: (ours(*given), None)[1],
        {"gamlss": R(f"{code}; NULL", f"library(gamlss); {fit}; one <- d[1, ]")},
        setup=lambda d: (og.distreg(FORMULA, d, sigma=SIGMA), d),
    )


def at_size(n):
    yield from (fitting(SIZES[n], n, family, 1) for family in RESPONSES)
    factor = "y ~ x0 + x1 + f0", "NO", "~ f0"
    yield shape("a factor", SIZES[n], lambda: regression(n, 2, (4 if n == 100 else 30,)), *factor)
    splines = "y ~ bs(x0, df = 8) + x1", "NO", "~ ns(x0, 3)"
    yield shape("splines, sorted", SIZES[n], lambda: data(n, "NO").sort("x0"), *splines)
    yield method("summary", n, lambda f, d: str(f.summary()), "capture.output(summary(fit))")
    yield method("predict one row", n, lambda f, d: f.predict(d[:1]), "predict(fit, newdata = one)")
    yield method("predict", n, lambda f, d: f.predict(d), "predict(fit, newdata = d)")


def functions(name, build, suffix, arguments):
    def frame():
        rng = np.random.default_rng(1)
        d = pl.DataFrame({"m": rng.lognormal(1.5, 1, 10**6), "u": rng.uniform(0.05, 0.9, 10**6)})
        return d.with_columns(y=build(d).sample(seed=2)[:, 0])

    for label, ours, code in (
        ("quantile", lambda d: build(d).quantile(0.75), f"m * 0 + q{suffix}(0.75, {arguments})"),
        ("cdf", lambda d: build(d).cdf(d["y"]), f"p{suffix}(y, {arguments})"),
        ("logpdf", lambda d: build(d).logpdf(d["y"]), f"d{suffix}(y, {arguments}, log = TRUE)"),
        ("crps", lambda d: build(d).crps(d["y"]), None),
    ):
        peers = {"R": R(f"with(d, {code})", "library(gamlss.dist)")} if code else {}
        yield Workload(f"dist, 1M rows, {name}, {label}", frame, ours, peers, inputs=("polars",))


LMS = "bmi ~ ns(age^(1/3), 8)", "BCCG", "~ ns(age, 3)", "~ ns(age, 2)"
WORKLOADS = [
    *(workload for rows in SIZES for workload in at_size(rows)),
    shape("100 columns", "10,000 rows", lambda: regression(10**4, 100), f"y ~ {terms(100)}"),
    shape("a growth chart", "7,294 rows", lambda: og.datasets.load("dbbmi"), *LMS),
    *(workload for name, entry in DISTRIBUTIONS.items() for workload in functions(name, *entry)),
]

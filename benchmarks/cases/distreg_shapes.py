"""distreg on other shapes, and its methods."""

import ogive as og
from benchmarks.cases.distreg import FORMULA, RESPONSES, SIGMA, data, fitting
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms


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


LMS = "bmi ~ ns(age^(1/3), 8)", "BCCG", "~ ns(age, 3)", "~ ns(age, 2)"
WORKLOADS = [
    *(workload for rows in SIZES for workload in at_size(rows)),
    shape("100 columns", "10,000 rows", lambda: regression(10**4, 100), f"y ~ {terms(100)}"),
    shape("a growth chart", "7,294 rows", lambda: og.datasets.load("dbbmi"), *LMS),
]

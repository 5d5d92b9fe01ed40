"""Robust errors, profile intervals, tests and term selection."""

from dataclasses import replace

import numpy as np

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression, terms

FIVE = f"y ~ {terms(5)}"


def clustered(columns, response, groups):
    def make():
        rng, d = np.random.default_rng(3), regression(10**6, columns, response=response)
        return d.with_columns(
            firm=rng.integers(groups, size=10**6), year=rng.integers(40, size=10**6)
        )

    return make


def robust(model, columns, groups, vcov, cluster=None):
    """A whole fit with its errors. fixest's small-sample factor is within the tolerance."""
    formula, is_lm = f"y ~ {terms(columns)}", model == "lm"
    theirs = "'hetero'" if cluster is None else f"~ {' + '.join(cluster)}"
    call = f"feols({formula}, d, " if is_lm else f"feglm({formula}, d, binomial, "
    how = vcov if cluster is None else f"by {' and '.join(cluster)} ({groups:,} firms)"

    def ours(d):
        fit = og.lm if is_lm else lambda *given, **options: og.glm(*given, "binomial", **options)
        return fit(formula, d, vcov=vcov, cluster=cluster).tidy()["std_error"]

    code = f"se({call} vcov = {theirs}, ssc = ssc(G.df = 'conventional')))"
    data, peers = (
        clustered(columns, "normal" if is_lm else "binary", groups),
        {"fixest": R(code, "library(fixest)")},
    )
    return Workload(f"{model}, 1M x {columns}, errors {how}", data, ours, peers, 2, 1e-4)


def panel(rows):
    """A factor of 5,000 levels that is also the cluster. fixest absorbs it."""
    return Workload(
        f"lm, {SIZES[rows]}, 5,000 levels, errors by level",
        lambda: regression(rows, 2, (5000,)),
        lambda d: og.lm("y ~ x0 + x1 + f0", d, cluster="f0").tidy()["estimate"][1:3],
        {"fixest": R("coeftable(feols(y ~ x0 + x1 | f0, d, ~f0))[, 1]", "library(fixest)")},
    )


def of_fit(name, model, rows, ours, code):
    """`ours` gets a fit that remembers nothing of the last run, as R's `code` gets `fit`."""
    formula, is_lm = f"{FIVE} + f0", model == "lm"
    theirs = f"lm({formula}, d)" if is_lm else f"glm({formula}, binomial, d)"
    return Workload(
        f"{name} of {model}, {SIZES[rows]}",
        lambda: regression(rows, 5, (4,), "normal" if is_lm else "binary"),
        lambda fit: ours(replace(fit)),
        {"R": R(code, f"loadNamespace('car'); fit <- {theirs}")},
        setup=lambda d: og.lm(formula, d) if is_lm else og.glm(formula, d, "binomial"),
        tolerance=2e-3,  # R stops early, and interpolates profiles
    )


TESTS = {
    "anova": (lambda fit: og.anova(fit)["p_value"], "rev(anova(fit))[[1]]"),
    "drop1": (lambda fit: og.drop1(fit)["aic"], "drop1(fit, test = 'Chisq')$AIC"),
    "step": (lambda fit: og.step(fit).deviance, "deviance(step(fit, trace = 0))"),
    "vif": (lambda fit: og.vif(fit)["vif"], "car::vif(fit)[, 1]"),
}
PROFILE = (lambda fit: fit.tidy(conf_int=True)["conf_low"], "suppressMessages(confint(fit))[, 1]")

WORKLOADS = [
    robust("lm", 20, 1000, "HC1"),
    robust("lm", 20, 1000, "HC1", ["firm"]),
    robust("lm", 5, 100_000, "HC1", ["firm"]),
    robust("lm", 5, 10_000, "HC1", ["firm", "year"]),
    robust("glm", 20, 1000, "HC1"),
    robust("glm", 5, 10_000, "HC1", ["firm"]),
    panel(10**4),
    panel(10**6),
    *(of_fit("profile intervals", "glm", rows, *PROFILE) for rows in (100, 10**4)),
    *(
        of_fit(k, model, rows, *TESTS[k])
        for rows in SIZES
        for model in ("lm", "glm")
        for k in TESTS
    ),
]

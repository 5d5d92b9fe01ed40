"""Each function of each distribution, from its parameters to its answer, beside R."""

from functools import cache, partial

import numpy as np
import polars as pl

from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES
from ogive import dist

# Ours, and the name and arguments of R's functions, for means `m` and shares `u`.
DISTRIBUTIONS = {
    "normal": (lambda d: dist.Normal(d["m"], d["u"]), "norm", "m, u"),
    "t, 5 df": (lambda d: dist.StudentT(d["m"], d["u"], 5), "st", "m, u, 5"),
    "gamma": (lambda d: dist.Gamma(d["m"], 2), "gamma", "m, 2"),
    "Poisson": (lambda d: dist.Poisson(d["m"]), "pois", "m"),
    "t, 1M df": (lambda d: dist.StudentT(d["m"], d["u"], 1e6), "st", "m, u, 1e6"),
    "log-normal": (lambda d: dist.LogNormal(d["u"], d["u"]), "lnorm", "u, u"),
    "beta": (lambda d: dist.Beta(d["m"], 9), "beta", "m, 9"),
    "inverse Gaussian": (lambda d: dist.InverseGaussian(d["m"], 4), "IG", "m, 0.5"),
    "Box-Cox": (lambda d: dist.BoxCoxNormal(d["m"], d["u"], -0.5), "BCCG", "m, u, -0.5"),
    "negative binomial": (lambda d: dist.NegativeBinomial(d["m"], 2), "nbinom", "2, mu = m"),
    "binomial": (lambda d: dist.Binomial(20, d["u"]), "binom", "20, u"),
    "beta-binomial": (lambda d: dist.BetaBinomial(20, d["u"], 0.2), "BB", "u, 0.25, 20"),
}
SHIFTED_T = """
qst <- function(p, m, u, df) m + u * qt(p, df)
pst <- function(y, m, u, df) pt((y - m) / u, df)
dst <- function(y, m, u, df, log) dt((y - m) / u, df, log = TRUE) - log(u)
rst <- function(n, m, u, df) m + u * rt(n, df)
"""
FUNCTIONS = {
    "quantile": (lambda it, y: it.quantile(0.75), "q{}(0.75, {})"),
    "cdf": (lambda it, y: it.cdf(y), "p{}(y, {})"),
    "logpdf": (lambda it, y: it.logpdf(y), "d{}(y, {}, log = TRUE)"),
    "sample": (lambda it, y: (it.sample(seed=1), None)[1], "set.seed(1); r{}(n, {})"),
    "crps": (lambda it, y: it.crps(y), None),
}
# The distributions whose scores the package scoringrules has.
SCORES = {
    "normal": lambda sr, d: sr.crps_normal(d.y.values, d.m.values, d.u.values),
    "t, 5 df": lambda sr, d: sr.crps_t(d.y.values, 5.0, d.m.values, d.u.values),
    "gamma": lambda sr, d: sr.crps_gamma(d.y.values, d.m.values, 2.0),
    "Poisson": lambda sr, d: sr.crps_poisson(d.y.values, d.m.values),
    "log-normal": lambda sr, d: sr.crps_lognormal(d.y.values, d.u.values, d.u.values),
    "beta": lambda sr, d: sr.crps_beta(d.y.values, d.m.values, 9.0),
}


@cache
def frame(name, rows):
    rng = np.random.default_rng(1)
    means = rng.lognormal(1.5, 1, rows).clip(max=80)  # scoringrules overflows on larger counts
    d = pl.DataFrame({"m": means, "u": rng.uniform(0.05, 0.9, rows)})
    return d.with_columns(y=DISTRIBUTIONS[name][0](d).sample(seed=2)[:, 0])


def score(name, d):
    import scoringrules

    return SCORES[name](scoringrules, d)


def workload(name, function, rows):
    (build, suffix, arguments), (ask, code) = DISTRIBUTIONS[name], FUNCTIONS[function]
    peers = {"scoringrules": partial(score, name)} if name in SCORES else {}
    if code:
        setup = "library(gamlss.dist)" if suffix.isupper() else SHIFTED_T
        setup += "\nlist2env(d, globalenv()); n <- nrow(d)"
        peers = {"R": R(code.format(suffix, arguments), setup)}
    return Workload(
        f"dist, {SIZES[rows]}, {name}, {function}",
        partial(frame, name, rows),
        lambda d: ask(build(d), d["y"]),
        peers,
        tolerance=1e-4 if suffix == "IG" else 1e-6,  # qIG stops at a few digits
        inputs=("polars",),
    )


# A few rows take the same time in most distributions, and gamlss takes minutes for many.
NAMES = {
    100: list(DISTRIBUTIONS)[:4],
    10**4: list(DISTRIBUTIONS),
    10**6: [name for name, entry in DISTRIBUTIONS.items() if entry[1] not in ("IG", "BB")],
}
WORKLOADS = [
    workload(name, function, rows)
    for rows, names in NAMES.items()
    for name in names
    for function in FUNCTIONS
]

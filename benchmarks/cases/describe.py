"""Each description of ten million values, beside R."""

from functools import cache

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import regression

SUMMARY = ["min", "q1", "median", "mean", "q3", "max"]
CASES = {
    "describe": (lambda d: og.describe(d["y"])[SUMMARY].to_numpy(), "as.numeric(summary(d$y))"),
    "quantile": (lambda d: og.quantile(d["y"]), "quantile(d$y)"),
    "quantile, type 2": (
        lambda d: og.quantile(d["y"], 0.5, type=2),
        "quantile(d$y, 0.5, type = 2)",
    ),
    "fivenum": (lambda d: og.fivenum(d["y"]), "fivenum(d$y)"),
    "boxplot_stats": (lambda d: og.boxplot_stats(d["y"]).stats, "boxplot.stats(d$y)$stats"),
    "sd": (lambda d: og.sd(d["y"]), "sd(d$y)"),
    "cov": (lambda d: og.cov(d["x0"], d["y"]), "cov(d$x0, d$y)"),
    "cor": (lambda d: og.cor(d["x0"], d["y"]), "cor(d$x0, d$y)"),
    "cor, Spearman": (
        lambda d: og.cor(d["x0"], d["y"], "spearman"),
        "cor(d$x0, d$y, method = 'spearman')",
    ),
    "cor_test": (
        lambda d: og.cor_test(d["x0"], d["y"])["statistic"][0],
        "cor.test(d$x0, d$y)$statistic",
    ),
    "scale": (lambda d: og.scale(d["y"])[:9], "scale(d$y)[1:9]"),
    "histogram": (lambda d: og.histogram(d["y"]).counts, "hist(d$y, plot = FALSE)$counts"),
    "density": (lambda d: og.density(d["y"]).y, "density(d$y)$y"),
}


@cache
def values():
    return regression(10**7, 1)


WORKLOADS = [
    Workload(f"{name}, 10M values", values, ours, {"R": R(code)}, tolerance=1e-9)
    for name, (ours, code) in CASES.items()
]

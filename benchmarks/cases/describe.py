"""Each description of few and of many values, beside R."""

from functools import cache

import numpy as np
import polars as pl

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
# The most rows for what takes R too long at ten million.
SLOW = {"cor, Spearman": 10**6}


@cache
def values(rows):
    return regression(rows, 1)


def text_counts(rows):
    codes = np.random.default_rng(1).integers
    return Workload(
        f"counts of text, {rows:,} values",
        lambda: pl.DataFrame({"text": pl.Series(list("abcdefg")).gather(codes(7, size=rows))}),
        lambda d: og.describe(d["text"])["n"].to_numpy()[1:],
        {"R": R("table(d$text)")},
    )


def with_gaps():
    x = np.random.default_rng(1).normal(size=(1000, 300))
    return pl.DataFrame(np.where(x > 1.3, np.nan, x))


def kendall(rows, peers):
    return Workload(
        f"cor, Kendall, {rows:,} values",
        lambda: values(rows),
        lambda d: og.cor(d["x0"], d["y"], "kendall"),
        peers,
        inputs=("polars",),
    )


WORKLOADS = [
    *(
        Workload(
            f"{name}, {rows:,} values",
            lambda rows=rows: values(rows),
            ours,
            {"R": R(code)},
            tolerance=1e-9,
        )
        for size in (10**4, 10**7)
        for name, (ours, code) in CASES.items()
        for rows in [min(size, SLOW.get(name, size))]
    ),
    text_counts(10**4),
    text_counts(10**6),
    kendall(5000, {"R": R("cor(d$x0, d$y, method = 'kendall')")}),
    kendall(10**6, {}),  # R's time grows with the square of the rows
    Workload(
        "cor, pairwise, 1,000 x 300 with 10% missing",
        with_gaps,
        lambda d: og.cor(d, use="pairwise").to_numpy()[:, -300:],
        {"R": R("cor(d, use = 'pairwise')")},
        tolerance=1e-12,
    ),
]

"""Each description of few and of many values, beside R."""

from functools import cache, partial

import numpy as np
import polars as pl

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression


class Picked:
    """Some columns of a table, which are taken out only once the clock has stopped."""

    def __init__(self, table, names, rows=slice(None)):
        self.table, self.names, self.rows = table, names, rows

    def __array__(self, dtype=None, copy=None):
        return self.table[self.names].to_numpy()[self.rows].astype(dtype)


def scipy_kendall(d):
    from scipy.stats import kendalltau

    return kendalltau(d["x0"], d["y"]).statistic


def correlation(method):
    return lambda d: og.cor(d["x0"], d["y"], method), f"cor(d$x0, d$y, method = '{method}')"


def correlation_test(method):
    return (
        lambda d: Picked(og.cor_test(d["x0"], d["y"], method), ["statistic"]),
        f"cor.test(d$x0, d$y, method = '{method}')$statistic",
    )


SUMMARY = ["min", "q1", "median", "mean", "q3", "max"]
OF_COLUMNS = {
    "describe": (lambda d: Picked(og.describe(d["y"]), SUMMARY), "summary(d$y)"),
    "counts of text": (
        lambda d: Picked(og.describe(d["text"]), ["n"], slice(1, None)),
        "table(d$text)",
    ),
    "quantile": (lambda d: og.quantile(d["y"]), "quantile(d$y)"),
    "quantile, type 2": (lambda d: og.quantile(d["y"], 0.5, 2), "quantile(d$y, 0.5, type = 2)"),
    "fivenum": (lambda d: og.fivenum(d["y"]), "fivenum(d$y)"),
    "boxplot_stats": (lambda d: og.boxplot_stats(d["y"]).stats, "boxplot.stats(d$y)$stats"),
    "sd": (lambda d: og.sd(d["y"]), "sd(d$y)"),
    "cov": (lambda d: og.cov(d["x0"], d["y"]), "cov(d$x0, d$y)"),
    "cor": correlation("pearson"),
    "cor, Spearman": correlation("spearman"),
    "cor, Kendall": correlation("kendall"),
    "cor_test": correlation_test("pearson"),
    "cor_test, Spearman": correlation_test("spearman"),
    "scale": (lambda d: og.scale(d["y"])[:9], "scale(d$y)[1:9]"),
    "histogram": (lambda d: og.histogram(d["y"]).counts, "hist(d$y, plot = FALSE)$counts"),
    "density": (lambda d: og.density(d["y"]).y, "density(d$y)$y"),
    "density, SJ": (lambda d: og.density(d["y"], "SJ").y, "density(d$y, 'SJ')$y"),
}
OF_TABLES = {
    "describe": (og.describe, "summary(d)"),
    "describe in 30 groups": (
        lambda d: og.describe(d, "g"),
        "lapply(d[-11], tapply, d$g, summary)",
    ),
    "quantile": (og.quantile, "sapply(d, quantile, na.rm = TRUE)"),
    "scale": (og.scale, "scale(d)"),
    "cor": (og.cor, "cor(d, use = 'complete')"),
    "cor, pairwise": (partial(og.cor, use="pairwise"), "cor(d, use = 'pairwise')"),
}


@cache
def columns(rows):
    codes = np.random.default_rng(1).integers(7, size=rows)
    return regression(rows, 1).with_columns(text=pl.Series(list("abcdefg")).gather(codes))


@cache
def table(rows, width=10, missing=0.01):
    rng = np.random.default_rng(1)
    x = np.where(rng.random((rows, width)) < missing, np.nan, rng.normal(size=(rows, width)))
    return pl.DataFrame(x).fill_nan(None).with_columns(g=rng.integers(30, size=rows))


def of_columns(name, rows, ours, code):
    peers = {"R": R(code)}
    if "Kendall" in name:  # R's time grows with the square of the rows
        peers = {"SciPy": scipy_kendall} | (peers if rows == 100 else {})
    tolerance = 0.02 if "SJ" in name else 1e-9  # R stops short of the root of its equation
    data = partial(columns, rows)
    return Workload(f"{name}, {SIZES[rows]}", data, ours, peers, tolerance=tolerance)


def of_table(name, data, ours, code, setup="", **options):
    peers = {"R": R(f"{code}; NULL", setup)}
    return Workload(name, data, lambda d: (ours(d), None)[1], peers, **options)


def at_size(rows):
    yield from (of_columns(name, rows, *case) for name, case in OF_COLUMNS.items())
    data, size = partial(table, rows), f"{SIZES[rows]} x 11 with gaps"
    yield from (of_table(f"{name}, {size}", data, *case) for name, case in OF_TABLES.items())
    write = "library(data.table); fwrite(d, path <- tempfile())"
    read = "summary(fread(path))"
    yield of_table(f"describe a file, {size}", data, og.describe, read, write, inputs=("csv",))


WORKLOADS = [
    *(workload for rows in SIZES for workload in at_size(rows)),
    *(
        of_table(f"{name}, 1,000 x 500 with gaps", partial(table, 1000, 499, 0.1), *OF_TABLES[name])
        for name in ("describe", "cor, pairwise")
    ),
]

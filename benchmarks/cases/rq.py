"""Quantile regression, to the coefficients or, on small data, to the table with its errors."""

import warnings

import numpy as np
import polars as pl

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import regression, terms

TAUS = [round(0.05 * k, 2) for k in range(1, 20)]
SMALL, TEN = f"y ~ {terms(5)}", f"y ~ {terms(10)}"


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=og.OgiveWarning):
        return og.rq(*arguments, **options)


def ours(formula, tau=0.5, shown=11):
    return lambda d: np.asarray(quietly(formula, d, tau).coef)[1:shown].T


def quantreg(formula, method, tau="0.5", shown=11, more=""):
    code = f"as.matrix(coef(rq({formula}, {tau}, d, method = '{method}'{more})))[2:{shown}, ]"
    return R(code, "library(quantreg); library(splines)")


def pyqreg(taus):
    def fit(d):
        from pyqreg import QuantReg

        x = np.column_stack([np.ones(len(d)), d.drop(columns="y")])
        model = QuantReg(d["y"].to_numpy(), x)
        return [model.fit(tau, cov_type="iid").params[1:] for tau in taus]

    return fit


def with_errors(rows, columns):
    formula = f"y ~ {terms(columns)}"
    peer = f"coef(summary(rq({formula}, data = d), se = 'nid'))[, 2]"
    return Workload(
        f"rq with standard errors, {rows:,} x {columns}",
        lambda: regression(rows, columns),
        lambda d: og.rq(formula, d).tidy()["std_error"].to_numpy(),
        {"R": R(peer, "library(quantreg)")},
    )


def awkward(name, change, tau=0.5):
    return Workload(
        f"rq, 1M x 10, {name}",
        lambda: change(regression(10**6, 10)),
        ours(TEN, tau),
        {"quantreg pfn": quantreg(TEN, "pfn", tau), "pyqreg2": pyqreg([tau])},
        target=3,
        tolerance=1e-4,  # the peers stop short of the optimum
        inputs=("polars",),
    )


WORKLOADS = [
    Workload(
        "rq, 1M x 10",
        lambda: regression(10**6, 10),
        ours(TEN),
        {"quantreg pfn": quantreg(TEN, "pfn"), "pyqreg2": pyqreg([0.5])},
        target=3,
        tolerance=1e-5,
    ),
    Workload(
        "rq, 100k x 10, 19 taus",
        lambda: regression(10**5, 10),
        ours(TEN, TAUS),
        {"quantreg pfnb": quantreg(TEN, "pfnb", "1:19 / 20"), "pyqreg2": pyqreg(TAUS)},
        target=2,
        tolerance=1e-4,
    ),
    with_errors(200, 1),
    with_errors(1000, 5),
    awkward("sorted by the response", lambda d: d.sort("y")),
    awkward("heavy tails", lambda d: d.with_columns(pl.col("y") / pl.col("x0").reverse())),
    awkward("a rounded response", lambda d: d.with_columns(pl.col("y").round())),
    awkward("tau 0.99", lambda d: d, 0.99),
    Workload(
        "rq, 100k x 5 and factors of 50 and 200 levels",
        lambda: regression(10**5, 5, (50, 200)),
        ours(f"{SMALL} + f0 + f1", shown=6),
        {"quantreg fn": quantreg(f"{SMALL} + f0 + f1", "fn", shown=6)},
        tolerance=1e-4,
        inputs=("polars",),
    ),
]

"""Figures, drawn and saved as PNG of 800 x 600 pixels. Fits are not timed.

Those that base R has are timed beside it. Every figure of a million rows has a limit of 3 s.
"""

import io
from functools import cache, partial

import polars as pl
from matplotlib.figure import Figure

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression

FORMULA = "y ~ x0 + x1 + f0"
TAUS = [0.1, 0.5, 0.9]
MODELS = {
    "lm": lambda d: og.lm(FORMULA, d),
    "logistic": lambda d: og.glm("I(y > 0) ~ x0 + x1 + f0", d, "binomial"),
    "Poisson": lambda d: og.glm("count ~ x0 + x1 + f0", d, "poisson"),
    "negative binomial": lambda d: og.glm("count ~ x0 + x1 + f0", d, "negative_binomial"),
    "gamma": lambda d: og.glm("exp(y / 2) ~ x0 + x1 + f0", d, "gamma", link="log"),
    "rq": lambda d: og.rq(FORMULA, d, tau=TAUS),
    "loess": lambda d: og.loess("y ~ x0", d),
    "local_quantile": lambda d: og.local_quantile("y ~ x0", d, TAUS, radius=0.5),
    "variance_model": lambda d: og.variance_model(og.loess("y ~ x0", d)),
    "distreg": lambda d: og.distreg(FORMULA, d, sigma="~ x0"),
    "beta distreg": lambda d: og.distreg("I(1 / (1 + exp(-y))) ~ x0", d, "beta", sigma="~ x0"),
}
OF_DATA = {
    "histogram": partial(og.plot.histogram, "y", by="f0", mark="mean"),
    "density": partial(og.plot.density, "y", by="f0"),
    "box": partial(og.plot.box, "y", by="f0"),
    "scatter": partial(og.plot.scatter, "x0", "y", by="f0"),
    "counts": partial(og.plot.counts, "count", "f0"),
    "lines": partial(og.plot.lines, "x0", "y", by="f0"),
    "pairs": partial(og.plot.pairs, by="f0"),
    "correlations": og.plot.correlations,
    "candidates": partial(og.plot.candidates, "y ~ x0"),
}
IN_R = {
    "histogram": (partial(og.plot.histogram, "y"), "hist(d$y)"),
    "density": (partial(og.plot.density, "y"), "plot(density(d$y))"),
    "box": (partial(og.plot.box, "y ~ f0"), "boxplot(y ~ f0, d)"),
    "scatter": (partial(og.plot.scatter, "y ~ x0"), "plot(y ~ x0, d)"),
    "pairs": (partial(og.plot.pairs, columns=["y", "x0", "x1", "x2"]), "pairs(d[1:4])"),
    "diagnostics": (og.plot.diagnostics, "par(mfrow = c(2, 2)); plot(fit)"),
}


@cache
def rows(count=10**6):
    return regression(count, 3, levels=[4]).with_columns(count=(pl.col("y") / 2).exp().floor())


def polynomials(data):
    return {degree: og.lm(f"y ~ poly(x0, {degree})", data) for degree in (1, 2, 4, 8)}


def wide(_):
    return og.lm("y ~ .", regression(10**6, 20))


def saved(draw, given):
    draw(given, ax=(figure := Figure(figsize=(8, 6))))
    figure.savefig(io.BytesIO(), format="png")


def workload(name, draw, setup=lambda data: data):
    ours = partial(saved, draw)
    return Workload(f"{name}, 1M rows", rows, ours, {}, inputs=("pandas",), setup=setup, limit=3)


def beside_r(name, count, draw, code):
    peer = R(f"png(tempfile(), 800, 600); {code}; dev.off(); NULL", f"fit <- lm({FORMULA}, d)")
    setup = MODELS["lm"] if name == "diagnostics" else lambda data: data
    return Workload(
        f"{name} beside R, {SIZES[count]}",
        partial(rows, count),
        partial(saved, draw),
        {"R": peer},
        inputs=("pandas",),
        setup=setup,
    )


WORKLOADS = [
    *(beside_r(name, count, *job) for count in SIZES for name, job in IN_R.items()),
    *(workload(name, draw) for name, draw in OF_DATA.items()),
    *(
        workload(f"{draw.__name__} of {name}", draw, model)
        for draw in (og.plot.fit, og.plot.diagnostics, og.plot.calibration, og.plot.variance)
        for name, model in MODELS.items()
    ),
    workload("pairs of 8 columns", og.plot.pairs, lambda _: regression(10**6, 7)),
    workload("pairs of 20 columns", og.plot.pairs, lambda _: regression(10**6, 19)),
    workload("fit of 20 predictors", og.plot.fit, wide),
    workload("diagnostics of 20 predictors", og.plot.diagnostics, wide),
    workload("fit by group", og.plot.fit, lambda d: og.lm("y ~ x0", d, by="f0")),
    workload("coefficients of logistic", og.plot.coefficients, MODELS["logistic"]),
    workload("across_taus", og.plot.across_taus, MODELS["rq"]),
    workload("compare", lambda fits, ax: og.plot.compare(fits, rows(), ax=ax), polynomials),
    workload("complexity", lambda fits, ax: og.plot.complexity(fits, rows(), ax=ax), polynomials),
]

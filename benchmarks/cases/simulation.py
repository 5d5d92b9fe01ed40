"""R's random numbers and simulated data, beside R."""

import numpy as np

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import SIZES, regression

PROBLEM = "x1 <- rnorm(n); x2 <- rnorm(n); data.frame(x1, x2, y = 2 * x1 - x2 + rnorm(n))$y"
CASES = {
    "runif": (lambda r, n: r.runif(n), "runif(n)"),
    "rnorm": (lambda r, n: r.rnorm(n), "rnorm(n)"),
    "sample": (lambda r, n: r.sample(n), "sample(n)"),
    "sample with replacement": (lambda r, n: r.sample(n, n, True), "sample(n, n, TRUE)"),
    "sample with replacement and prob": (
        lambda r, n: r.sample(4, n, True, [1, 2, 2, 5]),
        "sample(4, n, TRUE, c(1, 2, 2, 5))",
    ),
    "sample 50 with prob": (
        lambda r, n: r.sample(n, 50, prob=np.arange(n) // 2),
        "sample(n, 50, prob = 0:(n - 1) %/% 2)",
    ),
    "make_regression": (lambda r, n: og.make_regression(n, [2, -1], seed=r)["y"], PROBLEM),
}


def compile_loops(_):
    """As the first 100,000 steps of sampling in any process do."""
    og.RRandom(1).sample(20_000, 1, prob=np.ones(20_000))
    og.RRandom(1).sample(2)


def at_size(n):
    for name, (draw, code) in CASES.items():
        yield Workload(
            f"{name}, {SIZES[n]}",
            lambda: regression(1, 0),
            lambda _, draw=draw: draw(og.RRandom(1), n),
            {"R": R(f"set.seed(1); {code}", setup=f"n <- {n}")},
            tolerance=1e-14,
            inputs=("polars",),
            setup=compile_loops,
        )
    yield Workload(
        f"simulate from an lm, {SIZES[n]}",
        lambda: regression(n, 2),
        lambda fit: (og.simulate(fit, 5), None)[1],
        {"R": R("simulate(fit, 5); NULL", setup="fit <- lm(y ~ ., d)")},
        setup=lambda d: og.lm("y ~ .", d),
    )


WORKLOADS = [workload for n in SIZES for workload in at_size(n)]

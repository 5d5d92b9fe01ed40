"""R's random numbers, beside R."""

import polars as pl

import ogive as og
from benchmarks.harness import R, Workload

CASES = {
    "runif(n)": lambda random, n: random.runif(n),
    "rnorm(n)": lambda random, n: random.rnorm(n),
    "sample(n)": lambda random, n: random.sample(n),
    "sample(n, replace = TRUE)": lambda random, n: random.sample(n, replace=True),
}

WORKLOADS = [
    Workload(
        f"{code}, n = {n:,}",
        lambda: pl.DataFrame({"unused": [0.0]}),
        lambda _, draw=draw, n=n: draw(og.RRandom(1), n),
        {"R": R(f"set.seed(1); {code}", setup=f"n <- {n}")},
        tolerance=1e-14,
        inputs=("polars",),
    )
    for n in (10**4, 10**6)
    for code, draw in CASES.items()
]

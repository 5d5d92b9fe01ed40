"""Seeded data for the benchmarks."""

import numpy as np
import polars as pl

SIZES = {100: "100 rows", 10**4: "10,000 rows", 10**6: "1M rows"}


def regression(rows, columns, levels=(), response="normal", correlation=0.3, seed=1):
    """Predictors x0, x1, ..., factors f0, f1, ... and a normal, binary or count response y."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=rows) * correlation**0.5
    data, eta = {}, np.full(rows, 0.2)
    for j in range(columns):
        data[f"x{j}"] = shared + rng.normal(size=rows) * (1 - correlation) ** 0.5
        eta += data[f"x{j}"] * rng.normal() * 0.7 / columns**0.5
    for j, count in enumerate(levels):
        codes, names = rng.integers(count, size=rows), [f"level{k:05}" for k in range(count)]
        data[f"f{j}"] = pl.Series(names, dtype=pl.Enum(names)).gather(codes)
        eta += rng.normal(scale=0.3, size=count)[codes]
    draw = {
        "normal": lambda: eta + rng.normal(size=rows),
        "binary": lambda: (rng.random(rows) < 1 / (1 + np.exp(-eta))).astype(float),
        "count": lambda: rng.poisson(np.exp(eta)).astype(float),
    }
    return pl.DataFrame({"y": draw[response](), **data})


def terms(columns):
    """The right side of a formula with the first so many predictors."""
    return " + ".join(f"x{j}" for j in range(columns))

"""One simulated table, and a fit of every kind of model to it."""

import numpy as np
import polars as pl

import ogive as og


def funnel(n=600, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.uniform(0, 3, n), rng.choice(list("abcdef"), n)
    y = 1 + x + (g == "b") + (0.2 + x) * rng.normal(size=n)
    counts, w = rng.poisson(np.exp(x / 2)), rng.uniform(0.5, 2, n)
    return pl.DataFrame({"y": y, "x": x, "g": g, "k": counts, "w": w})


MODELS = {
    "lm": lambda d: og.lm("y ~ x + g", d),
    "glm": lambda d: og.glm("k ~ x", d, "poisson"),
    "rq": lambda d: og.rq("y ~ x", d, [0.05, 0.25, 0.5, 0.75, 0.95]),
    "loess": lambda d: og.loess("y ~ x", d, surface="direct"),
    "local_quantile": lambda d: og.local_quantile("y ~ x", d, [0.05, 0.5, 0.95], radius=0.5),
    "variance_model": lambda d: og.variance_model(og.lm("y ~ x", d), method="linear"),
    "distreg": lambda d: og.distreg("y ~ x", d, sigma="~ x"),
}

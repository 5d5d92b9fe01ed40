"""What the tests of streams, clusters and groups share: awkward data, and jobs to run on them."""

import numpy as np
import pandas as pd
import polars as pl

import ogive as og


def awkward_frame(rows=12_000, seed=0):
    """Sorted by x, with gaps, and with a level and a cluster that only the last rows have."""
    rng = np.random.default_rng(seed)
    x, z = np.sort(rng.normal(size=rows)), rng.uniform(0.5, 2, rows)
    g, firm = rng.choice(["b", "c", "D"], rows), rng.integers(60, size=rows)
    g[-40:], firm[-40:] = "a", 99
    eta = 0.5 * x + 0.3 * z - 0.4 * (g == "c")
    frame = pl.DataFrame(
        {
            "y": eta + z * rng.normal(size=rows),
            "event": rng.random(rows) < 1 / (1 + np.exp(-eta)),
            "count": rng.poisson(np.exp(eta + 0.5 * rng.normal(size=rows))),
            "x": x,
            "z": z,
            "w": rng.uniform(0.5, 2, rows),
            "g": g,
            "firm": firm,
            "year": rng.choice([f"y{k}" for k in range(12)], rows),
        }
    )
    gaps = pl.Series(rng.random(rows) < 0.02)
    return frame.with_columns(z=pl.when(~gaps).then("z"))


def _evaluate(data):
    fits = {"lm": og.lm("y ~ x", data), "distreg": og.distreg("y ~ x", data, sigma="~ w")}
    return og.evaluate(fits, data, by="g")


JOBS = {
    "lm": lambda d: og.lm("y ~ poly(x, 3) + ns(z, 4) + g", d, weights="w", subset="w < 1.9").tidy(),
    "glm": lambda d: og.glm("event ~ bs(x, 4) + scale(z) + g", d, "binomial").tidy(),
    "distreg": lambda d: og.distreg("y ~ x + g", d, sigma="~ log(z)").tidy(),
    "rq": lambda d: og.rq("y ~ x + z", d, [0.25, 0.9], weights="w").tidy(),
    "robust": lambda d: og.lm("y ~ x + g", d, vcov="HC3").tidy(),
    "cluster": lambda d: og.glm("count ~ x + z", d, "poisson", cluster=["firm", "year"]).tidy(),
    "describe": lambda d: og.describe(d, columns=["y", "z", "g", "event"]),
    "evaluate": _evaluate,
}


def assert_same(found, expected, tolerance=1e-9):
    """Arrays, or tables of any library, lazy or not."""
    found, expected = (it.compute() if hasattr(it, "compute") else it for it in (found, expected))
    if not hasattr(expected, "columns"):
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * 1e-3)
        return
    found, expected = (
        pl.from_pandas(it) if isinstance(it, pd.DataFrame) else it for it in (found, expected)
    )
    assert found.columns == expected.columns
    for name, dtype in expected.schema.items():
        if dtype.is_numeric():
            ours, theirs = (it[name].cast(pl.Float64).to_numpy() for it in (found, expected))
            atol = tolerance * 1e-3
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=atol, err_msg=name)
        else:
            assert found[name].to_list() == expected[name].to_list(), name


def run_job(name, data):
    """For another process, to which a lambda cannot be sent."""
    return JOBS[name](data)

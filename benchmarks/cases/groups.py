"""Many small fits, from a frame to its coefficients. Answers are each group's first slope."""

import numpy as np
import polars as pl

import ogive as og
from benchmarks.harness import R, Workload
from benchmarks.synthetic import regression, terms

FORMULA, PREDICTORS = f"y ~ {terms(3)}", ["x0", "x1", "x2"]


def grouped(groups, size, *, shuffled=False, uneven=False, text=False, response="normal"):
    """Groups of that mean size; uneven ones are log-normal, with at least 30 rows."""
    rng = np.random.default_rng(2)
    shares = rng.lognormal(size=groups) if uneven else np.ones(groups)
    keys = np.repeat(
        np.arange(groups), 30 + np.round((size - 30) * shares / shares.mean()).astype(int)
    )
    column = pl.Series("g", rng.permutation(keys) if shuffled else keys)
    frame = regression(len(keys), 3, response=response).with_columns(column)
    return frame.with_columns(g="unit" + pl.col("g").cast(str).str.zfill(6)) if text else frame


def ours(model, **options):
    return lambda d: model(FORMULA, d, by="g", **options).tidy()["estimate"].to_numpy()[1::4]


def on_polars(fit):
    """A peer that works on polars. It is handed pandas, which it converts in its first run."""
    converted = {}

    def run(d):
        if id(d) not in converted:
            converted[id(d)] = d, pl.from_pandas(d)
        return fit(converted[id(d)][1].group_by("g")).sort("g")["slope"].to_numpy()

    return run


def polars_ols(groups):
    import polars_ols as peer

    fit = peer.compute_least_squares("y", *PREDICTORS, add_intercept=True, mode="statistics")
    return groups.agg(fit=fit).with_columns(slope=pl.col("fit").struct["coefficients"].list[0])


def polars_statistics(function):
    def fit(groups):
        import polars_statistics as peer

        table = groups.agg(fit=getattr(peer, function)("y", *PREDICTORS))
        return table.with_columns(slope=pl.col("fit").list[1].struct["estimate"])

    return on_polars(fit)


def r_loop(call):
    return R(f"sapply(split(d, d$g), function(part) coef(summary({call}))[2, 1])")


def linear(name, **shape):
    peers = {
        "polars-statistics": polars_statistics("ols_summary"),
        "polars-ols": on_polars(polars_ols),
    }
    return Workload(name, lambda: grouped(10_000, 100, **shape), ours(og.lm), peers, target=5)


def generalised(name, family, response):
    return Workload(
        f"{name} in 2,000 groups of 100 x 3",
        lambda: grouped(2_000, 100, shuffled=True, response=response),
        lambda d: ours(og.glm, family=family)(d),
        {"R loop": r_loop(f"glm({FORMULA}, {family}, part)")},
        target=10,
    )


WORKLOADS = [
    linear("lm in 10,000 groups of 100 x 3"),
    linear("lm in 10,000 groups, shuffled", shuffled=True),
    linear(
        "lm in 10,000 uneven groups, shuffled, text keys", shuffled=True, uneven=True, text=True
    ),
    generalised("logistic", "binomial", "binary"),
    generalised("Poisson", "poisson", "count"),
]

"""Regression problems with a known answer, and new responses from a fit."""

import math
from collections.abc import Mapping
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np

from ogive.data.columns import Floats
from ogive.data.tables import Table, make_table
from ogive.errors import OgiveError, check_count
from ogive.simulation.r_random import MOST_DRAWS, RRandom, finite_numbers


def make_regression(
    n: int,
    coef: Any,
    *,
    intercept: float = 0.0,
    noise: float = 1.0,
    correlation: float = 0.0,
    seed: int | RRandom | None = None,
) -> Table:
    """A polars frame of `n` rows in which `y` is linear in standard normal predictors.

    `coef` is a list of slopes, for `x1`, `x2`, ..., or a dict from names to slopes, which may hold
    "(Intercept)". `noise` is the standard deviation of the normal errors, and `correlation` that
    between any two predictors. The numbers are R's: `rnorm(n)` for each predictor, then the errors.

    >>> make_regression(100, {"dose": 2.0}, intercept=5, seed=1).columns
    ['dose', 'y']
    """
    if not isinstance(coef, Mapping):
        coef = {f"x{at}": slope for at, slope in enumerate(finite_numbers("coef", coef), 1)}
    names = [name for name in coef if name != "(Intercept)"]
    if "y" in names:
        raise OgiveError("The response is called 'y'. Give the predictor another name.")
    given = finite_numbers("coef", [coef.get("(Intercept)", 0), *(coef[name] for name in names)])
    base, slopes = finite_numbers("intercept", intercept).sum() + given[0], given[1:]
    if not isinstance(noise, Real) or not 0 <= noise < math.inf:
        raise OgiveError(f"noise={noise!r} must be a standard deviation: a number from 0.")
    lowest = -1 / max(len(names) - 1, 1)
    if not isinstance(correlation, Real) or not lowest < correlation < 1:
        raise OgiveError(f"correlation={correlation!r} must be between {lowest:.3g} and 1.")
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    random = seed if isinstance(seed, RRandom) else RRandom(seed)
    n = check_count("n", n, 0, MOST_DRAWS)
    x = random.rnorm(n * len(names)).reshape(len(names), n)
    if correlation:
        x = np.linalg.cholesky(np.where(np.eye(len(names)), 1.0, correlation)) @ x
    y = base + slopes @ x + random.rnorm(n, 0, noise)
    return make_table({**dict(zip(map(str, names), x, strict=True)), "y": y}, "polars")


def simulate(
    fit: Any, n: int = 1, *, new: Any = None, weights: Any = None, seed: int | None = None
) -> Floats:
    """`n` new responses for each row, as rows x n, from the fit's predictive distribution.

    The rows are those of the fit or of `new`; one that cannot be predicted gives NaN. `weights`
    are those of the new rows, for a model whose `distribution` takes them.

    >>> import ogive as og
    >>> simulate(og.lm("dist ~ speed", og.datasets.load("cars")), 3, seed=1).shape
    (50, 3)
    """
    if not hasattr(fit, "distribution"):
        raise OgiveError("simulate() needs a fitted model, such as the result of lm().")
    if weights is not None and "weights" not in signature(fit.distribution).parameters:
        raise OgiveError("Weights do not change this model's distribution. Leave weights= out.")
    options = {} if weights is None else {"weights": weights}
    return fit.distribution(new, **options).sample(check_count("n", n, 0, MOST_DRAWS), seed=seed)
